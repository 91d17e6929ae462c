import numpy as np

def build_pyramid(
    planes: np.ndarray, row_steps: np.ndarray, border: int, out: np.ndarray
) -> None: ...
