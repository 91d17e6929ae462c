import numpy as np

def correlate_parts(
    query: np.ndarray, starts: np.ndarray, thumbnails: np.ndarray
) -> np.ndarray: ...
