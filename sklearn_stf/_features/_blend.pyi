import numpy as np
from scipy.sparse import csr_array

def blend_rows(weights: csr_array, rows: np.ndarray) -> np.ndarray: ...
