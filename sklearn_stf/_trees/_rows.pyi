import numpy as np

from ._oblivious import ObliviousForest
from ._probe import Samples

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
