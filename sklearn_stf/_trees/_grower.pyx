"""The growth of one tree."""

from libc.stdint cimport int32_t

from ._probe cimport Node
from ._splitter cimport Splitter

import numpy as np

from .._parallel import checkpoint
from ._probe import NODE_DTYPE

# Candidate evaluations between two looks for Ctrl-C: some tens of milliseconds.
cdef double WORK_BETWEEN_CHECKS = 2e8


def grow_tree(Splitter splitter not None, Py_ssize_t max_depth):
    """Grow a tree, depth first, on the samples of ``splitter``.

    Return its nodes, root first, and each sample's leaf. A tree has one leaf more
    than it has nodes.
    """
    cdef Py_ssize_t n = splitter.samples.size
    if n < 1:
        raise ValueError("A tree needs at least one sample.")
    max_depth = max(0, min(max_depth, n))
    node_array = np.zeros(min(n, 2 ** <object>min(max_depth, 31)), NODE_DTYPE)
    leaf_array = np.empty(n, np.int32)
    cdef Node[::1] nodes = node_array
    cdef int32_t[::1] leaves = leaf_array
    cdef int32_t[::1] index = np.arange(n, dtype=np.int32)
    cdef int32_t[::1] scratch = np.empty(n, np.int32)
    # Right branches still to grow: their last sample, their depth and their parent.
    cdef Py_ssize_t[:, ::1] stack = np.empty((max_depth + 1, 3), np.intp)
    cdef Py_ssize_t start = 0, stop = n, depth = 0, n_waiting = 0, n_left, size, i
    cdef Py_ssize_t min_side = splitter.min_samples_leaf
    cdef int32_t root, n_nodes = 0, n_leaves = 0
    cdef int32_t* link = &root
    cdef Node* node
    cdef double work = 0

    with nogil:
        while True:
            size, node, n_left = stop - start, &nodes[n_nodes], 0
            if depth < max_depth and splitter.find_split(&index[start], size, node):
                n_left = splitter.samples.partition(
                    node, &index[start], size, &scratch[0]
                )
            if min(n_left, size - n_left) >= min_side:
                link[0] = n_nodes
                depth += 1
                stack[n_waiting, 0], stack[n_waiting, 1] = stop, depth
                stack[n_waiting, 2] = n_nodes
                n_waiting += 1
                n_nodes += 1
                stop, link = start + n_left, &node.left
            else:
                link[0] = ~n_leaves
                for i in range(start, stop):
                    leaves[index[i]] = n_leaves
                n_leaves += 1
                if n_waiting == 0:
                    break
                n_waiting -= 1
                start, stop, depth = stop, stack[n_waiting, 0], stack[n_waiting, 1]
                link = &nodes[stack[n_waiting, 2]].right

            work += <double>size * splitter.n_candidates * splitter.thresholds.shape[1]
            if work > WORK_BETWEEN_CHECKS:
                work = 0
                with gil:
                    checkpoint()
    return node_array[:n_nodes].copy(), leaf_array
