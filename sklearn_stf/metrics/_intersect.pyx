"""Sum the minima of non-negative histograms, to which empty bins add nothing.

The second set is stored bin by bin, so that the inner loop is over its histograms and
needs no reduction.
"""


def intersect_dense(
    const double[:, ::1] first, const double[:, ::1] bins, double[:, ::1] out
):
    """Add ``minimum(first[i], bins[:, j]).sum()`` to ``out[i, j]``."""
    cdef:
        Py_ssize_t i, j, b
        double value

    with nogil:
        for b in range(bins.shape[0]):
            for i in range(first.shape[0]):
                value = first[i, b]
                if value > 0:
                    for j in range(bins.shape[1]):
                        out[i, j] += min(value, bins[b, j])


def intersect_sparse(
    const double[::1] data,
    const Py_ssize_t[::1] indices,
    const Py_ssize_t[::1] indptr,
    const double[::1] bin_data,
    const Py_ssize_t[::1] bin_indices,
    const Py_ssize_t[::1] bin_indptr,
    double[:, ::1] out,
):
    """Do the same for the rows of a CSR matrix and those of a CSC matrix."""
    cdef:
        Py_ssize_t i, entry, other
        double value

    with nogil:
        for i in range(out.shape[0]):
            for entry in range(indptr[i], indptr[i + 1]):
                value = data[entry]
                for other in range(
                    bin_indptr[indices[entry]], bin_indptr[indices[entry] + 1]
                ):
                    out[i, bin_indices[other]] += min(value, bin_data[other])
