"""Ordinary trees on runs of adjacent cells, which mostly go the same way.

A whole run takes a node's test as one vector, and goes on down each side to which it
sends any cell. A cell's tag tells which node it has come to.
"""

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from ._probe cimport (
    ABS, DIFF, SUM, VALUE, Node, Samples, Tables, combine, locate, open_probe
)

import numpy as np

cdef enum:
    RUN = 32  # cells
    MAX_RUNS = 1280
    MAX_CELLS = RUN * MAX_RUNS

# The cells with one tag, at a node or a leaf, and how many runs hold them.
cdef struct Group:
    int32_t at
    uint16_t tag
    uint16_t n_runs

GROUP_DTYPE = np.dtype("i4, u2, u2")


def find_leaves_by_run(Samples samples not None, forest, trees):
    """Return what `find_leaves` does, or None if the samples do not come in runs."""
    if not (samples.rigid and samples.is_planar and samples.size):
        return None
    cdef const Py_ssize_t[::1] positions = samples.positions
    cdef uint16_t[::1] cells = np.empty(samples.size, np.uint16)
    cdef Py_ssize_t starts[MAX_RUNS]
    cdef Py_ssize_t tree, i, n = 0
    cdef Py_ssize_t most = min(2 * samples.size // RUN, <Py_ssize_t>MAX_RUNS)
    for i in range(samples.size):
        if n == 0 or not 0 <= positions[i] - starts[n - 1] < RUN:
            if n == most:
                return None
            starts[n] = positions[i]
            n += 1
        cells[i] = RUN * (n - 1) + positions[i] - starts[n - 1]

    samples.check(forest.farthest)
    cdef const Node[::1] nodes = forest.nodes if len(forest.nodes) else forest.farthest
    cdef const int32_t[:] roots = forest.roots[trees]
    result = np.empty((roots.shape[0], samples.size), np.int32)
    cdef int32_t[:, ::1] leaves = result
    # Groups share no cell, which bounds their number and that of their runs.
    cdef Group[::1] waiting = np.empty(RUN * n, GROUP_DTYPE)
    cdef uint16_t[::1] runs = np.empty(RUN * n + 1, np.uint16)
    cdef int32_t[::1] leaf_of = np.empty(RUN * n + 1, np.int32)
    cdef uint16_t tags[MAX_CELLS]  # on the stack, where nothing can alias it
    cdef Tables tables = samples.tables
    with nogil:
        for tree in range(roots.shape[0]):
            memset(tags, 0, RUN * n * sizeof(uint16_t))
            for i in range(n):
                runs[i] = i
            waiting[0] = Group(roots[tree], 0, n)
            descend(tables, &nodes[0], starts, &waiting[0], &runs[0], tags, &leaf_of[0])
            for i in range(samples.size):
                leaves[tree, i] = leaf_of[tags[cells[i]]]
    return result


cdef inline void descend(
    Tables tables,
    const Node* nodes,
    const Py_ssize_t* starts,
    Group* waiting,
    uint16_t* runs,
    uint16_t* tags,
    int32_t* leaf_of,
) noexcept nogil:
    """Split the first group down to leaves. ``runs`` lists those of each that waits."""
    cdef Py_ssize_t n_waiting = 1, end = waiting.n_runs
    cdef Py_ssize_t i, run, at, n_left, n_right, sides
    cdef uint16_t spare = 1, n_tags = 2
    cdef uint16_t to_right[MAX_RUNS]
    cdef uint16_t* own
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef Group group
    cdef Node node
    while n_waiting:
        n_waiting -= 1
        group = waiting[n_waiting]
        end -= group.n_runs
        if group.at < 0:
            leaf_of[group.tag] = ~group.at
            continue
        node, own, n_left, n_right = nodes[group.at], runs + end, 0, 0
        a = locate(open_probe(tables, node.a), 0, 0)
        b = locate(open_probe(tables, node.b), 0, 0)
        for i in range(group.n_runs):
            run, at = own[i], starts[own[i]]
            sides = retag(node, a + at, b + at, group.tag, spare, tags + RUN * run)
            # Writing to both sides costs less than a branch that cannot be predicted.
            own[n_left] = to_right[n_right] = run
            n_left, n_right = n_left + (sides & 1), n_right + (sides >> 1)
        memcpy(own + n_left, to_right, n_right * sizeof(uint16_t))
        end += n_left + n_right
        if n_left:
            waiting[n_waiting] = Group(node.left, group.tag, n_left)
            n_waiting += 1
        if n_right:
            waiting[n_waiting] = Group(node.right, spare, n_right)
            n_waiting += 1
            spare = n_tags if n_left else group.tag
            n_tags += n_left > 0


cdef inline Py_ssize_t retag(
    Node node,
    const uint8_t* a,
    const uint8_t* b,
    uint16_t tag,
    uint16_t new,
    uint16_t* tags,
) noexcept nogil:
    """Give a ``new`` tag to the cells with ``tag`` that go right.

    Return 1 if any go left, plus 2 if any go right.
    """
    # A constant feature type gives each call a loop of its own.
    if node.feature_type == VALUE:
        return retag_by(VALUE, node.threshold, a, b, tag, new, tags)
    if node.feature_type == SUM:
        return retag_by(SUM, node.threshold, a, b, tag, new, tags)
    if node.feature_type == DIFF:
        return retag_by(DIFF, node.threshold, a, b, tag, new, tags)
    return retag_by(ABS, node.threshold, a, b, tag, new, tags)


cdef inline uint16_t retag_by(
    int feature_type,
    int16_t threshold,
    const uint8_t* a,
    const uint8_t* b,
    uint16_t tag,
    uint16_t new,
    uint16_t* tags,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef uint16_t here, right, sides = 0, change = tag ^ new
    for x in range(RUN):
        here = -(tags[x] == tag)
        right = -(combine(feature_type, a[x], b[x]) >= threshold)
        tags[x] ^= here & right & change
        sides |= here & <uint16_t>(1 - right)
    return sides
