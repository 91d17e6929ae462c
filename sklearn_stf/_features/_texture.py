"""Edges, lines and spots at a few scales."""

import math
from functools import cached_property
from typing import Self

import numpy as np

from .._data import Survey
from ._group import Cue
from ._resampling import pad_planes, pool
from ._stencils import TEXTURE_NAMES, measure_texture
from ._tile import Tile, three_planes

OCTAVES = 1, 2, 4  # from a quarter of a cell to a whole one; boxes see what is coarser


class Texture(Cue):
    scales: tuple[int, ...]  # the distances, in pixels, between a stencil's points
    is_lab: bool
    blur: float = 1.5  # of a scale: boxes that overlap a little keep out aliasing
    # Contrast below a few grey levels is noise, and is not normalised up.
    edge_noise: float = 6
    line_noise: float = 8
    # Each gain spreads a measure's values on photos over a byte.
    line_gain: float = 400
    gradient_gain: float = 16
    color_gain: float = 32
    ridge_gain: float = 7
    spot_gain: float = 10

    @classmethod
    def plan(cls, survey: Survey, stride: int) -> Self:
        finest = max(1, stride // OCTAVES[-1])
        scales = tuple(finest * n for n in OCTAVES)
        return cls(stride, scales, survey.value_range.is_rgb)

    @classmethod
    def is_default(cls, survey: Survey, stride: int, are_scenes: bool) -> bool:
        return stride > 1 or are_scenes  # else filters tell more, at less cost

    def _is_valid(self) -> bool:
        return 1 <= min(self.scales) <= max(self.scales) <= 2**10

    @cached_property
    def names(self) -> list[str]:
        return [f"{name} at {s} px" for s in self.scales for name in TEXTURE_NAMES]

    @property
    def reach(self) -> float:
        return math.ceil(1 + self.blur / 2) * max(self.scales)

    def compute(self, tile: Tile) -> np.ndarray:
        colors = tile.colors if self.is_lab else three_planes(tile.colors)
        return np.dstack([self._measure(colors, scale) for scale in self.scales])

    def _measure(self, colors: np.ndarray, scale: int) -> np.ndarray:
        spacing = math.gcd(scale, self.step)
        distance, cell = scale // spacing, self.step // spacing
        smooth = pool(colors, spacing, self.blur * scale if scale > 1 else 1)
        padded = pad_planes(smooth.transpose(2, 0, 1), distance)
        return pool(measure_texture(padded, distance, vars(self)), cell, cell)
