"""The growth of a texton forest, stage by stage, on crops of the training images."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._data import Labels, Region
from ..._features import channels_to_draw
from ..._trees import Samples, Splitter, encode_feature_types, grow_trees
from ..._utils import thread_map
from .._params import draw_seed
from .._sampling import count_classes, count_samples, draw_evenly, weighted_quotas
from . import _policy
from ._auto_context import AutoContext
from ._crops import Cropper, TrainingCrop
from ._folds import N_FOLDS, HeldOut, assign_folds
from ._prior import ImagePrior
from ._runner import StageRunner
from ._stage import Stage, Tree, grow_boosted, grow_single

MIN_SEEN = 1 / 4  # of a class: one that lives in a fold would be lost by holding it out


class LabelledCells:
    """All labelled cells of the crops, sorted by class, and the classes' weights."""

    def __init__(
        self, crops: list[TrainingCrop], weights: np.ndarray, n_jobs: int | None
    ) -> None:
        def collect(crop: TrainingCrop) -> tuple[np.ndarray, ...]:
            cells = np.flatnonzero(crop.classes >= 0).astype(np.int32)
            folds = np.empty(crop.classes.shape, np.int8)
            folds[...] = -1 if crop.folds is None else crop.folds
            return crop.classes.take(cells), cells, folds.take(cells)

        parts = thread_map(collect, crops, n_jobs)
        self.grids = np.array([crop.classes.shape for crop in crops], np.int32)
        self.starts = np.cumsum([0] + [len(part[0]) for part in parts])
        classes, self.cells, self.folds = map(np.concatenate, zip(*parts, strict=True))
        if len(classes) == 0:
            raise ValueError("There is no labelled pixel whose values are finite.")
        self.weights, self.counts = weights, count_classes(classes, len(weights))
        order = np.argsort(classes, kind="stable").astype(np.int32)
        self.by_class = np.split(order, np.cumsum(self.counts)[:-1])

    def draw(
        self, max_samples: float, fold: int, n_folds: int, rng: Generator
    ) -> tuple:
        """Draw cells outside ``fold``: their crops, rows, columns and classes.

        Weighting is by resampling, so that the trees only ever count.
        """
        held_out = np.arange(N_FOLDS + 1) % n_folds == fold
        held_out[-1] = False
        pools = []
        for members in self.by_class:
            seen = members[~held_out.take(self.folds.take(members))]
            pools.append(seen if len(seen) > MIN_SEEN * len(members) else members)
        n = min(count_samples(max_samples, len(self.cells)), sum(map(len, pools)))
        quotas = weighted_quotas(self.counts, n, self.weights)
        drawn = [
            pool.take(draw_evenly(len(pool), quota, rng).astype(int), mode="clip")
            for pool, quota in zip(pools, quotas, strict=True)
        ]
        chosen = np.concatenate(drawn)
        crops = np.searchsorted(self.starts, chosen, side="right") - 1
        classes = np.repeat(np.arange(len(quotas), dtype=np.int32), quotas)
        return crops, *np.divmod(self.cells[chosen], self.grids[crops, 1]), classes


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
    owners, maps, classes, _, measured = map(list, zip(*crops, strict=True))
    cells = LabelledCells(crops, weights, n_jobs)
    priors: Any = [None] * len(crops)
    if cropper.moments:
        counts = np.array([count_classes(each, model.n_classes) for each in classes])
        prior, priors = ImagePrior.fit(cropper.moments, measured, counts, owners)
        model = replace(model, prior=prior)
    runner = StageRunner(model, maps, n_jobs)

    def predict_unseen(k: int) -> None:
        stage, whole = model.stages[-1], Region.whole(crops[k].classes.shape)
        runner.run(k, stage, priors[k], crops[k].folds, whole)
        runner.add_context(k, stage)

    for number in range(params.n_stages):
        if number:
            thread_map(predict_unseen, range(len(crops)), n_jobs, "Predicting context")
        # Context is read through boxes, so the first of several stages may skip cells.
        step = 2 if number == 0 and params.n_stages > 1 else 1
        groups = _grow_groups(runner, cells, params, rng)
        stage = Stage.join(groups, params.learning_rate, step)
        model = replace(model, stages=(*model.stages, stage))
    return model, {i: HeldOut(folds[i], priors[owners.index(i)]) for i in {*owners}}


def _grow_groups(
    runner: StageRunner, cells: LabelledCells, params: Any, rng: Generator
) -> list[list[Tree]]:
    """Grow the next stage's trees, in a group for each fold."""
    model, planes, is_first = runner.model, runner.planes, runner.scores[0] is None
    groups = [*model.features.groups, model.context]
    options: dict[str, Any] = {
        "slot_ranges": model.neighborhood.slot_ranges,
        "channels": channels_to_draw(groups[:-1] if is_first else groups),
        "feature_types": encode_feature_types(params.feature_type),
        "n_candidates": params.n_candidates,
        "n_thresholds": params.n_thresholds,
        "min_samples_leaf": params.min_samples_leaf,
    }
    origins = cells.grids.cumsum(axis=0, dtype=np.int32) - cells.grids
    # A later stage only corrects the one before, for which half the trees will do.
    n_trees = params.n_estimators if is_first else (int(params.n_estimators) + 1) // 2
    n_folds = min(N_FOLDS, n_trees)
    sizes = [len(range(fold, n_trees, n_folds)) for fold in range(n_folds)]
    rate, depth = params.learning_rate, params.max_depth or 2**31 - 1

    def grow_group(task: tuple[int, Generator]) -> list[Tree]:
        fold, rng = task

        def grow(samples: Samples, classes: np.ndarray) -> tuple:
            seed = int(rng.integers(2**63))
            splitter = Splitter(samples, classes, seed=seed, **options)
            (nodes,), (leaves,) = grow_trees(splitter, depth, 1)
            return nodes, leaves

        owners, rows, cols, classes = cells.draw(params.max_samples, fold, n_folds, rng)
        samples = planes.at(rows + origins[owners, 0], cols + origins[owners, 1])
        if rate is None:
            return [grow_single(grow, samples, classes, model.n_classes)]
        scores = np.zeros((len(classes), model.n_classes), np.float32)
        if not is_first:
            ends = np.cumsum(np.bincount(owners, minlength=len(origins)))
            runs = np.split(np.argsort(owners, kind="stable"), ends[:-1])
            for previous, own in zip(runner.scores, runs, strict=True):
                scores[own] = model.trust * previous[rows[own], cols[own]]
        return grow_boosted(grow, samples, classes, scores, sizes[fold], rate, rng)

    # Boosted trees wait for each other; the others are each a task of their own.
    folds = np.repeat(np.arange(n_folds), 1 if rate else sizes)
    tasks = zip(folds.tolist(), rng.spawn(len(folds)), strict=True)
    grown = iter(thread_map(grow_group, tasks, params.n_jobs, "Growing trees"))
    return [[*chain(*islice(grown, n))] for n in np.bincount(folds)]
