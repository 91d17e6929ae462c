"""The descent of samples through the trees of a `Forest`, which has checked them."""

from libc.stdint cimport int16_t, int32_t, uint8_t

from ._probe cimport Node, Samples, Tables, add_margin, combine, locate, open_probe

import numpy as np

cdef enum:
    MAX_WALKERS = 256  # enough to hide the wait for memory

# Samples on their way down a tree each.
cdef struct Walkers:
    Py_ssize_t entries[MAX_WALKERS]  # in the results
    int32_t rows[MAX_WALKERS]
    int32_t cols[MAX_WALKERS]
    int32_t nodes[MAX_WALKERS]
    int32_t margins[MAX_WALKERS]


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
    cdef const int32_t[:] roots = forest.roots[trees]
    leaf_array, margin_array = np.empty((2, roots.shape[0], samples.size), np.int32)
    cdef int32_t[:, ::1] leaves = leaf_array, margins = margin_array
    cdef Walkers walkers
    cdef Py_ssize_t tree, i, n = 0
    with nogil:
        for tree in range(roots.shape[0]):
            if roots[tree] < 0:
                leaves[tree, :], margins[tree, :] = ~roots[tree], 0
                continue
            for i in range(samples.size):
                walkers.entries[n] = tree * samples.size + i
                walkers.rows[n], walkers.cols[n] = samples.rows[i], samples.cols[i]
                walkers.nodes[n], walkers.margins[n] = roots[tree], 0
                n += 1
                while n == MAX_WALKERS:
                    while step(samples.tables, nodes, &walkers, n):
                        pass
                    n = retire(&walkers, n, &leaves[0, 0], &margins[0, 0])
        while n:
            step(samples.tables, nodes, &walkers, n)
            n = retire(&walkers, n, &leaves[0, 0], &margins[0, 0])
    return leaf_array, margin_array


cdef bint step(
    Tables tables, const Node* nodes, Walkers* walkers, Py_ssize_t n
) noexcept nogil:
    """Move each walker down a level, and tell whether none has reached a leaf.

    The loops are short, so that each has many walkers' reads on their way at once.
    """
    cdef const Node* node
    cdef const uint8_t* addresses[2][MAX_WALKERS]
    cdef uint8_t a[MAX_WALKERS]
    cdef uint8_t b[MAX_WALKERS]
    cdef int16_t thresholds[MAX_WALKERS]
    cdef int16_t types[MAX_WALKERS]
    cdef int32_t left[MAX_WALKERS]
    cdef int32_t right[MAX_WALKERS]
    cdef int32_t row, col, lead, signs = 0
    cdef Py_ssize_t i
    for i in range(n):
        node = nodes + walkers.nodes[i]
        left[i], right[i] = node.left, node.right
        thresholds[i], types[i] = node.threshold, node.feature_type
    for i in range(n):
        node, row, col = nodes + walkers.nodes[i], walkers.rows[i], walkers.cols[i]
        addresses[0][i] = locate(open_probe(tables, node.a), row, col)
        addresses[1][i] = locate(open_probe(tables, node.b), row, col)
    for i in range(n):
        a[i], b[i] = addresses[0][i][0], addresses[1][i][0]
    for i in range(n):
        lead = combine(types[i], a[i], b[i]) - thresholds[i]
        walkers.margins[i] = add_margin(walkers.margins[i], abs(2 * lead + 1))
        walkers.nodes[i] = right[i] ^ ((left[i] ^ right[i]) & (lead >> 31))
        signs |= walkers.nodes[i]
    return signs >= 0


cdef Py_ssize_t retire(
    Walkers* walkers, Py_ssize_t n, int32_t* leaves, int32_t* margins
) noexcept nogil:
    """Write the results of the walkers at a leaf. Keep the others, and count them."""
    cdef int32_t kept[MAX_WALKERS]
    cdef Py_ssize_t i, k, n_kept = 0
    for i in range(n):
        kept[n_kept] = i
        n_kept += walkers.nodes[i] >= 0
    for i in range(n):
        leaves[walkers.entries[i]] = ~walkers.nodes[i]
        margins[walkers.entries[i]] = walkers.margins[i]
    for k in range(n_kept):
        i = kept[k]
        walkers.entries[k] = walkers.entries[i]
        walkers.rows[k], walkers.cols[k] = walkers.rows[i], walkers.cols[i]
        walkers.nodes[k], walkers.margins[k] = walkers.nodes[i], walkers.margins[i]
    return n_kept
