// Offering one node to a run of samples, four at a time and without a branch.
#pragma once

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

// `limit` is the square of the node's reach. Nodes are offered once each, in rising order.
static inline void offer_to(Quad* quad, const Quad* end, float node, float x, float y, float z,
                            float limit) {
    const Floats nodes = {node, node, node, node}, far = {1e30f, 1e30f, 1e30f, 1e30f};
    for (; quad < end; ++quad) {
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
