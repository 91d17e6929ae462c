"""Class probabilities on a grid of cells, read at the resolution of pixels."""

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy

from .._utils._math cimport largest, normalize

import numpy as np

cdef enum:
    STRIPE = 16  # rows of pixels that share the classes which may win in them
    FEW_CLASSES = 4  # up to which ruling classes out costs more than it saves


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
        self.ids = np.arange(self.n_classes, dtype=np.intp)

    cdef Classes all_classes(self) noexcept nogil:
        return Classes(&self.ids[0], self.n_classes)

    cdef check_region(self, region):
        (top, left), (bottom, right) = region
        if not (
            self.top <= top < bottom <= self.top + self.stride * self.values.shape[0]
            and self.left <= left < right
            and right <= self.left + self.stride * self.values.shape[1]
        ):
            raise ValueError("The region lies outside the map.")

    cdef float[::1] new_buffer(self, Py_ssize_t width):
        """The result; a row of cells; one class of those, and of their pixels."""
        lines = 3 * (width + 2 * self.stride)
        return np.empty((2 * width + 3) * self.n_classes + lines, np.float32)

    cdef const float* row(
        self,
        Py_ssize_t y,
        Py_ssize_t left,
        Py_ssize_t width,
        Classes classes,
        float* buffer,
    ) noexcept nogil:
        """Return the values of ``width`` pixels, class after class, in ``buffer``."""
        cdef Py_ssize_t n = self.n_classes, stride = self.stride
        cdef Py_ssize_t j, k, col
        cdef const float* own
        y, left = y - self.top, left - self.left
        if stride == 1:
            own = &self.values[y, left, 0]
            for k in range(classes.n):
                for j in range(width):
                    buffer[k * width + j] = own[j * n + classes.ids[k]]
            return buffer

        # Positions count half pixels from the centre of cell -1, so none is negative.
        cdef Py_ssize_t period = 2 * stride, down = 2 * y + 1 + stride
        cdef Py_ssize_t across = 2 * left + 1 + stride
        cdef Py_ssize_t first = across // period - 1
        cdef Py_ssize_t n_cells = (across + 2 * width - 2) // period - first + 1
        cdef Py_ssize_t above = max(down // period - 1, 0)
        cdef Py_ssize_t below = min(down // period, self.values.shape[0] - 1)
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
        cdef float* line = cells + n_cells * n
        cdef float* pixels = line + n_cells + 1
        cdef const float* wanted = pixels + across % period // 2
        for k in range(classes.n):
            for j in range(n_cells):
                line[j] = cells[j * n + classes.ids[k]]
            # A constant stride unrolls the short loop, so that the long one vectorises.
            if stride == 2:
                interpolate(line, n_cells - 1, 2, pixels)
            elif stride == 4:
                interpolate(line, n_cells - 1, 4, pixels)
            else:
                interpolate(line, n_cells - 1, stride, pixels)
            memcpy(buffer + k * width, wanted, width * sizeof(float))
        return buffer

    cdef float bound(
        self, Py_ssize_t top, Py_ssize_t bottom, float* highest
    ) noexcept nogil:
        """Return a floor for the best value of every pixel in some rows.

        ``highest`` gets a ceiling for each class, and has room for twice as many.
        """
        cdef Py_ssize_t i, j, k, n = self.n_classes, stride = self.stride
        cdef float least = INFINITY
        cdef const float* cell
        for k in range(n):
            highest[k] = 0
        top, bottom = (top - self.top) // stride - 1, (bottom - self.top) // stride + 2
        for i in range(max(top, 0), min(bottom, self.values.shape[0])):
            for j in range(self.values.shape[1]):
                cell = &self.values[i, j, 0]
                for k in range(n):
                    highest[k] = max(highest[k], cell[k])
                least = min(least, largest(cell, n))
        return least / 4  # the nearest cell has that much say

    def labels(self, region):
        """Return the likeliest class of each pixel of a region, as int16."""
        self.check_region(region)
        cdef Py_ssize_t top, left, y, k, n = self.n_classes
        top, left = region.start
        result = np.empty(region.shape, np.int16)
        cdef int16_t[:, ::1] out = result
        cdef float[::1] buffer = self.new_buffer(out.shape[1])
        cdef int32_t[:, ::1] room = np.empty((2, out.shape[1]), np.int32)
        cdef float[::1] highest = np.empty(2 * n, np.float32)
        cdef Py_ssize_t[::1] ids = np.arange(n, dtype=np.intp)
        cdef Py_ssize_t width = out.shape[1]
        cdef Classes rivals = Classes(&ids[0], n)
        cdef const float* values
        cdef float least, slack = 0.999  # for rounding
        with nogil:
            for y in range(out.shape[0]):
                if y % STRIPE == 0 and n > FEW_CLASSES and self.stride > 1:
                    least = slack * self.bound(top + y, top + y + STRIPE, &highest[0])
                    rivals.n = 0
                    for k in range(n):
                        ids[rivals.n] = k
                        rivals.n += not highest[k] < least
                values = self.row(top + y, left, width, rivals, &buffer[0])
                argmax(values, rivals, width, &room[0, 0], &room[1, 0], &out[y, 0])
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
                values = self.row(
                    top + y, left, out.shape[1], self.all_classes(), &buffer[0]
                )
                transpose(values, n, out.shape[1], &out[y, 0, 0])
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


cdef inline void interpolate(
    const float* cells, Py_ssize_t n_gaps, Py_ssize_t stride, float* out
) noexcept nogil:
    """Write the ``stride`` pixels that lie between each cell's centre and the next."""
    cdef Py_ssize_t j, x
    cdef float share
    for j in range(n_gaps):
        for x in range(stride):
            share = <float>(2 * x + 1 - stride % 2) / (2 * stride)
            out[j * stride + x] = (<int>1 - share) * cells[j] + share * cells[j + 1]


cdef inline void transpose(
    const float* values, Py_ssize_t n_rows, Py_ssize_t n_cols, float* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    if n_rows < n_cols:
        for i in range(n_rows):
            for j in range(n_cols):
                out[j * n_rows + i] = values[i * n_cols + j]
    else:
        for j in range(n_cols):
            for i in range(n_rows):
                out[j * n_rows + i] = values[i * n_cols + j]


cdef inline void argmax(
    const float* values,
    Classes classes,
    Py_ssize_t width,
    int32_t* top,
    int32_t* best,
    int16_t* out,
) noexcept nogil:
    # Floats that are not negative order as their bits do, and integers need no branch.
    cdef const int32_t* bits = <const int32_t*>values
    cdef Py_ssize_t x, k
    cdef int32_t own
    for x in range(width):
        top[x], best[x] = bits[x], classes.ids[0]
    for k in range(1, classes.n):
        bits, own = bits + width, classes.ids[k]
        for x in range(width):
            best[x] = max(best[x], own * (bits[x] > top[x]))
            top[x] = max(top[x], bits[x])
    for x in range(width):
        out[x] = best[x]
