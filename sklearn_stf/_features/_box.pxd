# The arithmetic of a box mean: down each column, and then across the columns.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

# Edges are in 1/256 of a pixel, so that equal boxes give equal bytes in any tile.
cdef enum:
    UNIT = 256
    MAX_SIDE = 262144  # pixels whose sum fits in 31 bits
    FINE = 32  # a column's mean keeps five fractional bits

# A box along one axis: its end pixels, the parts of them before its edges, and the
# factor that makes a mean of its sum.
cdef struct Span:
    Py_ssize_t first
    Py_ssize_t last
    float cut
    float extra
    float scale


cdef inline bint fits(const int64_t[:, ::1] edges, Py_ssize_t size) noexcept:
    """Tell whether (start, stop) pairs never decrease, and lie within ``size``."""
    cdef Py_ssize_t i
    cdef int64_t start = 0, stop = 0
    if edges.shape[0] < 1 or edges.shape[1] != 2:
        return False
    for i in range(edges.shape[0]):
        if not (start <= edges[i, 0] < edges[i, 1] and stop <= edges[i, 1]):
            return False
        start, stop = edges[i, 0], edges[i, 1]
        if stop - start > <int64_t>MAX_SIDE * UNIT:
            return False
    return stop <= <int64_t>size * UNIT


cdef inline Span span_down(const int64_t* edges) noexcept nogil:
    return measure_span(edges[0], edges[1], 1, UNIT * FINE)


cdef inline Span span_across(const int64_t* edges, Py_ssize_t step) noexcept nogil:
    return measure_span(edges[0], edges[1], step, UNIT // FINE)


cdef inline Span measure_span(
    int64_t start, int64_t stop, Py_ssize_t step, float gain
) noexcept nogil:
    return Span(
        start // UNIT * step,
        stop // UNIT * step,
        <float>(start % UNIT) / UNIT,
        <float>(stop % UNIT) / UNIT,
        gain / (stop - start),
    )


cdef inline int32_t mean_down(
    Span span, int32_t total, uint8_t first, uint8_t last
) noexcept nogil:
    """Average a column, whose ``total`` runs from its first pixel up to its last."""
    cdef float half = 0.5
    return <int32_t>((total - span.cut * first + span.extra * last) * span.scale + half)


cdef inline uint8_t mean_across(
    Span span, int32_t total, uint16_t first, uint16_t last
) noexcept nogil:
    """Average the means of columns."""
    cdef float half = 0.5, ends = span.extra * last - span.cut * first
    return <int32_t>((total + ends) * span.scale + half)


cdef inline void add_rows(
    uint32_t* sums,
    const uint32_t* before,
    const uint8_t* row,
    Py_ssize_t n_rows,
    Py_ssize_t n,
    int sign,
) noexcept nogil:
    """Write ``before``, which may be ``sums``, plus some rows of ``n`` bytes."""
    cdef Py_ssize_t k
    # Several rows add up in 16 bits, of which a vector holds twice as many.
    for _ in range(n_rows // 4):
        for k in range(n):
            sums[k] = before[k] + sign * <uint16_t>(
                row[k] + row[n + k] + row[2 * n + k] + row[3 * n + k]
            )
        before, row = sums, row + 4 * n
    if n_rows & 2:
        for k in range(n):
            sums[k] = before[k] + sign * <uint16_t>(row[k] + row[n + k])
        before, row = sums, row + 2 * n
    if n_rows & 1:
        for k in range(n):
            sums[k] = before[k] + sign * row[k]
