"""The box mean, which also pools pixels into cells and resamples grids."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

import numpy as np

# Edges are in 1/256 of a pixel, so that equal boxes give equal bytes in any tile.
cdef enum:
    UNIT = 256
    MAX_SIDE = 262144  # pixels whose sum fits in 31 bits

EDGE_UNIT = UNIT

# A box along a row: its end pixels, the parts of them before its edges, and 1 / width.
cdef struct Span:
    Py_ssize_t left
    Py_ssize_t right
    float cut
    float extra
    float scale

SPAN_DTYPE = np.dtype("p, p, f4, f4, f4", align=True)


def mean_between(
    const uint8_t[:, :, :, ::1] images,
    const int64_t[:, ::1] row_edges,
    const int64_t[:, ::1] col_edges,
    uint8_t[:, :, :, :] out,
):
    """Write to ``out[n, i, j]`` the mean of ``images[n]`` over one rectangle.

    It spans ``row_edges[i]`` and ``col_edges[j]``: (start, stop) pairs that never
    decrease, in units of ``1 / EDGE_UNIT`` pixel. A pixel that an edge cuts counts in
    part.
    """
    cdef Py_ssize_t n_channels = images.shape[3], pitch = images.shape[2] * n_channels
    if not (
        pitch
        and fits(row_edges, images.shape[1], out.shape[1])
        and fits(col_edges, images.shape[2], out.shape[2])
        and out.shape[0] == images.shape[0]
        and out.shape[3] == n_channels
        and (n_channels == 1 or out.strides[3] == 1)
    ):
        raise ValueError(
            f"The boxes do not fit the images, or are over {MAX_SIDE} pixels long."
        )
    cdef int32_t[::1] sums = np.empty(pitch, np.int32)
    # One spare pixel, for edges that fall on the far border.
    cdef uint16_t[::1] strip = np.zeros(pitch + n_channels, np.uint16)
    cdef uint32_t[::1] prefix = np.zeros(pitch + n_channels, np.uint32)
    cdef uint16_t* means = &strip[0]
    cdef uint32_t* totals = &prefix[0]
    cdef Py_ssize_t n_boxes = out.shape[2], gap = out.strides[2]
    cdef Span[::1] spans = measure_spans(col_edges, n_channels)
    cdef const Span* edges = &spans[0]
    cdef Py_ssize_t n, i, top, bottom, last = images.shape[1] - 1
    cdef int64_t start, stop
    cdef const uint8_t* image
    cdef uint8_t* row

    with nogil:
        for n in range(images.shape[0]):
            image = &images[n, 0, 0, 0]
            top = bottom = 0  # sums holds the rows top to bottom - 1
            for i in range(out.shape[1]):
                start, stop = row_edges[i, 0], row_edges[i, 1]
                if start // UNIT >= bottom:
                    top = bottom = start // UNIT
                    memset(&sums[0], 0, pitch * sizeof(int32_t))
                add_rows(&sums[0], image, bottom, stop // UNIT, 1, pitch)
                add_rows(&sums[0], image, top, start // UNIT, -1, pitch)
                top, bottom = start // UNIT, stop // UNIT
                average_down(
                    &sums[0],
                    image + top * pitch,
                    image + min(bottom, last) * pitch,
                    start,
                    stop,
                    pitch,
                    means,
                )
                row = &out[n, i, 0, 0]
                # A constant number of channels unrolls the short loops.
                if n_channels == 1:
                    average_across(means, totals, pitch, 1, edges, n_boxes, row, gap)
                elif n_channels == 3:
                    average_across(means, totals, pitch, 3, edges, n_boxes, row, gap)
                else:
                    average_across(
                        means, totals, pitch, n_channels, edges, n_boxes, row, gap
                    )


cdef bint fits(const int64_t[:, ::1] edges, Py_ssize_t size, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    cdef int64_t start = 0, stop = 0
    if n < 1 or edges.shape[0] != n or edges.shape[1] != 2:
        return False
    for i in range(n):
        if not (start <= edges[i, 0] < edges[i, 1] and stop <= edges[i, 1]):
            return False
        start, stop = edges[i, 0], edges[i, 1]
        if stop - start > <int64_t>MAX_SIDE * UNIT:
            return False
    return stop <= <int64_t>size * UNIT


cdef Span[::1] measure_spans(const int64_t[:, ::1] edges, Py_ssize_t n_channels):
    cdef Span[::1] spans = np.empty(edges.shape[0], SPAN_DTYPE)
    cdef Py_ssize_t j
    for j in range(edges.shape[0]):
        spans[j] = Span(
            edges[j, 0] // UNIT * n_channels,
            edges[j, 1] // UNIT * n_channels,
            <float>(edges[j, 0] % UNIT) / UNIT,
            <float>(edges[j, 1] % UNIT) / UNIT,
            <float>(UNIT // 32) / (edges[j, 1] - edges[j, 0]),
        )
    return spans


cdef inline void add_rows(
    int32_t* sums,
    const uint8_t* image,
    Py_ssize_t start,
    Py_ssize_t stop,
    int sign,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t k
    cdef const uint8_t* row = image + start * n
    # Four rows add up in 16 bits, of which a vector holds twice as many.
    for _ in range((stop - start) // 4):
        for k in range(n):
            sums[k] += sign * <uint16_t>(
                row[k] + row[n + k] + row[2 * n + k] + row[3 * n + k]
            )
        row += 4 * n
    for _ in range((stop - start) % 4):
        for k in range(n):
            sums[k] += sign * row[k]
        row += n


cdef inline void average_down(
    const int32_t* sums,
    const uint8_t* first,
    const uint8_t* last,
    int64_t start,
    int64_t stop,
    Py_ssize_t n,
    uint16_t* strip,
) noexcept nogil:
    """Turn column sums into means with five fractional bits."""
    cdef float scale = <float>(32 * UNIT) / (stop - start), half = 0.5
    cdef float cut = <float>(start % UNIT) / UNIT, extra = <float>(stop % UNIT) / UNIT
    cdef Py_ssize_t k
    if cut == extra == 0:
        for k in range(n):
            strip[k] = <int32_t>(sums[k] * scale + half)
    else:
        for k in range(n):
            strip[k] = <int32_t>(
                (sums[k] - cut * first[k] + extra * last[k]) * scale + half
            )


cdef inline void average_across(
    const uint16_t* strip,
    uint32_t* prefix,
    Py_ssize_t pitch,
    Py_ssize_t n_channels,
    const Span* spans,
    Py_ssize_t n_spans,
    uint8_t* out,
    Py_ssize_t gap,
) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef Span span
    cdef float total, half = 0.5
    cdef uint32_t* following = prefix + n_channels
    # A long row may overflow the prefix sums; their differences stay right.
    for k in range(pitch):
        following[k] = prefix[k] + strip[k]
    for j in range(n_spans):
        span = spans[j]
        for k in range(n_channels):
            total = <int32_t>(prefix[span.right + k] - prefix[span.left + k])
            total += (
                span.extra * strip[span.right + k] - span.cut * strip[span.left + k]
            )
            out[k] = <int32_t>(total * span.scale + half)
        out += gap
