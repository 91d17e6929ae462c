import numpy as np

from ._forest import Forest
from ._probe import Samples

def find_leaves_by_run(
    samples: Samples, forest: Forest, trees: slice
) -> np.ndarray | None: ...
