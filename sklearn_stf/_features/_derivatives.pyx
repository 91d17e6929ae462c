"""The slope and the curvatures of a band, at scales that double."""

from libc.math cimport copysignf, fabsf, sqrtf
from libc.stdint cimport int32_t, uint8_t

import numpy as np

cdef enum:
    RUN = 128  # pixels measured together, in arrays that nothing can alias
    MAX_GAP = 1 << 20

# Within a slice, and where slices lie near enough to be compared.
PLANE_MEASURES = "slope", "upper curvature", "lower curvature"
SPACE_MEASURES = "slope", "upper curvature", "lower curvature", "middle curvature"

cdef struct Gains:  # the fields of `Filters`
    float slope_gain, curvature_gain

# A pixel's neighbours, as distances in memory, and what evens out their true distances.
cdef struct Stencil:
    Py_ssize_t before, after, up, down, across
    float z, y, x


def measure_derivatives(
    const uint8_t[:, :, ::1] band,
    const Py_ssize_t[:, ::1] gaps,
    const float[:, ::1] weights,
    Gains gains,
    uint8_t[:, :, :, ::1] out,
):
    """Fill ``out``, of shape (n, Z, H, W), with the measures of scale after scale.

    Scale ``j`` blurs the one before with the taps 1 2 1, set ``gaps[j]`` apart along
    each axis, and takes differences over the same distance, times ``weights[j]``. It
    has `SPACE_MEASURES` if there is a gap between slices, and else `PLANE_MEASURES`.
    The curvatures are the eigenvalues of the Hessian. Each byte is a square root, which
    keeps faint structures apart.
    """
    cdef Py_ssize_t depth = band.shape[0], height = band.shape[1], width = band.shape[2]
    cdef Py_ssize_t j, x, y, z, at, n_planes = 0, border = 0, extremes = 0
    if (gaps.shape[1], weights.shape[0], weights.shape[1]) != (3, gaps.shape[0], 3):
        raise ValueError("Expected a gap and a weight for each scale and axis.")
    for j in range(gaps.shape[0]):
        n_planes, border = n_planes + 3 + (gaps[j, 0] > 0), max(border, gaps[j, 2])
        extremes |= gaps[j, 0] | gaps[j, 1] | gaps[j, 2]
    if (
        (out.shape[1], out.shape[2], out.shape[3]) != (depth, height, width)
        or min(depth, height, width) < 1
        or out.shape[0] != n_planes
        or not 0 <= extremes < MAX_GAP
    ):
        raise ValueError("The measures do not fit the band.")
    cdef Py_ssize_t pitch = width + 2 * border, size = height * pitch
    cdef float[:, ::1] room = np.empty((2, depth * size + pitch), np.float32)
    cdef float* sharp = &room[0, border]
    cdef float* smooth = &room[1, border]
    cdef float* line = sharp + depth * size
    cdef const uint8_t* pixels
    cdef uint8_t* planes
    cdef Stencil s
    cdef Py_ssize_t k = 0, next_plane = out.strides[0]
    with nogil:
        for z in range(depth):
            for y in range(height):
                pixels, at = &band[z, y, 0], z * size + y * pitch
                for x in range(width):
                    sharp[at + x] = pixels[x]
        for j in range(gaps.shape[0]):
            s.across, s.z, s.y, s.x = (
                gaps[j, 2], weights[j, 0], weights[j, 1], weights[j, 2]
            )
            if gaps[j, 0]:
                for z in range(depth):
                    find_neighbors(z, depth, gaps[j, 0], size, &s.before, &s.after)
                    for y in range(height):
                        at = z * size + y * pitch
                        blur(sharp + at, s.before, s.after, width, smooth + at)
                sharp, smooth = smooth, sharp
            for z in range(depth):
                for y in range(height):
                    find_neighbors(y, height, gaps[j, 1], pitch, &s.up, &s.down)
                    at = z * size + y * pitch
                    blur(sharp + at, s.up, s.down, width, line)
                    repeat_ends(line, width, s.across)
                    blur(line, -s.across, s.across, width, smooth + at)
                    repeat_ends(smooth + at, width, s.across)
            for z in range(depth):
                find_neighbors(z, depth, gaps[j, 0], size, &s.before, &s.after)
                for y in range(height):
                    find_neighbors(y, height, gaps[j, 1], pitch, &s.up, &s.down)
                    at, planes = z * size + y * pitch, &out[k, z, y, 0]
                    measure_row(
                        smooth + at, width, s, gaps[j, 0] > 0, gains, planes, next_plane
                    )
            k += 3 + (gaps[j, 0] > 0)
            sharp, smooth = smooth, sharp


cdef inline void find_neighbors(
    Py_ssize_t at,
    Py_ssize_t n,
    Py_ssize_t gap,
    Py_ssize_t step,
    Py_ssize_t* before,
    Py_ssize_t* after,
) noexcept nogil:
    before[0], after[0] = -min(gap, at) * step, min(gap, n - 1 - at) * step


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


cdef inline void measure_row(
    const float* row,
    Py_ssize_t width,
    Stencil s,
    bint is_in_space,
    Gains gains,
    uint8_t* out,
    Py_ssize_t next_plane,
) noexcept nogil:
    cdef float value[4][RUN]
    cdef float middle = 128
    cdef Py_ssize_t i, k, n, start = 0
    while start < width:
        n = min(<Py_ssize_t>RUN, width - start)
        if is_in_space:
            for i in range(n):
                measure_in_space(row + start + i, s, &value[0][i])
        else:
            for i in range(n):
                measure_in_plane(row + start + i, s, &value[0][i])
        for i in range(n):
            value[0][i] = gains.slope_gain * sqrtf(sqrtf(value[0][i]))
        for k in range(1, 3 + is_in_space):
            for i in range(n):
                value[k][i] = middle + gains.curvature_gain * signed_root(value[k][i])
        for k in range(3 + is_in_space):
            to_bytes(value[k], n, out + k * next_plane + start)
        start += n


cdef inline void measure_in_plane(const float* p, Stencil s, float* out) noexcept nogil:
    """Write the squared slope and the curvatures, ``RUN`` apart."""
    cdef float dx = s.x * (p[s.across] - p[-s.across]), dy = s.y * (p[s.down] - p[s.up])
    cdef float xx = s.x * s.x * half_bend(p, -s.across, s.across)
    cdef float yy = s.y * s.y * half_bend(p, s.up, s.down)
    cdef float xy = s.x * s.y * twist(p, s.up, s.down, -s.across, s.across)
    cdef float spread = sqrtf((xx - yy) * (xx - yy) + xy * xy)
    out[0], out[RUN] = dx * dx + dy * dy, (xx + yy) + spread
    out[2 * RUN] = (xx + yy) - spread


cdef inline void measure_in_space(const float* p, Stencil s, float* out) noexcept nogil:
    """As in a plane. The eigenvalues are Viete's roots of the Hessian's cubic."""
    cdef float dx = s.x * (p[s.across] - p[-s.across]), dy = s.y * (p[s.down] - p[s.up])
    cdef float dz = s.z * (p[s.after] - p[s.before]), two = 2, tiny = 1e-12
    cdef float xx = two * s.x * s.x * half_bend(p, -s.across, s.across)
    cdef float yy = two * s.y * s.y * half_bend(p, s.up, s.down)
    cdef float zz = two * s.z * s.z * half_bend(p, s.before, s.after)
    cdef float xy = s.x * s.y * twist(p, s.up, s.down, -s.across, s.across)
    cdef float xz = s.x * s.z * twist(p, s.before, s.after, -s.across, s.across)
    cdef float yz = s.y * s.z * twist(p, s.before, s.after, s.up, s.down)
    cdef float mean = (xx + yy + zz) * <float>(1.0 / 3)
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    cdef float squares = xx * xx + yy * yy + zz * zz
    squares += two * (xy * xy + xz * xz + yz * yz)
    cdef float spread = sqrtf(squares * <float>(2.0 / 3))
    cdef float determinant = (
        xx * (yy * zz - yz * yz) - xy * (xy * zz - xz * yz) + xz * (xy * yz - xz * yy)
    )
    cdef float skew = two * determinant / (spread * spread * spread + tiny)
    cdef float upper = spread * trisect(skew), lower = -spread * trisect(-skew)
    out[0], out[RUN] = dx * dx + dy * dy + dz * dz, mean + upper
    out[2 * RUN], out[3 * RUN] = mean + lower, mean - (upper + lower)


cdef inline float half_bend(const float* p, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return <float>0.5 * (p[b] + p[a]) - p[0]


cdef inline float twist(
    const float* p, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c, Py_ssize_t d
) noexcept nogil:
    """Return the mixed difference from ``a`` to ``b`` and from ``c`` to ``d``."""
    return <float>0.25 * ((p[b + d] + p[a + c]) - (p[b + c] + p[a + d]))


cdef inline float trisect(float half_cosine) noexcept nogil:
    """Return the cosine of a third of an angle, to four digits."""
    cdef float c0 = 0.5, c1 = 0.576920, c2 = -0.106838, c3 = 0.038765, c4 = -0.008847
    cdef float s = sqrtf(fabsf(c0 + half_cosine))
    return c0 + s * (c1 + s * (c2 + s * (c3 + s * c4)))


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
