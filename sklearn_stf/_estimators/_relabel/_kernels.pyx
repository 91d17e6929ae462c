"""The loops of relabelling: describe patches, let them vote, and return to pixels."""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..._utils._math cimport decay, normalize
from .._probability_map cimport ProbabilityMap

import numpy as np

cdef enum:
    N_NEAR = 9  # the patches around a pixel


cdef new_patches(height, width, size, depth):
    return np.zeros((-(height // -size), -(width // -size), depth), np.float32)


def describe_patches(
    const uint8_t[:, :, ::1] pixels, Py_ssize_t size, Py_ssize_t n_bins, bint as_hsv
):
    """Return each patch's histograms of three bands, end to end, as shares."""
    if pixels.shape[2] != 3 or size < 1 or not 1 <= n_bins <= 256:
        raise ValueError("Expected three bands, and 1 to 256 bins.")
    cdef Py_ssize_t height = pixels.shape[0], width = pixels.shape[1], y, x, j, k
    result = new_patches(height, width, size, 3 * n_bins)
    cdef float[:, :, ::1] out = result
    cdef int[:, ::1] bins = np.empty((3, width), np.intc)
    cdef float* counts
    with nogil:
        for y in range(height):
            for k in range(3):
                for x in range(width):
                    bins[k, x] = pixels[y, x, k]
            if as_hsv:
                to_hsv(&bins[0, 0], &bins[1, 0], &bins[2, 0], width)
            for j in range(out.shape[1]):
                counts = &out[y // size, j, 0]
                for x in range(j * size, min((j + 1) * size, width)):
                    for k in range(3):
                        counts[k * n_bins + (bins[k, x] * n_bins >> 8)] += 1
        for y in range(out.shape[0]):
            for j in range(out.shape[1]):
                for k in range(3):
                    normalize(&out[y, j, k * n_bins], n_bins)
    return result


cdef inline void to_hsv(int* red, int* green, int* blue, Py_ssize_t n) noexcept nogil:
    """Replace red, green and blue by hue, saturation and value, from 0 to 255."""
    cdef Py_ssize_t x
    cdef float r, g, b, top, spread, sector, one = 1, zero = 0, six = 6
    for x in range(n):
        r, g, b = red[x], green[x], blue[x]
        top = max(max(r, g), b)
        spread = top - min(min(r, g), b)
        sector = r - g + 2 * (spread + spread)
        sector = b - r + (spread + spread) if g == top else sector
        sector = g - b if r == top else sector
        sector += six * spread if sector < zero else zero
        red[x] = <int>(<float>256 * sector / (six * max(spread, one)))
        green[x] = <int>(<float>255 * spread / max(top, one))
        blue[x] = <int>top


def sum_patches(
    ProbabilityMap source not None,
    region,
    Py_ssize_t size,
    const uint8_t[:, ::1] missing,
):
    """Sum a map's values over each patch of a region, but for ``missing`` pixels."""
    source.check_region(region)
    cdef Py_ssize_t top, left, height, width, n = source.n_classes, y, x, j
    (top, left), (height, width) = region.start, region.shape
    cdef bint masked = missing is not None
    if size < 1 or (masked and (missing.shape[0], missing.shape[1]) != region.shape):
        raise ValueError("The patches do not fit the region.")
    result = new_patches(height, width, size, n)
    cdef float[:, :, ::1] out = result
    cdef float[::1] buffer = source.new_buffer(width)
    cdef float[::1] columns = np.zeros(width * n, np.float32)
    cdef const float* values
    with nogil:
        for y in range(height):
            values = source.row(top + y, left, width, &buffer[0])
            if masked:
                for x in range(width):
                    if not missing[y, x]:
                        add_scaled(&columns[x * n], values + x * n, 1, n)
            else:
                add_scaled(&columns[0], values, 1, width * n)
            if (y + 1) % size == 0 or y + 1 == height:
                for j in range(out.shape[1]):
                    for x in range(j * size, min((j + 1) * size, width)):
                        add_scaled(&out[y // size, j, 0], &columns[x * n], 1, n)
                memset(&columns[0], 0, width * n * sizeof(float))
    return result


def vote(
    const float[:, :, ::1] features,
    const float[:, :, ::1] ballots,
    const Py_ssize_t[:, ::1] offsets,
    const float[::1] penalties,
    rows,
):
    """Sum for each patch of some ``rows`` the ballots at ``offsets`` from it.

    A ballot weighs ``exp(-penalty - squared distance between the features)``. Arrays
    are (n_planes, h, w), so that the loops run along rows of patches and vectorise.
    """
    cdef Py_ssize_t height = features.shape[1], width = features.shape[2]
    if (
        (ballots.shape[1], ballots.shape[2]) != (height, width)
        or (offsets.shape[0], offsets.shape[1]) != (penalties.shape[0], 2)
    ):
        raise ValueError("The ballots do not fit the patches.")
    cdef Py_ssize_t top, bottom
    top, bottom, _ = rows.indices(height)
    result = np.zeros((ballots.shape[0], bottom - top, width), np.float32)
    cdef float[:, :, ::1] out = result
    cdef float[::1] weights = np.empty(width, np.float32)
    cdef Py_ssize_t y, x, j, k, other, dx, first, n
    cdef float* weight = &weights[0]
    cdef float* total
    cdef const float* a
    cdef const float* b
    with nogil:
        for y in range(top, bottom):
            for j in range(offsets.shape[0]):
                other, dx = y + offsets[j, 0], offsets[j, 1]
                if not (0 <= other < height and -width < dx < width):
                    continue
                first, n = max(-dx, 0), width - max(dx, -dx)
                for x in range(n):
                    weight[x] = penalties[j]
                for k in range(features.shape[0]):
                    a, b = &features[k, y, first], &features[k, other, first + dx]
                    for x in range(n):
                        weight[x] += (a[x] - b[x]) * (a[x] - b[x])
                for x in range(n):
                    weight[x] = decay(weight[x])
                for k in range(ballots.shape[0]):
                    total, b = &out[k, y - top, first], &ballots[k, other, first + dx]
                    for x in range(n):
                        total[x] += weight[x] * b[x]
    return result


cdef inline void add_scaled(
    float* total, const float* values, float weight, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        total[k] += weight * values[k]


cdef class PatchMap(ProbabilityMap):
    """A map in which every pixel takes the values of its own patch."""

    cdef const float* row(
        self, Py_ssize_t y, Py_ssize_t left, Py_ssize_t width, float* buffer
    ) noexcept nogil:
        cdef Py_ssize_t x, n = self.n_classes, i = (y - self.top) // self.stride
        for x in range(width):
            memcpy(
                buffer + x * n,
                &self.values[i, (left - self.left + x) // self.stride, 0],
                n * sizeof(float),
            )
        return buffer


cdef class RefinedMap(ProbabilityMap):
    """A source map times the verdicts of the nearby patches of a pixel's colour.

    ``verdicts`` and the patches' ``means`` cover ``region``, as do the pixels'
    ``colors``. ``rule`` is a `Refinement`.
    """

    cdef ProbabilityMap source
    cdef const uint8_t[:, :, ::1] colors, patch_colors
    cdef float lightness_scale, chroma_scale, distance_scale, stranger, doubt

    def __init__(
        self, ProbabilityMap source not None, region, verdicts, size, colors, means,
        rule
    ):
        super().__init__(verdicts, size, region.start)
        source.check_region(region)
        if (
            source.n_classes != self.n_classes
            or colors.shape != (*region.shape, 3)
            or means.shape != (*verdicts.shape[:2], 3)
        ):
            raise ValueError("The patches do not fit the region.")
        self.source, self.colors, self.patch_colors = source, colors, means
        self.lightness_scale = 0.5 / rule.lightness_deviation**2
        self.chroma_scale = 0.5 / rule.chroma_deviation**2
        self.distance_scale = 0.5 / (2.0 * size * rule.deviation) ** 2  # half pixels
        self.stranger, self.doubt = rule.stranger, min(rule.doubt, 1.0 / self.n_classes)

    cdef check_region(self, region):
        ProbabilityMap.check_region(self, region)
        if (
            region.stop[0] > self.top + self.colors.shape[0]
            or region.stop[1] > self.left + self.colors.shape[1]
        ):
            raise ValueError("The region lies outside the map.")

    cdef float[::1] new_buffer(self, Py_ssize_t width):
        own = width * (self.n_classes + N_NEAR + 3)
        return np.empty(own + self.source.new_buffer(width).shape[0], np.float32)

    cdef const float* row(
        self, Py_ssize_t y, Py_ssize_t left, Py_ssize_t width, float* buffer
    ) noexcept nogil:
        cdef Py_ssize_t n = self.n_classes, size = self.stride
        cdef float* weights = buffer + width * n
        cdef float* color = weights + width * N_NEAR
        cdef const float* before = self.source.row(y, left, width, color + 3 * width)
        cdef const float* near[N_NEAR]
        cdef float w[N_NEAR]
        cdef float* out
        cdef Py_ssize_t j, k, m, x, row, col, first, last
        cdef float dy, dx, d0, d1, d2, c0, c1, c2, total
        cdef float lightness_scale = self.lightness_scale, stranger = self.stranger
        cdef float chroma_scale = self.chroma_scale, doubt = self.doubt
        cdef float distance_scale = self.distance_scale
        y, left = y - self.top, left - self.left
        for k in range(3):
            for x in range(width):
                color[k * width + x] = self.colors[y, left + x, k]

        for j in range(left // size, (left + width - 1) // size + 1):
            first, last = max(j * size - left, 0), min((j + 1) * size - left, width)
            for m in range(N_NEAR):
                row = min(max(y // size + m // 3 - 1, 0), self.values.shape[0] - 1)
                col = min(max(j + m % 3 - 1, 0), self.values.shape[1] - 1)
                near[m] = &self.values[row, col, 0]
                c0, c1 = self.patch_colors[row, col, 0], self.patch_colors[row, col, 1]
                c2 = self.patch_colors[row, col, 2]
                dy = 2 * (y - row * size) + 1 - size
                out = weights + m * width
                for x in range(first, last):
                    dx = <int>(2 * (left - col * size) + 1 - size) + 2 * <int>x
                    d0, d1 = color[x] - c0, color[width + x] - c1
                    d2 = color[2 * width + x] - c2
                    out[x] = decay(
                        lightness_scale * d0 * d0
                        + chroma_scale * (d1 * d1 + d2 * d2)
                        + distance_scale * (dx * dx + dy * dy)
                    )
            for x in range(first, last):
                for m in range(N_NEAR):
                    w[m] = weights[m * width + x]
                out = buffer + x * n
                for k in range(n):
                    total = stranger
                    for m in range(N_NEAR):
                        total += w[m] * near[m][k]
                    out[k] = total * (before[x * n + k] + doubt)
        return buffer
