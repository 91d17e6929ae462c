"""The sum of sparse leaves."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def add_votes(
    const int32_t[:, ::1] leaves,
    const int64_t[::1] starts,
    const int32_t[::1] places,
    const float[::1] weights,
    Py_ssize_t n_places,
):
    """Sum the votes of ``leaves`` (n_trees, n_samples) as (n_samples, n_places).

    The other arguments are the fields of a `Votes`, which has checked them.
    """
    total_array = np.zeros((leaves.shape[1], n_places), np.float32)
    cdef float[:, ::1] totals = total_array
    cdef Py_ssize_t tree, i, k, leaf
    with nogil:
        for tree in range(leaves.shape[0]):
            for i in range(leaves.shape[1]):
                leaf = leaves[tree, i]
                for k in range(starts[leaf], starts[leaf + 1]):
                    totals[i, places[k]] += weights[k]
    return total_array
