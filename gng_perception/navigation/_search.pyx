"""Searches over linked cells. `places` and `links` are as `Cells.arrays` gives them.

A cell's cost is that of driving one cell's length there, and infinite where that is barred.
"""

import numpy as np

from libc.math cimport INFINITY, M_SQRT2, fabs, hypot, isfinite
from libc.stdint cimport uint8_t
from libcpp.queue cimport priority_queue
from libcpp.utility cimport pair
from libcpp.vector cimport vector


def clearances(
    const double[:, ::1] places,
    const int[:, ::1] links,
    const int[::1] hazards,
    const float[:, ::1] boxes,
    double limit,
):
    """Each cell's distance from the nearest hazard on its own surface, up to `limit`.

    Each hazard is a cell in `hazards` and a row of `boxes`: min x, min y, max x, max y.
    """
    cdef double[::1] squares = np.full(places.shape[0], limit * limit)
    cdef vector[pair[int, int]] queue  # cells, each with the row of its nearest hazard
    cdef size_t head = 0
    cdef int cell, row, side, other
    cdef double square
    for row in range(hazards.shape[0]):
        squares[hazards[row]] = from_box(&places[hazards[row], 0], &boxes[row, 0])
        queue.push_back(pair[int, int](hazards[row], row))
    while head < queue.size():
        cell, row = queue[head].first, queue[head].second
        head += 1
        for side in range(4):
            other = links[cell, side]
            if other >= 0:
                square = from_box(&places[other, 0], &boxes[row, 0])
                if square < squares[other]:
                    squares[other] = square
                    queue.push_back(pair[int, int](other, row))
    return np.sqrt(squares.base)


cdef inline double from_box(const double* place, const float* box) noexcept:
    """Return the squared distance from a point to a box, in x and y."""
    cdef double x = max(box[0] - place[0], place[0] - box[2], 0)
    cdef double y = max(box[1] - place[1], place[1] - box[3], 0)
    return x * x + y * y


def flood(const int[:, ::1] links, const uint8_t[::1] blocked, int start, size_t limit):
    """Return about `limit` unblocked cells connected to `start`, in breadth-first order."""
    cdef uint8_t[::1] found = np.zeros(links.shape[0], np.uint8)
    cdef int[::1] order = np.empty(links.shape[0], np.intc)
    cdef size_t head = 0, count = 1
    cdef int side, other
    order[0], found[start] = start, True
    while head < count < limit:
        for side in range(4):
            other = links[order[head], side]
            if other >= 0 and not found[other] and not blocked[other]:
                order[count], found[other] = other, True
                count += 1
        head += 1
    return order.base[:count]


def cheapest_path(
    const int[:, ::1] links,
    const double[::1] costs,
    const int[::1] regions,
    const uint8_t[::1] allowed,
    int start,
    int goal,
):
    """Return the cheapest 8-connected path within the allowed regions. A path must exist."""
    # Zeroed memory is free until it is touched, so a total of zero means not yet reached.
    cdef float[::1] totals = np.zeros(links.shape[0], np.float32)
    cdef int[::1] parents = np.empty(links.shape[0], np.intc)
    cdef priority_queue[pair[float, int]] queue
    cdef int cell, side, turn, other
    cdef float total, further
    totals[start] = 1
    queue.push(pair[float, int](-1, start))
    while queue.top().second != goal:
        total, cell = -queue.top().first, queue.top().second
        queue.pop()
        for side in range(4 if total == totals[cell] else 0):
            other = cell
            for turn in range(2):
                other = links[other, (side + turn) & 3]
                if other < 0 or not allowed[regions[other]]:
                    break
                further = total + costs[other] * (M_SQRT2 if turn else 1)
                if totals[other] == 0 or further < totals[other]:
                    totals[other], parents[other] = further, cell
                    queue.push(pair[float, int](-further, other))
    path = [goal]
    while goal != start:
        goal = parents[goal]
        path.append(goal)
    return np.array(path[::-1], np.intc)


cdef int walk(
    const double[:, ::1] places,
    const int[:, ::1] links,
    const double[::1] costs,
    int cell,
    double x,
    double y,
    double to_x,
    double to_y,
    double* cost,
) noexcept:
    """Follow a line from a point in `cell`. Return the last cell, or -1 if the line is barred."""
    cdef double dx = to_x - x, dy = to_y - y, span = hypot(dx, dy), done = 0, until
    # The shares of the line at which it leaves the cell's column, and its row.
    cdef double next_x = (places[cell, 0] + (0.5 if dx > 0 else -0.5) - x) / dx if dx else INFINITY
    cdef double next_y = (places[cell, 1] + (0.5 if dy > 0 else -0.5) - y) / dy if dy else INFINITY
    cost[0] = 0
    while cell >= 0 and isfinite(costs[cell]):
        until = min(next_x, next_y, 1)
        cost[0] += costs[cell] * span * (until - done)
        done = until
        if until == 1:
            return cell
        if next_x <= next_y:
            cell = links[cell, 0 if dx > 0 else 2]
            next_x += 1 / fabs(dx)
        else:
            cell = links[cell, 1 if dy > 0 else 3]
            next_y += 1 / fabs(dy)
    return -1


def follow(
    const double[:, ::1] places,
    const int[:, ::1] links,
    const double[::1] costs,
    int cell,
    const double[:, ::1] points,
):
    """Return the cell of each point of a polyline that starts in `cell`, until it is blocked."""
    cdef int[::1] cells = np.full(points.shape[0], cell, np.intc)
    cdef double cost
    cdef Py_ssize_t i
    for i in range(1, points.shape[0]):
        cells[i] = walk(
            places, links, costs, cells[i - 1],
            points[i - 1, 0], points[i - 1, 1], points[i, 0], points[i, 1], &cost,
        )
        if cells[i] < 0:
            return cells.base[:i]
    return cells.base


def straighten(
    const double[:, ::1] places,
    const int[:, ::1] links,
    const double[::1] costs,
    const int[::1] cells,
    const double[:, ::1] points,
):
    """Return the rows of the points to keep after taking every shortcut that costs no more."""
    cdef Py_ssize_t i, last = points.shape[0] - 1, anchor = 0, reached, stride
    cdef double[::1] totals = np.zeros(last + 1)
    cdef double cost
    for i in range(last):
        cost = hypot(points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1])
        totals[i + 1] = totals[i] + cost * (costs[cells[i]] + costs[cells[i + 1]]) / 2
    kept = [0]
    while anchor < last:
        reached, stride = anchor + 1, 1
        while stride and reached < last:
            i = min(reached + stride, last)
            if walk(
                places, links, costs, cells[anchor],
                points[anchor, 0], points[anchor, 1], points[i, 0], points[i, 1], &cost,
            ) == cells[i] and cost <= totals[i] - totals[anchor] + 0.2:
                reached, stride = i, 2 * stride
            else:
                stride //= 2
        anchor = reached
        kept.append(anchor)
    return np.array(kept)
