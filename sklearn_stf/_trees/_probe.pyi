import numpy as np

FEATURE_TYPES: tuple[str, ...]
PROBE_DTYPE: np.dtype
NODE_DTYPE: np.dtype

class Samples:
    n_channels: int
    block_size: int
    rigid: bool
    is_planar: bool
    size: int
    def __init__(self, buffers: list, rows: np.ndarray, cols: np.ndarray) -> None: ...
    def at(self, rows: np.ndarray, cols: np.ndarray) -> Samples: ...
    def take(self, index: np.ndarray | slice) -> Samples: ...
    def features(self, nodes: np.ndarray) -> np.ndarray: ...
