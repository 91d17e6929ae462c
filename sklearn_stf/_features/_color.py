"""The mean colour of each cell: CIELab, or else the image's own bands."""

from typing import Self

import numpy as np

from .._data import ValueRange
from .._utils import MAX_CHANNELS
from ._group import Cue
from ._resampling import pool
from ._tile import Tile


class Color(Cue):
    n_bands: int
    is_lab: bool

    @classmethod
    def plan(cls, value_range: ValueRange, stride: int) -> Self:
        return cls(stride, value_range.n_channels, value_range.is_rgb)

    def _is_valid(self) -> bool:
        return 1 <= self.n_bands <= MAX_CHANNELS

    @property
    def names(self) -> list[str]:
        return [f"color {b}" for b in ("Lab" if self.is_lab else range(self.n_bands))]

    def compute(self, tile: Tile) -> np.ndarray:
        return pool(tile.colors, self.step, self.step)
