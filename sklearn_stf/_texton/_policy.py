"""What the ``"auto"`` parameters become, judged from the training labels alone."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._input import Labels
from .._params import radius_in_pixels
from .._planes._cues import CUES
from .._planes._pyramid import Pyramid
from ._views import central_pixels, count_classes, typical_shape

MANY_IMAGES = 12  # from here on, whole images are held out and position is a cue
DENSE = 0.25  # labels that cover less of their images are scribbles
MIN_CELLS_ACROSS = 48
MIN_LABELLED_CELLS = 50_000
MIN_SURVIVAL = 0.88  # of a class's pixels, on average, when a cell has one label
PATCH_SIZE, SCENE_RADIUS, SCRIBBLE_RADIUS = 4, 24, 8  # in cells


def has_many_images(labels: Labels) -> bool:
    return bool(labels.counts.any(axis=1).sum() >= MANY_IMAGES)


def is_dense(labels: Labels) -> bool:
    labelled = labels.counts.any(axis=1)
    return bool(
        labels.counts.sum() >= DENSE * labels.shapes[labelled].prod(axis=1).sum()
    )


def shows_scenes(labels: Labels) -> bool:
    """Tell whether position and the whole image can be learned, not just memorised."""
    return has_many_images(labels) and is_dense(labels)


def choose_cues(cues: str | Sequence[str], labels: Labels) -> tuple[str, ...]:
    if cues == "auto":
        return tuple(c for c in CUES if c != "position" or shows_scenes(labels))
    names = (cues,) if isinstance(cues, str) else tuple(cues)
    if not names or any(name not in CUES for name in names):
        raise ValueError(f"cues must be 'auto' or some of {CUES}; got {cues!r}.")
    return names


def choose_pyramid(
    stride: Any, patch_size: Any, radius: Any, labels: Labels
) -> Pyramid:
    """Resolve the three parameters that set what a pixel's probes can see."""
    shape = typical_shape(labels)
    if stride == "auto":
        largest = np.inf if radius == "auto" else radius_in_pixels(radius, shape)
        stride = _choose_stride(labels, 2 * largest + 1)
    stride = int(stride)
    if radius == "auto":
        # Scribbles keep away from borders, where large boxes would mislead.
        radius = stride * (SCENE_RADIUS if is_dense(labels) else SCRIBBLE_RADIUS)
    radius = int(radius) if isinstance(radius, Integral) else float(radius)
    patch_size = PATCH_SIZE * stride if patch_size == "auto" else int(patch_size)
    return Pyramid.plan(stride, patch_size, radius, shape)


def _choose_stride(labels: Labels, largest: float) -> int:
    """Return the largest cell that leaves enough samples and keeps thin structures.

    Scribbles do not show how thin a structure is, so they get single pixels.
    """
    largest = min(
        largest,
        typical_shape(labels)[0] / MIN_CELLS_ACROSS,
        np.sqrt(labels.counts.sum() / MIN_LABELLED_CELLS),
    )
    if largest < 2 or not is_dense(labels):
        return 1
    labelled = np.flatnonzero(labels.counts.any(axis=1))
    strides = [stride for stride in (16, 8, 4, 2) if stride <= largest]
    totals = np.zeros((1 + len(strides), len(labels.classes)))
    for i in labelled[:: -(len(labelled) // -24)]:
        raw = labels[i]
        # An odd spacing meets every position within a cell.
        rows, cols = (np.arange(0, n, n // 200 * 2 + 1) for n in raw.shape)
        truth = labels.encode(raw[rows][:, cols])
        totals[0] += count_classes(truth, totals.shape[1])
        for k, stride in enumerate(strides, 1):
            y, x = (
                central_pixels(at, stride, n)
                for at, n in zip((rows, cols), raw.shape, strict=True)
            )
            kept = truth == labels.encode(raw[y][:, x])
            totals[k] += count_classes(truth[kept], totals.shape[1])
    if not (seen := totals[0] > 0).any():
        return 1
    survival = (totals[1:, seen] / totals[0, seen]).mean(axis=1)
    return max(np.compress(survival >= MIN_SURVIVAL, strides).tolist(), default=1)


def class_weights(class_weight: str | Mapping | None, labels: Labels) -> np.ndarray:
    """Return the weight of one pixel of each class."""
    counts = labels.counts.sum(axis=0)
    if class_weight is None:
        return np.ones(len(counts))
    if isinstance(class_weight, str):
        return 1 / (counts if class_weight == "balanced" else np.sqrt(counts))
    weights = np.array([class_weight.get(c, 1) for c in labels.classes.tolist()], float)
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            "class_weight must hold finite weights, none negative and not all zero; "
            f"got {class_weight!r}."
        )
    return weights / weights.max()
