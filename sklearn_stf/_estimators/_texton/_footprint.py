"""How much of an image, and of memory, a model needs in order to predict a region."""

import math

from ..._data import Margin, Region, Shape
from ..._features import FeatureMaps, TileReader
from ._auto_context import AutoContext

INDEX_BYTES = 16  # a cell's row, column, class and fold, as training lists them


class Footprint:
    """The needs of a model on an image of some shape. Lengths are in pixels."""

    def __init__(self, model: AutoContext, shape: Shape) -> None:
        stride, sizes = model.stride, model.neighborhood.sizes(shape)
        groups = *model.features.groups, model.context
        cells = {group.step // stride for group in groups}
        self._features, self._shape, self._stride = model.features, shape, stride
        self._is_planar = model.neighborhood.is_planar
        self._feature_halo = model.features.halo(shape)
        # A coarser grid rounds a box out to its own.
        reaches = [size.reach for size in sizes]
        widest = max(each.pixels for each in reaches) + 2 * (max(cells) - 1)
        self.stage_halo = Margin(widest * stride, max(each.slices for each in reaches))
        steps = [max(size.step // n, 1) * n * stride for size in sizes for n in cells]
        self.alignment = math.lcm(model.features.alignment, *steps)
        n_planes = sum(len(group.names) / group.step**2 for group in groups)
        planes = n_planes * (1 + model.neighborhood.bytes_per_plane(shape))
        # Of a pixel's planes, boxes and scores.
        self.bytes_per_pixel = planes + (4 * model.n_classes + INDEX_BYTES) / stride**2
        if model.backbone:
            self.bytes_per_pixel += model.backbone.bytes_per_pixel(shape)

    def probed(self, n_stages: int) -> Margin:
        """Return how far away the planes can affect a cell's result."""
        return self.stage_halo * n_stages + self._stride  # a first stage skips cells

    def halo(self, n_stages: int) -> Margin:
        """Return how far away the image can, once cells are interpolated."""
        return self.probed(n_stages) + self._feature_halo + self._stride

    def surround(self, region: Region, halo: int | Margin) -> Region:
        """Add a halo to a region, and put it on the grids of the whole image."""
        return region.grow(halo, self._shape, self.alignment)

    def compute(self, reader: TileReader, region: Region) -> FeatureMaps:
        """Return the planes of a region, as if the image ended there."""
        tile = reader.read(self.surround(region, 0))
        return self._features.compute(tile, reader.n_jobs, self._is_planar)

    def compute_probed(
        self, reader: TileReader, region: Region, n_stages: int
    ) -> FeatureMaps:
        """Return the planes that some stages probe in order to predict a region."""
        probed = self.probed(n_stages)
        tile = reader.read(self.surround(region, probed + self._feature_halo))
        kept = self.surround(region, probed)
        return self._features.compute(tile, reader.n_jobs, self._is_planar, kept)
