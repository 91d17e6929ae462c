"""Whether images are framed alike, as photos are, and the size to work them at."""

import math

import numpy as np

from ..._data import Labels, Region, Shape, central_pixels
from ..._features import TileReader, rescale, stretch
from .._prediction import Predictor
from .._probability_map import ProbabilityMap
from .._sampling import cross_tabulate
from ._auto_context import AutoContext

N_MAPS, SIDE = 64, 32  # label maps that are judged, and points across each
# Four bands from top to bottom, each with a middle and its two sides.
ZONES = np.add.outer(
    np.arange(SIDE) * 4 // SIDE * 2, np.repeat([0, 1, 1, 0], SIDE // 4)
)
MIN_SIGNIFICANCE = 3  # standard deviations of chance
MIN_AGREEMENT = 0.2  # tiles cut along one grid agree a little; photos by 0.3 or more


def is_framed(labels: Labels) -> bool:
    """Tell whether the classes favour the same parts of the frame in many images."""
    leanings = []
    for i in labels.survey(N_MAPS):
        raw = labels[i]
        rows, cols = (central_pixels(n, n, SIDE) for n in raw.shape)
        classes = labels.encode(raw[rows][:, cols])
        shape = ZONES.max() + 1, len(labels.classes) + 1
        found = cross_tabulate(ZONES, classes + 1, shape)[:, 1:]
        expected = np.outer(found.sum(axis=1), found.sum(axis=0)) / max(found.sum(), 1)
        excess = (found - expected).ravel()
        excess = np.sign(excess) * np.sqrt(abs(excess))  # or large classes would decide
        leanings.append(excess / max(math.hypot(*excess), 1e-9))
    n, cosines = len(leanings), np.einsum("ik,jk->ij", leanings, leanings)
    cosines = cosines[np.triu_indices(n, 1)]
    significance = cosines.sum() / max(math.hypot(*cosines), 1e-9)
    return significance >= max(MIN_SIGNIFICANCE, MIN_AGREEMENT * len(cosines) ** 0.5)


def at_working_size(model: AutoContext, reader: TileReader) -> TileReader:
    return rescale(reader, model.working_shape(reader.shape))


def at_full_size(inner: Predictor, reader: TileReader) -> Predictor:
    """Stretch over the image of ``reader`` what ``inner`` predicts at another size."""
    shape, small = reader.shape, inner.reader.shape
    if shape == small:
        return inner
    zoom = math.sqrt(math.prod(shape) / math.prod(small))
    stride = max(int(zoom), 1)  # cells about as large as the pixels that were predicted

    def predict(region: Region) -> ProbabilityMap:
        target = region.grow(stride, shape, stride)
        needed = rescale_region(target, shape, small).grow(2 + int(1 / zoom), small)
        proba, cells = inner.predict(needed).proba(needed), target.cells(stride).slices
        values = stretch(proba, shape, stride, cells, within=(needed, small))
        return ProbabilityMap(values, stride, target.start)

    cost = 2 * inner.cost / min(zoom, stride) ** 2 + 2 * reader.source.n_channels
    return Predictor(reader, predict, cost, inner.halo * zoom)


def rescale_region(region: Region, shape: Shape, other: Shape) -> Region:
    """Return what covers a region once its image has the ``other`` shape."""
    axes = list(zip(*region, shape, other, strict=True))
    start = tuple(at * new // old for at, _, old, new in axes)
    return Region(start, tuple(-(at * new // -old) for _, at, old, new in axes))
