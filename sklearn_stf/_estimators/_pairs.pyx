"""The features of a few pairs of boxes, without the means of all other boxes."""

cimport cython
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

import numpy as np

from .._features._box cimport (
    MAX_SIDE, UNIT, Span, add_rows, fits, mean_across, mean_down, span_across, span_down
)
from .._trees._probe cimport VALUE, Node, Probe, check_slots, combine

# What a slot stands for along each axis, and which rows of the sums bound it.
cdef struct Slot:
    Span down
    Span across
    Py_ssize_t top
    Py_ssize_t bottom

# The rows of a box: the sums down to its first and its last, and their own pixels.
cdef struct Strip:
    Span span
    const uint32_t* above
    const uint32_t* below
    const uint8_t* first
    const uint8_t* last


@cython.final
cdef class SlotBoxes:
    """The boxes that slots stand for, on images of one ``shape``, (H, W, C).

    The edges are (n_sizes, n_positions, 2), and for each size as in `mean_between`.
    """

    cdef Py_ssize_t height, width, n_channels, n_slots
    cdef const int64_t[::1] marks  # the rows at which any box starts or stops
    cdef uint8_t[::1] room
    cdef Slot* slots

    def __init__(self, row_edges, col_edges, shape):
        self.height, self.width, self.n_channels = shape
        for down, across in zip(row_edges, col_edges, strict=True):
            if len(down) != len(across) or not (
                fits(down, self.height) and fits(across, self.width)
            ):
                raise ValueError(
                    "The boxes do not fit the images, or are over "
                    f"{MAX_SIDE} pixels long."
                )
        cdef const int64_t[:, ::1] rows = np.vstack(row_edges)
        cdef const int64_t[:, ::1] cols = np.vstack(col_edges)
        cdef const Py_ssize_t[:, ::1] bounds
        cdef Py_ssize_t i
        self.marks, bounds = np.unique(np.asarray(rows) // UNIT, return_inverse=True)
        self.n_slots = rows.shape[0]
        self.room = np.empty(self.n_slots * sizeof(Slot), np.uint8)
        self.slots = <Slot*>&self.room[0]
        for i in range(self.n_slots):
            self.slots[i].down = span_down(&rows[i, 0])
            self.slots[i].across = span_across(&cols[i, 0], self.n_channels)
            self.slots[i].top, self.slots[i].bottom = bounds[i, 0], bounds[i, 1]

    def features(self, images, const Node[::1] nodes):
        """Return what `Samples.features` would, for a sequence of uint8 images."""
        images = list(images)  # which outlive their addresses
        cdef size_t[::1] starts = self.locate(images)
        table = np.empty((len(images), nodes.shape[0]), np.int16)
        cdef int16_t[:, ::1] out = table
        cdef uint32_t[:, ::1] sums = np.empty(
            (self.marks.shape[0], self.width * self.n_channels), np.uint32
        )
        cdef const uint8_t* image
        cdef const Node* node
        cdef Py_ssize_t i, j
        cdef uint8_t a, b
        check_slots(nodes, self.n_slots, self.n_slots, self.n_channels)
        with nogil:
            for i in range(out.shape[0]):
                image = <const uint8_t*>starts[i]
                self.sum_down(image, &sums[0, 0])
                for j in range(out.shape[1]):
                    node = &nodes[j]
                    a = b = self.mean(image, &sums[0, 0], node.a)
                    if node.feature_type != VALUE:
                        b = self.mean(image, &sums[0, 0], node.b)
                    out[i, j] = combine(node.feature_type, a, b)
        return table

    cdef size_t[::1] locate(self, list images):
        cdef size_t[::1] starts = np.empty(len(images), np.uintp)
        cdef const uint8_t[:, :, ::1] image
        cdef Py_ssize_t i
        for i, image in enumerate(images):
            if (image.shape[0], image.shape[1], image.shape[2]) != (
                self.height, self.width, self.n_channels
            ):
                raise ValueError("The boxes do not fit the images.")
            starts[i] = <size_t>&image[0, 0, 0]
        return starts

    cdef void sum_down(self, const uint8_t* image, uint32_t* sums) noexcept nogil:
        """Sum each column down to each mark. Differences survive an overflow."""
        cdef Py_ssize_t i, pitch = self.width * self.n_channels
        memset(sums, 0, pitch * sizeof(uint32_t))
        for i in range(self.marks.shape[0] - 1):
            add_rows(
                sums + (i + 1) * pitch,
                sums + i * pitch,
                image + self.marks[i] * pitch,
                self.marks[i + 1] - self.marks[i],
                pitch,
                1,
            )

    cdef inline uint8_t mean(
        self, const uint8_t* image, const uint32_t* sums, Probe probe
    ) noexcept nogil:
        cdef Py_ssize_t step = self.n_channels, pitch = self.width * step
        cdef const Slot* row = self.slots + probe.row_slot
        cdef Span across = self.slots[probe.col_slot].across
        image, sums = image + probe.channel, sums + probe.channel
        cdef Strip strip = Strip(
            row.down,
            sums + row.top * pitch,
            sums + row.bottom * pitch,
            image + row.down.first * pitch,
            image + min(row.down.last, self.height - 1) * pitch,
        )
        cdef Py_ssize_t k = across.first
        cdef int32_t total = 0
        while k < across.last:
            total += column_mean(strip, k)
            k += step
        return mean_across(
            across,
            total,
            column_mean(strip, across.first),
            column_mean(strip, min(across.last, pitch - step)),
        )


cdef inline int32_t column_mean(Strip strip, Py_ssize_t k) noexcept nogil:
    cdef int32_t total = <int32_t>(strip.below[k] - strip.above[k])
    return mean_down(strip.span, total, strip.first[k], strip.last[k])
