import numpy as np

PLANE_MEASURES: tuple[str, ...]
SPACE_MEASURES: tuple[str, ...]

def measure_derivatives(
    band: np.ndarray,
    gaps: np.ndarray,
    weights: np.ndarray,
    gains: dict,
    out: np.ndarray,
) -> None: ...
