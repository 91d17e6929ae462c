import numpy as np

DERIVATIVE_NAMES: tuple[str, ...]

def measure_derivatives(band: np.ndarray, gains: dict, out: np.ndarray) -> None: ...
