import numpy as np

from ._forest import Forest
from ._probe import Samples

def find_leaves(samples: Samples, forest: Forest, trees: slice) -> np.ndarray: ...
def find_margins(
    samples: Samples, forest: Forest, trees: slice
) -> tuple[np.ndarray, np.ndarray]: ...
