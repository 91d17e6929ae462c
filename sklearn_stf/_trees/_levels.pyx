"""Oblivious trees: the choice of each level's one test, and the way down them.

Since all samples take the same tests, a row of pixels takes them a vector at a time.
"""

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from ._probe cimport (
    ABS, BLOCK, SUM, VALUE, Node, Samples, Tables, locate, open_probe
)

import numpy as np

cdef enum:
    DEEPEST = 12
    VECTOR = 32  # bytes tested at once; a run is rounded up to them
    RUN = 1024  # adjacent cells that go down together
    MIN_RUN = 4  # on average, over the first few
    N_GLANCED = 8
    TOGETHER = 4  # trees whose votes are added in one pass
    PACKED = 4  # classes whose votes share 64 bits
    MAX_TREES = 256  # bytes that add up within 16 bits

MAX_OBLIVIOUS_DEPTH = DEEPEST

cdef float PHANTOMS = 3  # samples added to each side, so that a few gain little


def choose_levels(
    const int16_t[:, ::1] features,
    const int16_t[:, ::1] thresholds,
    const float[::1] credit,
    const int32_t[::1] classes,
    const int32_t[::1] rivals,
    Py_ssize_t n_classes,
    Py_ssize_t max_depth,
):
    """Return each level's test, as an index into the flat thresholds, and its gain.

    ``features`` is (n_samples, n_candidates), and ``thresholds`` has some rows as long.
    A sample's gradient is one for its class and minus one for its rival. A test gains
    the squares of the gradients' sums on its sides, each over that side's size. That
    is multiplied by its feature's ``credit``.
    """
    cdef Py_ssize_t n = features.shape[0], n_features = features.shape[1]
    cdef Py_ssize_t n_tests = thresholds.shape[0] * n_features
    both = np.concatenate([classes, rivals])
    if (
        not 0 < n == classes.shape[0] == rivals.shape[0] < 2**15
        or not thresholds.shape[1] == credit.shape[0] == n_features
        or min(n_tests - 1, both.min(), n_classes - 1 - both.max()) < 0
    ):
        raise ValueError("The candidate tests do not fit the samples.")
    cdef uint8_t[:, ::1] sides = np.empty((n, n_tests), np.uint8)
    cdef int16_t[:, ::1] sums = np.zeros((n_classes + 1, n_tests), np.int16)
    cdef int32_t[:, ::1] totals = np.zeros((2, n_classes), np.int32)
    cdef float[:, ::1] room = np.empty((3, n_tests), np.float32)
    cdef int32_t[:, ::1] index = np.zeros((3, n), np.int32)
    cdef int32_t* order = &index[0, 0]
    cdef int32_t* spare = &index[1, 0]
    cdef int32_t* leaves = &index[2, 0]
    chosen_array, gain_array = np.zeros(DEEPEST, np.intp), np.zeros(DEEPEST, np.float32)
    cdef Py_ssize_t[::1] chosen = chosen_array
    cdef float[::1] gains = gain_array
    cdef float* scores = &room[0, 0]
    cdef const int16_t* values
    cdef const int16_t* limits
    cdef uint8_t* out
    cdef Py_ssize_t i, j, side, start, stop, best, depth = 0
    cdef float unsplit
    with nogil:
        for i in range(n):
            order[i], values = i, &features[i, 0]
            for side in range(thresholds.shape[0]):
                out, limits = &sides[i, side * n_features], &thresholds[side, 0]
                for j in range(n_features):
                    out[j] = values[j] >= limits[j]
        while depth < min(max_depth, <Py_ssize_t>DEEPEST):
            memset(scores, 0, n_tests * sizeof(float))
            start, unsplit = 0, 0
            while start < n:
                stop = start + 1
                while stop < n and leaves[order[stop]] == leaves[order[start]]:
                    stop += 1
                unsplit += score_leaf(
                    sides, order + start, stop - start, classes, rivals, sums, totals,
                    room,
                )
                start = stop
            for side in range(thresholds.shape[0]):
                for j in range(n_features):
                    i = side * n_features + j
                    scores[i] = (scores[i] - unsplit) * credit[j]
            best = 0
            for j in range(n_tests):
                best = j if scores[j] > scores[best] else best
            if scores[best] <= 0:
                break
            chosen[depth], gains[depth] = best, scores[best]
            depth += 1
            j = 0
            for side in range(2):  # a stable sort keeps each leaf's samples together
                for i in range(n):
                    if sides[order[i], best] == side:
                        spare[j] = order[i]
                        j += 1
            order, spare = spare, order
            for i in range(n):
                leaves[i] = 2 * leaves[i] + sides[i, best]
    return chosen_array[:depth], gain_array[:depth]


cdef float score_leaf(
    const uint8_t[:, ::1] sides,
    const int32_t* members,
    Py_ssize_t n,
    const int32_t[::1] classes,
    const int32_t[::1] rivals,
    int16_t[:, ::1] sums,
    int32_t[:, ::1] totals,
    float[:, ::1] room,
) noexcept nogil:
    """Add to ``room[0]`` each test's score in one leaf, and return the leaf's own.

    ``sums`` and ``totals`` are zero before and after.
    """
    cdef Py_ssize_t i, j, k, n_tests = sides.shape[1], n_classes = totals.shape[1]
    cdef int16_t* sizes = &sums[n_classes, 0]
    cdef float* scores = &room[0, 0]
    cdef float* right = &room[1, 0]
    cdef float* left = &room[2, 0]
    cdef const uint8_t* side
    cdef int16_t* own
    cdef int16_t* rival
    cdef float part, total, size = n, unsplit = 0
    for i in range(n):
        side, k, j = &sides[members[i], 0], classes[members[i]], rivals[members[i]]
        own, rival = &sums[k, 0], &sums[j, 0]
        totals[0, k] += 1
        totals[0, j] -= 1
        totals[1, k] = totals[1, j] = True
        for j in range(n_tests):
            own[j] += side[j]
            sizes[j] += side[j]
        for j in range(n_tests):
            rival[j] -= side[j]
    memset(right, 0, 2 * n_tests * sizeof(float))
    for k in range(n_classes):
        if totals[1, k]:
            own, total = &sums[k, 0], totals[0, k]
            unsplit += total * total
            for j in range(n_tests):
                part = own[j]
                right[j] += part * part
                left[j] += (total - part) * (total - part)
            memset(own, 0, n_tests * sizeof(int16_t))
            totals[0, k] = totals[1, k] = 0
    for j in range(n_tests):
        part = sizes[j]
        scores[j] += right[j] / (part + PHANTOMS) + left[j] / (size - part + PHANTOMS)
    memset(sizes, 0, n_tests * sizeof(int16_t))
    return unsplit / (size + PHANTOMS)


cdef check_levels(Samples samples, const Node[::1] levels):
    cdef Py_ssize_t j
    for j in range(levels.shape[0]):
        if not samples.can_read(&levels[j]):
            raise ValueError("The model is damaged: a node probes outside its planes.")


def descend_levels(Samples samples not None, const Node[::1] levels):
    """Return the leaf of one tree for samples that may lie anywhere, as int32."""
    check_levels(samples, levels)
    result = np.zeros(samples.size, np.int32)
    cdef int32_t[::1] leaves = result
    cdef int16_t features[BLOCK]
    cdef Py_ssize_t block, i, j, n
    cdef int32_t* out
    with nogil:
        for block in range((samples.size + BLOCK - 1) // BLOCK):
            n = min(<Py_ssize_t>BLOCK, samples.size - block * BLOCK)
            out = &leaves[block * BLOCK]
            for j in range(levels.shape[0]):
                samples.read(&levels[j], block * BLOCK, n, features)
                for i in range(n):
                    out[i] = 2 * out[i] + (features[i] >= levels[j].threshold)
    return result


def pack_votes(votes):
    """Return uint64 (n_packs, n_leaves + 1): 16 bits a class, then a silent leaf."""
    wide = np.pad(votes, [(0, 1), (0, (PACKED - votes.shape[1] % PACKED) % PACKED)])
    return np.ascontiguousarray(wide.astype(np.uint16).view(np.uint64).T)


def come_in_rows(Samples samples not None):
    """Tell whether `add_votes_by_row` can take the samples, and would be the faster."""
    cdef Py_ssize_t step, start = 0, n_runs = 0
    while start < samples.size and n_runs < N_GLANCED:
        start += find_run(samples, start, &step)
        n_runs += 1
    return samples.is_planar and start >= MIN_RUN * n_runs > 0


def add_votes_by_row(
    Samples samples not None,
    forest,
    trees,
    const uint64_t[:, ::1] packed,
    int zero,
    float scale,
    float[:, ::1] scores,
):
    """Do what `add_votes` does, for planar samples that mostly come in rows.

    ``trees`` is a slice of an `ObliviousForest`, and ``packed`` holds all its votes.
    """
    cdef const Node[::1] levels = forest.levels
    cdef const Py_ssize_t[::1] depths = forest.depths
    cdef Py_ssize_t n_classes = scores.shape[1], n_packs = (n_classes - 1) // PACKED + 1
    check_levels(samples, forest.farthest)
    if (
        not samples.is_planar
        or (scores.shape[0], packed.shape[1]) != (samples.size, forest.n_leaves + 1)
        or not 0 < n_classes <= PACKED * packed.shape[0]
    ):
        raise ValueError("The votes do not fit the scores.")
    cdef Py_ssize_t first_tree, n_trees, first_level = 0, first_leaf = 0
    first_tree, n_trees, _ = trees.indices(depths.shape[0])
    cdef Py_ssize_t start = 0, n, step, tree, level, leaf, j, k, x, n_added
    for tree in range(first_tree):
        first_level += depths[tree]
        first_leaf += 1 << depths[tree]
    cdef uint64_t[:, ::1] sums = np.empty((n_packs, RUN), np.uint64)
    cdef uint16_t leaves[TOGETHER][RUN]
    cdef Py_ssize_t firsts[TOGETHER]
    cdef const Node* nodes = &levels[0] if levels.shape[0] else NULL
    cdef Py_ssize_t silent = packed.shape[1] - 1
    cdef const uint16_t* counts
    cdef float* out
    with nogil:
        while start < samples.size:
            n = find_run(samples, start, &step)
            tree, level, leaf = first_tree, first_level, first_leaf
            while tree < n_trees:
                for k in range(n_packs):
                    memset(&sums[k, 0], 0, n * sizeof(uint64_t))
                n_added = 0
                while tree < n_trees and n_added < MAX_TREES:
                    for j in range(TOGETHER):
                        if tree == n_trees:
                            firsts[j] = silent
                            memset(leaves[j], 0, RUN * sizeof(uint16_t))
                            continue
                        descend_row(
                            samples.tables,
                            nodes + level,
                            depths[tree],
                            samples.rows[start],
                            samples.cols[start],
                            (n - 1) * step + 1,
                            leaves[j],
                        )
                        firsts[j] = leaf
                        level, leaf = level + depths[tree], leaf + (1 << depths[tree])
                        tree, n_added = tree + 1, n_added + 1
                    for k in range(n_packs):
                        look_up(&packed[k, 0], firsts, leaves[0], n, step, &sums[k, 0])
                for k in range(n_classes):
                    counts = <const uint16_t*>&sums[k // PACKED, 0] + k % PACKED
                    out = &scores[start, k]
                    for x in range(n):
                        out[x * n_classes] += scale * (
                            counts[x * PACKED] - zero * <int>n_added
                        )
            start += n


cdef inline Py_ssize_t find_run(
    Samples samples, Py_ssize_t start, Py_ssize_t* step
) noexcept nogil:
    """Count the samples from ``start`` on that follow along a row, at one ``step``."""
    cdef const int32_t* rows = &samples.rows[start]
    cdef const int32_t* cols = &samples.cols[start]
    cdef Py_ssize_t n = 1, most = samples.size - start
    step[0] = 2 if most > 1 and cols[1] == cols[0] + 2 else 1
    most = min(most, RUN // step[0])
    while n < most and rows[n] == rows[0] and cols[n] == cols[0] + n * step[0]:
        n += 1
    return n


cdef inline void look_up(
    const uint64_t* votes,
    const Py_ssize_t* firsts,
    const uint16_t* leaves,
    Py_ssize_t n,
    Py_ssize_t step,
    uint64_t* sums,
) noexcept nogil:
    cdef Py_ssize_t j, x
    # Otherwise GCC adds the offsets again for each cell.
    cdef volatile size_t opaque[TOGETHER]
    for j in range(TOGETHER):
        opaque[j] = <size_t>(votes + firsts[j])
    cdef const uint64_t* a = <const uint64_t*>opaque[0]
    cdef const uint64_t* b = <const uint64_t*>opaque[1]
    cdef const uint64_t* c = <const uint64_t*>opaque[2]
    cdef const uint64_t* d = <const uint64_t*>opaque[3]
    for x in range(n):
        sums[x] += (
            a[leaves[0]] + b[leaves[RUN]] + c[leaves[2 * RUN]] + d[leaves[3 * RUN]]
        )
        leaves += step


cdef void descend_row(
    Tables tables,
    const Node* levels,
    Py_ssize_t depth,
    int32_t row,
    int32_t col,
    Py_ssize_t width,
    uint16_t* leaves,
) noexcept nogil:
    """Find the leaves of ``width`` adjacent cells. Each test is made in bytes."""
    cdef uint8_t paths[2][RUN]  # not cleared: what is not shifted out is masked off
    cdef Py_ssize_t j, x, n = (width + VECTOR - 1) // VECTOR * VECTOR
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef uint8_t* path
    cdef uint8_t limit, mask
    cdef uint16_t negated = 0, used = (1 << depth) - 1
    cdef int threshold, feature_type
    for j in range(depth):
        a = locate(open_probe(tables, levels[j].a), row, col)
        b = locate(open_probe(tables, levels[j].b), row, col)
        path = paths[depth - j > 8]
        threshold, feature_type = levels[j].threshold, levels[j].feature_type
        negated, limit = 2 * negated, <uint8_t>threshold
        if feature_type == VALUE:
            for x in range(n):
                path[x] += path[x] + (a[x] >= limit)
        elif feature_type == ABS:
            for x in range(n):
                path[x] += path[x] + (
                    <uint8_t>(max(a[x], b[x]) - min(a[x], b[x])) >= limit
                )
        else:
            # a + b is a - (255 - b) + 255.
            mask = 255 if feature_type == SUM else 0
            threshold -= mask
            if threshold > 0:
                test_lead(a, 0, b, mask, threshold, n, path)
            else:
                test_lead(b, mask, a, 0, 1 - threshold, n, path)
                negated += 1
    if depth > 8:
        for x in range(n):
            leaves[x] = (paths[1][x] << 8 | paths[0][x]) & used ^ negated
    else:
        for x in range(n):
            leaves[x] = paths[0][x] & used ^ negated


cdef inline void test_lead(
    const uint8_t* a,
    uint8_t a_mask,
    const uint8_t* b,
    uint8_t b_mask,
    uint8_t lead,
    Py_ssize_t n,
    uint8_t* path,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef uint8_t u, v
    for x in range(n):
        u, v = a[x] ^ a_mask, b[x] ^ b_mask
        path[x] += path[x] + (<uint8_t>(max(u, v) - v) >= lead)
