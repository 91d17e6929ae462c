"""Count and translate label codes, which `factorize` keeps within its ids' number."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t

ctypedef fused code_t:
    uint8_t
    uint16_t
    int16_t
    int32_t
    int64_t

ctypedef fused other_code_t:
    uint8_t
    uint16_t
    int16_t
    int32_t
    int64_t

cdef enum:
    BLOCK = 32


def count_pairs(
    const code_t[::1] first,
    const other_code_t[::1] second,
    Py_ssize_t stride,
    Py_ssize_t origin,
    int64_t[::1] counts,
):
    """Add one to ``counts[first[i] * stride + second[i] - origin]`` for each ``i``."""
    cdef:
        Py_ssize_t i, block, start, size = first.shape[0]
        code_t first_varies
        other_code_t second_varies
        int32_t cells[BLOCK]

    if second.shape[0] != size:
        raise ValueError("Expected as many codes on both sides.")
    # Label maps are mostly flat, and increments of one counter wait for each other, so
    # a flat block is counted at once, and any other run by run.
    with nogil:
        for block in range(size // BLOCK):
            start = block * BLOCK
            first_varies = second_varies = 0
            for i in range(BLOCK):
                first_varies |= first[start + i] ^ first[start]
                second_varies |= second[start + i] ^ second[start]
            if not (first_varies or second_varies):
                counts[first[start] * stride + second[start] - origin] += BLOCK
                continue
            for i in range(BLOCK):
                cells[i] = <int32_t>first[start + i] * <int32_t>stride
                cells[i] += <int32_t>second[start + i]
            count_runs(cells, origin, &counts[0])
        for i in range(size - size % BLOCK, size):
            counts[first[i] * stride + second[i] - origin] += 1


cdef inline void count_runs(
    const int32_t* cells, Py_ssize_t origin, int64_t* counts
) noexcept nogil:
    cdef int32_t i, n_changes = 0, n_runs = 1
    cdef int32_t starts[BLOCK + 1]
    for i in range(1, BLOCK):
        n_changes += cells[i] != cells[i - 1]
    if n_changes > BLOCK // 4:  # noise, whose runs are not worth finding
        for i in range(BLOCK):
            counts[cells[i] - origin] += 1
        return
    starts[0] = 0
    for i in range(1, BLOCK):
        starts[n_runs] = i
        n_runs += cells[i] != cells[i - 1]
    starts[n_runs] = BLOCK
    for i in range(n_runs):
        counts[cells[starts[i]] - origin] += starts[i + 1] - starts[i]


def look_up(
    const code_t[::1] codes,
    Py_ssize_t origin,
    const int16_t[::1] table,
    int16_t[::1] out,
):
    """Write ``table[codes - origin]``."""
    cdef Py_ssize_t i

    if out.shape[0] != codes.shape[0]:
        raise ValueError("The result does not fit the codes.")
    with nogil:
        for i in range(codes.shape[0]):
            out[i] = table[codes[i] - origin]
