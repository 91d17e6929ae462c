import numpy as np

FEATURE_TYPES: tuple[str, ...]
PROBE_DTYPE: np.dtype
NODE_DTYPE: np.dtype

class Samples:
    @property
    def n_channels(self) -> int: ...
    @property
    def block_size(self) -> int: ...
    @property
    def rigid(self) -> bool: ...
    @property
    def size(self) -> int: ...
    def __init__(
        self,
        data: np.ndarray,
        row_table: np.ndarray,
        col_table: np.ndarray,
        n_channels: int,
        rows: np.ndarray,
        cols: np.ndarray,
    ) -> None: ...
    def at(self, rows: np.ndarray, cols: np.ndarray) -> Samples: ...
    def take(self, index: np.ndarray | slice) -> Samples: ...
    def features(self, nodes: np.ndarray) -> np.ndarray: ...
