"""Leaves that hold one byte per class: their sums, and what boosting fits them to."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from .._utils._math cimport decay, largest, normalize

import numpy as np

cdef enum:
    LANES = 16  # a leaf's row is padded to a multiple of this
    MAX_TREES = 256  # bytes that add up within 16 bits
    BATCH = 64  # samples whose votes are added together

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
    cdef Py_ssize_t i, tree, batch, start, count, group, first, size
    cdef uint8_t[::1] row_buffer = np.empty(BATCH * n_classes + LANES, np.uint8)
    cdef uint16_t[::1] sum_buffer = np.empty(BATCH * n_classes, np.uint16)
    cdef uint8_t* rows = &row_buffer[0]
    cdef uint16_t* sums = &sum_buffer[0]
    cdef const uint8_t* table = &votes[0, 0] if votes.shape[0] else NULL
    cdef float* out
    with nogil:
        for group in range((n_trees + MAX_TREES - 1) // MAX_TREES):
            first = group * MAX_TREES
            size = min(<Py_ssize_t>MAX_TREES, n_trees - first)
            for batch in range((n + BATCH - 1) // BATCH):
                start = batch * BATCH
                count = min(<Py_ssize_t>BATCH, n - start)
                memset(sums, 0, count * n_classes * sizeof(uint16_t))
                for tree in range(first, first + size):
                    gather(table, width, &leaves[tree, start], count, n_classes, rows)
                    for i in range(count * n_classes):
                        sums[i] += rows[i]
                out = &scores[start, 0]
                for i in range(count * n_classes):
                    out[i] += scale * (sums[i] - zero * <int>size)


cdef inline void gather(
    const uint8_t* votes,
    Py_ssize_t width,
    const int32_t* leaves,
    Py_ssize_t n,
    Py_ssize_t n_classes,
    uint8_t* rows,
) noexcept nogil:
    """Lay ``n`` leaves' rows end to end, so that long loops can add them up."""
    cdef Py_ssize_t i, k, chunk
    # Copies of a fixed size are cheap. In this order, later ones overwrite the padding.
    for chunk in reversed(range((n_classes + LANES - 1) // LANES)):
        k = chunk * LANES
        for i in range(n):
            memcpy(rows + i * n_classes + k, votes + leaves[i] * width + k, LANES)


cdef check_leaves(const int32_t[:, ::1] leaves, Py_ssize_t n_leaves):
    cdef Py_ssize_t i, n = leaves.shape[0] * leaves.shape[1]
    cdef uint32_t outside = 0, limit = min(n_leaves, 2147483647)
    cdef const int32_t* flat = &leaves[0, 0] if n else NULL
    with nogil:
        for i in range(n):
            outside |= <uint32_t>flat[i] >= limit
    if outside:
        raise ValueError("The model is damaged: a leaf has no votes.")


def softmax(const float[:, ::1] scores, result=None):
    """Return the probabilities whose logarithms, up to a constant, are ``scores``."""
    cdef Py_ssize_t batch, start, size
    cdef Py_ssize_t n = scores.shape[0], n_classes = scores.shape[1]
    if result is None:
        result = np.empty((n, n_classes), np.float32)
    cdef float[:, ::1] out = result
    if (out.shape[0], out.shape[1]) != (n, n_classes) or n_classes < 1:
        raise ValueError("The probabilities do not fit the scores.")
    cdef const float* rows
    with nogil:
        for batch in range((n + BATCH - 1) // BATCH):
            start = batch * BATCH
            size, rows = min(<Py_ssize_t>BATCH, n - start), &scores[start, 0]
            # A constant number of classes unrolls the short loops.
            if n_classes == 2:
                exponentiate(rows, size, 2, &out[start, 0])
            elif n_classes == 3:
                exponentiate(rows, size, 3, &out[start, 0])
            elif n_classes == 4:
                exponentiate(rows, size, 4, &out[start, 0])
            else:
                exponentiate(rows, size, n_classes, &out[start, 0])
    return result


cdef inline void exponentiate(
    const float* rows, Py_ssize_t n, Py_ssize_t n_classes, float* out
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef float top
    for i in range(n):
        top = largest(rows + i * n_classes, n_classes)
        for k in range(n_classes):
            out[i * n_classes + k] = top - rows[i * n_classes + k]
    for i in range(n * n_classes):
        out[i] = decay(out[i])
    for i in range(n):
        normalize(out + i * n_classes, n_classes)


def newton_steps(
    const int32_t[:, ::1] leaves,
    const float[:, ::1] proba,
    const int32_t[::1] classes,
    Py_ssize_t n_leaves,
    float damping,
    Py_ssize_t min_samples_leaf,
):
    """Return for each leaf of one tree the step that lowers its samples' log loss.

    That is the sum of their gradients over ``damping`` plus that of their curvatures,
    and zero in a leaf that has too few samples.
    """
    cdef Py_ssize_t i, k, n = proba.shape[0], n_classes = proba.shape[1]
    if (leaves.shape[0], leaves.shape[1], classes.shape[0]) != (1, n, n):
        raise ValueError("Expected a leaf and a class for each row of probabilities.")
    check_leaves(leaves, n_leaves)
    check_leaves(np.asarray(classes)[None], n_classes)
    result = np.zeros((2, n_leaves, n_classes), np.float32)
    cdef float[:, :, ::1] sums = result
    cdef int32_t[:, ::1] found = np.zeros((n_leaves, n_classes), np.int32)
    cdef const float* p
    cdef float* mean
    cdef float* variance
    cdef int32_t size
    with nogil:
        for i in range(n):
            p = &proba[i, 0]
            mean, variance = &sums[0, leaves[0, i], 0], &sums[1, leaves[0, i], 0]
            found[leaves[0, i], classes[i]] += 1
            for k in range(n_classes):
                mean[k] += p[k]
                variance[k] += p[k] - p[k] * p[k]
        for i in range(n_leaves):
            mean, variance, size = &sums[0, i, 0], &sums[1, i, 0], 0
            for k in range(n_classes):
                size += found[i, k]
            for k in range(n_classes):
                mean[k] = (found[i, k] - mean[k]) / (variance[k] + damping)
                mean[k] *= size >= min_samples_leaf
    return result[0]
