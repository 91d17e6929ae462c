import numpy as np

def draw_by_weight(
    weights: np.ndarray, uniforms: np.ndarray
) -> tuple[np.ndarray, float]: ...
def draw_rivals(
    proba: np.ndarray, classes: np.ndarray, chosen: np.ndarray, uniforms: np.ndarray
) -> np.ndarray: ...
