"""What some probability maps tell about how they should be relabelled."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from ..._data import Images, Region, Shape, ValueRange, spread
from ..._features import Components, TileReader
from ._similarity import Refinement
from ._structure import Structure

N_JUDGED, JUDGED_SIDE = 8, 384  # windows that show the structure, and their pixels
JUDGED_DEPTH = 64  # slices at most
JUDGED_SHARE = 1 / 4  # of an image, from which it gets a further window
GOLDEN = (5**0.5 - 1) / 2  # steps of it leave no gap, however many there are
N_PIXELS = 2**13  # that show the bands of the classes; RGB needs none


class Evidence(NamedTuple):
    """What a region's map shows: the sums of `Structure`, and some pixels' classes."""

    sums: np.ndarray
    pixels: np.ndarray
    classes: np.ndarray

    @classmethod
    def collect(
        cls, proba: np.ndarray, reader: TileReader, region: Region, share: float
    ) -> Self:
        """Look at a region that is some ``share`` of all that are judged."""
        ends = np.zeros(proba.shape[-1]), np.ones(proba.shape[-1])
        levels = ValueRange(*ends, 0.0, 1.0, "table").to_bytes(proba)[0]
        tile = reader.read(region)
        if tile.missing is not None:
            levels[tile.missing] = 0
        n_pixels = 1 if reader.value_range.is_rgb else math.ceil(share * N_PIXELS)
        at = spread(region.shape, n_pixels)
        own = levels[at]
        is_known = own.any(axis=1)
        pixels, classes = tile.pixels[at][is_known], own[is_known].argmax(axis=1)
        slices = levels.reshape(-1, *levels.shape[-3:])
        return cls(np.sum([*map(Structure.tally, slices)], axis=0), pixels, classes)


def choose_images(images: Images) -> list[int]:
    """Pick the images that show the classes' structure, and keep them at hand."""
    if images.is_table:
        return []
    n = N_JUDGED * JUDGED_SIDE**2 // math.prod(images.full_shape(0))
    images.pinned = set(images.survey(min(max(n, 1), N_JUDGED)))
    for i in images.pinned:
        images.peek(i)
    return sorted(images.pinned)


def choose_windows(shape: Shape, n_images: int) -> list[Region]:
    """Return the middle of an image, or windows all over a large one."""
    if len(shape) == 3:  # a slab, since thinner ones would each repeat much of a halo
        middle = choose_windows(shape[1:], N_JUDGED)[0]
        n_fitting = N_JUDGED * JUDGED_SIDE**2 // math.prod(middle.shape) // n_images
        n = min(n_fitting, shape[0], JUDGED_DEPTH)
        first = (shape[0] - n) // 2
        return [Region((first, *middle.start), (first + n, *middle.stop))]
    sides = np.minimum(shape, JUDGED_SIDE)
    n = max(min(int(JUDGED_SHARE * math.prod(shape / sides)), N_JUDGED // n_images), 1)
    places = np.c_[(np.arange(n) + 0.5) / n, (np.arange(n) * GOLDEN + 0.5) % 1]
    starts = (places * (shape - sides)).astype(int)
    return [Region(tuple(at.tolist()), tuple((at + sides).tolist())) for at in starts]


def judge(parts: Iterable[Evidence], is_rgb: bool) -> tuple[Structure, Refinement]:
    sums, pixels, classes = zip(*parts, strict=True)
    structure = Structure.measure(np.sum(sums, axis=0))
    if is_rgb or not sum(map(len, classes)):
        return structure, Refinement(is_rgb)
    bands = Components.discriminate(np.vstack(pixels), np.concatenate(classes), 3)
    return structure, Refinement.of_bands(bands)
