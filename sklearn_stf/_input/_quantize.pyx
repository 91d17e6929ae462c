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

# A hair over one half, so that exact ties round alike in rescaled copies of an image.
cdef double ROUNDING = 0.5 + 1.0 / 1024


def quantize(
    const value_t[:, :, :] image,
    const double[::1] low,
    const double[::1] gain,
    uint8_t[:, :, ::1] out,
    uint8_t[:, ::1] missing,
):
    """Write ``(image - low) * gain``, rounded and clipped; flag non-finite pixels.

    ``missing`` is left alone for integers. Returns whether any pixel was flagged.
    """
    cdef:
        Py_ssize_t row, column, channel
        Py_ssize_t width = image.shape[1]
        double value, offset, factor, rounding = ROUNDING
        bint any_missing = False

    with nogil:
        for row in range(image.shape[0]):
            # A row stays in cache, and the long loop is innermost.
            for channel in range(image.shape[2]):
                offset = low[channel]
                factor = gain[channel]
                for column in range(width):
                    value = <double>image[row, column, channel]
                    if value_t is float or value_t is double:
                        if value - value != 0:
                            missing[row, column] = any_missing = True
                            value = offset
                    value = (value - offset) * factor + rounding
                    value = value if value > 0 else 0
                    out[row, column, channel] = <uint8_t>(value if value < 255 else 255)
    return any_missing
