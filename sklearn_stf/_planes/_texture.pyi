import numpy as np

TEXTURE_NAMES: tuple[str, ...]

def measure_texture(padded: np.ndarray, step: int) -> np.ndarray: ...
