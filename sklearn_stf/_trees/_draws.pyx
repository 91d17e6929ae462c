"""Draws of the samples that boosting finds hard, and of what they are taken for."""

from libc.stdint cimport int32_t

import numpy as np


def draw_by_weight(const float[::1] weights, const double[::1] uniforms):
    """Draw a sample from each of as many equal strata of the weights as ``uniforms``.

    Return them, rising, and the sum of the weights, which must not be negative.
    """
    cdef Py_ssize_t i, stratum, n = uniforms.shape[0], last = weights.shape[0] - 1
    cdef double total = 0, position = 0
    cdef bint is_negative = False
    for i in range(last + 1):
        total += weights[i]
        is_negative |= weights[i] < 0
    if is_negative or not (n and 0 < total < np.inf):
        raise ValueError("Expected some draws, and weights to draw by.")
    result = np.zeros(n + 1, np.intp)
    cdef Py_ssize_t[::1] chosen = result
    cdef double scale = n / total
    with nogil:
        # Searching would be a branch that cannot be predicted. Each sample marks
        # instead the first draw that lies beyond it.
        for i in range(last):
            position += weights[i] * scale
            stratum = min(<Py_ssize_t>position, n - 1)
            chosen[stratum + (uniforms[stratum] <= position - stratum)] = i + 1
        for i in range(1, n):
            chosen[i] = max(chosen[i], chosen[i - 1])
    return result[:n], total


def draw_rivals(
    const float[:, ::1] proba,
    const int32_t[::1] classes,
    const Py_ssize_t[::1] chosen,
    const double[::1] uniforms,
):
    """Draw for each chosen sample a wrong class, by its probability."""
    cdef Py_ssize_t i, k, own, n_classes = proba.shape[1]
    if (
        (classes.shape[0], uniforms.shape[0]) != (proba.shape[0], chosen.shape[0])
        or n_classes < 1
    ):
        raise ValueError("The samples do not fit the probabilities.")
    for i in range(chosen.shape[0]):
        if not 0 <= chosen[i] < proba.shape[0]:
            raise ValueError("A chosen sample does not exist.")
    result = np.zeros(chosen.shape[0], np.int32)
    cdef int32_t[::1] rivals = result
    cdef float[::1] ends = np.empty(n_classes, np.float32)
    cdef float total, tiny = 1e-9
    with nogil:
        for i in range(chosen.shape[0]):
            own, total = classes[chosen[i]], 0
            for k in range(n_classes):
                total += (proba[chosen[i], k] + tiny) * (k != own)
                ends[k] = total
            for k in range(n_classes - 1):
                rivals[i] += ends[k] < uniforms[i] * total
    return result
