# Some of a map's classes, in their order.
cdef struct Classes:
    const Py_ssize_t* ids
    Py_ssize_t n


cdef class ProbabilityMap:
    cdef readonly const float[:, :, ::1] values
    cdef readonly Py_ssize_t stride, top, left, n_classes
    cdef const Py_ssize_t[::1] ids

    cdef Classes all_classes(self) noexcept nogil
    cdef const float* row(
        self,
        Py_ssize_t y,
        Py_ssize_t left,
        Py_ssize_t width,
        Classes classes,
        float* buffer,
    ) noexcept nogil
    cdef float bound(
        self, Py_ssize_t top, Py_ssize_t bottom, float* highest
    ) noexcept nogil
    cdef float[::1] new_buffer(self, Py_ssize_t width)
    cdef check_region(self, region)
