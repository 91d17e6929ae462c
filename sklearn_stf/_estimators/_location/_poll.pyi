import numpy as np

def add_votes(
    leaves: np.ndarray,
    strengths: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    n_places: int,
) -> np.ndarray: ...
