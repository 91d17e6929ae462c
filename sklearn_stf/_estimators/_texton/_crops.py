"""The training set in memory: planes and labels of images, or of parts of them."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ..._data import Labels, Region, Shape, central_pixels, enclose, in_slices, pick
from ..._features import FeatureMaps, TileReader
from .._sampling import count_classes
from ._augmentation import alter
from ._auto_context import AutoContext
from ._folds import Folds, cell_folds
from ._footprint import Footprint
from ._head import Patches
from ._policy import typical_shape
from ._prior import Moments

PLANE_BUDGET = 1.75 * 2**30  # bytes; fixed, so that no setting changes the model
# Cells of the tiles through which an image, or a volume, is seen if it is too large.
TILES = {2: (256, 256), 3: (32, 128, 128)}
MAX_COPIES = 2000  # the prior inverts a matrix of this side


class TrainingCrop(NamedTuple):
    """The planes of (part of) one training image, and each cell's class and fold."""

    owner: int
    maps: FeatureMaps
    classes: np.ndarray
    folds: Folds
    moments: np.ndarray | None
    missing: np.ndarray | None  # of its pixels
    patches: Any  # the `Patches` of a backbone, or None


class Cropper:
    """Chooses the ``copies`` that fit the budget: of each image, which are altered."""

    def __init__(
        self, model: AutoContext, labels: Labels, params: Any, rng: Generator
    ) -> None:
        footprint = Footprint(model, typical_shape(labels))
        budget = PLANE_BUDGET / footprint.bytes_per_pixel
        order, sizes = _covering_order(labels.counts, rng), labels.shapes.prod(axis=1)
        n_axes = labels.images.n_axes
        self._sides = np.multiply(TILES[n_axes], in_slices(model.stride, n_axes))
        extents = self._sides + 2 * np.array(footprint.halo(1).along(n_axes))
        least = np.minimum(labels.shapes, extents).prod(axis=1)
        copies = [(i, False) for i in order]
        copies += [(i, True) for i in order if params.augment]
        n_fitting = np.count_nonzero(np.cumsum([least[i] for i, _ in copies]) <= budget)
        n_covering = labels.counts[order].astype(bool).argmax(axis=0).max() + 1
        copies = sorted(copies[: max(min(int(n_fitting), MAX_COPIES), n_covering)])
        self.copies: dict[int, list[bool]] = {}
        for i, is_altered in copies:
            self.copies.setdefault(i, []).append(is_altered)

        # The most pixels for which the copies, each cut down to them, fit the budget.
        ranked = np.sort([sizes[i] for i, _ in copies])
        limits = (budget - np.cumsum(ranked) + ranked) / np.arange(len(ranked), 0, -1)
        self._max_pixels = np.append(limits[ranked > limits], np.inf)[0]
        self._model, self._labels = model, labels
        self.moments = Moments() if params.image_prior else None

    def crop(
        self, i: int, reader: TileReader, fold: int | None, rng: Generator
    ) -> Iterator[TrainingCrop]:
        """Yield the crops of each copy of image ``i``."""
        model, moments, shape = self._model, self.moments, reader.shape
        footprint, stride, n = Footprint(model, shape), model.stride, model.n_classes
        compute, halo = partial(footprint.compute, reader), footprint.halo(1)
        read_classes = lru_cache(maxsize=1)(self._labels.open(i, reader.source))

        measured = None
        for is_altered in self.copies[i]:
            if moments and not moments.is_sampled(shape, stride):
                measured = None  # windows of a larger image would ignore the alteration
            for region in self._choose_regions(footprint, read_classes, shape, rng):
                tile = reader.read(footprint.surround(region, halo))
                classes = np.full(tile.region.shape, -1, np.int16)
                classes[region.within(tile.region).slices] = read_classes(region)
                if tile.missing is not None:
                    classes[tile.missing] = -1
                rows, cols = map(np.arange, *tile.region.face, strict=True)
                if is_altered:
                    tile, y, x = alter(tile, reader, stride, rng)
                    classes, rows, cols = pick(classes, y, x), rows[y], cols[x]
                is_planar = model.neighborhood.is_planar
                maps = model.features.compute(tile, reader.n_jobs, is_planar)
                if moments and measured is None:
                    measured = moments.measure(compute, shape, stride, maps)
                # A copy of a pixel is in that pixel's fold, wherever it has moved.
                origins = [at[central_pixels(len(at), stride)] for at in (rows, cols)]
                folds = cell_folds(fold, origins, shape, stride)
                cells = _cell_classes(classes, stride, n)
                patches = model.backbone and Patches.read(
                    model.backbone, reader, tile.region, origins, stride
                )
                yield TrainingCrop(
                    i, maps, cells, folds, measured, tile.missing, patches
                )

    def _choose_regions(
        self, footprint: Footprint, read_classes: Callable, shape: Shape, rng: Generator
    ) -> list[Region]:
        """Return the image or, if it is too large, boxes around labels that fit."""
        if math.prod(shape) <= self._max_pixels:
            return [Region.whole(shape)]
        boxes, counts = [], []
        for tile in Region.whole(shape).split(self._sides.tolist()):
            if box := enclose((classes := read_classes(tile)) >= 0):
                boxes.append(box.shift(tile.start))
                counts.append(count_classes(classes, self._model.n_classes))

        def cost(box: Region) -> int:
            return math.prod(footprint.surround(box, footprint.halo(1)).shape)

        starts, stops = np.transpose(boxes, (1, 0, 2))
        around_all = Region(tuple(starts.min(0).tolist()), tuple(stops.max(0).tolist()))
        if cost(around_all) <= self._max_pixels:
            return [around_all]
        boxes = [boxes[k] for k in _covering_order(np.array(counts), rng)]
        n_fitting = np.sum(np.cumsum([*map(cost, boxes)]) <= self._max_pixels)
        return boxes[: max(n_fitting, np.any(counts, axis=0).sum())]


def _covering_order(counts: np.ndarray, rng: Generator) -> list[int]:
    """Shuffle the rows that have labels, so that the first few hold every class."""
    order = rng.permutation(np.flatnonzero(counts.any(axis=1)))
    first = np.unique(counts[order].astype(bool).argmax(axis=0))
    return [*order[first].tolist(), *np.delete(order, first).tolist()]


def _cell_classes(classes: np.ndarray, stride: int, n_classes: int) -> np.ndarray:
    """Give each cell the class of its central pixel, and lose no class between them."""
    if stride == 1:
        return classes
    rows, cols = (central_pixels(n, stride) for n in classes.shape[-2:])
    cells = pick(classes, rows, cols)
    before, after = (count_classes(each, n_classes) > 0 for each in (classes, cells))
    for index in np.flatnonzero(before & ~after):
        *slices, rows, cols = np.nonzero(classes == index)
        cells[*slices, rows // stride, cols // stride] = index
    return cells
