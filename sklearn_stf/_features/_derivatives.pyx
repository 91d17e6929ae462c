"""The slope and the curvatures of a band, at scales that double."""

from libc.math cimport copysignf, fabsf, sqrtf
from libc.stdint cimport int32_t, uint8_t

import numpy as np

cdef enum:
    N_MEASURES = 3

DERIVATIVE_NAMES = "slope", "upper curvature", "lower curvature"

cdef struct Gains:  # the fields of `Filters`
    float slope_gain, curvature_gain


def measure_derivatives(
    const uint8_t[:, ::1] band, Gains gains, uint8_t[:, :, :, ::1] out
):
    """Fill ``out``, of shape (n_scales, 3, H, W), with `DERIVATIVE_NAMES`.

    Scale ``j`` blurs the one before with the taps 1 2 1, set ``2 ** j`` apart, and
    takes differences over the same distance. The curvatures are the eigenvalues of the
    Hessian. Each byte is a square root, which keeps faint structures apart.
    """
    cdef Py_ssize_t height = band.shape[0], width = band.shape[1]
    if (
        (out.shape[1], out.shape[2], out.shape[3]) != (N_MEASURES, height, width)
        or min(height, width) < 1
        or not 1 <= out.shape[0] <= 16
    ):
        raise ValueError("The measures do not fit the band.")
    cdef Py_ssize_t border = 1 << (out.shape[0] - 1), pitch = width + 2 * border
    cdef float[:, :, ::1] room = np.empty((2, height + 1, pitch), np.float32)
    cdef float* sharp = &room[0, 0, border]
    cdef float* smooth = &room[1, 0, border]
    cdef float* line = &room[0, height, border]
    cdef const uint8_t* pixels
    cdef Py_ssize_t j, x, y, gap, up, down
    with nogil:
        for y in range(height):
            pixels = &band[y, 0]
            for x in range(width):
                sharp[y * pitch + x] = pixels[x]
        for j in range(out.shape[0]):
            gap = 1 << j
            for y in range(height):
                up, down = max(y - gap, 0) - y, min(y + gap, height - 1) - y
                blur(sharp + y * pitch, up * pitch, down * pitch, width, line)
                repeat_ends(line, width, gap)
                blur(line, -gap, gap, width, smooth + y * pitch)
                repeat_ends(smooth + y * pitch, width, gap)
            for y in range(height):
                up, down = max(y - gap, 0), min(y + gap, height - 1)
                measure_row(
                    smooth + up * pitch,
                    smooth + y * pitch,
                    smooth + down * pitch,
                    gap,
                    width,
                    gains,
                    &out[j, 0, y, 0],
                    &out[j, 1, y, 0],
                    &out[j, 2, y, 0],
                )
            sharp, smooth = smooth, sharp


cdef inline void blur(
    const float* values, Py_ssize_t before, Py_ssize_t after, Py_ssize_t n, float* out
) noexcept nogil:
    cdef float quarter = 0.25
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = quarter * (
            (values[x + before] + values[x + after]) + (values[x] + values[x])
        )


cdef inline void repeat_ends(float* row, Py_ssize_t width, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        row[x - n], row[width + x] = row[0], row[width - 1]


cdef enum:
    RUN = 128  # pixels measured together, in arrays that nothing can alias


cdef inline void measure_row(
    const float* above,
    const float* row,
    const float* below,
    Py_ssize_t gap,
    Py_ssize_t width,
    Gains gains,
    uint8_t* slope,
    uint8_t* upper,
    uint8_t* lower,
) noexcept nogil:
    cdef float value[N_MEASURES][RUN]
    cdef float half = 0.5, quarter = 0.25, middle = 128
    cdef float dx, dy, xx, yy, xy, mean, spread, gain = gains.curvature_gain
    cdef Py_ssize_t i, x, n, start = 0
    while start < width:
        n = min(<Py_ssize_t>RUN, width - start)
        for i in range(n):
            x = start + i
            dx, dy = row[x + gap] - row[x - gap], below[x] - above[x]
            xx = half * (row[x + gap] + row[x - gap]) - row[x]
            yy = half * (below[x] + above[x]) - row[x]
            xy = quarter * (
                (below[x + gap] + above[x - gap]) - (below[x - gap] + above[x + gap])
            )
            mean, spread = xx + yy, sqrtf((xx - yy) * (xx - yy) + xy * xy)
            value[0][i] = gains.slope_gain * sqrtf(sqrtf(dx * dx + dy * dy))
            value[1][i] = middle + gain * signed_root(mean + spread)
            value[2][i] = middle + gain * signed_root(mean - spread)
        to_bytes(value[0], n, slope + start)
        to_bytes(value[1], n, upper + start)
        to_bytes(value[2], n, lower + start)
        start += n


cdef inline float signed_root(float value) noexcept nogil:
    return copysignf(sqrtf(fabsf(value)), value)


cdef inline void to_bytes(
    const float* values, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t level, zero = 0, full = 255
    for i in range(n):
        level = <int32_t>values[i]
        out[i] = min(max(level, zero), full)
