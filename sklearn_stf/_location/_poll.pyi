import numpy as np

from .._trees import Samples

def sum_margins(
    samples: Samples, nodes: np.ndarray, parents: np.ndarray, leaves: np.ndarray
) -> np.ndarray: ...
def add_votes(
    leaves: np.ndarray,
    strengths: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    n_places: int,
) -> np.ndarray: ...
