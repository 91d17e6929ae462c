import numpy as np

from ..._data import Region
from .._probability_map import ProbabilityMap

class PatchMap(ProbabilityMap): ...

class RefinedMap(ProbabilityMap):
    def __init__(
        self,
        source: ProbabilityMap,
        region: Region,
        verdicts: np.ndarray,
        size: int,
        colors: np.ndarray,
        means: np.ndarray,
        rule: object,
        protection: np.ndarray,
    ) -> None: ...
