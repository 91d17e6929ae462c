"""The sum of the votes of the leaves that samples reach."""

from libc.stdint cimport int32_t, int64_t, uint16_t

import numpy as np

cdef enum:
    BATCH = 64  # leaves
    LINE = 32  # entries in a cache line


def add_votes(
    const int32_t[:, ::1] leaves,
    const int32_t[:, ::1] strengths,
    const int64_t[::1] starts,
    const uint16_t[::1] places,
    const uint16_t[::1] weights,
    Py_ssize_t n_places,
):
    """Sum the votes of ``leaves`` (n_trees, n_samples) as (n_samples, n_places).

    The last four arguments are the fields of a `VoteTable`, which has checked them.
    """
    total_array = np.zeros((leaves.shape[1], n_places), np.int64)
    cdef int64_t[:, ::1] totals = total_array
    cdef Py_ssize_t first, last, tree, i, k, leaf
    cdef Py_ssize_t n_trees = leaves.shape[0], n = leaves.shape[1]
    cdef volatile int64_t _touched
    with nogil:
        last = 0
        while last < n_trees:
            first, last = last, min(last + 1 + BATCH // (n + 1), n_trees)
            # A short loop has many leaves on their way from memory at once.
            for tree in range(first, last):
                for i in range(n):
                    _touched = starts[leaves[tree, i]]
            for tree in range(first, last):
                for i in range(n):
                    k, leaf = starts[leaves[tree, i]], leaves[tree, i]
                    while k < starts[leaf + 1]:
                        _touched, k = places[k] + weights[k], k + LINE
            for tree in range(first, last):
                for i in range(n):
                    leaf = leaves[tree, i]
                    add_leaf(
                        &places[0] + starts[leaf],
                        &weights[0] + starts[leaf],
                        starts[leaf + 1] - starts[leaf],
                        strengths[tree, i],
                        &totals[i, 0],
                    )
    return total_array


cdef inline void add_leaf(
    const uint16_t* places,
    const uint16_t* weights,
    Py_ssize_t n,
    int64_t strength,
    int64_t* totals,
) noexcept nogil:
    cdef Py_ssize_t j, k
    for j in range(n // 4):
        for k in range(4 * j, 4 * j + 4):
            totals[places[k]] += strength * weights[k]
    for k in range(n - n % 4, n):
        totals[places[k]] += strength * weights[k]
