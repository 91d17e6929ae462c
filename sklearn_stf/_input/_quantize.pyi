import numpy as np

def quantize(
    image: np.ndarray,
    low: np.ndarray,
    gain: np.ndarray,
    out: np.ndarray,
    missing: np.ndarray,
) -> bool: ...
