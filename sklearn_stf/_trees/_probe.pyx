"""Probes into a stack of byte planes, and the features made of two probes."""

cimport cython
from libc.stdint cimport int16_t, int32_t, uint32_t
from libc.string cimport memcpy

import numpy as np

FEATURE_TYPES = ("value", "sum", "diff", "abs")

PROBE_DTYPE = np.dtype([("row_slot", "u2"), ("col_slot", "u2"), ("channel", "u2")])
NODE_DTYPE = np.dtype(
    [
        ("left", "i4"),
        ("right", "i4"),
        ("gain", "f4"),
        ("a", PROBE_DTYPE),
        ("b", PROBE_DTYPE),
        ("threshold", "i2"),
        ("feature_type", "u2"),
    ]
)


@cython.final
cdef class Samples:
    """Points at which planes can be probed.

    Sample ``i`` answers a probe with the byte::

        data[row_table[row_slot, rows[i]] + col_table[col_slot, cols[i]] + channel]

    A slot stands for one box size and one offset along one axis. The two tables hold
    all geometry (borders, image sizes, coarser grids), so that kernels know none.
    """

    def __init__(self, data, row_table, col_table, n_channels, rows, cols):
        last = int(row_table.max()) + int(col_table.max()) + n_channels
        if n_channels < 1 or min(row_table.min(), col_table.min()) < 0 or last > len(data):
            raise ValueError("The address tables do not fit their planes.")
        self.data, self.row_table, self.col_table = data, row_table, col_table
        self.n_channels = n_channels
        place(self, rows, cols)

    def at(self, rows, cols):
        """Return other samples of the same planes."""
        cdef Samples other = Samples.__new__(Samples)
        other.data, other.n_channels = self.data, self.n_channels
        other.row_table, other.col_table = self.row_table, self.col_table
        place(other, rows, cols)
        return other

    def take(self, index):
        """Return some of the samples."""
        return self.at(np.asarray(self.rows)[index], np.asarray(self.cols)[index])

    cdef bint can_read(self, const Node* node) noexcept nogil:
        return (
            max(node.a.row_slot, node.b.row_slot) < self.row_table.shape[0]
            and max(node.a.col_slot, node.b.col_slot) < self.col_table.shape[0]
            and max(node.a.channel, node.b.channel) < self.n_channels
            and node.feature_type < N_FEATURE_TYPES
        )

    cdef Py_ssize_t partition(
        self, const Node* node, int32_t* index, Py_ssize_t n, int32_t* scratch
    ) noexcept nogil:
        """Move the samples that go left to the front, in order, and count them."""
        cdef Reader a = open_probe(self, node.a), b = open_probe(self, node.b)
        # A constant feature type gives each call a loop of its own, free of branches.
        if node.feature_type == VALUE:
            return split(VALUE, self, a, b, node.threshold, index, n, scratch)
        if node.feature_type == SUM:
            return split(SUM, self, a, b, node.threshold, index, n, scratch)
        if node.feature_type == DIFF:
            return split(DIFF, self, a, b, node.threshold, index, n, scratch)
        return split(ABS, self, a, b, node.threshold, index, n, scratch)

    def features(self, const Node[::1] nodes):
        """Return the features of ``nodes`` as an int16 array (n_samples, n_nodes)."""
        table = np.empty((self.size, nodes.shape[0]), np.int16)
        cdef int16_t[:, ::1] out = table
        cdef Py_ssize_t block, i, j
        cdef Reader a, b
        for j in range(nodes.shape[0]):
            if not self.can_read(&nodes[j]):
                raise ValueError(f"Feature {j} probes a plane that does not exist.")
        with nogil:
            # Blocks keep the rows being written in cache.
            for block in range(0, self.size, 32):
                for j in range(nodes.shape[0]):
                    a, b = open_probe(self, nodes[j].a), open_probe(self, nodes[j].b)
                    for i in range(block, min(block + 32, self.size)):
                        out[i, j] = combine(
                            nodes[j].feature_type,
                            locate(a, self.rows[i], self.cols[i])[0],
                            locate(b, self.rows[i], self.cols[i])[0],
                        )
        return table


cdef place(Samples samples, const int32_t[::1] rows, const int32_t[::1] cols):
    cdef Py_ssize_t i
    cdef uint32_t last_row = 0, last_col = 0
    if rows.shape[0] != cols.shape[0]:
        raise ValueError("Each sample needs a row and a column.")
    for i in range(rows.shape[0]):
        last_row = max(last_row, <uint32_t>rows[i])
        last_col = max(last_col, <uint32_t>cols[i])
    if last_row >= samples.row_table.shape[1] or last_col >= samples.col_table.shape[1]:
        raise ValueError("A sample lies outside its planes.")
    samples.rows, samples.cols, samples.size = rows, cols, rows.shape[0]


cdef inline Py_ssize_t split(
    int feature_type,
    Samples samples,
    Reader a,
    Reader b,
    int16_t threshold,
    int32_t* index,
    Py_ssize_t n,
    int32_t* scratch,
) noexcept nogil:
    cdef const int32_t* rows = &samples.rows[0]
    cdef const int32_t* cols = &samples.cols[0]
    cdef Py_ssize_t i, goes_left, n_left = 0
    cdef int32_t sample, row, col
    for i in range(n):
        sample = index[i]
        row, col = rows[sample], cols[sample]
        goes_left = threshold > combine(
            feature_type, locate(a, row, col)[0], locate(b, row, col)[0]
        )
        # Writing to both sides costs less than a branch that cannot be predicted.
        index[n_left] = scratch[i - n_left] = sample
        n_left += goes_left
    memcpy(index + n_left, scratch, (n - n_left) * sizeof(int32_t))
    return n_left
