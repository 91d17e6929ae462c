"""The descent of samples through the trees of a `Forest`, which has checked them."""

from libc.stdint cimport int32_t

from ._probe cimport Node, Samples, Tables, read_feature

import numpy as np

cdef enum:
    MAX_WALKERS = 1024  # enough to hide the wait for memory
    MAX_MARGIN = 1 << 30

# One sample on its way down one tree.
cdef struct Walker:
    Py_ssize_t entry  # in the results
    int32_t row
    int32_t col


cdef const Node* open_nodes(Samples samples, forest) except NULL:
    cdef const Node[::1] farthest = forest.farthest, nodes = forest.nodes
    samples.check(farthest)
    return &nodes[0] if nodes.shape[0] else &farthest[0]


def find_leaves(Samples samples not None, forest, trees):
    """Return each sample's leaf in some trees, as int32 (n_trees, n_samples)."""
    cdef const Node* nodes = open_nodes(samples, forest)
    cdef const int32_t[:] roots = forest.roots[trees]
    leaf_array = np.empty((roots.shape[0], samples.size), np.int32)
    cdef int32_t[:, ::1] leaves = leaf_array
    cdef Py_ssize_t block = min(samples.block_size, samples.size)
    cdef int32_t[::1] buffers = np.empty(2 * block + 1, np.int32)
    cdef int32_t* index = &buffers[0]
    cdef Py_ssize_t tree, i, n, stop, start = 0
    cdef volatile int32_t _touched
    with nogil:
        while start < samples.size:
            n = min(block, samples.size - start)
            for tree in range(roots.shape[0]):
                # Memory streams a tree faster than it serves the nodes one by one.
                if tree + 1 < roots.shape[0] and roots[tree] >= 0:
                    stop = min(roots[tree + 1], roots[tree] + 4 * n)
                    for i in range(roots[tree], stop):
                        _touched = nodes[i].left
                for i in range(n):
                    index[i] = start + i
                descend(
                    samples, nodes, roots[tree], index, n, index + n, &leaves[tree, 0]
                )
            start += n
    return leaf_array


cdef void descend(
    Samples samples,
    const Node* nodes,
    int32_t at,
    int32_t* index,
    Py_ssize_t n,
    int32_t* spare,
    int32_t* leaves,
) noexcept nogil:
    """Split ``index[:n]`` from node ``at`` down, between ``index`` and ``spare``."""
    cdef const Node* node
    cdef Py_ssize_t i, n_left
    while at >= 0 and n:
        node = nodes + at
        n_left = samples.split(node, index, n, spare)
        index, spare = spare, index
        # Recurse into the smaller side only, which bounds the stack by log(n).
        if 2 * n_left > n:
            n -= n_left
            descend(
                samples, nodes, node.right, index + n_left, n, spare + n_left, leaves
            )
            at, n = node.left, n_left
        else:
            descend(samples, nodes, node.left, index, n_left, spare, leaves)
            at, n = node.right, n - n_left
            index, spare = index + n_left, spare + n_left
    for i in range(n):
        leaves[index[i]] = ~at


def find_margins(Samples samples not None, forest, trees):
    """Return what `find_leaves` does, and how firmly each leaf was reached.

    That is the sum of the distances from feature to threshold on the way, in half
    levels, since a boundary lies between two levels. Samples go down one by one, many
    trees at a time, which also suits a lone sample better than splitting does.
    """
    cdef const Node* nodes = open_nodes(samples, forest)
    reached_array = forest.roots[trees, None].repeat(samples.size, axis=1)
    margin_array = np.zeros_like(reached_array)
    cdef int32_t[:, ::1] reached = reached_array, margins = margin_array
    cdef Walker walkers[MAX_WALKERS]
    cdef Py_ssize_t tree, i, n = 0
    with nogil:
        for tree in range(reached.shape[0]):
            for i in range(samples.size):
                walkers[n].entry = tree * samples.size + i
                walkers[n].row, walkers[n].col = samples.rows[i], samples.cols[i]
                n += reached[tree, i] >= 0
                while n == MAX_WALKERS:
                    n = step(samples, nodes, walkers, n, &reached[0, 0], &margins[0, 0])
        while n:
            n = step(samples, nodes, walkers, n, &reached[0, 0], &margins[0, 0])
    return np.invert(reached_array, out=reached_array), margin_array


cdef Py_ssize_t step(
    Samples samples,
    const Node* nodes,
    Walker* walkers,
    Py_ssize_t n,
    int32_t* reached,
    int32_t* margins,
) noexcept nogil:
    """Move each walker down a level. Keep those not yet at a leaf, and count them."""
    cdef Tables tables = samples.tables
    cdef const Node* node
    cdef Walker walker
    cdef int32_t lead, most = MAX_MARGIN
    cdef Py_ssize_t i, n_kept = 0
    cdef volatile int32_t _touched
    for i in range(n):  # a short loop has many nodes on their way from memory at once
        _touched = nodes[reached[walkers[i].entry]].threshold
    for i in range(n):
        walker = walkers[n_kept] = walkers[i]
        node = nodes + reached[walker.entry]
        lead = read_feature(tables, node, walker.row, walker.col) - node.threshold
        margins[walker.entry] = min(margins[walker.entry] + abs(2 * lead + 1), most)
        reached[walker.entry] = (&node.left)[lead >= 0]
        n_kept += reached[walker.entry] >= 0
    return n_kept
