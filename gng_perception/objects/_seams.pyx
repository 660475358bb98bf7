"""A Hough transform for the thin dark line that runs right across a face."""

import numpy as np

from libc.math cimport M_PI, cos, sin, sqrt

cdef enum:
    DIRECTIONS = 180
    MARGIN = 8


def darkest_line(
    const double[:, ::1] face, double share, const double[:, ::1] dark, double fill, double narrowest
):
    """Return a line's normal, its offset, and by how many deviations it stands out.

    `face` is this `share` of the face's samples, and `dark` the dark points among all of them, about
    their middle and in thirds of a sample. The line must have a dark point for this `fill` of its
    length, and leave on each side a piece that is on average this wide.
    """
    cdef int i, k, turn, reach = MARGIN
    for i in range(face.shape[0]):
        reach = max(reach, <int>sqrt(face[i, 0] ** 2 + face[i, 1] ** 2) + MARGIN)
    cdef int[::1] counts = np.empty(2 * reach, np.intc), votes = np.empty(2 * reach, np.intc)
    cdef double x, y, length, before, beside, score
    cdef (double, double, double, double) best = (1, 0, 0, 0)
    for turn in range(DIRECTIONS):
        x, y = cos(M_PI * turn / DIRECTIONS), sin(M_PI * turn / DIRECTIONS)
        counts[:], votes[:] = 0, 0
        for i in range(face.shape[0]):
            counts[<int>(x * face[i, 0] + y * face[i, 1] + reach)] += 1
        for i in range(dark.shape[0]):
            votes[min(max(<int>(x * dark[i, 0] + y * dark[i, 1] + reach), 0), 2 * reach - 1)] += 1
        for k in range(1, 2 * reach):
            counts[k] += counts[k - 1]
        for k in range(5, 2 * reach - 5):
            length = (counts[k + 4] - counts[k - 5]) / share / 3  # in samples
            if votes[k] <= fill * length:
                continue
            before = min(counts[k], face.shape[0] - counts[k]) / share
            beside = max(votes[k - 3] + votes[k - 2], votes[k + 2] + votes[k + 3]) / 2.0
            score = (votes[k] - beside) / sqrt(length + 4)
            if score > best[3] and 3 * before > narrowest * max(length, 10):
                best = x, y, k + 0.5 - reach, score
    return best
