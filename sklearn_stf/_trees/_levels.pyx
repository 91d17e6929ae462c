"""The growth of an oblivious tree: the choice of each level's one test."""

from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memcpy, memset

from ._probe cimport BLOCK, Node, Samples

import numpy as np

cdef enum:
    DEEPEST = 12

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
    cdef uint8_t[::1] tally = np.empty(n_tests, np.uint8)
    # Samples of one gradient follow each other, in every leaf.
    gradients = both[:n] * n_classes + both[n:]
    gradients = gradients.astype(np.min_scalar_type(gradients.max()))  # sorts faster
    index_array = np.zeros((3, n), np.int32)
    index_array[0] = gradients.argsort(kind="stable")
    cdef int32_t[:, ::1] index = index_array
    cdef int32_t* order = &index[0, 0]
    cdef int32_t* spare = &index[1, 0]
    cdef int32_t* leaves = &index[2, 0]
    chosen_array, gain_array = np.zeros(DEEPEST, np.intp), np.zeros(DEEPEST, np.float32)
    cdef Py_ssize_t[::1] chosen = chosen_array
    cdef float[::1] gains = gain_array
    cdef float* scores = &room[0, 0]
    cdef int16_t[::1] tiled = np.empty(n_tests, np.int16)
    cdef Py_ssize_t i, j, side, start, stop, best, depth = 0
    cdef float unsplit
    with nogil:
        for i in range(n):
            memcpy(&tiled[0], &features[i, 0], n_features * sizeof(int16_t))
            compare(&tiled[0], n_features, &thresholds[0, 0], n_tests, &sides[i, 0])
        while depth < min(max_depth, <Py_ssize_t>DEEPEST):
            memset(scores, 0, n_tests * sizeof(float))
            start, unsplit = 0, 0
            while start < n:
                stop = start + 1
                while stop < n and leaves[order[stop]] == leaves[order[start]]:
                    stop += 1
                unsplit += score_leaf(
                    sides, order + start, stop - start, classes, rivals, sums, totals,
                    room, &tally[0],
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
            stop = 0
            for i in range(n):
                leaves[i] = 2 * leaves[i] + sides[i, best]
                stop += 1 - (leaves[i] & 1)
            start = 0
            for i in range(n):  # a stable sort keeps each leaf's samples together
                side = leaves[order[i]] & 1
                spare[start + side * (stop - start)] = order[i]
                start, stop = start + 1 - side, stop + side
            order, spare = spare, order
    return chosen_array[:depth], gain_array[:depth]


cdef inline void compare(
    int16_t* values,
    Py_ssize_t n,
    const int16_t* limits,
    Py_ssize_t n_tests,
    uint8_t* out,
) noexcept nogil:
    """Repeat the first ``n`` values, so that one long loop makes all the tests."""
    cdef Py_ssize_t j
    while n < n_tests:
        memcpy(values + n, values, min(n, n_tests - n) * sizeof(int16_t))
        n *= 2
    for j in range(n_tests):
        out[j] = values[j] >= limits[j]


cdef float score_leaf(
    const uint8_t[:, ::1] sides,
    const int32_t* members,
    Py_ssize_t n,
    const int32_t[::1] classes,
    const int32_t[::1] rivals,
    int16_t[:, ::1] sums,
    int32_t[:, ::1] totals,
    float[:, ::1] room,
    uint8_t* tally,
) noexcept nogil:
    """Add to ``room[0]`` each test's score in one leaf, and return the leaf's own.

    ``sums`` and ``totals`` are zero before and after.
    """
    cdef Py_ssize_t j, k, n_tests = sides.shape[1], n_classes = totals.shape[1]
    cdef Py_ssize_t other, start = 0, stop
    cdef int16_t* sizes = &sums[n_classes, 0]
    cdef float* scores = &room[0, 0]
    cdef float* right = &room[1, 0]
    cdef float* left = &room[2, 0]
    cdef const uint8_t* side
    cdef int16_t* own
    cdef int16_t* rival
    cdef float part, total, size = n, unsplit = 0
    while start < n:
        k, other = classes[members[start]], rivals[members[start]]
        side, stop = &sides[members[start], 0], start + 1
        # Like samples add up in bytes, of which a vector holds the most.
        while (
            stop < min(n, start + 255)
            and classes[members[stop]] == k
            and rivals[members[stop]] == other
        ):
            add_bytes(side, &sides[members[stop], 0], n_tests, tally)
            side, stop = tally, stop + 1
        own, rival = &sums[k, 0], &sums[other, 0]
        totals[0, k] += stop - start
        totals[0, other] -= stop - start
        totals[1, k] = totals[1, other] = True
        for j in range(n_tests):
            own[j] += side[j]
            sizes[j] += side[j]
        for j in range(n_tests):
            rival[j] -= side[j]
        start = stop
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


cdef inline void add_bytes(
    const uint8_t* a, const uint8_t* b, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        out[j] = a[j] + b[j]


def descend_levels(Samples samples not None, const Node[::1] levels):
    """Return the leaf of one tree for samples that may lie anywhere, as int32."""
    samples.check(levels)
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


def draw_rivals(
    const float[:, ::1] proba,
    const int32_t[::1] classes,
    const Py_ssize_t[::1] chosen,
    const double[::1] uniforms,
):
    """Draw for each chosen sample a wrong class, by its probability."""
    cdef Py_ssize_t i, k, own, n_classes = proba.shape[1]
    if (
        (classes.shape[0], uniforms.shape[0]) != (proba.shape[0], chosen.shape[0])
        or not 0 <= np.min(chosen) <= np.max(chosen) < proba.shape[0]
        or n_classes < 1
    ):
        raise ValueError("The samples do not fit the probabilities.")
    result = np.zeros(chosen.shape[0], np.int32)
    cdef int32_t[::1] rivals = result
    cdef float[::1] ends = np.empty(n_classes, np.float32)
    cdef float total, tiny = 1e-9
    with nogil:
        for i in range(chosen.shape[0]):
            own, total = classes[chosen[i]], 0
            for k in range(n_classes):
                total += (proba[chosen[i], k] + tiny) * (k != own)
                ends[k] = total
            for k in range(n_classes - 1):
                rivals[i] += ends[k] < uniforms[i] * total
    return result
