import numpy as np

from ._oblivious import ObliviousForest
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
def pack_votes(votes: np.ndarray) -> np.ndarray: ...
def come_in_rows(samples: Samples) -> bool: ...
def add_votes_by_row(
    samples: Samples,
    forest: ObliviousForest,
    trees: slice,
    packed: np.ndarray,
    zero: int,
    scale: float,
    scores: np.ndarray,
) -> None: ...
