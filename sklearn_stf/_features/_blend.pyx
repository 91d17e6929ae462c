"""Weighted sums of rows of floats, rounded alike on every machine."""

from libc.stdint cimport int32_t

import numpy as np


def blend_rows(weights, const float[:, ::1] rows):
    """Return ``weights @ rows``, for a CSR matrix that has an entry in every row."""
    cdef const int32_t[::1] starts = weights.indptr.astype(np.int32, copy=False)
    cdef const int32_t[::1] sources = weights.indices.astype(np.int32, copy=False)
    cdef const float[::1] shares = weights.data
    if weights.shape[1] != rows.shape[0] or has_empty_row(starts):
        raise ValueError("The weights do not fit the rows.")
    result = np.empty((weights.shape[0], rows.shape[1]), np.float32)
    if not result.size:
        return result
    cdef float[:, ::1] blended = result
    cdef Py_ssize_t i, j, x, width = rows.shape[1]
    cdef const float* row
    cdef float* out
    cdef float share
    with nogil:
        for i in range(blended.shape[0]):
            out, j = &blended[i, 0], starts[i]
            row, share = &rows[sources[j], 0], shares[j]
            for x in range(width):
                out[x] = share * row[x]
            for j in range(starts[i] + 1, starts[i + 1]):
                row, share = &rows[sources[j], 0], shares[j]
                for x in range(width):
                    out[x] += share * row[x]
    return result


cdef bint has_empty_row(const int32_t[::1] starts):
    cdef Py_ssize_t i
    for i in range(1, starts.shape[0]):
        if starts[i] == starts[i - 1]:
            return True
    return False
