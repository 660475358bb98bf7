// Offering one node to blocks of samples, four at a time and without a branch.
#pragma once

#include <cstring>

typedef float Floats __attribute__((vector_size(16)));
typedef int Ints __attribute__((vector_size(16)));

// Four samples: their positions, and their two nearest nodes so far with the squared distances.
// Nodes count from 1, and are floats because those have a quick maximum on every processor.
struct Quad {
    Floats x, y, z, first, second, winner, runner_up;
};

static inline Floats least(Floats a, Floats b) { return a < b ? a : b; }
static inline Floats most(Floats a, Floats b) { return a > b ? a : b; }
static inline Floats only(Ints where, Floats values) { return (Floats)(where & (Ints)values); }

static inline Floats load(const float* values) {
    Floats four;
    std::memcpy(&four, values, sizeof four);
    return four;
}

struct Offer {
    float node, position[3], limit;  // the limit is the square of the node's reach
};

// List the blocks from `first` to before `last` whose boxes the node reaches; return the list's end.
// `boxes` has six rows of `stride` values: the low corner's x, y and z, and then the high corner's.
static inline int* list_reached(const Offer& offer, const float* boxes, int stride, int first,
                                int last, int* list) {
    const Ints lanes = {0, 1, 2, 3};
    do {
        Floats squared = {};
        for (int k = 0; k < 3; ++k) {
            const Floats under = load(boxes + k * stride + first) - offer.position[k];
            const Floats over = offer.position[k] - load(boxes + (k + 3) * stride + first);
            const Floats gap = most(most(under, over), Floats{});
            squared += gap * gap;
        }
        const Ints reached = (squared < offer.limit) & (lanes < last - first);
        for (int k = 0; k < 4; ++k) {
            *list = first + k;
            list -= reached[k];
        }
    } while ((first += 4) < last);
    return list;
}

// Nodes are offered once each, in rising order.
static inline void offer_to(const Offer offer, Quad* quad, int count) {
    const float node = offer.node, limit = offer.limit;
    const float x = offer.position[0], y = offer.position[1], z = offer.position[2];
    const Floats nodes = {node, node, node, node}, far = {1e30f, 1e30f, 1e30f, 1e30f};
    for (const Quad* end = quad + count; quad < end; ++quad) {
        const Floats dx = quad->x - x, dy = quad->y - y, dz = quad->z - z;
        Floats squared = dx * dx + dy * dy + dz * dz;
        squared += only(squared >= limit, far);
        const Ints wins = squared < quad->first, places = squared < quad->second;
        const Floats placed = most(quad->runner_up, only(places, nodes));
        quad->runner_up = wins ? quad->winner : placed;
        quad->winner = most(quad->winner, only(wins, nodes));
        quad->second = least(quad->second, most(quad->first, squared));
        quad->first = least(quad->first, squared);
    }
}
