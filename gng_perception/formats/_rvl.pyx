"""RVL, the run-length code for depth images of Wilson (2017) that `compressedDepth` may hold."""

import numpy as np

from libc.stdint cimport int64_t, uint16_t, uint32_t


def decode(const uint32_t[::1] words, Py_ssize_t count):
    """Return `count` pixels, or None if the data does not decode to exactly that many.

    Each run holds a count of zeros, a count of values, and those values' zigzag-coded differences.
    """
    cdef uint16_t[::1] pixels = np.zeros(count, np.uint16)
    cdef Py_ssize_t done = 0, nibble = 0
    cdef int64_t zeros, values, folded, _
    cdef uint16_t value = 0
    while done < count:
        zeros = next_number(words, &nibble)
        values = next_number(words, &nibble)
        if zeros < 0 or values < 0 or done + zeros + values > count:
            return None
        done += zeros
        for _ in range(values):
            folded = next_number(words, &nibble)
            if folded < 0:
                return None
            value += (folded >> 1) ^ -(folded & 1)
            pixels[done] = value
            done += 1
    return pixels.base


cdef inline int64_t next_number(const uint32_t[::1] words, Py_ssize_t* nibble) noexcept nogil:
    """Read a variable-length number, or return -1 if the data ends or the number is too long.

    Each nibble holds three data bits, the lowest first, and a continuation bit.
    """
    cdef int64_t number = 0, bits = 8
    cdef int shift = 0
    while bits & 8:
        if nibble[0] >= 8 * words.shape[0] or shift > 30:
            return -1
        bits = words[nibble[0] >> 3] >> (28 - 4 * (nibble[0] & 7)) & 15
        number |= (bits & 7) << shift
        shift += 3
        nibble[0] += 1
    return number
