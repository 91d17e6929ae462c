"""How firmly samples reach their leaves, and the sum of those leaves' votes."""

from libc.stdint cimport int32_t, int64_t, uint16_t

from .._trees._probe cimport Node, Samples, combine, locate, open_probe

import numpy as np


def sum_margins(
    Samples samples not None,
    const Node[::1] nodes,
    const int32_t[::1] parents,
    const int32_t[:, ::1] leaves,
):
    """Sum the distances from feature to threshold on the way to each of ``leaves``.

    ``leaves`` (n_trees, n_samples) comes from a traversal, which has checked those
    nodes. ``parents`` holds the parent of each node and then of each leaf, or -1.
    Distances are in half levels, since a boundary lies between two levels.
    """
    margin_array = np.empty((leaves.shape[0], leaves.shape[1]), np.int32)
    cdef int32_t[:, ::1] margins = margin_array
    cdef const Node* node
    cdef Py_ssize_t tree, i
    cdef int32_t at, row, col, feature
    cdef int64_t total
    with nogil:
        for tree in range(leaves.shape[0]):
            for i in range(leaves.shape[1]):
                row, col = samples.rows[i], samples.cols[i]
                at, total = parents[nodes.shape[0] + leaves[tree, i]], 0
                while at >= 0:
                    node = &nodes[at]
                    feature = combine(
                        node.feature_type,
                        locate(open_probe(samples, node.a), row, col)[0],
                        locate(open_probe(samples, node.b), row, col)[0],
                    )
                    total += abs(2 * (feature - node.threshold) + 1)
                    at = parents[at]
                margins[tree, i] = min(max(total, 1), 2**30)
    return margin_array


def add_votes(
    const int32_t[:, ::1] leaves,
    const int32_t[:, ::1] strengths,
    const int64_t[::1] starts,
    const uint16_t[::1] places,
    const uint16_t[::1] weights,
    Py_ssize_t n_places,
):
    """Sum the votes of ``leaves`` (n_trees, n_samples) as (n_samples, n_places).

    The last four arguments are the fields of a `Votes`, which has checked them.
    """
    total_array = np.zeros((leaves.shape[1], n_places), np.int64)
    cdef int64_t[:, ::1] totals = total_array
    cdef int64_t* total
    cdef int64_t strength
    cdef Py_ssize_t tree, i, k, leaf
    with nogil:
        for tree in range(leaves.shape[0]):
            for i in range(leaves.shape[1]):
                leaf, strength = leaves[tree, i], strengths[tree, i]
                total = &totals[i, 0]
                for k in range(starts[leaf], starts[leaf + 1]):
                    total[places[k]] += strength * weights[k]
    return total_array
