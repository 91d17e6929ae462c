"""What the ``"auto"`` parameters become, judged from the training data."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..._data import Labels, Survey, central_pixels, pick
from ..._features import CUES, Context, FeatureSet, Neighborhood, Pyramid, cell_sides
from ..._features._neighborhood import radius_in_pixels
from ..._trees._levels import MAX_OBLIVIOUS_DEPTH
from .._sampling import count_classes
from ._auto_context import AutoContext
from ._backbone_policy import plan_backbone
from ._folds import has_many_images
from ._framing import is_framed

DENSE = 0.25  # labels that cover less of their images are scribbles
STRIDES = 16, 8, 4, 2  # powers of two, on which the grids of boxes nest
MIN_CELLS_ACROSS = 48  # fewer leave an image's outlines blocky
MIN_LABELLED_CELLS = 50_000  # from which more samples add little
# Of a class's pixels, on average, when a cell has one label. Scenes are hard enough
# that a wider view repays blunter outlines; cells of 2 would save no time, though.
MIN_SURVIVAL, MIN_SCENE_SURVIVAL = 0.98, 0.88
N_JUDGED, JUDGED_SIDE = 24, 100  # maps, and pixels across, that tell the survival
MAX_CONTEXT_CLASSES = 24  # more planes would crowd the image's own out of the draws
MAX_BOX_SLICES = 12  # either side of its centre
# A box that is nearly as deep as its volume is the same in all slices, and so lets the
# trees learn places in it.
DEPTH_IN_BOXES = 4
PATCH_SIZE = 4  # cells
DENSE_RATE, SCRIBBLE_RATE = 0.4, 0.25  # scribbles are soon learned, and want many trees

# Radii are in cells. A pyramid's widest blur stands for the light, and costs little.
# Larger cells are few, so they can have more trees and samples.
FREE = {"n_estimators": 128, "max_depth": 10, "max_samples": 400_000, "radius": 24}
FREE |= {"min_samples_leaf": 5}
PIXELS = {"n_estimators": 128, "max_depth": 7, "max_samples": 80_000, "radius": 96}
PIXELS |= {"min_samples_leaf": 1}
CELLS = PIXELS | {
    "n_estimators": 256,
    "max_depth": 9,
    "max_samples": 200_000,
    "radius": 24,
}
# In scenes a backbone knows what is where. The first stage then counts little, and
# later ones draw the borders, with so many times its trees.
LED, LED_GROWTH = {"n_estimators": 48, "radius": 8}, 4


def typical_shape(labels: Labels) -> tuple[int, ...]:
    """Return the median of any depths, of the shorter sides and of the longer ones."""
    shapes = np.c_[labels.shapes[:, :-2], np.sort(labels.shapes[:, -2:])]
    return tuple(np.median(shapes, axis=0).astype(int).tolist())


def is_dense(labels: Labels) -> bool:
    sizes = labels.areas[labels.counts.any(axis=1)]
    return bool(labels.counts.sum() >= DENSE * sizes.sum())


def resolve(
    params: Mapping[str, Any], survey: Survey, labels: Labels
) -> SimpleNamespace:
    """Return the parameters of a forest, with a value in place of each "auto"."""
    own = SimpleNamespace(**params)

    def default(name: str, value: Any) -> None:
        if isinstance(params[name], str) and params[name] == "auto":
            setattr(own, name, value)

    dense, shape = is_dense(labels), typical_shape(labels)
    own.typical_shape, is_volume = shape, len(shape) == 3
    if is_volume and (own.scale == "frame" or own.image_prior not in ("auto", False)):
        raise ValueError(
            "scale='frame' and image_prior=True are for photos, and X holds volumes."
        )
    framed = dense and not is_volume and is_framed(labels)
    own.are_dense = dense
    default("scale", "frame" if framed and survey.value_range.is_rgb else "pixel")
    # Only in scenes can position and the whole image be learned, not just memorised.
    own.are_scenes = are_scenes = framed and has_many_images(labels)
    if own.stride == "auto":
        radius = np.inf if own.radius == "auto" else radius_in_pixels(own.radius, shape)
        own.stride = _choose_stride(labels, 2 * radius + 1, are_scenes)
    own.stride = stride = int(own.stride)
    is_boosted, is_table = own.learning_rate is not None, labels.images.is_table
    is_shallow = (
        own.max_depth == "auto" or (own.max_depth or np.inf) <= MAX_OBLIVIOUS_DEPTH
    )
    own.is_oblivious = is_boosted and is_shallow and not is_table
    sizes = FREE if not own.is_oblivious else CELLS if stride > 1 else PIXELS
    if are_scenes:
        sizes = sizes | {"radius": CELLS["radius"]}
    if is_led := are_scenes and stride > 1 and own.backbone is not None:
        sizes = sizes | LED
    own.max_slices = None
    if is_volume and own.radius == "auto":
        own.max_slices = (shape[0] - 1) // DEPTH_IN_BOXES
        sides = cell_sides(survey.aspect, stride)
        sizes = sizes | {"radius": _shrink_radius(int(sizes["radius"]), sides[0])}
    for name, value in sizes.items():
        default(name, value * stride if name == "radius" else value)
    # A later stage only corrects the one before, for which half the trees will do.
    n_trees = int(own.n_estimators)
    own.n_later_trees = LED_GROWTH * n_trees if is_led else (n_trees + 1) // 2
    own.balance = None
    if own.class_weight == "auto" and is_boosted and not (are_scenes or is_table):
        own.balance = "iou" if dense else "share"
    default("class_weight", "sqrt")
    default("patch_size", stride * PATCH_SIZE)
    default("learning_rate", DENSE_RATE if dense else SCRIBBLE_RATE)
    default("n_stages", 2 if dense else 1)
    default("augment", dense and not is_led)
    default("image_prior", are_scenes and not is_led)
    cues = [name for name in CUES if CUES[name].is_default(survey, stride, are_scenes)]
    default("cues", cues)
    own.cues = check_cues(own.cues)
    own.radius = (
        int(own.radius) if isinstance(own.radius, Integral) else float(own.radius)
    )
    return own


def check_cues(cues: str | Sequence[str]) -> tuple[str, ...]:
    names = (cues,) if isinstance(cues, str) else tuple(cues)
    if not names or any(name not in [*CUES] for name in names):
        raise ValueError(f"cues must be 'auto' or some of {(*CUES,)}; got {cues!r}.")
    return names


def plan_model(params: Any, survey: Survey, labels: Labels) -> AutoContext:
    """Lay down what a pixel's probes can see, in a model that has no trees yet."""
    stride, kind = params.stride, Pyramid if params.is_oblivious else Neighborhood
    boxes = kind.plan(
        stride,
        int(params.patch_size),
        params.radius,
        params.typical_shape,
        survey.aspect,
    )
    boxes = replace(boxes, max_slices=params.max_slices)
    commonest = np.argsort(-labels.counts.sum(axis=0), kind="stable")
    classes = np.sort(commonest[: MAX_CONTEXT_CLASSES if params.n_stages > 1 else 0])
    if params.is_oblivious and "filters" in params.cues:  # which still see all bands
        survey = survey.with_telling_bands(labels)
    features = FeatureSet.plan(params.cues, survey, stride)
    context = Context(stride, classes)
    area = math.prod(params.typical_shape) if params.scale == "frame" else None
    model = AutoContext(features, context, boxes, len(commonest), None, (), None, area)
    return replace(model, backbone=plan_backbone(params, survey, labels, model))


def _shrink_radius(radius: int, thickness: float) -> int:
    """Halve a radius until its box spans few slices, for a halo grows in its cube."""
    while radius > MAX_BOX_SLICES * thickness and radius % 2 == 0:
        radius //= 2
    return radius


def _choose_stride(labels: Labels, largest: float, are_scenes: bool) -> int:
    """Return the largest cell that leaves enough samples and keeps thin structures.

    Scribbles do not show how thin a structure is, so they get single pixels.
    """
    largest = min(
        largest,
        typical_shape(labels)[-2] / MIN_CELLS_ACROSS,
        np.sqrt(labels.counts.sum() / MIN_LABELLED_CELLS),
    )
    if largest < 2 or not is_dense(labels):
        return 1
    strides = [stride for stride in STRIDES if stride <= largest]
    totals = np.zeros((1 + len(strides), len(labels.classes)))
    for i in labels.survey(N_JUDGED):
        raw = labels[i]
        # An odd spacing meets every position within a cell.
        rows, cols = (np.arange(0, n, n // JUDGED_SIDE | 1) for n in raw.shape[-2:])
        truth = labels.encode(pick(raw, rows, cols))
        totals[0] += count_classes(truth, totals.shape[1])
        for k, stride in enumerate(strides, 1):
            y, x = (
                central_pixels(n, stride)[at // stride]
                for at, n in zip((rows, cols), raw.shape[-2:], strict=True)
            )
            kept = truth == labels.encode(pick(raw, y, x))
            totals[k] += count_classes(truth[kept], totals.shape[1])
    if not (seen := totals[0] > 0).any():
        return 1
    survival = (totals[1:, seen] / totals[0, seen]).mean(axis=1)
    is_lenient = are_scenes & np.greater(strides, 2)
    is_kept = survival >= np.where(is_lenient, MIN_SCENE_SURVIVAL, MIN_SURVIVAL)
    return max(np.compress(is_kept, strides).tolist(), default=1)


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
