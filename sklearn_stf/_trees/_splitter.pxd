cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint64_t

from ._probe cimport Node, Probe, Samples

cdef struct Batch:
    int32_t first_a
    int32_t first_b
    int32_t feature_type


@cython.final
cdef class Splitter:
    cdef Samples samples
    cdef const int32_t[::1] classes
    cdef const uint16_t[:, ::1] slot_ranges
    cdef const uint16_t[::1] channels
    cdef const uint16_t[::1] feature_types
    cdef const int32_t[::1] xlogx
    cdef Py_ssize_t n_candidates, min_samples_leaf, site_size
    cdef uint64_t random_state

    # What the latest node drew.
    cdef readonly Probe[::1] pool
    cdef readonly Batch[::1] batches
    cdef readonly int16_t[:, :, ::1] thresholds

    cdef int32_t[::1] subset
    cdef int32_t[::1] class_starts
    cdef uint8_t[:, ::1] values
    cdef int16_t[:, ::1] features
    cdef Py_ssize_t n_subset, n_present

    cdef bint find_split(
        self, const int32_t* index, Py_ssize_t n, Node* node
    ) noexcept nogil
