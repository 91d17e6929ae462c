"""The growth of trees."""

from libc.stdint cimport int32_t

from ._probe cimport Node
from ._splitter cimport Splitter

import numpy as np

from .._utils._parallel import checkpoint
from ._probe import NODE_DTYPE

# Candidate evaluations between two looks for Ctrl-C: some tens of milliseconds.
cdef double WORK_BETWEEN_CHECKS = 2e8

# A right branch that is still to grow.
cdef struct Branch:
    Py_ssize_t stop
    Py_ssize_t depth
    int32_t* link


def grow_trees(Splitter splitter not None, Py_ssize_t max_depth, Py_ssize_t n_trees):
    """Grow trees, depth first, on the samples of ``splitter``.

    Return a list of each tree's nodes, root first, and the samples' leaves as
    (n_trees, n_samples). A tree has one leaf more than it has nodes.
    """
    cdef Py_ssize_t n = splitter.samples.size, tree
    if min(n, n_trees) < 1:
        raise ValueError("A tree needs at least one sample.")
    max_depth = max(0, min(max_depth, n))
    shape = n_trees, min(n, 2 ** <object>min(max_depth, 31))
    node_array, leaf_array = np.zeros(shape, NODE_DTYPE), np.empty((n_trees, n), "i4")
    cdef Node[:, ::1] nodes = node_array
    cdef int32_t[:, ::1] leaves = leaf_array
    cdef int32_t[::1] index = np.empty(2 * n, np.int32), sizes = np.empty(n_trees, "i4")
    cdef Py_ssize_t[::1] stack = np.empty(3 * (max_depth + 1), np.intp)
    with nogil:
        for tree in range(n_trees):
            sizes[tree] = grow(
                splitter,
                max_depth,
                &nodes[tree, 0],
                &leaves[tree, 0],
                &index[0],
                <Branch*>&stack[0],
            )
    # NumPy copies records field by field, but bytes at once.
    rows, width = node_array.view(np.uint8), sizeof(Node)
    trees = [rows[tree, : sizes[tree] * width].copy() for tree in range(n_trees)]
    return [each.view(NODE_DTYPE) for each in trees], leaf_array


cdef int32_t grow(
    Splitter splitter,
    Py_ssize_t max_depth,
    Node* nodes,
    int32_t* leaves,
    int32_t* index,
    Branch* waiting,
) except -1 nogil:
    """Grow one tree and count its nodes. ``index`` has room for the samples twice."""
    cdef Py_ssize_t n = splitter.samples.size, min_side = splitter.min_samples_leaf
    cdef Py_ssize_t start = 0, stop = n, depth = 0, n_waiting = 0, n_left, size, i
    cdef int32_t root, n_nodes = 0, n_leaves = 0
    cdef int32_t* link = &root
    cdef Node* node
    cdef double work = 0
    for i in range(n):
        index[i] = i
    while True:
        size, node, n_left = stop - start, nodes + n_nodes, 0
        if depth < max_depth and splitter.find_split(index + start, size, node):
            n_left = splitter.samples.partition(node, index + start, size, index + n)
        if min(n_left, size - n_left) >= min_side:
            link[0] = n_nodes
            depth += 1
            waiting[n_waiting] = Branch(stop, depth, &node.right)
            n_waiting += 1
            n_nodes += 1
            stop, link = start + n_left, &node.left
        else:
            link[0] = ~n_leaves
            for i in range(start, stop):
                leaves[index[i]] = n_leaves
            n_leaves += 1
            if n_waiting == 0:
                return n_nodes
            n_waiting -= 1
            start, stop = stop, waiting[n_waiting].stop
            depth, link = waiting[n_waiting].depth, waiting[n_waiting].link

        work += <double>size * splitter.n_candidates * splitter.thresholds.shape[1]
        if work > WORK_BETWEEN_CHECKS:
            work = 0
            with gil:
                checkpoint()
