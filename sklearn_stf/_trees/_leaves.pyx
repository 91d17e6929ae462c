"""Leaves that hold one byte per class: their sums, and what boosting fits them to."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from .._math cimport decay, normalize

import numpy as np

cdef enum:
    LANES = 16  # a leaf's row is padded to a multiple of this
    BLOCK = 512  # samples whose sums stay in the fastest cache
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
    cdef uint16_t[:, ::1] sums = np.empty((BLOCK, width), np.uint16)
    cdef Py_ssize_t block, group, start, size, first, last, tree, i, k
    cdef int32_t offset
    cdef const uint16_t* total
    cdef float* out
    with nogil:
        for block in range((n + BLOCK - 1) // BLOCK):
            start = block * BLOCK
            size = min(<Py_ssize_t>BLOCK, n - start)
            for group in range((n_trees + MAX_TREES - 1) // MAX_TREES):
                first = group * MAX_TREES
                last = min(first + MAX_TREES, n_trees)
                memset(&sums[0, 0], 0, size * width * sizeof(uint16_t))
                for tree in range(first, last):
                    add_rows(&votes[0, 0], &leaves[tree, start], size, width, &sums[0, 0])
                offset = zero * (last - first)
                for i in range(size):
                    total, out = &sums[i, 0], &scores[start + i, 0]
                    for k in range(n_classes):
                        out[k] += scale * (total[k] - offset)


cdef inline void add_rows(
    const uint8_t* votes,
    const int32_t* leaves,
    Py_ssize_t n,
    Py_ssize_t width,
    uint16_t* sums,
) noexcept nogil:
    cdef Py_ssize_t chunk, i, lane
    cdef uint8_t row[LANES]
    for chunk in range(width // LANES):
        for i in range(n):
            memcpy(row, votes + leaves[i] * width, LANES)
            for lane in range(LANES):
                sums[i * width + lane] += row[lane]
        votes += LANES
        sums += LANES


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
