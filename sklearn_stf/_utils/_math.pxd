# Functions whose result, unlike that of the C library's, is the same on any machine.

from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy


cdef inline float decay(float x) noexcept nogil:
    """Return exp(-x) for x >= 0, to five digits. Loops around it vectorise."""
    cdef float log2_e = 1.442695, limit = 40, one = 1
    cdef float c1 = -0.69307004, c2 = 0.23948725, c3 = -0.05326194, c4 = 0.00684473
    cdef float halvings = x * log2_e, power
    cdef int32_t bits, most
    # GCC would make a branch of a minimum. Floats without a sign order as bits do.
    memcpy(&bits, &halvings, sizeof(float))
    memcpy(&most, &limit, sizeof(float))
    bits = (bits & INT32_MAX) - most
    bits = most + (bits & (bits >> 31))
    memcpy(&halvings, &bits, sizeof(float))
    cdef int32_t whole = <int32_t>halvings
    cdef float rest = halvings - whole
    bits = (127 - whole) << 23
    memcpy(&power, &bits, sizeof(float))
    return power * (one + rest * (c1 + rest * (c2 + rest * (c3 + rest * c4))))


cdef inline void normalize(float* values, Py_ssize_t n) noexcept nogil:
    """Scale ``values`` to sum to one; equal shares if all are zero."""
    cdef Py_ssize_t k
    # Four sums at once, since each step of one would wait for the last.
    cdef float a = 0, b = 0, c = 0, d = 0
    for k in range(n // 4):
        a, b = a + values[4 * k], b + values[4 * k + 1]
        c, d = c + values[4 * k + 2], d + values[4 * k + 3]
    for k in range(n - n % 4, n):
        a += values[k]
    cdef float total = (a + b) + (c + d)
    if total == 0:
        for k in range(n):
            values[k] = 1
        total = n
    for k in range(n):
        values[k] /= total


cdef inline float largest(const float* values, Py_ssize_t n) noexcept nogil:
    # Four maxima at once, since each step of one would wait for the last.
    cdef float a = values[0], b = a, c = a, d = a
    cdef Py_ssize_t k
    for k in range(n // 4):
        a, b = max(a, values[4 * k]), max(b, values[4 * k + 1])
        c, d = max(c, values[4 * k + 2]), max(d, values[4 * k + 3])
    for k in range(n - n % 4, n):
        a = max(a, values[k])
    return max(max(a, b), max(c, d))
