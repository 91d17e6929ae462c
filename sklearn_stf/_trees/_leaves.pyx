"""Leaves that hold one byte per class: their sums, and what boosting fits them to."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .._math cimport decay, normalize

import numpy as np

cdef enum:
    LANES = 16  # a leaf's row is padded to a multiple of this
    MAX_TREES = 256  # bytes that add up within 16 bits

LEAF_PADDING = LANES


def add_votes(
    const int32_t[:, ::1] leaves,
    const uint8_t[:, ::1] votes,
    int zero,
    float scale,
    float[:, ::1] scores,
):
    """Add ``scale * (votes[leaves] - zero).sum(axis=0)`` to ``scores``."""
    cdef Py_ssize_t n = scores.shape[0], n_classes = scores.shape[1]
    cdef Py_ssize_t width = votes.shape[1], n_trees = leaves.shape[0]
    if leaves.shape[1] != n or width % LANES or not 0 < n_classes <= width:
        raise ValueError("The votes do not fit the scores.")
    check_leaves(leaves, votes.shape[0])
    cdef Py_ssize_t i, k, chunk, group, first, size
    cdef uint16_t sums[LANES]
    cdef float* out
    with nogil:
        for group in range((n_trees + MAX_TREES - 1) // MAX_TREES):
            first = group * MAX_TREES
            size = min(<Py_ssize_t>MAX_TREES, n_trees - first)
            for i in range(n):
                for chunk in range((n_classes + LANES - 1) // LANES):
                    add_rows(
                        &votes[0, chunk * LANES], width, &leaves[first, i], n, size, sums
                    )
                    out = &scores[i, chunk * LANES]
                    for k in range(min(<Py_ssize_t>LANES, n_classes - chunk * LANES)):
                        out[k] += scale * (sums[k] - zero * <int>size)


cdef inline void add_rows(
    const uint8_t* votes,
    Py_ssize_t width,
    const int32_t* leaves,
    Py_ssize_t step,
    Py_ssize_t n_trees,
    uint16_t* sums,
) noexcept nogil:
    """Add up one sample's rows, with 64-bit words as vectors of four 16-bit sums."""
    cdef Py_ssize_t tree, half, k
    cdef uint64_t word, low_bytes = 0x00FF00FF00FF00FFULL
    cdef uint64_t[2] even = [0, 0]
    cdef uint64_t[2] odd = [0, 0]
    for tree in range(n_trees):
        for half in range(2):
            memcpy(&word, votes + leaves[tree * step] * width + 8 * half, 8)
            even[half] += word & low_bytes
            odd[half] += (word >> 8) & low_bytes
    for half in range(2):
        for k in range(4):
            sums[8 * half + 2 * k] = <uint16_t>(even[half] >> (16 * k))
            sums[8 * half + 2 * k + 1] = <uint16_t>(odd[half] >> (16 * k))


cdef check_leaves(const int32_t[:, ::1] leaves, Py_ssize_t n_leaves):
    cdef Py_ssize_t i, n = leaves.shape[0] * leaves.shape[1]
    cdef uint32_t outside = 0, limit = min(n_leaves, 2147483647)
    cdef const int32_t* flat = &leaves[0, 0] if n else NULL
    with nogil:
        for i in range(n):
            outside |= <uint32_t>flat[i] >= limit
    if outside:
        raise ValueError("The model is damaged: a leaf has no votes.")


def softmax(const float[:, ::1] scores):
    """Return the probabilities whose logarithms, up to a constant, are ``scores``."""
    cdef Py_ssize_t i, k, n = scores.shape[0], n_classes = scores.shape[1]
    result = np.empty((n, n_classes), np.float32)
    cdef float[:, ::1] out = result
    cdef float top
    cdef float* flat = &out[0, 0] if result.size else NULL
    with nogil:
        for i in range(n if n_classes else 0):
            top = scores[i, 0]
            for k in range(n_classes):
                top = max(top, scores[i, k])
            for k in range(n_classes):
                out[i, k] = top - scores[i, k]
        for i in range(n * n_classes):
            flat[i] = decay(flat[i])
        for i in range(n):
            normalize(flat + i * n_classes, n_classes)
    return result


def sum_by_leaf(
    const int32_t[:, ::1] leaves, const float[:, ::1] proba, Py_ssize_t n_leaves
):
    """Sum ``proba`` and ``proba * (1 - proba)`` over each leaf of one tree."""
    cdef Py_ssize_t i, k, n_classes = proba.shape[1]
    if leaves.shape[0] != 1 or leaves.shape[1] != proba.shape[0] or n_classes < 1:
        raise ValueError("Expected one leaf for each row of probabilities.")
    check_leaves(leaves, n_leaves)
    result = np.zeros((2, n_leaves, n_classes), np.float32)
    cdef float[:, :, ::1] sums = result
    cdef const float* p
    cdef float* mean
    cdef float* variance
    with nogil:
        for i in range(proba.shape[0]):
            p = &proba[i, 0]
            mean, variance = &sums[0, leaves[0, i], 0], &sums[1, leaves[0, i], 0]
            for k in range(n_classes):
                mean[k] += p[k]
                variance[k] += p[k] - p[k] * p[k]
    return result
