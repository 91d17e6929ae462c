import numpy as np

from ._forest import Forest

N_LANES: int

class Lanes:
    def __init__(
        self,
        images: np.ndarray,
        row_table: np.ndarray,
        col_table: np.ndarray,
        n_channels: int,
    ) -> None: ...
    def find_margins(
        self, forest: Forest, trees: slice
    ) -> tuple[np.ndarray, np.ndarray]: ...
