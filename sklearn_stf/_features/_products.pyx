"""Exact products of small integers, without waking the threads of a BLAS library."""

from libc.stdint cimport int16_t, int32_t, uint8_t

import numpy as np

cdef enum:
    BATCH = 256  # pixels mixed together
    FEW_BANDS = 16  # up to which loops run along the pixels, and not along the bands


def row_products(const int16_t[:, ::1] a, const int16_t[:, ::1] b):
    """Return ``a @ b.T`` as float64, for values from -255 to 255."""
    cdef Py_ssize_t i, j, k, run, group, size, n = a.shape[1]
    if b.shape[1] != n:
        raise ValueError("The rows differ in length.")
    result = np.zeros((a.shape[0], b.shape[0]))
    cdef double[:, ::1] out = result
    cdef int32_t sums[4]
    cdef const int16_t* rows[4]
    with nogil:
        for run in range((n + RUN - 1) // RUN):
            k = run * RUN
            # Four rows at once read each of the other's values only once.
            for group in range((b.shape[0] + 3) // 4):
                size = min(b.shape[0] - 4 * group, 4)
                for j in range(4):
                    rows[j] = &b[4 * group + j % size, k]
                for i in range(a.shape[0]):
                    dot_four(&a[i, k], rows, min(RUN, n - k), sums)
                    for j in range(size):
                        out[i, 4 * group + j] += sums[j]
    return result


def mix_bands(
    const uint8_t[:, ::1] pixels,
    const int16_t[:, ::1] weights,
    const double[::1] gains,
    const double[::1] offsets,
):
    """Return ``((pixels @ weights.T) * gains + offsets).T``, clipped to bytes."""
    cdef Py_ssize_t n_bands = pixels.shape[1], n_mixtures = weights.shape[0]
    if not (
        0 < n_bands == weights.shape[1] <= 2**15  # whose products add up in 32 bits
        and n_mixtures == gains.shape[0] == offsets.shape[0]
    ):
        raise ValueError("The weights do not fit the bands.")
    result = np.empty((n_mixtures, pixels.shape[0]), np.uint8)
    cdef uint8_t[:, ::1] mixed = result
    cdef int16_t[::1] room = np.empty(BATCH * n_bands, np.int16)
    cdef int16_t* values = &room[0]
    cdef int32_t sums[BATCH]
    cdef Py_ssize_t batch, n, i, j, k
    cdef const uint8_t* own
    cdef uint8_t* out
    cdef double level, gain, offset, zero = 0, full = 255
    with nogil:
        for batch in range((pixels.shape[0] + BATCH - 1) // BATCH):
            n = min(<Py_ssize_t>BATCH, pixels.shape[0] - batch * BATCH)
            own = &pixels[batch * BATCH, 0]
            if n_bands > FEW_BANDS:
                for i in range(n * n_bands):
                    values[i] = own[i]
            else:
                for k in range(n_bands):
                    for i in range(n):
                        values[k * BATCH + i] = own[i * n_bands + k]
            for j in range(n_mixtures):
                weigh(values, n, &weights[j, 0], n_bands, sums)
                out, gain, offset = &mixed[j, batch * BATCH], gains[j], offsets[j]
                for i in range(n):
                    level = sums[i] * gain + offset
                    level = level if level > zero else zero
                    out[i] = <int32_t>(level if level < full else full)
    return result


cdef inline void weigh(
    const int16_t* values,
    Py_ssize_t n,
    const int16_t* weights,
    Py_ssize_t n_bands,
    int32_t* sums,
) noexcept nogil:
    cdef Py_ssize_t i, k
    if n_bands > FEW_BANDS:
        for i in range(n):
            sums[i] = dot(values + i * n_bands, weights, n_bands)
        return
    for i in range(n):
        sums[i] = 0
    for k in range(n_bands):
        for i in range(n):
            sums[i] += weights[k] * values[k * BATCH + i]


cdef inline int32_t dot(
    const int16_t* a, const int16_t* b, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    cdef int32_t total = 0
    for k in range(n):
        total += a[k] * b[k]
    return total
