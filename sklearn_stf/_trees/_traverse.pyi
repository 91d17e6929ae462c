import numpy as np

from ._probe import Samples

def find_leaves(
    samples: Samples, nodes: np.ndarray, roots: np.ndarray
) -> np.ndarray: ...
