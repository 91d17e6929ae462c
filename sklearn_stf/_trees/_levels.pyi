import numpy as np

from ._probe import Samples

MAX_OBLIVIOUS_DEPTH: int

def choose_levels(
    features: np.ndarray,
    thresholds: np.ndarray,
    credit: np.ndarray,
    classes: np.ndarray,
    rivals: np.ndarray,
    n_classes: int,
    max_depth: int,
) -> tuple[np.ndarray, np.ndarray]: ...
def descend_levels(samples: Samples, levels: np.ndarray) -> np.ndarray: ...
def draw_rivals(
    proba: np.ndarray, classes: np.ndarray, chosen: np.ndarray, uniforms: np.ndarray
) -> np.ndarray: ...
