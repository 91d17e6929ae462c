"""The loops that let probabilities follow a photo's colours, up to its edges."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint8_t

from ..._utils._math cimport decay

import numpy as np


def weigh_by_color(const float[:, :, ::1] proba, const uint8_t[:, :, ::1] lab, bins):
    """Weigh (n, H, W) probabilities by the mass of each class in a pixel's colour."""
    cdef Py_ssize_t n = proba.shape[0], size = proba.shape[1] * proba.shape[2], i, k
    cdef int lightness_bin = bins.lightness_bin, chroma_bin = bins.chroma_bin
    if (lab.shape[0], lab.shape[1] * lab.shape[2]) != (3, size) or size < 1:
        raise ValueError("The colours do not fit the probabilities.")
    # The offset keeps greys, at 128, clear of a bin's edge.
    levels = np.arange(256, dtype=np.int32) + chroma_bin // 2
    cdef const int32_t[::1] lightness = levels // lightness_bin
    cdef const int32_t[::1] chroma = levels // chroma_bin
    cdef Py_ssize_t side = chroma[255] + 1, n_colors = 0, at
    cdef int32_t[::1] numbers = np.zeros((lightness[255] + 1) * side * side, np.int32)
    cdef int32_t[::1] colors = np.empty(size, np.int32)
    cdef double[::1] mass = np.empty(size, np.float64)
    result = np.empty((n, proba.shape[1], proba.shape[2]), np.float32)
    cdef float[:, :, ::1] weighted = result
    cdef const uint8_t* pixels = &lab[0, 0, 0]
    cdef const float* own
    cdef float* out
    cdef double total
    cdef float scale
    with nogil:
        for i in range(size):
            at = lightness[pixels[i]] * side + chroma[pixels[size + i]]
            at = at * side + chroma[pixels[2 * size + i]]
            if not numbers[at]:
                n_colors += 1
                numbers[at] = n_colors
            colors[i] = numbers[at] - 1
        for k in range(n):
            own, out, total = &proba[k, 0, 0], &weighted[k, 0, 0], n_colors
            for i in range(n_colors):
                mass[i] = 1
            for i in range(size):
                mass[colors[i]] += own[i]
                total += own[i]
            # Most colours are those of the largest class, which would otherwise swell.
            scale = <int>1 / sqrtf(<float>total)
            for i in range(size):
                out[i] = own[i] * (<float>mass[colors[i]] * scale)
    return result


def spread_between_edges(float[:, :, ::1] proba, const uint8_t[:, :, ::1] lab, costs):
    """Sum (n, H, W) ``proba`` down its columns, in place, by ``exp(-steps' cost)``."""
    cdef Py_ssize_t height = proba.shape[1], width = proba.shape[2], y, x, k
    if (
        (lab.shape[0], lab.shape[1], lab.shape[2]) != (3, height, width)
        or min(height, width) < 1
    ):
        raise ValueError("The colours do not fit the probabilities.")
    cdef float[:, ::1] links = np.zeros((height + 1, width), np.float32)
    cdef float[:, ::1] above = np.zeros((height, width), np.float32)
    cdef float[::1] below = np.zeros(width, np.float32)
    cdef int change, chroma_weight = costs.chroma_weight
    cdef float reach = costs.reach, contrast = costs.contrast
    with nogil:
        for y in range(1, height):
            for x in range(width):
                change = abs(lab[0, y, x] - lab[0, y - 1, x])
                for k in range(1, 3):
                    change += chroma_weight * abs(lab[k, y, x] - lab[k, y - 1, x])
                links[y, x] = <int>1 / reach + change / contrast
            for x in range(width):
                links[y, x] = decay(links[y, x])
        for k in range(proba.shape[0]):
            for y in range(1, height):
                for x in range(width):
                    above[y, x] = links[y, x] * (above[y - 1, x] + proba[k, y - 1, x])
            for y in reversed(range(height)):
                for x in range(width):
                    below[x] = links[y + 1, x] * below[x] + proba[k, y, x]
                for x in range(width):
                    proba[k, y, x] = above[y, x] + below[x]
