"""The descent of samples through trees."""

from libc.stdint cimport int32_t

from ._probe cimport Node, Samples

import numpy as np

# Samples that descend together: enough to share a node's cost, few enough for cache.
cdef Py_ssize_t BLOCK = 8192


def find_leaves(
    Samples samples not None, const Node[::1] nodes, const int32_t[::1] roots
):
    """Return each sample's leaf in each tree, as int32 (n_trees, n_samples)."""
    leaf_array = np.empty((roots.shape[0], samples.size), np.int32)
    cdef int32_t[:, ::1] leaves = leaf_array
    cdef Py_ssize_t block = 4 * BLOCK if samples.rigid else BLOCK
    cdef int32_t[:, ::1] buffers = np.empty((2, min(block, samples.size)), np.int32)
    cdef Py_ssize_t tree, i, size, start = 0
    cdef bint intact = True
    with nogil:
        while intact and start < samples.size:
            size = min(block, samples.size - start)
            for tree in range(roots.shape[0]):
                for i in range(size):
                    buffers[0, i] = start + i
                intact &= descend(
                    samples,
                    nodes,
                    roots[tree],
                    &buffers[0, 0],
                    size,
                    &buffers[1, 0],
                    &leaves[tree, 0],
                )
            start += size
    if not intact:
        raise ValueError("The model is damaged: a node points outside it.")
    return leaf_array


cdef bint descend(
    Samples samples,
    const Node[::1] nodes,
    int32_t at,
    int32_t* index,
    Py_ssize_t n,
    int32_t* scratch,
    int32_t* leaves,
) noexcept nogil:
    """Split ``index[:n]`` from node ``at`` down. Return False at a damaged node.

    The samples move between ``index`` and ``scratch`` at each level.
    """
    cdef const Node* node
    cdef Py_ssize_t i, n_left, start, size
    cdef int32_t side
    while at >= 0:
        if at >= nodes.shape[0]:
            return False
        node = &nodes[at]
        # Children follow their parent, so a descent always ends.
        if 0 <= node.left <= at or 0 <= node.right <= at or not samples.can_read(node):
            return False
        n_left = samples.split(node, index, n, scratch)
        index, scratch = scratch, index
        # Recurse into the smaller side only, which bounds the stack by log(n).
        if 2 * n_left > n:
            side, at, start, size = node.right, node.left, n_left, n - n_left
        else:
            side, at, start, size = node.left, node.right, 0, n_left
        if size and not descend(
            samples, nodes, side, index + start, size, scratch + start, leaves
        ):
            return False
        n -= size
        if start == 0:
            index, scratch = index + size, scratch + size
    for i in range(n):
        leaves[index[i]] = ~at
    return True
