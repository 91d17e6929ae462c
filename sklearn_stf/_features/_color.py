"""The mean colour of each cell: CIELab, or else the image's own bands."""

from functools import cached_property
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
    chosen: tuple[int, ...] = ()  # the bands that are kept, if not all are

    @classmethod
    def plan(cls, survey: Survey, stride: int) -> Self:
        value_range = survey.value_range
        return cls(stride, value_range.n_channels, value_range.is_rgb, survey.bands)

    def _is_valid(self) -> bool:
        is_known = all(0 <= band < self.n_bands for band in self.chosen)
        return is_known and 1 <= self.n_bands <= MAX_CHANNELS

    @cached_property
    def names(self) -> list[str]:
        bands = "Lab" if self.is_lab else self.chosen or range(self.n_bands)
        return [f"color {band}" for band in bands]

    @property
    def measures(self) -> list[str]:
        return [BRIGHTNESS] * len(self.names)

    @property
    def share(self) -> float:
        return min(self.n_bands, MAX_BANDS)

    def compute(self, tile: Tile) -> np.ndarray:
        colors = tile.colors.take(self.chosen, axis=-1) if self.chosen else tile.colors
        return pool(colors, self.step, self.step)

    compute_slices = compute
