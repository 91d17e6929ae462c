# The engine's C types, and how a probe finds its byte.

cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

cdef enum:
    VALUE, SUM, DIFF, ABS, N_FEATURE_TYPES

cdef enum:
    SIGNS = 0b00_00_10_01  # one more than the sign of b, in two bits a type

cdef enum:
    BLOCK = 256  # the most samples that `Samples.read` takes

cdef struct Probe:
    uint16_t row_slot
    uint16_t col_slot
    uint16_t channel

# Mirrors NODE_DTYPE. A negative child is the complement of a leaf's number.
cdef struct Node:
    int32_t left
    int32_t right
    float gain
    Probe a
    Probe b
    int16_t threshold
    uint16_t feature_type

# A plane's first byte and its tables; or a probe's, with its slots looked up.
cdef struct Reader:
    const uint8_t* data
    const Py_ssize_t* row_address
    const Py_ssize_t* col_address

cdef struct Tables:
    const Reader* planes
    Py_ssize_t n_rows
    Py_ssize_t n_cols


@cython.final
cdef class Samples:
    cdef Tables tables
    cdef object owners  # of the memory that the tables point to
    cdef Py_ssize_t n_row_slots, n_col_slots
    cdef const int32_t[::1] rows
    cdef const int32_t[::1] cols
    cdef const Py_ssize_t[::1] positions  # only if rigid
    cdef readonly bint rigid, is_planar
    cdef readonly Py_ssize_t n_channels
    cdef readonly Py_ssize_t size

    cdef check(self, const Node[::1] nodes)
    cdef void read(
        self, const Node* node, Py_ssize_t start, Py_ssize_t n, int16_t* out
    ) noexcept nogil
    cdef Py_ssize_t split(
        self, const Node* node, const int32_t* index, Py_ssize_t n, int32_t* out
    ) noexcept nogil
    cdef Py_ssize_t partition(
        self, const Node* node, int32_t* index, Py_ssize_t n, int32_t* scratch
    ) noexcept nogil


cdef inline check_slots(
    const Node[::1] nodes,
    Py_ssize_t n_row_slots,
    Py_ssize_t n_col_slots,
    Py_ssize_t n_channels,
):
    cdef Node node
    cdef Py_ssize_t j
    for j in range(nodes.shape[0]):
        node = nodes[j]
        if not (
            max(node.a.row_slot, node.b.row_slot) < n_row_slots
            and max(node.a.col_slot, node.b.col_slot) < n_col_slots
            and max(node.a.channel, node.b.channel) < n_channels
            and node.feature_type < N_FEATURE_TYPES
        ):
            raise ValueError("The model is damaged: a plane does not exist.")


cdef inline int16_t combine(int feature_type, int16_t a, int16_t b) noexcept nogil:
    # Arithmetic in place of branches, for walkers, whose types are unpredictable.
    cdef int16_t total = a + <int16_t>(SIGNS >> 2 * feature_type & 3) * b - b
    cdef int16_t flip = (total >> 15) * (feature_type == ABS)
    return (total ^ flip) - flip


cdef inline int32_t add_margin(int32_t total, int32_t margin) noexcept nogil:
    return min(total + margin, <int32_t>(1 << 30))


cdef inline Reader open_probe(Tables tables, Probe probe) noexcept nogil:
    cdef const Reader* plane = tables.planes + probe.channel
    return Reader(
        plane.data,
        plane.row_address + probe.row_slot * tables.n_rows,
        plane.col_address + probe.col_slot * tables.n_cols,
    )


cdef inline const uint8_t* locate(
    Reader reader, int32_t row, int32_t col
) noexcept nogil:
    return reader.data + (reader.row_address[row] + reader.col_address[col])
