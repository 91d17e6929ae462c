import numpy as np

from ._probe import Samples

class Splitter:
    @property
    def pool(self) -> memoryview: ...
    @property
    def batches(self) -> memoryview: ...
    @property
    def thresholds(self) -> memoryview: ...
    def __init__(
        self,
        samples: Samples,
        classes: np.ndarray,
        *,
        slot_ranges: np.ndarray,
        channels: np.ndarray,
        feature_types: np.ndarray,
        n_candidates: int,
        n_thresholds: int,
        min_samples_leaf: int,
        seed: int,
    ) -> None: ...
