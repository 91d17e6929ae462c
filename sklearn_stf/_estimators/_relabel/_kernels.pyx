"""The loops of relabelling: describe patches, and let them vote."""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..._utils._math cimport decay, normalize
from .._probability_map cimport ProbabilityMap

import numpy as np

cdef enum:
    LANES = 24  # patches that are voted on together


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
            values = source.row(top + y, left, width, source.all_classes(), &buffer[0])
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
    Py_ssize_t height,
    const Py_ssize_t[:, ::1] offsets,
    const float[::1] penalties,
    rows,
):
    """Sum for each patch of some ``rows`` the ballots at (z, y, x) ``offsets`` from it.

    A ballot weighs ``exp(-penalty - squared distance between the features)``. Arrays
    are (n_planes, n_rows, w), so that the loops run along rows of patches and
    vectorise. Each ``height`` rows are a slice.
    """
    cdef Py_ssize_t n_rows = features.shape[1], width = features.shape[2]
    if (
        (ballots.shape[1], ballots.shape[2]) != (n_rows, width)
        or (offsets.shape[0], offsets.shape[1]) != (penalties.shape[0], 3)
        or height < 1
    ):
        raise ValueError("The ballots do not fit the patches.")
    cdef Py_ssize_t top, bottom
    top, bottom, _ = rows.indices(n_rows)
    # Patches without a ballot extend each row, so that all loops have one length.
    cdef Py_ssize_t border = min(np.abs(offsets[:, 2]).max(initial=0), width)
    cdef Py_ssize_t n_features = features.shape[0], n_classes = ballots.shape[0]
    shape = n_rows, n_features + n_classes, width + 2 * border + LANES
    padded = np.zeros(shape, np.float32)
    padded[:, :n_features, border : border + width] = np.swapaxes(features, 0, 1)
    padded[:, n_features:, border : border + width] = np.swapaxes(ballots, 0, 1)
    cdef const float[:, :, ::1] planes = padded
    shape = bottom - top, (width + LANES - 1) // LANES, n_classes, LANES
    result = np.zeros(shape, np.float32)
    cdef float[:, :, :, ::1] out = result
    cdef Py_ssize_t row, y, block, j, other, x
    cdef Py_ssize_t leftmost = -min(border, <Py_ssize_t>LANES)
    with nogil:
        for row in range(top, bottom):
            y = row % height
            for block in range(out.shape[1]):
                for j in range(offsets.shape[0]):
                    other = row + offsets[j, 0] * height + offsets[j, 1]
                    x = block * LANES + offsets[j, 2]
                    if (
                        0 <= y + offsets[j, 1] < height
                        and 0 <= other < n_rows
                        and leftmost <= x < width
                    ):
                        add_ballots(
                            &planes[row, 0, border + block * LANES],
                            &planes[other, 0, border + x],
                            planes.shape[2],
                            n_features,
                            n_classes,
                            penalties[j],
                            &out[row - top, block, 0, 0],
                        )
    shape = n_classes, bottom - top, out.shape[1] * LANES
    return result.transpose(2, 0, 1, 3).reshape(shape)[..., :width]


cdef inline void add_ballots(
    const float* own,
    const float* voter,
    Py_ssize_t pitch,
    Py_ssize_t n_features,
    Py_ssize_t n_classes,
    float penalty,
    float* totals,
) noexcept nogil:
    cdef float weights[LANES]
    cdef Py_ssize_t x
    for x in range(LANES):
        weights[x] = penalty
    for _ in range(n_features):
        for x in range(LANES):
            weights[x] += (own[x] - voter[x]) * (own[x] - voter[x])
        own, voter = own + pitch, voter + pitch
    for x in range(LANES):
        weights[x] = decay(weights[x])
    for _ in range(n_classes):
        for x in range(LANES):
            totals[x] += weights[x] * voter[x]
        totals, voter = totals + LANES, voter + pitch
