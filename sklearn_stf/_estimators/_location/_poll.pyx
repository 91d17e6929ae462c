"""The sum of the votes of the leaves that samples reach."""

from libc.stdint cimport int32_t, int64_t, uint16_t

import numpy as np

cdef enum:
    BATCH = 256  # leaves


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
    cdef int64_t* total
    cdef int64_t strength
    cdef Py_ssize_t first, last, tree, i, k, leaf
    cdef Py_ssize_t n_trees = leaves.shape[0], n = leaves.shape[1]
    cdef volatile uint16_t _touched
    with nogil:
        last = 0
        while last < n_trees:
            first, last = last, min(last + 1 + BATCH // (n + 1), n_trees)
            # A short loop has many leaves on their way from memory at once.
            for tree in range(first, last):
                for i in range(n):
                    k = starts[leaves[tree, i]]
                    _touched = places[k] + weights[k]
            for tree in range(first, last):
                for i in range(n):
                    leaf, strength = leaves[tree, i], strengths[tree, i]
                    total = &totals[i, 0]
                    for k in range(starts[leaf], starts[leaf + 1]):
                        total[places[k]] += strength * weights[k]
    return total_array
