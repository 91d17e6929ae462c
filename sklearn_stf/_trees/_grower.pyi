import numpy as np

from ._splitter import Splitter

def grow_trees(
    splitter: Splitter, max_depth: int, n_trees: int
) -> tuple[list[np.ndarray], np.ndarray]: ...
