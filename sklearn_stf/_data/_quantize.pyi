import numpy as np

def quantize(
    rows: np.ndarray, low: np.ndarray, gain: np.ndarray, out: np.ndarray
) -> bool: ...
