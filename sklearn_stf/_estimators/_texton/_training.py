"""The growth of a texton forest, stage by stage, on crops of the training images."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._data import Labels, Region
from ..._features import FeatureGroup
from ..._trees import Forest, ObliviousForest, encode_feature_types
from ..._utils import thread_map
from .._params import draw_seed
from .._sampling import count_classes
from . import _policy
from ._auto_context import AutoContext
from ._balance import offsets_by_iou, offsets_by_share
from ._candidates import SCENE_VIEW, VIEWS, Candidates
from ._cells import LabelledCells
from ._crops import Cropper, TrainingCrop
from ._folds import N_FOLDS, HeldOut, assign_folds
from ._fusion import Fusion
from ._growers import FreeGrower, ObliviousGrower
from ._prior import ImagePrior
from ._runner import StageRunner
from ._stage import Stage, Tree, grow_boosted, grow_single


def train(
    model: AutoContext, params: Any, labels: Labels, open_image: Callable
) -> tuple[AutoContext, dict[int, HeldOut]]:
    """Give a model its prior and stages, as the parameters of a forest ask.

    Also returns, for each image seen, how to predict it as if it were new.
    """
    rng, n_jobs = np.random.default_rng(draw_seed(params.random_state)), params.n_jobs
    weights = _policy.class_weights(params.class_weight, labels)
    cropper = Cropper(model, labels, params, rng)
    folds = assign_folds([*cropper.copies], labels, rng)
    seeds = dict(zip(cropper.copies, rng.spawn(len(folds)), strict=True))

    def read(i: int) -> list[TrainingCrop]:
        return list(cropper.crop(i, open_image(i), folds[i], seeds[i]))

    crops = [*chain(*thread_map(read, seeds, n_jobs, "Reading images"))]
    owners, maps, classes, _, measured, *_ = map(list, zip(*crops, strict=True))
    cells = LabelledCells(crops, weights, n_jobs)
    priors: Any = [None] * len(crops)
    if cropper.moments:
        counts = np.array([count_classes(each, model.n_classes) for each in classes])
        prior, priors = ImagePrior.fit(cropper.moments, measured, counts, owners)
        model = replace(model, prior=prior)
    runner = StageRunner(model, maps, n_jobs)

    fusion, numbers = Fusion(crops, cells, params, rng), range(len(crops))

    def predict_unseen(model: AutoContext) -> AutoContext:
        """Run the newest stage on every crop, and let any backbone have its say."""

        def run(k: int) -> None:
            whole = Region.whole(crops[k].classes.shape)
            runner.run(k, model.stages[-1], priors[k], crops[k].folds, whole)

        runner.model = model
        thread_map(run, numbers, n_jobs, "Predicting context")
        return fusion.blend(model, runner) if model.backbone else model

    kind = ObliviousForest if model.neighborhood.is_planar else Forest
    for number in range(params.n_stages):
        if number:
            model = predict_unseen(model)
            add_context = partial(runner.add_context, stage=model.stages[-1])
            thread_map(add_context, numbers, n_jobs)
        # Context is read through boxes, so the first of several stages may skip cells.
        step = 2 if number == 0 and params.n_stages > 1 else 1
        groups = _grow_groups(runner, cells, params, rng)
        stage = Stage.join(kind, groups, params.learning_rate, step)
        model = replace(model, stages=(*model.stages, stage))
    if params.balance == "share":
        model = replace(
            model, offsets=offsets_by_share(runner, stage, crops, cells, rng)
        )
    elif params.balance == "iou" and not model.backbone:  # whose blend has the offsets
        model = replace(model, offsets=offsets_by_iou(runner, stage, cells, rng))
    if model.backbone:
        model = predict_unseen(model)
    return model, {i: HeldOut(folds[i], priors[owners.index(i)]) for i in {*owners}}


def _grow_groups(
    runner: StageRunner, cells: LabelledCells, params: Any, rng: Generator
) -> list[list[Tree]]:
    """Grow the next stage's trees, in a group for each fold."""
    model, is_first = runner.model, runner.scores[0] is None
    groups: list[FeatureGroup] = [*model.features.groups]
    if not is_first:
        groups.append(model.context)
    boxes, feature_types = model.neighborhood, encode_feature_types(params.feature_type)
    n_trees = params.n_estimators if is_first else params.n_later_trees
    n_folds = min(N_FOLDS, n_trees)
    quotas = [len(range(fold, n_trees, n_folds)) for fold in range(n_folds)]
    rate, least = params.learning_rate, params.min_samples_leaf
    candidates = None
    if boxes.is_planar:
        radii = np.c_[[size.radius for size in boxes.sizes(params.typical_shape)]]
        n_places = cells.count_places((2 * radii + 1) / model.stride / boxes.sides)
        candidates = Candidates(groups, boxes, feature_types, n_places)

    def grow_group(task: tuple[int, Generator]) -> list[Tree]:
        fold, rng = task
        chosen, classes = cells.draw(params.max_samples, rng, fold, n_folds)
        samples, scores = runner.open(*cells.locate(chosen))
        if candidates:
            view = SCENE_VIEW if params.are_scenes else VIEWS[fold]
            grower: Any = ObliviousGrower(candidates, view, params, rng)
        else:
            grower = FreeGrower(groups, boxes, params, rng)
        if rate is None:
            return [grow_single(grower, samples, classes, model.n_classes)]
        return grow_boosted(grower, samples, classes, scores, quotas[fold], rate, least)

    # Boosted trees wait for each other; the others are each a task of their own.
    folds = np.repeat(np.arange(n_folds), 1 if rate else quotas)
    tasks = zip(folds.tolist(), rng.spawn(len(folds)), strict=True)
    grown = iter(thread_map(grow_group, tasks, params.n_jobs, "Growing trees"))
    return [[*chain(*islice(grown, n))] for n in np.bincount(folds).tolist()]
