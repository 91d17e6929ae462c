from libc.stdint cimport int16_t, int32_t

cdef enum:
    RUN = 4096  # products of bytes that add up in 32 bits, from rows in the cache


cdef inline void dot_four(
    const int16_t* a, const int16_t** rows, Py_ssize_t n, int32_t* sums
) noexcept nogil:
    cdef Py_ssize_t k
    cdef int32_t p = 0, q = 0, r = 0, s = 0
    for k in range(n):
        p += a[k] * rows[0][k]
        q += a[k] * rows[1][k]
        r += a[k] * rows[2][k]
        s += a[k] * rows[3][k]
    sums[0], sums[1], sums[2], sums[3] = p, q, r, s
