import numpy as np

LEAF_PADDING: int

def add_votes(
    leaves: np.ndarray, votes: np.ndarray, zero: int, scale: float, scores: np.ndarray
) -> None: ...
def softmax(scores: np.ndarray, result: np.ndarray | None = None) -> np.ndarray: ...
def newton_steps(
    leaves: np.ndarray,
    proba: np.ndarray,
    classes: np.ndarray,
    n_leaves: int,
    damping: float,
    min_samples_leaf: int,
) -> np.ndarray: ...
