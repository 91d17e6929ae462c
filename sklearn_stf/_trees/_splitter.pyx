"""The search for one node's split.

A node reads a pool of probes into one row of bytes per sample. Candidates come in
batches that pair two runs of that row, so every loop runs across the candidates of a
batch, and vectorises however few samples the node has. All arithmetic is in integers:
a seed gives the same split on any processor.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from ._probe cimport VALUE, Node, Reader, Samples, combine, locate, open_probe

import numpy as np

from ._probe import FEATURE_TYPES, PROBE_DTYPE

cdef enum:
    LANES = 32  # candidates in a batch
    MAX_POOL = 128
    MAX_SITE_SIZE = 8  # channels read at one place, hence from one cache line
    MAX_SUBSET = 512  # samples that choose a split
    RUN = 8  # neighbours taken together when classes are many
    ONE_BIT = 65536  # entropy's fixed point

_counts = np.arange(MAX_SUBSET + 1)
XLOGX = np.rint(_counts * np.log2(np.maximum(_counts, 1)) * ONE_BIT).astype(np.int32)
BATCH_DTYPE = np.dtype([("first_a", "i4"), ("first_b", "i4"), ("feature_type", "i4")])


@cython.final
cdef class Splitter:
    """Draw candidate splits and keep the one with the largest information gain.

    ``classes`` holds each sample's class and is sorted. A probe takes both its slots
    from one (first, count) row of ``slot_ranges``. That row, the channel and the
    feature type are drawn uniformly, so repeating an entry makes it likelier.
    """

    def __init__(
        self,
        Samples samples not None,
        classes,
        *,
        slot_ranges,
        channels,
        feature_types,
        Py_ssize_t n_candidates,
        Py_ssize_t n_thresholds,
        Py_ssize_t min_samples_leaf,
        uint64_t seed,
    ):
        n_slots = min(samples.n_row_slots, samples.n_col_slots)
        if (
            len(classes) != samples.size
            or (classes[1:] < classes[:len(classes) - 1]).any()
            or slot_ranges[:, 1].min() < 1
            or slot_ranges.sum(axis=1).max() > n_slots
            or channels.max() >= samples.n_channels
            or feature_types.max() >= len(FEATURE_TYPES)
            or min(n_candidates, n_thresholds, min_samples_leaf) < 1
        ):
            raise ValueError("The candidate splits do not fit the samples.")
        self.samples, self.classes, self.xlogx = samples, classes, XLOGX
        self.slot_ranges, self.channels = slot_ranges, channels
        self.feature_types = feature_types
        self.n_candidates, self.min_samples_leaf = n_candidates, min_samples_leaf
        self.random_state = seed
        self.site_size = min(len(channels), MAX_SITE_SIZE)

        n_batches = (n_candidates + LANES - 1) // LANES
        pool_size = min(n_batches * LANES, MAX_POOL)
        self.pool = np.zeros(pool_size, PROBE_DTYPE)
        self.batches = np.zeros(n_batches, BATCH_DTYPE)
        self.thresholds = np.zeros((n_batches, n_thresholds, LANES), np.int16)
        self.subset = np.empty(MAX_SUBSET, np.int32)
        self.class_starts = np.empty(MAX_SUBSET + 1, np.int32)
        self.values = np.empty((MAX_SUBSET, pool_size + LANES), np.uint8)
        self.features = np.empty((MAX_SUBSET, LANES), np.int16)

    cdef bint find_split(
        self, const int32_t* index, Py_ssize_t n, Node* node
    ) noexcept nogil:
        """Write the best split of ``index[:n]`` to ``node``, if one gains anything."""
        cdef Py_ssize_t batch, trial, lane, n_lanes, k, min_side = self.min_samples_leaf
        cdef Py_ssize_t pool_size = self.pool.shape[0]
        cdef int32_t unsplit, best
        cdef int32_t entropy[LANES]

        if n // 2 < min_side or self.classes[index[0]] == self.classes[index[n - 1]]:
            return False
        choose_subset(self, index, n)
        if self.n_subset < n:
            min_side = min(min_side, MAX_SUBSET // 4)
        draw_pool(self)
        read_pool(self)

        unsplit = self.xlogx[self.n_subset]
        for k in range(self.n_present):
            unsplit -= self.xlogx[self.class_starts[k + 1] - self.class_starts[k]]
        # A split must gain more than the table's rounding errors.
        best = unsplit - 2 * (self.n_present + 1)
        node.gain = 0
        for batch in range(self.batches.shape[0]):
            draw_batch(self, batch)
            n_lanes = min(<Py_ssize_t>LANES, self.n_candidates - batch * LANES)
            for trial in range(self.thresholds.shape[1]):
                draw_thresholds(self, &self.thresholds[batch, trial, 0])
                measure(self, &self.thresholds[batch, trial, 0], min_side, entropy)
                for lane in range(n_lanes):
                    if entropy[lane] < best:
                        best = entropy[lane]
                        node.a = self.pool[self.batches[batch].first_a + lane]
                        node.b = self.pool[
                            (self.batches[batch].first_b + lane) % pool_size
                        ]
                        node.feature_type = self.batches[batch].feature_type
                        node.threshold = self.thresholds[batch, trial, lane]
                        node.gain = <double>(unsplit - best) / ONE_BIT
        if node.feature_type == VALUE:
            node.b = node.a
        node.gain *= <double>n / self.n_subset
        return node.gain > 0


cdef inline Py_ssize_t draw(Splitter self, Py_ssize_t n) noexcept nogil:
    """Draw an integer below ``n`` from the top bits of a congruential generator."""
    self.random_state = self.random_state * 6364136223846793005ULL + 1
    return ((self.random_state >> 32) * <uint64_t>n) >> 32


cdef void choose_subset(
    Splitter self, const int32_t* index, Py_ssize_t n
) noexcept nogil:
    """Take evenly spaced samples, which keeps the classes' order and shares."""
    cdef Py_ssize_t i
    if n <= MAX_SUBSET:
        self.n_subset = n
        memcpy(&self.subset[0], index, n * sizeof(int32_t))
        find_class_starts(self)
        return
    self.n_subset = MAX_SUBSET
    for i in range(MAX_SUBSET):
        self.subset[i] = index[i * (n - 1) // (MAX_SUBSET - 1)]
    find_class_starts(self)
    if self.n_present > MAX_SUBSET // RUN:
        # One sample a class cannot show whether a split keeps classes together.
        for i in range(MAX_SUBSET):
            self.subset[i] = index[
                i // RUN * (n - RUN) // (MAX_SUBSET // RUN - 1) + i % RUN
            ]
        find_class_starts(self)


cdef void find_class_starts(Splitter self) noexcept nogil:
    cdef Py_ssize_t i
    self.class_starts[0], self.n_present = 0, 1
    for i in range(1, self.n_subset):
        if self.classes[self.subset[i]] != self.classes[self.subset[i - 1]]:
            self.class_starts[self.n_present] = i
            self.n_present += 1
    self.class_starts[self.n_present] = self.n_subset


cdef void draw_pool(Splitter self) noexcept nogil:
    """Draw a few channels, and sites at each of which all of them are read."""
    cdef Py_ssize_t j, choice, n_channels = self.channels.shape[0]
    cdef Py_ssize_t rotation = draw(self, n_channels)
    cdef uint16_t first, count
    for j in range(self.pool.shape[0]):
        if j % self.site_size == 0:
            choice = draw(self, self.slot_ranges.shape[0])
            first, count = self.slot_ranges[choice, 0], self.slot_ranges[choice, 1]
            self.pool[j].row_slot = first + draw(self, count)
            self.pool[j].col_slot = first + draw(self, count)
        else:
            self.pool[j] = self.pool[j - 1]
        if j >= self.site_size:
            self.pool[j].channel = self.pool[j - self.site_size].channel
        elif n_channels == self.site_size:
            self.pool[j].channel = self.channels[(rotation + j) % n_channels]
        else:
            self.pool[j].channel = self.channels[draw(self, n_channels)]


cdef void read_pool(Splitter self) noexcept nogil:
    cdef Py_ssize_t i, j, first = 0, size, pool_size = self.pool.shape[0]
    cdef Py_ssize_t n = self.n_subset, pitch = self.values.shape[1]
    cdef Py_ssize_t shift[MAX_SITE_SIZE]
    cdef int32_t rows[MAX_SUBSET]
    cdef int32_t cols[MAX_SUBSET]
    cdef const uint8_t* site
    cdef uint8_t* out
    cdef Reader reader, other
    for i in range(n):
        rows[i] = self.samples.rows[self.subset[i]]
        cols[i] = self.samples.cols[self.subset[i]]
    while first < pool_size:
        # Neighbours in the pool that share their addresses are read together.
        reader, size = open_probe(self.samples.tables, self.pool[first]), 0
        while size < min(self.site_size, pool_size - first):
            other = open_probe(self.samples.tables, self.pool[first + size])
            if (
                other.row_address != reader.row_address
                or other.col_address != reader.col_address
            ):
                break
            shift[size] = other.data - reader.data
            size += 1
        out = &self.values[0, first]
        for i in range(n):
            site = locate(reader, rows[i], cols[i])
            for j in range(min(size, <Py_ssize_t>MAX_SITE_SIZE)):
                out[i * pitch + j] = site[shift[j]]
        first += size
    # Repeat each row's start, so that a run may wrap around.
    for i in range(n):
        memcpy(&self.values[i, pool_size], &self.values[i, 0], LANES)


cdef void draw_batch(Splitter self, Py_ssize_t number) noexcept nogil:
    """Pair two runs of the pool, and compute their features."""
    cdef Py_ssize_t i, lane, shift, pool_size = self.pool.shape[0]
    cdef int feature_type = self.feature_types[draw(self, self.feature_types.shape[0])]
    cdef Batch* batch = &self.batches[number]
    cdef uint8_t a[LANES]
    cdef uint8_t b[LANES]
    cdef int16_t* out
    if draw(self, 2):  # one channel at two sites
        shift = self.site_size * (1 + draw(self, pool_size // self.site_size - 1))
    else:
        shift = 1 + draw(self, pool_size - 1)
    batch.first_a = number * LANES % pool_size
    batch.first_b = (batch.first_a + shift) % pool_size
    batch.feature_type = feature_type
    for i in range(self.n_subset):
        # Local copies cannot alias the output, so the loop below vectorises.
        memcpy(a, &self.values[i, batch.first_a], LANES)
        memcpy(b, &self.values[i, batch.first_b], LANES)
        out = &self.features[i, 0]
        for lane in range(LANES):
            out[lane] = combine(feature_type, a[lane], b[lane])


cdef void draw_thresholds(Splitter self, int16_t* thresholds) noexcept nogil:
    """Put each threshold halfway between two samples of different classes."""
    cdef Py_ssize_t lane, start, size, other, k = 0, one = draw(self, self.n_subset)
    while self.class_starts[k + 1] <= one:
        k += 1
    start = self.class_starts[k]
    size = self.class_starts[k + 1] - start
    other = draw(self, self.n_subset - size)
    if other >= start:
        other += size
    cdef const int16_t* a = &self.features[one, 0]
    cdef const int16_t* b = &self.features[other, 0]
    for lane in range(LANES):
        thresholds[lane] = <int16_t>(a[lane] + b[lane] + 1) >> 1


cdef void measure(
    Splitter self, const int16_t* thresholds, Py_ssize_t min_side, int32_t* entropy
) noexcept nogil:
    """Sum, for each candidate of the batch, its two sides' entropy times size."""
    cdef const int32_t* xlogx = &self.xlogx[0]
    cdef const int16_t* features
    cdef Py_ssize_t i, k, lane, size, n = self.n_subset
    cdef int16_t in_class[LANES]
    cdef int16_t in_all[LANES]
    cdef int32_t within[LANES]
    for lane in range(LANES):
        in_all[lane] = within[lane] = 0
    for k in range(self.n_present):
        size = self.class_starts[k + 1] - self.class_starts[k]
        features = &self.features[self.class_starts[k], 0]
        for lane in range(LANES):
            in_class[lane] = 0
        for i in range(size):
            for lane in range(LANES):
                in_class[lane] += features[i * LANES + lane] < thresholds[lane]
        for lane in range(LANES):
            in_all[lane] += in_class[lane]
        for lane in range(LANES):
            within[lane] += xlogx[in_class[lane]] + xlogx[size - in_class[lane]]
    for lane in range(LANES):
        entropy[lane] = xlogx[in_all[lane]] + xlogx[n - in_all[lane]] - within[lane]
        if min(in_all[lane], n - in_all[lane]) < min_side:
            entropy[lane] = INT32_MAX
