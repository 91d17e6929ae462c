import numpy as np

from .._planes._field import Field
from .._planes._windows import Window

def describe_patches(
    pixels: np.ndarray, size: int, n_bins: int, as_hsv: bool
) -> np.ndarray: ...
def sum_patches(
    field: Field, window: Window, size: int, missing: np.ndarray | None
) -> np.ndarray: ...
def vote(
    features: np.ndarray,
    ballots: np.ndarray,
    offsets: np.ndarray,
    penalties: np.ndarray,
    rows: slice,
) -> np.ndarray: ...

class BlockField(Field): ...

class RefinedField(Field):
    def __init__(
        self,
        source: Field,
        window: Window,
        verdicts: np.ndarray,
        size: int,
        colors: np.ndarray,
        patch_colors: np.ndarray,
    ) -> None: ...
