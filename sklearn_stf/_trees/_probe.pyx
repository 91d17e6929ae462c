"""Probes into a stack of byte planes, and the features made of two probes."""

cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

import numpy as np

MIN_SPARE = 32  # bytes after a plane, since its rows are read in whole vectors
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

    Each of ``buffers`` is ``(data, row_table, col_table, n_planes)``. Channels number
    the planes of all. Sample ``i`` answers a probe, in its channel's buffer, with::

        data[row_table[row_slot, rows[i]] + col_table[col_slot, cols[i]] + plane]

    If ``data`` has two axes, each plane is a row of it. Samples are ``is_planar`` if
    all buffers are so, and adjacent columns are adjacent bytes.

    A slot stands for one box size and one offset along one axis. The two tables hold
    all geometry (borders, image sizes, coarser grids), so that kernels know none.

    The tables are ``rigid`` if slots differ by constants, as they do in padded planes.
    A probe then lies at one distance from every sample, which saves the look-ups.
    """

    def __init__(self, buffers, rows, cols):
        cdef const uint8_t[::1] data
        cdef const Py_ssize_t[:, ::1] down, across
        cdef Py_ssize_t k, gap, channel = 0
        self.n_channels = sum([buffer[3] for buffer in buffers])
        cdef Py_ssize_t[::1] room = np.empty(3 * self.n_channels, np.intp)
        cdef Reader* planes = <Reader*>&room[0]
        shapes = buffers[0][1].shape, buffers[0][2].shape
        self.is_planar = True
        for array, row_table, col_table, n_planes in buffers:
            is_flat = array.ndim == 1
            gap, size = (1, len(array) - n_planes) if is_flat else (array.shape[1],) * 2
            data, down, across = array.reshape(-1), row_table, col_table
            last_row, last_col = last_address(down), last_address(across)
            spare = size - last_row - last_col
            if (
                (row_table.shape, col_table.shape) != shapes
                or min(n_planes - 1, last_row, last_col) < 0
                or spare < (0 if is_flat else MIN_SPARE)
                or not (is_flat or len(array) == n_planes)
            ):
                raise ValueError("The address tables do not fit their planes.")
            self.is_planar &= not is_flat and is_adjacent(across)
            for k in range(n_planes):
                planes[channel] = Reader(&data[k * gap], &down[0, 0], &across[0, 0])
                channel += 1
        self.tables = Tables(planes, down.shape[1], across.shape[1])
        self.owners = room, [tuple(buffer) for buffer in buffers]
        self.n_row_slots, self.n_col_slots = down.shape[0], across.shape[0]
        self.rigid = len(buffers) == 1 and is_rigid(down) and is_rigid(across)
        place(self, rows, cols)

    @property
    def block_size(self):
        """How many samples should go down together, to share nodes and a cache."""
        # Rigid planes are read so fast that a node's own cost needs more to share it.
        return 32768 if self.rigid or self.is_planar else 8192

    def at(self, rows, cols):
        """Return other samples of the same planes."""
        cdef Samples other = Samples.__new__(Samples)
        other.tables, other.owners = self.tables, self.owners
        other.n_row_slots, other.n_col_slots = self.n_row_slots, self.n_col_slots
        other.n_channels, other.rigid = self.n_channels, self.rigid
        other.is_planar = self.is_planar
        place(other, rows, cols)
        return other

    def take(self, index):
        """Return some of the samples."""
        return self.at(np.asarray(self.rows)[index], np.asarray(self.cols)[index])

    cdef check(self, const Node[::1] nodes):
        check_slots(nodes, self.n_row_slots, self.n_col_slots, self.n_channels)

    cdef void read(
        self, const Node* node, Py_ssize_t start, Py_ssize_t n, int16_t* out
    ) noexcept nogil:
        """Write a node's feature for ``n`` samples, which may lie far apart."""
        cdef uint8_t a[BLOCK]
        cdef uint8_t b[BLOCK]
        cdef int feature_type = node.feature_type
        cdef Py_ssize_t i
        fetch(self, node.a, start, n, a)
        if feature_type == VALUE:
            memcpy(b, a, n)
        else:
            fetch(self, node.b, start, n, b)
        for i in range(n):
            out[i] = combine(feature_type, a[i], b[i])

    cdef Py_ssize_t split(
        self, const Node* node, const int32_t* index, Py_ssize_t n, int32_t* out
    ) noexcept nogil:
        """Fill ``out`` with the left side, reversed, then the right. Count the left."""
        cdef Reader a = prepare(self, node.a), b = prepare(self, node.b)
        # A constant feature type gives each call loops of its own, free of branches.
        if node.feature_type == VALUE:
            return split_by(VALUE, self, a, b, node.threshold, index, n, out)
        if node.feature_type == SUM:
            return split_by(SUM, self, a, b, node.threshold, index, n, out)
        if node.feature_type == DIFF:
            return split_by(DIFF, self, a, b, node.threshold, index, n, out)
        return split_by(ABS, self, a, b, node.threshold, index, n, out)

    cdef Py_ssize_t partition(
        self, const Node* node, int32_t* index, Py_ssize_t n, int32_t* scratch
    ) noexcept nogil:
        """Move the samples that go left to the front, in order, and count them."""
        cdef Py_ssize_t i, n_left = self.split(node, index, n, scratch)
        for i in range(n_left):
            index[i] = scratch[n_left - 1 - i]
        memcpy(index + n_left, scratch + n_left, (n - n_left) * sizeof(int32_t))
        return n_left

    def features(self, const Node[::1] nodes):
        """Return the features of ``nodes`` as an int16 array (n_samples, n_nodes)."""
        table = np.empty((self.size, nodes.shape[0]), np.int16)
        cdef int16_t[:, ::1] out = table
        cdef Py_ssize_t block, i, j, n
        cdef int16_t column[BLOCK]
        self.check(nodes)
        with nogil:
            # Blocks keep the rows being written in cache.
            for block in range((self.size + BLOCK - 1) // BLOCK):
                n = min(<Py_ssize_t>BLOCK, self.size - block * BLOCK)
                for j in range(nodes.shape[0]):
                    self.read(&nodes[j], block * BLOCK, n, column)
                    for i in range(n):
                        out[block * BLOCK + i, j] = column[i]
        return table


cdef inline void fetch(
    Samples samples, Probe probe, Py_ssize_t start, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef const uint8_t* addresses[BLOCK]
    cdef Reader reader = open_probe(samples.tables, probe)
    cdef const int32_t* rows = &samples.rows[start]
    cdef const int32_t* cols = &samples.cols[start]
    cdef Py_ssize_t i
    for i in range(n):
        addresses[i] = locate(reader, rows[i], cols[i])
    for i in range(n):  # a short loop has many bytes on their way from memory at once
        out[i] = addresses[i][0]


cdef place(Samples samples, const int32_t[::1] rows, const int32_t[::1] cols):
    cdef Py_ssize_t i
    cdef uint32_t last_row = 0, last_col = 0
    if rows.shape[0] != cols.shape[0]:
        raise ValueError("Each sample needs a row and a column.")
    for i in range(rows.shape[0]):
        last_row = max(last_row, <uint32_t>rows[i])
        last_col = max(last_col, <uint32_t>cols[i])
    if last_row >= samples.tables.n_rows or last_col >= samples.tables.n_cols:
        raise ValueError("A sample lies outside its planes.")
    samples.rows, samples.cols, samples.size = rows, cols, rows.shape[0]
    if not samples.rigid:
        return
    cdef Py_ssize_t[::1] positions = np.empty(samples.size, np.intp)
    cdef const Py_ssize_t* down = samples.tables.planes[0].row_address
    cdef const Py_ssize_t* across = samples.tables.planes[0].col_address
    cdef Py_ssize_t origin = down[0] + across[0]
    for i in range(rows.shape[0]):
        positions[i] = down[rows[i]] + across[cols[i]] - origin
    samples.positions = positions


cdef Py_ssize_t last_address(const Py_ssize_t[:, ::1] table):
    """Return the highest entry, or -1 if there is none or any is negative."""
    cdef Py_ssize_t slot, i, last = -1, signs = 0
    for slot in range(table.shape[0]):
        for i in range(table.shape[1]):
            last = max(last, table[slot, i])
            signs |= table[slot, i]
    return last if signs >= 0 else -1


cdef bint is_adjacent(const Py_ssize_t[:, ::1] table):
    cdef Py_ssize_t slot, i, gaps = 0
    for slot in range(table.shape[0]):
        for i in range(1, table.shape[1]):
            gaps |= table[slot, i] - table[slot, i - 1] - 1
    return gaps == 0


cdef bint is_rigid(const Py_ssize_t[:, ::1] table):
    cdef Py_ssize_t slot, i
    for slot in range(1, table.shape[0]):
        for i in range(table.shape[1]):
            if table[slot, i] - table[slot, 0] != table[0, i] - table[0, 0]:
                return False
    return True


cdef inline Reader prepare(Samples samples, Probe probe) noexcept nogil:
    """Open a probe; in rigid tables, point it at the byte of row 0 and column 0."""
    cdef Reader reader = open_probe(samples.tables, probe)
    # Otherwise GCC takes this address apart and adds it up again for each sample.
    cdef volatile size_t opaque = <size_t>(
        locate(reader, 0, 0) if samples.rigid else reader.data
    )
    reader.data = <const uint8_t*>opaque
    return reader


cdef inline Py_ssize_t split_by(
    int feature_type,
    Samples samples,
    Reader a,
    Reader b,
    int16_t threshold,
    const int32_t* index,
    Py_ssize_t n,
    int32_t* out,
) noexcept nogil:
    cdef const int32_t* rows = &samples.rows[0]
    cdef const int32_t* cols = &samples.cols[0]
    cdef const Py_ssize_t* positions
    cdef Py_ssize_t i, at, sample, row, col
    cdef int16_t feature
    # gap[:i + 1] is still to fill. Writing to both of its ends costs less than a
    # branch that cannot be predicted.
    cdef int32_t* gap = out
    if samples.rigid:
        positions = &samples.positions[0]
        for i in reversed(range(n)):
            sample = index[i]
            at = positions[sample]
            feature = combine(feature_type, a.data[at], b.data[at])
            gap[0] = gap[i] = <int32_t>sample
            gap += feature < threshold
    else:
        for i in reversed(range(n)):
            sample = index[i]
            row, col = rows[sample], cols[sample]
            feature = combine(
                feature_type, locate(a, row, col)[0], locate(b, row, col)[0]
            )
            gap[0] = gap[i] = <int32_t>sample
            gap += feature < threshold
    return gap - out
