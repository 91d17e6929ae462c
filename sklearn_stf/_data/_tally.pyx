"""Count and translate label codes, which `factorize` keeps below its ids' number."""

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t

ctypedef fused code_t:
    uint8_t
    uint16_t

ctypedef fused other_code_t:
    uint8_t
    uint16_t

cdef enum:
    BLOCK = 32


def count_pairs(
    const code_t[::1] first,
    const other_code_t[::1] second,
    Py_ssize_t stride,
    int64_t[::1] counts,
):
    """Add one to ``counts[first[i] * stride + second[i]]`` for each ``i``."""
    cdef:
        Py_ssize_t i, block, start, size = first.shape[0]
        code_t first_varies
        other_code_t second_varies

    if second.shape[0] != size:
        raise ValueError("Expected as many codes on both sides.")
    with nogil:
        for block in range(size // BLOCK):
            # Label maps are mostly flat, and increments of one counter wait for each
            # other, so a flat block is counted at once.
            start = block * BLOCK
            first_varies = second_varies = 0
            for i in range(BLOCK):
                first_varies |= first[start + i] ^ first[start]
                second_varies |= second[start + i] ^ second[start]
            if first_varies or second_varies:
                for i in range(start, start + BLOCK):
                    counts[first[i] * stride + second[i]] += 1
            else:
                counts[first[start] * stride + second[start]] += BLOCK
        for i in range(size - size % BLOCK, size):
            counts[first[i] * stride + second[i]] += 1


def look_up(const code_t[::1] codes, const int16_t[::1] table, int16_t[::1] out):
    """Write ``table[codes]``."""
    cdef Py_ssize_t i

    if out.shape[0] != codes.shape[0]:
        raise ValueError("The result does not fit the codes.")
    with nogil:
        for i in range(codes.shape[0]):
            out[i] = table[codes[i]]
