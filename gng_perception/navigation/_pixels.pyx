"""Loops over the pixels of a grid, which are numbered row by row."""

import numpy as np

from libc.stdint cimport int16_t, uint8_t

cdef enum:
    FAR = 16000  # beyond any grid


cdef struct Offset:
    int16_t x, y


cdef inline void take_nearer(Offset* own, Offset other, int x, int y) noexcept:
    x, y = x + other.x, y + other.y
    if x * x + y * y < own.x * own.x + own.y * own.y:
        own.x, own.y = x, y


def nearest(const uint8_t[:, ::1] chosen, const int[::1] pixels):
    """Return the distance from each of `pixels` to the nearest chosen pixel, and that pixel.

    At least one pixel must be chosen. This is a distance transform in two sweeps.
    """
    cdef int height = chosen.shape[0], width = chosen.shape[1], x, y, way
    cdef int16_t[:, :, ::1] padded = np.full((height + 2, width + 2, 2), FAR, np.int16)
    cdef Offset* row
    for y in range(height):
        for x in range(width):
            if chosen[y, x]:
                padded[y + 1, x + 1, 0] = padded[y + 1, x + 1, 1] = 0
    for way in 1, -1:
        y = 1 if way > 0 else height
        while 0 < y <= height:
            row = <Offset*>&padded[y, 1, 0]
            for x in range(width):
                take_nearer(row + x, row[x - way * (width + 2)], 0, -way)
                take_nearer(row + x, row[x - 1], -1, 0)
            for x in range(width - 1, -1, -1):
                take_nearer(row + x, row[x + 1], 1, 0)
            y += way

    cdef int[::1] squares = np.empty(pixels.shape[0], np.intc)
    cdef int[::1] found = np.empty(pixels.shape[0], np.intc)
    cdef Py_ssize_t i
    for i in range(pixels.shape[0]):
        row = <Offset*>&padded[pixels[i] // width + 1, pixels[i] % width + 1, 0]
        squares[i], found[i] = row.x * row.x + row.y * row.y, pixels[i] + row.y * width + row.x
    return np.sqrt(squares.base), found.base
