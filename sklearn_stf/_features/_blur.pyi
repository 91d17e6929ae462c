import numpy as np

def build_pyramid(
    planes: np.ndarray,
    row_steps: np.ndarray,
    gaps: np.ndarray,
    border: int,
    out: np.ndarray,
) -> None: ...
