"""The correlation of the parts of thumbnails with a query, at many shifts."""

from libc.math cimport sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from ..._features._products cimport RUN, dot_four

import numpy as np


def correlate_parts(
    const int16_t[::1] query,
    const Py_ssize_t[:, ::1] starts,
    const int8_t[:, :, ::1] thumbnails,
):
    """Return cosines (n_thumbnails, n_parts, n_shifts), for values that fit in a byte.

    Part ``p`` of each thumbnail is set against as many values of ``query``, from
    ``starts[p, s]`` on.
    """
    cdef Py_ssize_t n = thumbnails.shape[0], size = thumbnails.shape[2]
    cdef Py_ssize_t n_parts = thumbnails.shape[1], n_shifts = starts.shape[1]
    cdef Py_ssize_t part, shift, group, n_rows, j, k
    if starts.shape[0] != n_parts or not fit(starts, query.shape[0] - size):
        raise ValueError("The shifts do not fit the query.")
    result = np.empty((n, n_parts, n_shifts), np.float32)
    cdef float[:, :, ::1] cosines = result
    cdef double[::1] gains = np.empty(n_shifts)
    cdef int16_t[:, ::1] rows = np.zeros((4, size), np.int16)
    cdef const int8_t* narrow
    cdef int16_t* wide
    cdef double row_gains[4]
    cdef int64_t products[4]
    with nogil:
        for part in range(n_parts):
            for shift in range(n_shifts):
                gains[shift] = inverse_norm(&query[starts[part, shift]], size)
            for group in range((n + 3) // 4):
                n_rows = min(n - 4 * group, 4)
                for j in range(n_rows):
                    narrow, wide = &thumbnails[4 * group + j, part, 0], &rows[j, 0]
                    for k in range(size):
                        wide[k] = narrow[k]
                    row_gains[j] = inverse_norm(wide, size)
                for shift in range(n_shifts):
                    multiply(&query[starts[part, shift]], &rows[0, 0], size, products)
                    for j in range(n_rows):
                        cosines[4 * group + j, part, shift] = (
                            products[j] * gains[shift] * row_gains[j]
                        )
    return result


cdef bint fit(const Py_ssize_t[:, ::1] starts, Py_ssize_t last) noexcept:
    cdef Py_ssize_t i, j
    for i in range(starts.shape[0]):
        for j in range(starts.shape[1]):
            if not 0 <= starts[i, j] <= last:
                return False
    return True


cdef inline double inverse_norm(const int16_t* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t run, k
    cdef int32_t squares
    cdef int64_t total = 1  # so that a flat part correlates with nothing
    for run in range((n + RUN - 1) // RUN):
        squares = 0
        for k in range(run * RUN, min(run * RUN + RUN, n)):
            squares += values[k] * values[k]
        total += squares
    return 1 / sqrt(total)


cdef inline void multiply(
    const int16_t* values, const int16_t* rows, Py_ssize_t n, int64_t* products
) noexcept nogil:
    """Take the products of ``values`` with four ``rows`` that follow each other."""
    cdef Py_ssize_t run, j
    cdef const int16_t* parts[4]
    cdef int32_t sums[4]
    for j in range(4):
        products[j] = 0
    for run in range((n + RUN - 1) // RUN):
        for j in range(4):
            parts[j] = rows + j * n + run * RUN
        dot_four(values + run * RUN, parts, min(<Py_ssize_t>RUN, n - run * RUN), sums)
        for j in range(4):
            products[j] += sums[j]
