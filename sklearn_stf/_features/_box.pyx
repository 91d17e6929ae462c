"""The box mean, which also pools pixels into cells and resamples grids."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

import numpy as np

EDGE_UNIT = UNIT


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
        and fits(row_edges, images.shape[1])
        and fits(col_edges, images.shape[2])
        and (out.shape[1], out.shape[2]) == (row_edges.shape[0], col_edges.shape[0])
        and out.shape[0] == images.shape[0]
        and out.shape[3] == n_channels
        and (n_channels == 1 or out.strides[3] == 1)
    ):
        raise ValueError(
            f"The boxes do not fit the images, or are over {MAX_SIDE} pixels long."
        )
    cdef uint32_t[::1] columns = np.empty(pitch, np.uint32)
    # One spare pixel, for edges that fall on the far border.
    cdef uint16_t[::1] strip = np.zeros(pitch + n_channels, np.uint16)
    cdef uint32_t[::1] prefix = np.zeros(pitch + n_channels, np.uint32)
    cdef uint32_t* sums = &columns[0]
    cdef uint16_t* means = &strip[0]
    cdef uint32_t* totals = &prefix[0]
    cdef Py_ssize_t n_boxes = out.shape[2], gap = out.strides[2]
    # As plain bytes: NumPy takes longer to describe records than to average a patch.
    cdef uint8_t[::1] room = np.empty(n_boxes * sizeof(Span), np.uint8)
    cdef Span* edges = <Span*>&room[0]
    cdef Span down
    cdef Py_ssize_t n, i, top, bottom, last = images.shape[1] - 1
    cdef const uint8_t* image
    cdef uint8_t* row

    with nogil:
        for i in range(n_boxes):
            edges[i] = span_across(&col_edges[i, 0], n_channels)
        for n in range(images.shape[0]):
            image = &images[n, 0, 0, 0]
            top = bottom = 0  # sums holds the rows top to bottom - 1
            for i in range(out.shape[1]):
                down = span_down(&row_edges[i, 0])
                if down.first >= bottom:
                    top = bottom = down.first
                    memset(sums, 0, pitch * sizeof(uint32_t))
                add_rows(
                    sums, sums, image + bottom * pitch, down.last - bottom, pitch, 1
                )
                add_rows(sums, sums, image + top * pitch, down.first - top, pitch, -1)
                top, bottom = down.first, down.last
                average_down(
                    down,
                    sums,
                    image + top * pitch,
                    image + min(bottom, last) * pitch,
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


cdef inline void average_down(
    Span span,
    const uint32_t* sums,
    const uint8_t* first,
    const uint8_t* last,
    Py_ssize_t n,
    uint16_t* strip,
) noexcept nogil:
    cdef float half = 0.5
    cdef Py_ssize_t k
    if span.cut == span.extra == 0:
        for k in range(n):
            strip[k] = <int32_t>(<int32_t>sums[k] * span.scale + half)
    else:
        for k in range(n):
            strip[k] = mean_down(span, sums[k], first[k], last[k])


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
    cdef uint32_t* following = prefix + n_channels
    # A long row may overflow the prefix sums; their differences stay right.
    for k in range(pitch):
        following[k] = prefix[k] + strip[k]
    for j in range(n_spans):
        span = spans[j]
        for k in range(n_channels):
            out[k] = mean_across(
                span,
                prefix[span.last + k] - prefix[span.first + k],
                strip[span.first + k],
                strip[span.last + k],
            )
        out += gap
