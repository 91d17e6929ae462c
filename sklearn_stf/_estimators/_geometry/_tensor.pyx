"""The structure tensor of a photo, from which the slopes of its edges are counted."""

from libc.math cimport copysignf, fabsf, sqrtf
from libc.stdint cimport int16_t

import numpy as np


def doubled_gradients(const int16_t[:, :, ::1] slopes):
    """Return the cosine and sine parts of squared gradients, as (2, H / 2, W / 2).

    ``slopes`` (2, H + 4, W + 4) are smoothed across with Scharr's weights, which favour
    no direction. With its angle doubled, a gradient adds to its opposite across a thin
    line. The sums are over windows of 4 x 4 pixels, two apart.
    """
    cdef Py_ssize_t height = slopes.shape[1] // 2 - 2, width = slopes.shape[2] // 2 - 2
    if slopes.shape[0] != 2 or min(height, width) < 1:
        raise ValueError("Expected two planes of slopes, padded by two pixels.")
    result = np.empty((2, height, width), np.float32)
    cdef float[:, :, ::1] out = result
    cdef Py_ssize_t i, k, x, y, n = 2 * width + 2, pitch = slopes.shape[2]
    cdef float[:, :, ::1] pairs = np.zeros((2, 2, n), np.float32)
    cdef float[::1] line = np.empty(n, np.float32)
    cdef const int16_t* a
    cdef const int16_t* b
    cdef float* cosine
    cdef float* sine
    cdef float down, right
    with nogil:
        for i in range(height + 1):
            cosine, sine = &pairs[0, i % 2, 0], &pairs[1, i % 2, 0]
            for x in range(n):
                cosine[x] = sine[x] = 0
            for y in range(2 * i + 1, 2 * i + 3):
                a, b = &slopes[0, y, 1], &slopes[1, y, 1]
                for x in range(n):
                    down = 3 * (a[x - 1] + a[x + 1]) + 10 * a[x]
                    right = 3 * (b[x - pitch] + b[x + pitch]) + 10 * b[x]
                    cosine[x] += down * down - right * right
                    sine[x] += (down + down) * right
            for k in range(2 if i else 0):
                for x in range(n):
                    line[x] = pairs[k, 0, x] + pairs[k, 1, x]
                for x in range(width):
                    out[k, i - 1, x] = (line[2 * x] + line[2 * x + 1]) + (
                        line[2 * x + 2] + line[2 * x + 3]
                    )
    return result


def count_slopes(const float[:, :, ::1] doubled, edges, Py_ssize_t side, float noise):
    """Return each cell's histogram of slopes, in which a weak edge counts less.

    ``edges`` are in degrees, and the first bin wraps round.
    """
    cdef Py_ssize_t n = len(edges), width = doubled.shape[2], y, x, j
    if doubled.shape[0] != 2 or min(side, n) < 1:
        raise ValueError("The bins do not fit the gradients.")
    result = np.zeros((doubled.shape[1] // side, width // side, n + 1))
    cdef double[:, :, ::1] sums = result
    cdef float[::1] votes = np.empty(width, np.float32), turns = votes.copy()
    cdef int[::1] bins = np.empty(width, np.intc)
    cdef float[::1] limits = np.float32(
        [turn(np.cos(angle), np.sin(angle)) for angle in 2 * np.radians(edges)]
    )
    cdef float cosine, sine, strength, limit
    with nogil:
        for y in range(sums.shape[0] * side):
            for x in range(width):
                cosine, sine = doubled[0, y, x], doubled[1, y, x]
                strength = sqrtf(sqrtf(cosine * cosine + sine * sine))
                votes[x], turns[x] = strength / (strength + noise), turn(cosine, sine)
            bins[:] = 0
            for j in range(n):
                limit = limits[j]
                for x in range(width):
                    bins[x] += turns[x] >= limit
            for j in range(sums.shape[1]):
                for x in range(j * side, (j + 1) * side):
                    sums[y // side, j, bins[x]] += votes[x]
    result[..., 0] += result[..., n]
    return result[..., :n]


cdef inline float turn(float cosine, float sine) noexcept nogil:
    """Return what rises with the angle as its arc tangent does, at a tenth the cost."""
    cdef float tiny = 1e-20
    return copysignf(<int>1 - cosine / (fabsf(cosine) + fabsf(sine) + tiny), sine)
