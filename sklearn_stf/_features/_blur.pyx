"""A pyramid of ever wider binomial blurs, whose upper levels keep only some rows."""

from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy, memset

import numpy as np


def build_pyramid(
    const uint8_t[:, :, :, :] planes,
    const Py_ssize_t[::1] row_steps,
    const Py_ssize_t[:, ::1] gaps,
    Py_ssize_t border,
    uint8_t[:, :] out,
):
    """Write the levels of each of (n, Z, H, W) planes to a row of ``out``.

    A slice's levels lie one below the other, and those of the next slice follow. Level
    0 is the plane, and level ``j`` blurs the one before with the taps 1 2 1, set
    ``gaps[j - 1]`` apart along each axis. It has one row for every ``row_steps[j]``,
    which stay or double from level to level. Every row repeats its ends ``border``
    times.
    """
    cdef Py_ssize_t depth = planes.shape[1], height = planes.shape[2]
    cdef Py_ssize_t width = planes.shape[3], n_levels = row_steps.shape[0]
    cdef Py_ssize_t pitch = width + 2 * border
    steps = list(row_steps)
    if (
        min(depth, height, width, border + 1, n_levels) < 1
        or steps[0] != 1
        or any([b not in (a, 2 * a) for a, b in zip(steps, steps[1:])])
        or (gaps.shape[0], gaps.shape[1]) != (n_levels - 1, 3)
        or (n_levels > 1 and not 0 <= np.min(gaps) <= np.max(gaps) < 2**40)
        or (out.shape[0], out.strides[1]) != (planes.shape[0], 1)
        or out.shape[1] != sum([-(height // -step) for step in steps]) * pitch * depth
    ):
        raise ValueError("The levels do not fit the planes.")
    cdef uint16_t[::1] sums = np.empty(3 * width, np.uint16)
    cdef Py_ssize_t k, j, y, z, n_rows, size = out.shape[1] // depth
    cdef uint8_t* level
    cdef uint8_t* row
    with nogil:
        for k in range(planes.shape[0]):
            level, n_rows = &out[k, border], height
            for z in range(depth):
                for y in range(height):
                    row = level + z * size + y * pitch
                    copy_row(&planes[k, z, y, 0], planes.strides[3], width, row)
                    repeat_ends(row, width, border)
            for j in range(1, n_levels):
                for z in range(depth):
                    blur(
                        level + z * size,
                        n_rows,
                        width,
                        border,
                        row_steps[j] // row_steps[j - 1],
                        -min(gaps[j - 1, 0], z) * size,
                        min(gaps[j - 1, 0], depth - 1 - z) * size,
                        gaps[j - 1, 1] // row_steps[j - 1],
                        min(gaps[j - 1, 2], width),
                        &sums[width],
                    )
                level += n_rows * pitch
                n_rows = (height + row_steps[j] - 1) // row_steps[j]


cdef inline void copy_row(
    const uint8_t* row, Py_ssize_t gap, Py_ssize_t width, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t x
    if gap == 1:
        memcpy(out, row, width)
    else:
        for x in range(width):
            out[x] = row[x * gap]


cdef inline void repeat_ends(
    uint8_t* row, Py_ssize_t width, Py_ssize_t border
) noexcept nogil:
    memset(row - border, row[0], border)
    memset(row + width, row[width - 1], border)


cdef void blur(
    uint8_t* level,
    Py_ssize_t n_rows,
    Py_ssize_t width,
    Py_ssize_t border,
    Py_ssize_t thinning,
    Py_ssize_t before,
    Py_ssize_t after,
    Py_ssize_t dy,
    Py_ssize_t dx,
    uint16_t* sums,
) noexcept nogil:
    """Write the next level below this one. ``sums`` has room for ``dx`` either side.

    The slices that it is blurred with lie so many bytes ``before`` and ``after``.
    """
    cdef Py_ssize_t x, y, first, last, pitch = width + 2 * border
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef const uint8_t* c
    cdef const uint8_t* d
    cdef uint8_t* out
    cdef uint16_t left, right
    for y in range((n_rows + thinning - 1) // thinning):
        # The middle tap is shared by the two rows that become one.
        first, last = y * thinning, y * thinning + thinning - 1
        a, b = level + max(last - dy, 0) * pitch, level + first * pitch
        c = level + min(last, n_rows - 1) * pitch
        d = level + min(first + dy, n_rows - 1) * pitch
        for x in range(width):
            sums[x] = 4 * (a[x] + b[x] + c[x] + d[x])
        if before or after:
            for x in range(width):
                sums[x] = sums[x] // 2 + (
                    (a[before + x] + b[before + x] + c[before + x] + d[before + x])
                    + (a[after + x] + b[after + x] + c[after + x] + d[after + x])
                )
        left, right = sums[0], sums[width - 1]
        for x in range(dx):
            sums[x - dx] = left
        for x in range(dx):
            sums[width + x] = right
        out = level + (n_rows + y) * pitch
        for x in range(width):
            out[x] = <uint16_t>(sums[x - dx] + 2 * sums[x] + sums[x + dx] + 32) >> 6
        repeat_ends(out, width, border)
