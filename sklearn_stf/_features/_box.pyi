import numpy as np

EDGE_UNIT: int

def mean_between(
    images: np.ndarray, row_edges: np.ndarray, col_edges: np.ndarray, out: np.ndarray
) -> None: ...
