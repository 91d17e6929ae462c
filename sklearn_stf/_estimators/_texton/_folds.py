"""Which trees may not learn from which cells, so that they can predict them as new."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._data import Labels, Shape

MANY_IMAGES = 12  # from here on, whole images are held out and position is a cue
N_FOLDS = 4  # each group of trees still sees three quarters of the labels
BLOCK = 24  # cells across, so that most have their near neighbours in their own fold
BY_BLOCK = -1  # in place of an image's fold: each block of its cells has its own

Folds = int | np.ndarray | None  # one for all cells, one for each, or none


class HeldOut(NamedTuple):
    """How to predict a training image as if it were new; by default, it is new."""

    fold: int | None = None
    prior: np.ndarray | None = None  # the prior's scores, had it not seen the image


def has_many_images(labels: Labels) -> bool:
    return bool(labels.counts.any(axis=1).sum() >= MANY_IMAGES)


def assign_folds(images: list[int], labels: Labels, rng: np.random.Generator) -> dict:
    """Return the fold of each image. A table has none: no later stage needs them."""
    if not has_many_images(labels):
        return dict.fromkeys(images, None if labels.images.is_table else BY_BLOCK)
    return {i: n % N_FOLDS for n, i in enumerate(rng.permutation(images).tolist())}


def cell_folds(
    fold: int | None, pixels: Sequence[np.ndarray], shape: Shape, stride: int
) -> Folds:
    """Return the folds of cells, given their rows and columns in the original image.

    A block goes through all slices, since neighbouring ones are much alike.
    """
    if fold != BY_BLOCK:
        return fold
    # A small image has smaller blocks: a lone block could not be held out.
    rows, cols = (
        at // stride // min(BLOCK, -(size // (-2 * stride))) % 2
        for at, size in zip(pixels, shape[-2:], strict=True)
    )
    return np.add.outer(2 * rows, cols).astype(np.int8)
