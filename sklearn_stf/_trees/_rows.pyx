"""The votes of oblivious trees on rows of cells.

Since all cells take the same tests, a row of them takes each a vector at a time.
"""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from ._probe cimport (
    ABS, DIFF, SUM, VALUE, Node, Probe, Reader, Samples, Tables, locate, open_probe
)

import numpy as np

cdef enum:
    VECTOR = 32  # bytes tested at once; a run is rounded up to them
    SPAN = 2048  # cells that go down together, while a tree's votes are in the cache
    MAX_RUNS = 64  # in a span
    MIN_RUN = 4  # on average, over the first few
    N_GLANCED = 8
    TOGETHER = 4  # trees whose votes are added in one pass
    PACKED = 4  # classes whose votes share a word
    MAX_WORDS = 6  # of a leaf, that are added in one pass
    MAX_TREES = 256  # bytes that add up within 16 bits

# Samples along a row, and the ``span`` of cells that holds them, from ``start`` on.
cdef struct Run:
    Py_ssize_t size
    Py_ssize_t step
    Py_ssize_t start
    Py_ssize_t span
    int32_t row
    int32_t col

# A node's test in bytes, of which a vector holds the most: see `passes`.
cdef struct ByteTest:
    Probe a
    Probe b
    uint8_t a_mask
    uint8_t b_mask
    uint8_t limit
    uint8_t is_negated

cdef struct Batch:
    Py_ssize_t n_runs
    Py_ssize_t size
    Py_ssize_t span
    Run runs[MAX_RUNS]


def pack_votes(votes):
    """Return uint64 (n_passes, n_leaves + 1, n_words): 16 bits a class.

    The last leaf is silent. Classes that have no vote at all are padding.
    """
    n_classes = max(len(np.trim_zeros(votes.max(axis=0), "b")), 1)
    n_words = next((n for n in (1, 2, 4) if n_classes <= n * PACKED), MAX_WORDS)
    width = n_words * PACKED
    wide = np.zeros((len(votes) + 1, -(n_classes // -width) * width), np.uint16)
    wide[: len(votes), :n_classes] = votes[:, :n_classes]
    words = wide.view(np.uint64).reshape(len(wide), -1, n_words)
    return np.ascontiguousarray(words.swapaxes(0, 1))


def come_in_rows(Samples samples not None):
    """Tell whether `add_votes_by_row` can take the samples, and would be the faster."""
    cdef Py_ssize_t start = 0, n_runs = 0
    while start < samples.size and n_runs < N_GLANCED:
        start += find_run(samples, start, SPAN).size
        n_runs += 1
    return samples.is_planar and start >= MIN_RUN * n_runs > 0


def add_votes_by_row(
    Samples samples not None,
    forest,
    trees,
    const uint64_t[:, :, ::1] packed,
    int zero,
    float scale,
    float[:, ::1] scores,
):
    """Do what `add_votes` does, for planar samples that mostly come in rows.

    ``trees`` is a slice of an `ObliviousForest`, and ``packed`` holds all its votes.
    """
    cdef const Node[::1] levels = forest.levels
    cdef const Py_ssize_t[::1] depths = forest.depths
    cdef Py_ssize_t n_classes = scores.shape[1], n_words = packed.shape[2]
    cdef Py_ssize_t width = PACKED * n_words, silent = forest.n_leaves
    samples.check(forest.farthest)
    if (
        not samples.is_planar
        or (scores.shape[0], packed.shape[1]) != (samples.size, silent + 1)
        or n_words not in (1, 2, 4, MAX_WORDS)
        or not 0 < n_classes <= width * packed.shape[0]
    ):
        raise ValueError("The votes do not fit the scores.")
    cdef Py_ssize_t first_tree, n_trees, first_level = 0, first_leaf = 0
    first_tree, n_trees, _ = trees.indices(depths.shape[0])
    cdef Py_ssize_t start = 0, tree, level, leaf, j, k, n_added
    for tree in range(first_tree):
        first_level += depths[tree]
        first_leaf += 1 << depths[tree]
    cdef uint64_t[:, ::1] sums = np.empty((packed.shape[0], SPAN * n_words), np.uint64)
    cdef uint16_t leaves[TOGETHER][SPAN]
    cdef Py_ssize_t firsts[TOGETHER]
    cdef const Node* nodes = &levels[0] if levels.shape[0] else NULL
    cdef const uint64_t* votes
    cdef Tables tables = samples.tables
    cdef Batch batch
    with nogil:
        while start < samples.size:
            fill(&batch, samples, start)
            tree, level, leaf = first_tree, first_level, first_leaf
            while tree < n_trees:
                for k in range(sums.shape[0]):
                    memset(&sums[k, 0], 0, batch.size * n_words * sizeof(uint64_t))
                n_added = 0
                while tree < n_trees and n_added < MAX_TREES:
                    for j in range(TOGETHER):
                        if tree == n_trees:
                            firsts[j] = silent
                            memset(leaves[j], 0, batch.span * sizeof(uint16_t))
                            continue
                        descend(tables, nodes + level, depths[tree], &batch, leaves[j])
                        firsts[j] = leaf
                        level, leaf = level + depths[tree], leaf + (1 << depths[tree])
                        tree, n_added = tree + 1, n_added + 1
                    for k in range(sums.shape[0]):
                        votes = &packed[k, 0, 0]
                        look_up(votes, n_words, firsts, leaves[0], &batch, &sums[k, 0])
                unpack(sums, batch.size, zero * <int>n_added, scale, scores[start:])
            start += batch.size


cdef inline Run find_run(
    Samples samples, Py_ssize_t start, Py_ssize_t room
) noexcept nogil:
    """Take the samples from ``start`` on that follow along a row, at one step."""
    cdef const int32_t* rows = &samples.rows[start]
    cdef const int32_t* cols = &samples.cols[start]
    cdef Py_ssize_t n = 1, most = samples.size - start
    cdef Py_ssize_t step = 2 if most > 1 and cols[1] == cols[0] + 2 else 1
    most = min(most, room // step)
    while n < most and rows[n] == rows[0] and cols[n] == cols[0] + n * step:
        n += 1
    cdef Py_ssize_t span = ((n - 1) * step // VECTOR + 1) * VECTOR
    return Run(n, step, SPAN - room, span, rows[0], cols[0])


cdef void fill(Batch* batch, Samples samples, Py_ssize_t start) noexcept nogil:
    cdef Run run
    batch.n_runs = batch.size = batch.span = 0
    while (
        batch.span < SPAN
        and batch.n_runs < MAX_RUNS
        and start + batch.size < samples.size
    ):
        run = find_run(samples, start + batch.size, SPAN - batch.span)
        batch.runs[batch.n_runs] = run
        batch.n_runs += 1
        batch.size += run.size
        batch.span += run.span


cdef void unpack(
    const uint64_t[:, ::1] sums,
    Py_ssize_t n,
    int zero,
    float scale,
    float[:, ::1] scores,
) noexcept nogil:
    cdef Py_ssize_t k, x, n_classes = scores.shape[1]
    cdef Py_ssize_t width = sums.shape[1] // SPAN * PACKED
    cdef const uint16_t* counts
    cdef float* out
    for k in range(n_classes):
        counts, out = <const uint16_t*>&sums[k // width, 0] + k % width, &scores[0, k]
        for x in range(n):
            out[x * n_classes] += scale * (counts[x * width] - zero)


cdef void look_up(
    const uint64_t* votes,
    Py_ssize_t n_words,
    const Py_ssize_t* firsts,
    const uint16_t* leaves,
    const Batch* batch,
    uint64_t* sums,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef Run run
    # Otherwise GCC adds the offsets again for each cell.
    cdef volatile size_t tables[TOGETHER]
    for j in range(TOGETHER):
        tables[j] = <size_t>(votes + firsts[j] * n_words)
    for j in range(batch.n_runs):
        run = batch.runs[j]
        # A constant number of words makes them one or two vectors.
        if n_words == 1:
            add_words(tables, 1, leaves + run.start, run, sums)
        elif n_words == 2:
            add_words(tables, 2, leaves + run.start, run, sums)
        elif n_words == 4:
            add_words(tables, 4, leaves + run.start, run, sums)
        else:
            add_words(tables, MAX_WORDS, leaves + run.start, run, sums)
        sums += run.size * n_words


cdef inline void add_words(
    volatile size_t* tables,
    Py_ssize_t n,
    const uint16_t* leaves,
    Run run,
    uint64_t* sums,
) noexcept nogil:
    cdef const uint64_t* a = <const uint64_t*>tables[0]
    cdef const uint64_t* b = <const uint64_t*>tables[1]
    cdef const uint64_t* c = <const uint64_t*>tables[2]
    cdef const uint64_t* d = <const uint64_t*>tables[3]
    cdef uint64_t total[MAX_WORDS]  # reading all before writing any rules out aliases
    cdef Py_ssize_t k
    for _ in range(run.size):
        for k in range(n):
            total[k] = (
                sums[k]
                + a[n * leaves[0] + k]
                + b[n * leaves[SPAN] + k]
                + c[n * leaves[2 * SPAN] + k]
                + d[n * leaves[3 * SPAN] + k]
            )
        for k in range(n):
            sums[k] = total[k]
        leaves, sums = leaves + run.step, sums + n


cdef void descend(
    Tables tables,
    const Node* levels,
    Py_ssize_t depth,
    const Batch* batch,
    uint16_t* leaves,
) noexcept nogil:
    """Find the leaves of all cells that a batch spans."""
    cdef uint8_t paths[2][SPAN]  # not cleared: what is not shifted out is masked off
    cdef Py_ssize_t j, x
    cdef uint8_t* path
    cdef uint16_t negated = 0, used = (1 << depth) - 1
    cdef ByteTest test
    for j in range(depth):
        path, test = paths[depth - j > 8], in_bytes(&levels[j])
        negated = 2 * negated + test.is_negated
        # A constant feature type gives each call a loop of its own.
        if levels[j].feature_type == VALUE:
            extend_paths(VALUE, test, tables, batch, path)
        elif levels[j].feature_type == ABS:
            extend_paths(ABS, test, tables, batch, path)
        else:
            extend_paths(DIFF, test, tables, batch, path)
    if depth > 8:
        for x in range(batch.span):
            leaves[x] = (paths[1][x] << 8 | paths[0][x]) & used ^ negated
    else:
        for x in range(batch.span):
            leaves[x] = paths[0][x] & used ^ negated


cdef inline void extend_paths(
    int feature_type, ByteTest test, Tables tables, const Batch* batch, uint8_t* path
) noexcept nogil:
    cdef Reader first = open_probe(tables, test.a), second = open_probe(tables, test.b)
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef Py_ssize_t j, x
    cdef const Run* run
    for j in range(batch.n_runs):
        run = &batch.runs[j]
        a, b = locate(first, run.row, run.col), locate(second, run.row, run.col)
        for x in range(run.span // VECTOR * VECTOR):
            path[x] += path[x] + passes(feature_type, test, a[x], b[x])
        path += run.span


cdef inline ByteTest in_bytes(const Node* node) noexcept nogil:
    # a + b is a - (255 - b) + 255, and a - b >= 0 is not b - a >= 1.
    cdef int mask = 255 if node.feature_type == SUM else 0
    cdef int limit = node.threshold - mask
    cdef ByteTest test = ByteTest(node.a, node.b, 0, mask, 0, False)
    if limit <= 0 and (node.feature_type == SUM or node.feature_type == DIFF):
        test, limit = ByteTest(node.b, node.a, mask, 0, 0, True), 1 - limit
    test.limit = limit
    return test


cdef inline bint passes(
    int feature_type, ByteTest test, uint8_t a, uint8_t b
) noexcept nogil:
    """Tell whether a sample goes right, unless the test is negated."""
    if feature_type == VALUE:
        return a >= test.limit
    if feature_type == ABS:
        return <uint8_t>(max(a, b) - min(a, b)) >= test.limit
    a, b = a ^ test.a_mask, b ^ test.b_mask
    return <uint8_t>(max(a, b) - b) >= test.limit
