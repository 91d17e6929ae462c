"""Exact products of small integers, without waking the threads of a BLAS library."""

from libc.stdint cimport int16_t, int32_t

import numpy as np

cdef Py_ssize_t RUN = 16384  # products of up to 9 bits each that add up in 32 bits


def row_products(const int16_t[:, ::1] a, const int16_t[:, ::1] b):
    """Return ``a @ b.T`` as float64, for values from -255 to 255."""
    cdef Py_ssize_t i, j, k, run, n = a.shape[1]
    if b.shape[1] != n:
        raise ValueError("The rows differ in length.")
    result = np.zeros((a.shape[0], b.shape[0]))
    cdef double[:, ::1] out = result
    cdef const int16_t* u
    cdef const int16_t* v
    cdef int32_t total
    with nogil:
        for run in range((n + RUN - 1) // RUN):
            for i in range(a.shape[0]):
                for j in range(b.shape[0]):
                    u, v, total = &a[i, run * RUN], &b[j, run * RUN], 0
                    for k in range(min(RUN, n - run * RUN)):
                        total += u[k] * v[k]
                    out[i, j] += total
    return result
