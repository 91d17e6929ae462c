"""A recursive filter that carries probabilities along a surface, up to its edges."""

from libc.stdint cimport uint8_t

from ..._utils._math cimport decay, normalize

import numpy as np


def spread_between_edges(float[:, :, :] proba, const uint8_t[:, :, :] lab, costs):
    """Average ``proba`` down its columns, in place, by ``exp(-cost of the steps)``."""
    cdef Py_ssize_t height = proba.shape[0], n = proba.shape[2], y, x, k
    if (
        (lab.shape[0], lab.shape[1], lab.shape[2]) != (height, proba.shape[1], 3)
        or min(height, n) < 1
        or (n > 1 and proba.strides[2] != sizeof(float))
    ):
        raise ValueError("The colours do not fit the probabilities.")
    cdef float[::1] links = np.zeros(height + 1, np.float32)
    cdef float[:, ::1] above = np.zeros((height, n), np.float32)
    cdef float[::1] below = np.zeros(n, np.float32)
    cdef int change, chroma_weight = costs.chroma_weight
    cdef float reach = costs.reach, contrast = costs.contrast
    with nogil:
        for x in range(proba.shape[1]):
            for y in range(1, height):
                change = abs(lab[y, x, 0] - lab[y - 1, x, 0])
                for k in range(1, 3):
                    change += chroma_weight * abs(lab[y, x, k] - lab[y - 1, x, k])
                links[y] = decay(<int>1 / reach + change / contrast)
                for k in range(n):
                    above[y, k] = links[y] * (above[y - 1, k] + proba[y - 1, x, k])
            for y in reversed(range(height)):
                for k in range(n):
                    below[k] = links[y + 1] * below[k] + proba[y, x, k]
                    proba[y, x, k] = above[y, k] + below[k]
                normalize(&proba[y, x, 0], n)
