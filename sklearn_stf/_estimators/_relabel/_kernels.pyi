import numpy as np

from ..._data import Region
from .._probability_map import ProbabilityMap

def describe_patches(
    pixels: np.ndarray, size: int, n_bins: int, as_hsv: bool
) -> np.ndarray: ...
def sum_patches(
    source: ProbabilityMap, region: Region, size: int, missing: np.ndarray | None
) -> np.ndarray: ...
def vote(
    features: np.ndarray,
    ballots: np.ndarray,
    height: int,
    offsets: np.ndarray,
    penalties: np.ndarray,
    rows: slice,
) -> np.ndarray: ...
