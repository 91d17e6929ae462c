"""Colour as ratios, which shade and exposure leave alone."""

from typing import Self

import numpy as np

from .._data import Survey
from ._group import Cue
from ._resampling import pool
from ._tile import Tile


class Chroma(Cue):
    black_level: float = 8  # added to each band, or dark pixels' ratios would be noise
    red_gain: float = 400  # these two spread natural colours over a byte
    green_gain: float = 300

    @classmethod
    def plan(cls, survey: Survey, stride: int) -> Self | None:
        return cls(stride) if survey.value_range.is_rgb else None

    @classmethod
    def is_default(cls, survey: Survey, stride: int, are_scenes: bool) -> bool:
        return survey.value_range.is_rgb and (stride > 1 or are_scenes)

    @property
    def names(self) -> list[str]:
        return ["red-blue", "green-magenta", "saturation"]

    def compute(self, tile: Tile) -> np.ndarray:
        rgb = pool(tile.pixels, self.step, self.step).transpose(2, 0, 1)
        r, g, b = np.add(rgb, self.black_level, dtype=np.float32, order="C")
        total, top = r + g + b, np.maximum(np.maximum(r, g), b)
        ratios = [
            128 + self.red_gain * (r - b) / total,
            128 + self.green_gain * (2 * g - r - b) / total,
            255 - 255 * np.minimum(np.minimum(r, g), b) / top,
        ]
        return np.dstack(ratios).clip(0, 255).astype(np.uint8)
