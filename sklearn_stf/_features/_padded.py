"""The planes of one image, for probes that are single cells."""

import numpy as np

from ._feature_set import FeatureMaps
from ._neighborhood import Neighborhood
from ._resampling import pad_planes
from ._stack import SPARE, Buffer

MAX_BORDER = 1 / 8  # of a grid's side: copying a wider one costs more than it saves


class PaddedStack:
    """A `PlaneStack` whose planes follow each other, each with its edge repeated.

    A probe then lies at one distance from every cell, which is the fastest to read.
    """

    def __init__(
        self, boxes: Neighborhood, crops: list[FeatureMaps], step: int, n_planes: int
    ) -> None:
        self._border = border = max(map(abs, boxes.patch_offsets))
        (size,) = boxes.sizes(crops[0].image_shape)
        grid = crops[0].grid(step)
        height, width = [n + 2 * border for n in grid]
        self._data = np.zeros((n_planes, height * width + SPARE), np.uint8)
        axes = zip(grid, size.offsets[1:, :, None], strict=True)
        rows, cols = (np.arange(n) + offsets + border for n, offsets in axes)
        self._tables = rows * width, cols

    @staticmethod
    def suits(boxes: Neighborhood, crops: list[FeatureMaps], steps: list[int]) -> bool:
        is_lone_image = len(crops) == 1 and len(crops[0].image_shape) == 2
        if boxes.n_boxes or not is_lone_image or steps != [boxes.stride]:
            return False
        widest = MAX_BORDER * min(crops[0].grid(boxes.stride))
        return max(map(abs, boxes.patch_offsets)) <= widest

    def fill(
        self, i: int, planes: np.ndarray, first: int = 0, n_jobs: int | None = None
    ) -> None:
        padded = pad_planes(planes.transpose(2, 0, 1), self._border)
        self._data[first:][: len(padded), :-SPARE] = padded.reshape(len(padded), -1)

    def address(self, which: slice = slice(None)) -> Buffer:
        return Buffer(self._data, *self._tables, len(self._data))
