"""Kernels between histograms."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, issparse
from sklearn.metrics.pairwise import check_pairwise_arrays
from sklearn.utils.validation import check_non_negative

from .._utils import batches, check_result_size
from ._intersect import intersect_dense, intersect_sparse

BLOCK = 32  # rows of the result that stay in cache together


def histogram_intersection_kernel(X: Any, Y: Any = None) -> np.ndarray:
    """Compute ``np.minimum(x, y).sum()`` for each pair of histograms.

    On the output of :class:`~sklearn_stf.BagOfSemanticTextons` this is the pyramid
    match kernel. Use it as ``SVC(kernel=histogram_intersection_kernel)``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples_X, n_bins)
        Non-negative histograms.
    Y : array-like or sparse matrix of shape (n_samples_Y, n_bins), default=None
        Non-negative histograms. By default, ``X``.

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y)
        The kernel, as float64.

    Examples
    --------
    >>> from sklearn_stf.metrics import histogram_intersection_kernel
    >>> histogram_intersection_kernel([[3, 1, 0], [1, 1, 2]])
    array([[4., 2.],
           [2., 4.]])
    """
    X, Y = check_pairwise_arrays(X, Y, dtype=np.float64)
    shape = X.shape[0], Y.shape[0]
    check_result_size(shape, np.float64, "the kernel")
    out = np.zeros(shape)
    if issparse(X) or issparse(Y):
        data, indices, indptr = _unpack(X, csr_array)
        bins = _unpack(Y, csc_array)
        for rows in batches(len(out), BLOCK):
            intersect_sparse(data, indices, indptr[rows.start :], *bins, out[rows])
    else:
        for histograms in (X, Y):
            check_non_negative(histograms, "histogram_intersection_kernel")
        columns = np.ascontiguousarray(Y.T)
        for rows in batches(len(out), BLOCK):
            intersect_dense(np.ascontiguousarray(X[rows]), columns, out[rows])
    return out


def _unpack(histograms: Any, layout: type) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arrays of a sparse matrix that is safe to index, one entry a bin."""
    matrix = csr_array(histograms, copy=True)
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    check_non_negative(matrix, "histogram_intersection_kernel")
    matrix = layout(matrix)
    return matrix.data, matrix.indices.astype(np.intp), matrix.indptr.astype(np.intp)
