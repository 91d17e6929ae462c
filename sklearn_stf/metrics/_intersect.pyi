import numpy as np

def intersect_dense(first: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None: ...
def intersect_sparse(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    bin_data: np.ndarray,
    bin_indices: np.ndarray,
    bin_indptr: np.ndarray,
    out: np.ndarray,
) -> None: ...
