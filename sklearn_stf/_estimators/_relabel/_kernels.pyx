"""The loops of relabelling: describe patches, and let them vote."""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..._utils._math cimport decay, normalize
from .._probability_map cimport ProbabilityMap

import numpy as np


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
    cdef Py_ssize_t top, left, height, width, n = source.n_classes, y, x, j, k
    (top, left), (height, width) = region.start, region.shape
    cdef bint masked = missing is not None
    if size < 1 or (masked and (missing.shape[0], missing.shape[1]) != region.shape):
        raise ValueError("The patches do not fit the region.")
    result = new_patches(height, width, size, n)
    cdef float[:, :, ::1] out = result
    cdef float[::1] buffer = source.new_buffer(width)
    cdef float[::1] columns = np.zeros(width * n, np.float32)
    cdef const float* values
    cdef const float* own
    cdef const uint8_t* gaps
    cdef float* column
    cdef float total, zero = 0
    with nogil:
        for y in range(height):
            values = source.row(top + y, left, width, &buffer[0])
            for k in range(n):
                column, own = &columns[k * width], values + k * width
                if masked:
                    gaps = &missing[y, 0]
                    for x in range(width):
                        column[x] += zero if gaps[x] else own[x]
                else:
                    for x in range(width):
                        column[x] += own[x]
            if (y + 1) % size == 0 or y + 1 == height:
                for k in range(n):
                    column = &columns[k * width]
                    for j in range(out.shape[1]):
                        total = 0
                        for x in range(j * size, min((j + 1) * size, width)):
                            total += column[x]
                        out[y // size, j, k] = total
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
