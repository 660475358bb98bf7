// Offering one node to a run of samples, four at a time and without a branch.
#pragma once

typedef float Floats __attribute__((vector_size(16)));
typedef int Ints __attribute__((vector_size(16)));

// Four samples: their positions, and their two nearest nodes so far with the squared distances.
struct Quad {
    Floats x, y, z, first, second;
    Ints winner, runner_up;
};

// `limit` is the square of the node's reach. Offering a node twice changes nothing.
static inline void offer_to(Quad* quad, const Quad* end, int node, float x, float y, float z,
                            float limit) {
    const Ints nodes = {node, node, node, node};
    for (; quad < end; ++quad) {
        const Floats dx = quad->x - x, dy = quad->y - y, dz = quad->z - z;
        const Floats squared = dx * dx + dy * dy + dz * dz;
        const Ints places = (squared < limit) & (squared < quad->second) & (quad->winner != nodes);
        const Ints wins = places & (squared < quad->first);
        quad->second = wins ? quad->first : (places ? squared : quad->second);
        quad->runner_up = wins ? quad->winner : (places ? nodes : quad->runner_up);
        quad->first = wins ? squared : quad->first;
        quad->winner = wins ? nodes : quad->winner;
    }
}
