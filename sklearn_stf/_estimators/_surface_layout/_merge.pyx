"""Felzenszwalb and Huttenlocher's segmentation of a graph (IJCV 2004)."""

from libc.stdint cimport int32_t

import numpy as np


def merge_regions(
    Py_ssize_t n_nodes,
    const int32_t[:, ::1] edges,
    const double[::1] costs,
    double scale,
    Py_ssize_t min_size,
):
    """Return each node's region, numbered by first appearance.

    ``edges`` are pairs of nodes, by rising cost. One joins two regions if, in each, it
    costs less than the dearest edge that has joined it, plus ``scale`` over its size.
    Regions below ``min_size`` then join their cheapest neighbours.
    """
    cdef Py_ssize_t i, n_edges = edges.shape[0], n_cut = 0, n_regions = 0
    if (costs.shape[0], edges.shape[1]) != (n_edges, 2) or not (
        0 <= np.min(edges, initial=0) <= np.max(edges, initial=0) < n_nodes
    ):
        raise ValueError("The edges do not fit the nodes or their costs.")
    result = np.empty(n_nodes, np.intp)
    cdef Py_ssize_t[::1] regions = result
    cdef int32_t[::1] parents = np.arange(n_nodes, dtype=np.int32)
    cdef int32_t[::1] sizes = np.ones(n_nodes, np.int32)
    # In single precision, as scikit-image has them: stored models learned from those.
    cdef float[::1] limits = np.full(n_nodes, scale, np.float32)
    cdef int32_t[:, ::1] cut = np.empty((n_edges, 2), np.int32)
    cdef int32_t a, b
    with nogil:
        for i in range(n_edges):
            a, b = find(&parents[0], edges[i, 0]), find(&parents[0], edges[i, 1])
            if a == b:
                continue
            if costs[i] < min(limits[a], limits[b]):
                a = join(&parents[0], &sizes[0], a, b)
                limits[a] = <float>(costs[i] + scale / sizes[a])
            else:
                cut[n_cut, 0], cut[n_cut, 1] = a, b
                n_cut += 1
        for i in range(n_cut):
            a, b = find(&parents[0], cut[i, 0]), find(&parents[0], cut[i, 1])
            if a != b and min(sizes[a], sizes[b]) < min_size:
                join(&parents[0], &sizes[0], a, b)
        for i in range(n_nodes):  # A parent comes before its children.
            regions[i] = n_regions if parents[i] == i else regions[parents[i]]
            n_regions += parents[i] == i
    return result


cdef inline int32_t find(int32_t* parents, int32_t node) noexcept nogil:
    """Return the first node of a region, and halve the path to it."""
    cdef int32_t parent = parents[node]
    while parents[parent] != parent:
        parents[node] = parents[parent]
        node = parents[node]
        parent = parents[node]
    return parent


cdef inline int32_t join(
    int32_t* parents, int32_t* sizes, int32_t a, int32_t b
) noexcept nogil:
    a, b = min(a, b), max(a, b)
    parents[b] = a
    sizes[a] += sizes[b]
    return a
