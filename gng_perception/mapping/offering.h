// Offering one node to blocks of samples, several at a time and without a branch.
#pragma once

const int BLOCK = 8;

// Samples: their positions, and their two nearest nodes so far with the squared distances.
// Nodes count from 1, and are floats because those have a quick maximum on every processor.
struct alignas(32) Block {
    float x[BLOCK], y[BLOCK], z[BLOCK], first[BLOCK], second[BLOCK], winner[BLOCK], runner_up[BLOCK];
};

struct alignas(32) Boxes {  // around BLOCK blocks
    float low[3][BLOCK], high[3][BLOCK];
};

struct Offer {
    float node, position[3], limit;  // the limit is the square of the node's reach
    const int *groups, *end;         // the rows of the Boxes in which it may reach something
};

#define INLINE inline __attribute__((always_inline))

typedef float FourFloats __attribute__((vector_size(16)));
typedef float EightFloats __attribute__((vector_size(32)));

template <class Floats>
struct Lanes {
    static const int LANES = sizeof(Floats) / sizeof(float);

    // Add the blocks whose boxes the node reaches to a list, and return the list's end.
    static INLINE int* list_reached(const Offer& offer, const Boxes& boxes, int first, int* list) {
        for (int lane = 0; lane < BLOCK; lane += LANES) {
            Floats squared = {};
            for (int k = 0; k < 3; ++k) {
                const Floats under = *(const Floats*)&boxes.low[k][lane] - offer.position[k];
                const Floats over = offer.position[k] - *(const Floats*)&boxes.high[k][lane];
                Floats gap = under > over ? under : over;
                gap = gap > 0 ? gap : 0;
                squared += gap * gap;
            }
            const auto reached = squared < offer.limit;
            for (int k = 0; k < LANES; ++k) {
                *list = first + lane + k;
                list -= reached[k];
            }
        }
        return list;
    }

    // Nodes are offered once each, in rising order.
    static INLINE void offer_to(const Offer& offer, Block& block) {
        for (int lane = 0; lane < BLOCK; lane += LANES) {
            const Floats dx = *(Floats*)&block.x[lane] - offer.position[0];
            const Floats dy = *(Floats*)&block.y[lane] - offer.position[1];
            const Floats dz = *(Floats*)&block.z[lane] - offer.position[2];
            Floats &first = *(Floats*)&block.first[lane], &second = *(Floats*)&block.second[lane];
            Floats &winner = *(Floats*)&block.winner[lane], &runner_up = *(Floats*)&block.runner_up[lane];
            Floats squared = dx * dx + dy * dy + dz * dz;
            squared = squared < offer.limit ? squared : 1e30f;
            const auto wins = squared < first, places = squared < second;
            const Floats loser = first > squared ? first : squared, nodes = offer.node + Floats{};
            runner_up = wins ? winner : places ? nodes : runner_up;
            winner = wins ? nodes : winner;
            second = second < loser ? second : loser;
            first = first < squared ? first : squared;
        }
    }

    static INLINE void run(const Offer offer, const Boxes* boxes, Block* blocks, int* list) {
        int* end = list;
        for (const int* group = offer.groups; group < offer.end; ++group)
            end = list_reached(offer, boxes[*group], BLOCK * *group, end);
        for (; list < end; ++list) offer_to(offer, blocks[*list]);
    }
};

// With AVX2, eight lanes give the same result as four, in half the time.
#if defined(__x86_64__) && !defined(GNG_PORTABLE)
#define HAS_EIGHT_LANES __builtin_cpu_supports("avx2")
__attribute__((target("avx2")))
#else
#define HAS_EIGHT_LANES false
#endif
static inline void run_wide(const Offer& offer, const Boxes* boxes, Block* blocks, int* list) {
    Lanes<EightFloats>::run(offer, boxes, blocks, list);
}

// `list` is room for the rows of all the blocks, and one more.
static inline void make_offer(const Offer& offer, const Boxes* boxes, Block* blocks, int* list) {
    if (HAS_EIGHT_LANES)
        run_wide(offer, boxes, blocks, list);
    else
        Lanes<FourFloats>::run(offer, boxes, blocks, list);
}
