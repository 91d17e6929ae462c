cdef class ProbabilityMap:
    cdef readonly const float[:, :, ::1] values
    cdef readonly Py_ssize_t stride, top, left, n_classes

    cdef const float* row(
        self, Py_ssize_t y, Py_ssize_t left, Py_ssize_t width, float* buffer
    ) noexcept nogil
    cdef float[::1] new_buffer(self, Py_ssize_t width)
    cdef check_region(self, region)
