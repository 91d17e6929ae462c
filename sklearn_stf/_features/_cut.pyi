import numpy as np

def cut_out(
    image: np.ndarray, rows: np.ndarray, cols: np.ndarray, side: int
) -> np.ndarray: ...
