"""The patches of an image around some of its pixels."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    VECTOR = 32  # bytes


def cut_out(
    const uint8_t[:, :, ::1] image,
    const Py_ssize_t[::1] rows,
    const Py_ssize_t[::1] cols,
    Py_ssize_t side,
):
    """Return (n, side, side, C) bytes. The image's edge repeats beyond it."""
    cdef Py_ssize_t height = image.shape[0], width = image.shape[1]
    cdef Py_ssize_t depth = image.shape[2], i, y, k, left, before, inside
    if rows.shape[0] != cols.shape[0] or min(height, width, depth, side) < 1:
        raise ValueError("Expected an image, a side, and a column for each row.")
    result = np.empty((rows.shape[0], side, side, depth), np.uint8)
    cdef uint8_t[:, :, :, ::1] patches = result
    cdef const uint8_t* line
    cdef uint8_t* out
    cdef Py_ssize_t top, size = side * depth, pitch = width * depth
    # Whole vectors may spill over into the next row of the image, and the next patch.
    cdef bint may_spill = size <= VECTOR <= min(side * size, pitch)
    with nogil:
        for i in range(rows.shape[0]):
            left, out = cols[i] - side // 2, &patches[i, 0, 0, 0]
            top = rows[i] - side // 2
            if (
                may_spill
                and i + 1 < rows.shape[0]
                and 0 <= top < height - side
                and 0 <= left <= width - side
            ):
                line = &image[top, left, 0]
                for y in range(side):
                    memcpy(out + y * size, line + y * pitch, VECTOR)
                continue
            # The bytes of a row that lie to the left of the image, and within it.
            before = clamp(-left, side) * depth
            inside = max(min(side, width - left) * depth - before, depth)
            for y in range(side):
                line = &image[clamp(top + y, height), clamp(left, width), 0]
                copy(out + before, line, inside)
                for k in reversed(range(before)):
                    out[k] = out[k + depth]
                for k in range(before + inside, size):
                    out[k] = out[k - depth]
                out += size
    return result


cdef inline void copy(uint8_t* out, const uint8_t* source, Py_ssize_t n) noexcept nogil:
    # For a few bytes, copies of a fixed size cost less than a call to the C library.
    cdef Py_ssize_t k = 0
    if n < 8:
        memcpy(out, source, n)
        return
    while k < n - 8:
        memcpy(out + k, source + k, 8)
        k += 8
    memcpy(out + n - 8, source + n - 8, 8)


cdef inline Py_ssize_t clamp(Py_ssize_t at, Py_ssize_t size) noexcept nogil:
    return min(max(at, 0), size - 1)
