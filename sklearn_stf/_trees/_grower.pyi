import numpy as np

from ._splitter import Splitter

def grow_tree(splitter: Splitter, max_depth: int) -> tuple[np.ndarray, np.ndarray]: ...
