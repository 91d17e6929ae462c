"""The gradient, and sixteen measures of texture, from a 3x3 stencil."""

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t

import numpy as np

cdef enum:
    N_MEASURES = 16
    RUN = 64  # pixels measured together, in arrays on the stack

TEXTURE_NAMES = (
    *[f"edge {angle}" for angle in range(0, 180, 30)],
    *[f"line {angle}" for angle in range(0, 180, 45)],
    "gradient",
    "color gradient",
    "valley",
    "ridge",
    "dark spot",
    "bright spot",
)

cdef struct Gains:  # the fields of a `Texture`
    float edge_noise, line_noise
    float line_gain, gradient_gain, color_gain, ridge_gain, spot_gain


cdef inline int slope(const uint8_t* pixel, Py_ssize_t step) noexcept nogil:
    return pixel[step] - pixel[-step]


def gradient(const uint8_t[:, ::1] padded):
    """Return int16 (2, H, W), the slopes down and across, for (H + 2, W + 2) bytes."""
    result = np.empty((2, padded.shape[0] - 2, padded.shape[1] - 2), np.int16)
    cdef int16_t[:, :, ::1] out = result
    cdef Py_ssize_t axis, y, x
    with nogil:
        for axis in range(2):
            for y in range(out.shape[1]):
                for x in range(out.shape[2]):
                    out[axis, y, x] = slope(&padded[y + 1, x + 1], padded.strides[axis])
    return result


def measure_texture(const uint8_t[:, :, ::1] padded, Py_ssize_t step, Gains gains):
    """Return uint8 (H, W, 16) for planes (3, H + 2 * step, W + 2 * step).

    The planes are lightness and two of colour. Neighbours lie ``step`` pixels away.
    """
    cdef Py_ssize_t height = padded.shape[1] - 2 * step
    cdef Py_ssize_t width = padded.shape[2] - 2 * step
    if padded.shape[0] != 3 or min(step, height, width) < 1:
        raise ValueError("Expected three planes, padded by the step.")
    result = np.empty((height, width, N_MEASURES), np.uint8)
    cdef uint8_t[:, :, ::1] out = result
    cdef Py_ssize_t y, run, x
    with nogil:
        for y in range(height):
            for run in range((width + RUN - 1) // RUN):
                x = run * RUN
                measure_run(
                    &padded[0, y + step, x + step],
                    step,
                    step * padded.shape[2],
                    padded.shape[1] * padded.shape[2],
                    min(<Py_ssize_t>RUN, width - x),
                    gains,
                    &out[y, x, 0],
                )
    return result


cdef inline float at_least_zero(float value) noexcept nogil:
    cdef float zero = 0
    return value if value > zero else zero


cdef inline float signed_root(float value) noexcept nogil:
    return sqrtf(at_least_zero(value)) - sqrtf(at_least_zero(-value))


cdef void measure_run(
    const uint8_t* p,
    Py_ssize_t dx,
    Py_ssize_t dy,
    Py_ssize_t plane,
    Py_ssize_t n,
    Gains gains,
    uint8_t* out,
) noexcept nogil:
    cdef float[6] cosine = [1, 0.8660254, 0.5, 0, -0.5, -0.8660254]
    cdef float[6] sine = [0, 0.5, 0.8660254, 1, 0.8660254, 0.5]
    cdef Py_ssize_t[4] along = [dx, dx + dy, dy, dy - dx]
    cdef float gx[RUN]
    cdef float gy[RUN]
    cdef float norm[RUN]
    cdef float gain[RUN]
    cdef float bend[4][RUN]
    cdef float value[N_MEASURES][RUN]
    cdef uint8_t byte[N_MEASURES][RUN]
    cdef const uint8_t* a = p + plane
    cdef const uint8_t* b = a + plane
    cdef Py_ssize_t x, k
    cdef float total, highest, lowest, full = 255, middle = 128
    cdef float edge_gain = 255 / (1 - 0.8660254)  # full for an edge that is dead on

    for x in range(n):
        gx[x], gy[x] = slope(p + x, dx), slope(p + x, dy)
    for x in range(n):
        value[11][x] = (
            abs(slope(a + x, dx)) + abs(slope(a + x, dy))
            + abs(slope(b + x, dx)) + abs(slope(b + x, dy))
        )
    for k in range(4):
        for x in range(n):
            bend[k][x] = p[x + along[k]] + p[x - along[k]] - 2 * p[x]

    for x in range(n):
        norm[x] = sqrtf(gx[x] * gx[x] + gy[x] * gy[x])
        gain[x] = edge_gain / (norm[x] + gains.edge_noise)
        value[10][x] = gains.gradient_gain * sqrtf(norm[x])
        value[11][x] = gains.color_gain * sqrtf(value[11][x])
    for k in range(6):  # each answers within 30 degrees of its own direction
        for x in range(n):
            value[k][x] = gain[x] * at_least_zero(
                fabsf(gx[x] * cosine[k] + gy[x] * sine[k]) - norm[x] * cosine[1]
            )
    for x in range(n):
        total = gains.line_gain / (
            fabsf(bend[0][x]) + fabsf(bend[1][x]) + fabsf(bend[2][x])
            + fabsf(bend[3][x]) + gains.line_noise
        )
        for k in range(4):
            value[6 + k][x] = total * fabsf(bend[k][x])
        highest = max(max(bend[0][x], bend[1][x]), max(bend[2][x], bend[3][x]))
        lowest = min(min(bend[0][x], bend[1][x]), min(bend[2][x], bend[3][x]))
        value[12][x] = middle + gains.ridge_gain * signed_root(highest)
        value[13][x] = middle - gains.ridge_gain * signed_root(lowest)
        total = bend[0][x] + bend[1][x] + bend[2][x] + bend[3][x]
        value[14][x] = gains.spot_gain * sqrtf(at_least_zero(total))
        value[15][x] = gains.spot_gain * sqrtf(at_least_zero(-total))

    for k in range(N_MEASURES):
        for x in range(n):
            byte[k][x] = <int32_t>min(at_least_zero(value[k][x]), full)
    for x in range(n):
        for k in range(N_MEASURES):
            out[x * N_MEASURES + k] = byte[k][x]
