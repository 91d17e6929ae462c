import numpy as np

def merge_regions(
    n_nodes: int, edges: np.ndarray, costs: np.ndarray, scale: float, min_size: int
) -> np.ndarray: ...
