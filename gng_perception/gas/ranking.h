// The two nearest of a list of nodes, two nodes at a time and without a branch. It is C++ because
// Cython has no vector types; the compiler turns these into SSE2 or NEON.
//
// A node's rank is its squared distance with its row in the last 24 bits, so a minimum finds both
// at once. Distances that agree to eight digits are a tie, which the lower row wins.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

typedef double Doubles __attribute__((vector_size(16)));
typedef uint64_t Words __attribute__((vector_size(16)));

constexpr uint64_t ROW_BITS = (1 << 24) - 1;

struct NearestTwo {
  double first, second;
};

inline Doubles ranks(Doubles squared_distances, Words rows) {
  // A distance of zero would make a subnormal number, which some processes flush, row and all.
  return Doubles((Words(squared_distances + 1e-300) & ~ROW_BITS) | rows);
}

inline int row_of(double rank) { return Words(Doubles{rank})[0] & ROW_BITS; }

// No node that outranks this one is at a greater squared distance.
inline double upper_bound(double rank) { return rank * (1 + 1e-8); }

template <class Ranks>
inline void enter(Ranks rank, Ranks& first, Ranks& second) {
  Ranks loser = first > rank ? first : rank;
  second = second < loser ? second : loser;
  first = first < rank ? first : rank;
}

// For a node that may have been entered already.
inline void rank_once(NearestTwo* best, double squared_distance, unsigned row) {
  double rank = ranks(Doubles{squared_distance}, Words{row})[0];
  enter<double>(rank == best->first ? INFINITY : rank, best->first, best->second);
}

template <class Point, class Site>
inline NearestTwo rank_all(const Point* point, const Site* sites, const std::vector<int>& rows) {
  Doubles first = {INFINITY, INFINITY}, second = first;
  auto rank_both = [&](unsigned left, unsigned right) {
    const Point &a = sites[left].position, &b = sites[right].position;
    Doubles x = Doubles{a.x, b.x} - point->x;
    Doubles y = Doubles{a.y, b.y} - point->y;
    Doubles z = Doubles{a.z, b.z} - point->z;
    return ranks(x * x + y * y + z * z, Words{left, right});
  };
  if (rows.size() % 2) first[0] = rank_both(rows.back(), rows.back())[0];
  for (size_t k = 1; k < rows.size(); k += 2) enter(rank_both(rows[k - 1], rows[k]), first, second);

  NearestTwo best = {first[0], std::min(second[0], second[1])};
  enter(first[1], best.first, best.second);
  return best;
}
