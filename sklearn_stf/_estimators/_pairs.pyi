import numpy as np

class SlotBoxes:
    def __init__(
        self, row_edges: np.ndarray, col_edges: np.ndarray, shape: tuple[int, ...]
    ) -> None: ...
    def features(
        self, images: np.ndarray | list[np.ndarray], nodes: np.ndarray
    ) -> np.ndarray: ...
