"""Where in the frame each cell lies."""

import numpy as np

from .._data import Survey
from ._group import Cue
from ._resampling import cell_centres
from ._tile import Tile


class Position(Cue):
    @classmethod
    def is_default(cls, survey: Survey, stride: int, are_scenes: bool) -> bool:
        return are_scenes  # it would memorise a few images

    @property
    def names(self) -> list[str]:
        return ["row", "column"]

    def compute(self, tile: Tile) -> np.ndarray:
        axes = zip(tile.region.start, tile.region.shape, tile.image_shape, strict=True)
        rows, cols = (
            np.minimum((start + cell_centres(size, self.step)) * 256 / whole, 255)
            for start, size, whole in axes
        )
        position = np.empty((len(rows), len(cols), 2), np.uint8)
        position[..., 0], position[..., 1] = rows[:, None], cols
        return position
