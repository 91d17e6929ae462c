"""From the verdicts on patches back to the probabilities of pixels."""

from libc.stdint cimport uint8_t

from ..._utils._math cimport decay
from .._probability_map cimport Classes, ProbabilityMap

import numpy as np

cdef enum:
    N_NEAR = 9  # the patches around a pixel
    RUN = 128  # pixels refined together, in arrays that nothing can alias


cdef class PatchMap(ProbabilityMap):
    """A map in which every pixel takes the values of its own patch."""

    cdef const float* row(
        self,
        Py_ssize_t y,
        Py_ssize_t left,
        Py_ssize_t width,
        Classes classes,
        float* buffer,
    ) noexcept nogil:
        cdef Py_ssize_t k, own, i = (y - self.top) // self.stride
        left -= self.left
        for k in range(classes.n):
            own = classes.ids[k]
            repeat(self.values, i, own, left, self.stride, width, buffer + k * width)
        return buffer


cdef inline void repeat(
    const float[:, :, ::1] patches,
    Py_ssize_t i,
    Py_ssize_t k,
    Py_ssize_t left,
    Py_ssize_t size,
    Py_ssize_t width,
    float* out,
) noexcept nogil:
    """Give pixels their patch's value. Beyond the ends of the row, the last repeats."""
    cdef Py_ssize_t x, stop, start = 0, j = (left + size) // size - 1
    cdef float value
    while start < width:
        stop = min((j + 1) * size - left, width)
        value = patches[i, min(max(j, 0), patches.shape[1] - 1), k]
        for x in range(start, stop):
            out[x] = value
        start, j = stop, j + 1


cdef class RefinedMap(ProbabilityMap):
    """A source map times the verdicts of the nearby patches of a pixel's colour.

    ``verdicts`` and the patches' ``means`` cover ``region``, as do the pixels'
    ``colors``. ``rule`` is a `Refinement`. Each class keeps the share ``protection``
    of its probability, and only the rest is shared out anew.
    """

    cdef ProbabilityMap source
    cdef const uint8_t[:, :, ::1] colors
    cdef const float[:, :, ::1] patches
    cdef const float[::1] protection
    cdef bint is_protected
    cdef float lightness_scale, chroma_scale, distance_scale, stranger, doubt

    def __init__(
        self, ProbabilityMap source not None, region, verdicts, size, colors, means,
        rule, protection
    ):
        super().__init__(verdicts, size, region.start)
        source.check_region(region)
        if (
            not source.n_classes == self.n_classes == len(protection)
            or colors.shape != (*region.shape, 3)
            or means.shape != (*verdicts.shape[:2], 3)
        ):
            raise ValueError("The patches do not fit the region.")
        # Of each patch: its verdicts, its colour, and its column.
        columns = np.indices(means.shape[:2], np.float32)[1]
        self.patches = np.dstack([verdicts, means, columns])
        self.source, self.colors = source, colors
        self.protection, self.is_protected = protection, protection.any()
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
        """The result; three rows of patches, with their numbers; the source's own."""
        spread = (width + 2 * self.stride) * self.patches.shape[2] + 1
        own = width * self.n_classes + 3 * spread
        return np.zeros(own + self.source.new_buffer(width).shape[0], np.float32)

    cdef float bound(
        self, Py_ssize_t top, Py_ssize_t bottom, float* highest
    ) noexcept nogil:
        cdef Py_ssize_t k, n = self.n_classes
        cdef float least = self.source.bound(top, bottom, highest)
        ProbabilityMap.bound(self, top, bottom, highest + n)
        for k in range(n):
            highest[k] += self.doubt
            highest[k] *= self.stranger + <int>N_NEAR * highest[n + k]
        # Protection shares the probability out among all classes.
        return 0 if self.is_protected else self.stranger * (least + self.doubt)

    cdef const float* row(
        self,
        Py_ssize_t y,
        Py_ssize_t left,
        Py_ssize_t width,
        Classes classes,
        float* buffer,
    ) noexcept nogil:
        cdef Py_ssize_t n = self.n_classes, size = self.stride, pitch = width + 2 * size
        cdef Py_ssize_t m, k, i, start = 0, spread = pitch * self.patches.shape[2] + 1
        cdef float* kept = buffer + width * n
        cdef const float* before = self.source.row(
            y, left, width, classes, kept + 3 * spread
        )
        cdef const float* near[3]
        cdef float dy[3]
        cdef float* own
        cdef float* line
        y, left = y - self.top, left - self.left
        for m in range(3):
            # A row of patches is repeated for its pixels once, and serves many rows.
            i = min(max(y // size + m - 1, 0), self.patches.shape[0] - 1)
            own = kept + i % 3 * spread
            if (<int*>own)[0] != i + 1:
                (<int*>own)[0] = i + 1
                for k in range(self.patches.shape[2]):
                    line = own + 1 + k * pitch
                    repeat(self.patches, i, k, left - size, size, pitch, line)
            near[m], dy[m] = own + 1, 2 * (y - i * size) + 1 - size
        while start < width:
            m = min(<Py_ssize_t>RUN, width - start)
            refine(
                self, near, dy, pitch, y, left, start, m, width, classes, before, buffer
            )
            if self.is_protected:
                protect(self.protection, before + start, m, width, buffer + start)
            start += m
        return buffer


cdef void refine(
    RefinedMap self,
    const float** near,
    const float* dy,
    Py_ssize_t pitch,
    Py_ssize_t y,
    Py_ssize_t left,
    Py_ssize_t start,
    Py_ssize_t n,
    Py_ssize_t width,
    Classes classes,
    const float* before,
    float* out,
) noexcept nogil:
    """Write ``n`` pixels of a row, from number ``start`` on."""
    cdef float color[3][RUN]
    cdef float weights[N_NEAR][RUN]
    cdef float totals[RUN]
    cdef const float* patch[N_NEAR]
    cdef const float* means
    cdef const uint8_t* pixels = &self.colors[y, left + start, 0]
    cdef Py_ssize_t m, k, x, at, own, size = self.stride
    cdef int twice[RUN]  # each pixel's place, in halves from the first patch's centre
    cdef int period = 2 * size
    cdef float d0, d1, d2, dx, down, total
    cdef float lightness_scale = self.lightness_scale, stranger = self.stranger
    cdef float chroma_scale = self.chroma_scale, doubt = self.doubt
    cdef float distance_scale = self.distance_scale
    for x in range(n):
        twice[x] = 2 * (left + start + x) + 1 - size
        for k in range(3):
            color[k][x] = pixels[3 * x + k]
    for m in range(N_NEAR):
        patch[m] = near[m // 3] + m % 3 * size + start
        means, down = patch[m] + self.n_classes * pitch, dy[m // 3]
        for x in range(n):
            d0, d1 = color[0][x] - means[x], color[1][x] - means[pitch + x]
            d2 = color[2][x] - means[2 * pitch + x]
            dx = twice[x] - period * <int>means[3 * pitch + x]
            weights[m][x] = decay(
                lightness_scale * d0 * d0
                + chroma_scale * (d1 * d1 + d2 * d2)
                + distance_scale * (dx * dx + down * down)
            )
    for k in range(classes.n):
        at, own = k * width + start, classes.ids[k] * pitch
        for x in range(n):
            total = stranger
            for m in range(N_NEAR):
                total += weights[m][x] * patch[m][own + x]
            totals[x] = total
        for x in range(n):
            out[at + x] = totals[x] * (before[at + x] + doubt)


cdef void protect(
    const float[::1] protection,
    const float* before,
    Py_ssize_t n,
    Py_ssize_t width,
    float* after,
) noexcept nogil:
    cdef float free_before[RUN]
    cdef float free_after[RUN]
    cdef float kept, free, tiny = 1e-30
    cdef Py_ssize_t k, x
    for x in range(n):
        free_before[x], free_after[x] = 0, tiny
    for k in range(protection.shape[0]):
        free = <int>1 - protection[k]
        for x in range(n):
            free_before[x] += free * before[k * width + x]
            free_after[x] += free * after[k * width + x]
    for x in range(n):
        free_before[x] /= free_after[x]
    for k in range(protection.shape[0]):
        kept, free = protection[k], <int>1 - protection[k]
        for x in range(n):
            after[k * width + x] *= free * free_before[x]
            after[k * width + x] += kept * before[k * width + x]
