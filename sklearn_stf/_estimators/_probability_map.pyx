"""Class probabilities on a grid of cells, read at the resolution of pixels."""

from libc.stdint cimport int16_t
from libc.string cimport memcpy

from .._utils._math cimport normalize

import numpy as np


cdef class ProbabilityMap:
    """Values (h, w, n_classes) at the centres of cells, interpolated between them.

    Cells are ``stride`` pixels wide, and the first starts at the pixel ``start``.
    The values of a pixel are proportional to its probabilities.
    """

    def __init__(self, values, Py_ssize_t stride, start):
        if values.size == 0 or stride < 1:
            raise ValueError("A map needs at least one cell and one class.")
        self.values, self.stride, self.n_classes = values, stride, values.shape[2]
        self.top, self.left = start

    cdef check_region(self, region):
        (top, left), (bottom, right) = region
        if not (
            self.top <= top < bottom <= self.top + self.stride * self.values.shape[0]
            and self.left <= left < right
            and right <= self.left + self.stride * self.values.shape[1]
        ):
            raise ValueError("The region lies outside the map.")

    cdef float[::1] new_buffer(self, Py_ssize_t width):
        return np.empty((2 * width + 3) * self.n_classes, np.float32)

    cdef const float* row(
        self, Py_ssize_t y, Py_ssize_t left, Py_ssize_t width, float* buffer
    ) noexcept nogil:
        """Return the values of ``width`` pixels, using ``buffer`` if need be."""
        cdef Py_ssize_t n = self.n_classes, stride = self.stride
        y, left = y - self.top, left - self.left
        if stride == 1:
            return &self.values[y, left, 0]

        # Positions count half pixels from the centre of cell -1, so none is negative.
        cdef Py_ssize_t period = 2 * stride, down = 2 * y + 1 + stride
        cdef Py_ssize_t across = 2 * left + 1 + stride
        cdef Py_ssize_t first = across // period - 1
        cdef Py_ssize_t n_cells = (across + 2 * width - 2) // period - first + 1
        cdef Py_ssize_t above = max(down // period - 1, 0)
        cdef Py_ssize_t below = min(down // period, self.values.shape[0] - 1)
        cdef Py_ssize_t j, x, col
        cdef float* cells = buffer + width * n
        for j in range(n_cells):
            col = min(max(first + j, 0), self.values.shape[1] - 1)
            blend(
                &self.values[above, col, 0],
                &self.values[below, col, 0],
                <float>(down % period) / period,
                n,
                cells + j * n,
            )
        across %= period
        for x in range(width):
            blend(cells, cells + n, <float>across / period, n, buffer + x * n)
            across += 2
            if across >= period:
                across -= period
                cells += n
        return buffer

    def labels(self, region):
        """Return the likeliest class of each pixel of a region, as int16."""
        self.check_region(region)
        cdef Py_ssize_t top, left, x, y, n = self.n_classes
        top, left = region.start
        result = np.empty(region.shape, np.int16)
        cdef int16_t[:, ::1] out = result
        cdef float[::1] buffer = self.new_buffer(out.shape[1])
        cdef const float* values
        with nogil:
            for y in range(out.shape[0]):
                values = self.row(top + y, left, out.shape[1], &buffer[0])
                for x in range(out.shape[1]):
                    out[y, x] = argmax(values + x * n, n)
        return result

    def proba(self, region):
        """Return the probabilities of each pixel of a region, as float32."""
        self.check_region(region)
        cdef Py_ssize_t top, left, x, y, n = self.n_classes
        top, left = region.start
        result = np.empty((*region.shape, n), np.float32)
        cdef float[:, :, ::1] out = result
        cdef float[::1] buffer = self.new_buffer(out.shape[1])
        cdef const float* values
        with nogil:
            for y in range(out.shape[0]):
                values = self.row(top + y, left, out.shape[1], &buffer[0])
                memcpy(&out[y, 0, 0], values, out.shape[1] * n * sizeof(float))
                for x in range(out.shape[1]):
                    normalize(&out[y, x, 0], n)
        return result


cdef inline void blend(
    const float* a, const float* b, float share, Py_ssize_t n, float* out
) noexcept nogil:
    cdef Py_ssize_t k
    cdef float rest = <int>1 - share
    for k in range(n):
        out[k] = rest * a[k] + share * b[k]


cdef inline Py_ssize_t argmax(const float* values, Py_ssize_t n) noexcept nogil:
    # Floats that are not negative order as their bits do, and integers need no branch.
    cdef const int* bits = <const int*>values
    cdef Py_ssize_t k, best = 0
    cdef int top = bits[0]
    for k in range(1, n):
        best = k if bits[k] > top else best
        top = max(top, bits[k])
    return best
