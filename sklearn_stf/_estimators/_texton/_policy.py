"""What the ``"auto"`` parameters become, judged from the training labels alone."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..._data import Labels, ValueRange
from ..._features import CUES, Context, FeatureSet, Neighborhood, central_pixels
from ..._features._neighborhood import radius_in_pixels
from .._sampling import count_classes
from ._auto_context import AutoContext

MANY_IMAGES = 12  # from here on, whole images are held out and position is a cue
DENSE = 0.25  # labels that cover less of their images are scribbles
STRIDES = 16, 8, 4, 2  # powers of two, on which the grids of boxes nest
MIN_CELLS_ACROSS = 48  # fewer leave an image's outlines blocky
MIN_LABELLED_CELLS = 50_000  # from which more samples add little
MIN_SURVIVAL = 0.88  # of a class's pixels, on average, when a cell has one label
N_JUDGED, JUDGED_SIDE = 24, 100  # maps, and pixels across, that tell the survival
MAX_CONTEXT_CLASSES = 24  # more planes would crowd the image's own out of the draws
# In cells. Scribbles keep away from borders, where large boxes would mislead.
PATCH_SIZE, SCENE_RADIUS, SCRIBBLE_RADIUS = 4, 24, 8


def typical_shape(labels: Labels) -> tuple[int, ...]:
    """Return the median of the images' shorter sides, and of their longer ones."""
    return tuple(np.median(np.sort(labels.shapes), axis=0).astype(int).tolist())


def has_many_images(labels: Labels) -> bool:
    return bool(labels.counts.any(axis=1).sum() >= MANY_IMAGES)


def is_dense(labels: Labels) -> bool:
    sizes = labels.shapes[labels.counts.any(axis=1)].prod(axis=1)
    return bool(labels.counts.sum() >= DENSE * sizes.sum())


def shows_scenes(labels: Labels) -> bool:
    """Tell whether position and the whole image can be learned, not just memorised."""
    return has_many_images(labels) and is_dense(labels)


def choose_prior(image_prior: bool | str, labels: Labels) -> bool:
    return shows_scenes(labels) if image_prior == "auto" else bool(image_prior)


def choose_cues(cues: str | Sequence[str], labels: Labels) -> tuple[str, ...]:
    if cues == "auto":
        are_scenes = shows_scenes(labels)
        return tuple(c for c in CUES if are_scenes or not CUES[c].needs_scenes)
    names = (cues,) if isinstance(cues, str) else tuple(cues)
    if not names or any(name not in [*CUES] for name in names):
        raise ValueError(f"cues must be 'auto' or some of {(*CUES,)}; got {cues!r}.")
    return names


def plan_model(
    params: Any, cues: Sequence[str], value_range: ValueRange, labels: Labels
) -> AutoContext:
    """Resolve what a pixel's probes can see into a model that has no trees yet."""
    stride, radius, patch_size = params.stride, params.radius, params.patch_size
    shape = typical_shape(labels)
    if stride == "auto":
        largest = np.inf if radius == "auto" else radius_in_pixels(radius, shape)
        stride = _choose_stride(labels, 2 * largest + 1)
    stride = int(stride)
    if radius == "auto":
        radius = stride * (SCENE_RADIUS if is_dense(labels) else SCRIBBLE_RADIUS)
    radius = int(radius) if isinstance(radius, Integral) else float(radius)
    patch_size = PATCH_SIZE * stride if patch_size == "auto" else int(patch_size)
    boxes = Neighborhood.plan(stride, patch_size, radius, shape)
    commonest = np.argsort(-labels.counts.sum(axis=0), kind="stable")
    classes = np.sort(commonest[: MAX_CONTEXT_CLASSES if params.n_stages > 1 else 0])
    features = FeatureSet.plan(cues, value_range, stride)
    context = Context(stride, classes)
    return AutoContext(features, context, boxes, len(commonest), None, ())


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
    strides = [stride for stride in STRIDES if stride <= largest]
    totals = np.zeros((1 + len(strides), len(labels.classes)))
    for i in labelled[:: -(len(labelled) // -N_JUDGED)]:
        raw = labels[i]
        # An odd spacing meets every position within a cell.
        rows, cols = (np.arange(0, n, n // JUDGED_SIDE | 1) for n in raw.shape)
        truth = labels.encode(raw[rows][:, cols])
        totals[0] += count_classes(truth, totals.shape[1])
        for k, stride in enumerate(strides, 1):
            y, x = (
                central_pixels(n, stride)[at // stride]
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
    classes = labels.classes.tolist()
    _check_keys(class_weight, classes)
    weights = np.array([class_weight.get(c, 1) for c in classes], float)
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            "class_weight must hold finite weights, none negative and not all zero; "
            f"got {class_weight!r}."
        )
    return weights / weights.max()


def _check_keys(class_weight: Mapping, classes: list) -> None:
    """Refuse keys that can be no class. An id may just be absent from one fold."""
    unknown = [key for key in class_weight if key not in classes]
    problem = f"class_weight has the keys {unknown}, but the classes are {classes}."
    kind = str if isinstance(classes[0], str) else Real
    if any(not isinstance(key, kind) or (kind is Real and key % 1) for key in unknown):
        raise ValueError(f"{problem} Use those as keys.")
    if unknown and any(c not in class_weight for c in classes):
        warnings.warn(f"{problem} Those weights have no effect.", stacklevel=2)
