"""Map pixel values of any type to bytes."""

from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)

ctypedef fused value_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    int8_t
    int16_t
    int32_t
    int64_t
    float
    double

ctypedef fused real_t:
    float
    double

# A hair over one half, so that exact ties round alike in rescaled copies of an image.
cdef double ROUNDING = 0.5 + 1.0 / 1024


def quantize(
    const value_t[:, :] rows,
    const real_t[::1] low,
    const real_t[::1] gain,
    uint8_t[:, ::1] out,
):
    """Write ``(rows - low) * gain``, rounded and clipped. Tell whether all was finite.

    Each row is contiguous. ``low`` and ``gain`` repeat along it.
    """
    cdef Py_ssize_t i, k, start, n, width = rows.shape[1], period = low.shape[0]
    if (
        (out.shape[0], out.shape[1]) != (rows.shape[0], width)
        or not 0 < period == gain.shape[0]
        or (width > 1 and rows.strides[1] != sizeof(value_t))
    ):
        raise ValueError("The rows do not fit their bytes.")
    cdef const real_t* offsets = &low[0]
    cdef const real_t* factors = &gain[0]
    cdef const value_t* values
    cdef uint8_t* levels
    cdef real_t value, rounding = ROUNDING, zero = 0, full = 255
    cdef int32_t any_missing = 0
    with nogil:
        for i in range(rows.shape[0]):
            start = 0
            while start < width:
                n = min(period, width - start)
                values, levels = &rows[i, start], &out[i, start]
                for k in range(n):
                    value = <real_t>values[k]
                    if value_t is float or value_t is double:
                        any_missing |= <float>(value - value) != 0
                    value = (value - offsets[k]) * factors[k] + rounding
                    value = value if value > zero else zero
                    levels[k] = <int32_t>(value if value < full else full)
                start += n
    return not any_missing
