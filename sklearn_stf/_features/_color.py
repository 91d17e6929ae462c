"""The mean colour of each cell: CIELab, or else the image's own bands."""

from typing import Self

import numpy as np

from .._data import Survey
from .._utils import MAX_CHANNELS
from ._group import BRIGHTNESS, Cue
from ._resampling import pool
from ._tile import Tile

MAX_BANDS = 8  # that count singly; more mostly repeat each other


class Color(Cue):
    n_bands: int
    is_lab: bool

    @classmethod
    def plan(cls, survey: Survey, stride: int) -> Self:
        return cls(stride, survey.value_range.n_channels, survey.value_range.is_rgb)

    def _is_valid(self) -> bool:
        return 1 <= self.n_bands <= MAX_CHANNELS

    @property
    def names(self) -> list[str]:
        return [f"color {b}" for b in ("Lab" if self.is_lab else range(self.n_bands))]

    @property
    def measures(self) -> list[str]:
        return [BRIGHTNESS] * self.n_bands

    @property
    def share(self) -> float:
        return min(self.n_bands, MAX_BANDS)

    def compute(self, tile: Tile) -> np.ndarray:
        return pool(tile.colors, self.step, self.step)
