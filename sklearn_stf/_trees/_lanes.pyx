"""The descent of many whole images at once, one in each lane of a vector.

Images that are probed at the same positions can take every split of a small tree
together, for less than it costs each to walk its own path.
"""

cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t

from ._probe cimport Node, Probe, add_margin, check_slots, combine

import numpy as np

cdef enum:
    LANES = 32

N_LANES = LANES


@cython.final
cdef class Lanes:
    """Up to `N_LANES` flat ``images``, and their addresses at each of some shifts.

    Both tables are (n_slots, n_shifts). Samples go image by image, as in `Samples`.
    """

    cdef const uint8_t[:, ::1] data
    cdef const Py_ssize_t[:, ::1] rows, cols
    cdef Py_ssize_t n_images, n_channels

    def __cinit__(self, images, row_table, col_table, Py_ssize_t n_channels):
        self.n_images, self.n_channels = len(images), n_channels
        data = np.zeros((images.shape[1], LANES), np.uint8)
        data[:, : self.n_images] = images.T
        self.data, self.rows, self.cols = data, row_table.copy(), col_table.copy()
        if (
            row_table.shape[1] != col_table.shape[1]
            or min(row_table.min(), col_table.min()) < 0
            or int(row_table.max()) + int(col_table.max()) + n_channels > len(data)
        ):
            raise ValueError("The addresses do not fit the images.")

    def find_margins(self, forest, trees):
        """Return what the function of this name does for `Samples`."""
        cdef const Node[::1] nodes = forest.nodes
        cdef const int32_t[:] roots = forest.roots[trees]
        cdef Py_ssize_t n_shifts = self.rows.shape[1], tree, shift, i
        check_slots(
            forest.farthest, self.rows.shape[0], self.cols.shape[0], self.n_channels
        )
        result = np.empty((2, roots.shape[0], self.n_images * n_shifts), np.int32)
        cdef int32_t[:, :, ::1] out = result
        cdef int32_t[::1] queue = np.empty(nodes.shape[0] + 2, np.int32)
        cdef int32_t at[LANES]
        cdef int32_t margins[LANES]
        cdef Py_ssize_t head, tail
        cdef const Node* node
        with nogil:
            for tree in range(roots.shape[0]):
                for shift in range(n_shifts):
                    for i in range(LANES):
                        at[i], margins[i] = roots[tree], 0
                    queue[0], head, tail = roots[tree], 0, roots[tree] >= 0
                    while head < tail:
                        node = &nodes[queue[head]]
                        split(
                            node,
                            queue[head],
                            self.locate(node.a, shift),
                            self.locate(node.b, shift),
                            at,
                            margins,
                        )
                        queue[tail] = node.left
                        tail += node.left >= 0
                        queue[tail] = node.right
                        tail += node.right >= 0
                        head += 1
                    for i in range(self.n_images):
                        out[0, tree, i * n_shifts + shift] = ~at[i]
                        out[1, tree, i * n_shifts + shift] = margins[i]
        return result[0], result[1]

    cdef inline const uint8_t* locate(
        self, Probe probe, Py_ssize_t shift
    ) noexcept nogil:
        cdef Py_ssize_t row = self.rows[probe.row_slot, shift]
        return &self.data[row + self.cols[probe.col_slot, shift] + probe.channel, 0]


cdef inline void split(
    const Node* node,
    int32_t number,
    const uint8_t* a,
    const uint8_t* b,
    int32_t* at,
    int32_t* margins,
) noexcept nogil:
    """Move on the lanes that are at this node."""
    cdef int32_t left = node.left, right = node.right, threshold = node.threshold
    cdef int32_t lead, is_here, child
    cdef int16_t features[LANES]
    cdef int feature_type = node.feature_type
    cdef Py_ssize_t i
    for i in range(LANES):
        features[i] = combine(feature_type, a[i], b[i])
    for i in range(LANES):
        lead, is_here = features[i] - threshold, -(at[i] == number)
        child = right ^ ((left ^ right) & (lead >> 31))
        margins[i] = add_margin(margins[i], is_here & abs(2 * lead + 1))
        at[i] ^= is_here & (number ^ child)
