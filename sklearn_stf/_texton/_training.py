"""The growth of a cascade, stage by stage, on views of the training images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._parallel import thread_map
from .._params import count_samples
from .._planes._stack import PlaneStack
from .._planes._windows import Window
from .._trees import Samples, Splitter, grow_trees
from ._cascade import BY_BLOCK, TRUST, Cascade
from ._prior import ImagePrior
from ._stage import Stage, Tree, grow_boosted, grow_single
from ._views import View, count_classes

N_FOLDS = 4


@dataclass(frozen=True)
class Recipe:
    """How to grow a stage. ``splitter`` holds arguments of `Splitter`."""

    n_trees: int
    max_depth: int
    learning_rate: float | None
    max_samples: float
    class_weights: np.ndarray
    splitter: dict[str, Any]


class LabelledCells:
    """All labelled cells of the views, sorted by class."""

    def __init__(
        self,
        views: Sequence[View],
        folds: Sequence[int | None],
        cascade: Cascade,
        n_jobs: int | None,
    ) -> None:
        def collect(i: int) -> tuple[np.ndarray, ...]:
            classes = views[i].classes
            cells = np.flatnonzero(classes >= 0).astype(np.int32)
            if folds[i] == BY_BLOCK:
                fold = cascade.block_folds(views[i].crop).take(cells)
            else:
                fold = np.full(
                    len(cells), -1 if folds[i] is None else folds[i], np.int8
                )
            return classes.take(cells), cells, fold

        parts = thread_map(collect, range(len(views)), n_jobs)
        self.starts = np.cumsum([0] + [len(part[0]) for part in parts])
        classes, self.cells, self.folds = map(np.concatenate, zip(*parts, strict=True))
        if len(classes) == 0:
            raise ValueError("There is no labelled pixel whose values are finite.")
        self.counts = np.bincount(classes, minlength=cascade.n_classes)
        order = np.argsort(classes, kind="stable").astype(np.int32)
        self.by_class = np.split(order, np.cumsum(self.counts)[:-1])

    def draw(
        self, recipe: Recipe, fold: int, n_folds: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw cells outside ``fold``: their views, flat positions and classes.

        Weighting is by resampling, so that the trees only ever count.
        """
        held_out = np.arange(N_FOLDS + 1) % n_folds == fold
        held_out[-1] = False
        pools = []
        for members in self.by_class:
            seen = members[~held_out.take(self.folds.take(members))]
            # A class that lives in one fold cannot be held out, or it is never learned.
            pools.append(seen if 4 * len(seen) > len(members) else members)
        n = count_samples(recipe.max_samples, self.counts.sum())
        n = min(n, sum(map(len, pools)))
        mass = self.counts * recipe.class_weights
        quotas = np.ceil(n * mass / max(mass.sum(), 1e-300) - 1e-6).astype(int)
        quotas = np.maximum(quotas, self.counts > 0)
        drawn = []
        for pool, quota in zip(pools, quotas, strict=True):
            points = (np.arange(quota) + rng.random(quota)) * len(pool) / max(quota, 1)
            drawn.append(pool.take(points.astype(int), mode="clip"))
        chosen = np.concatenate(drawn)
        views = np.searchsorted(self.starts, chosen, side="right") - 1
        classes = np.repeat(np.arange(len(quotas), dtype=np.int32), quotas)
        return views, self.cells[chosen], classes


def train(
    cascade: Cascade,
    views: Sequence[View],
    image_folds: Mapping[int, int | None],
    recipe: Recipe,
    n_stages: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[Cascade, dict[int, np.ndarray]]:
    """Add a prior, if the views have summaries, and stages to an empty cascade.

    Also returns, for each image seen, the prior's scores had it not been seen.
    """
    folds = [image_folds[view.owner] for view in views]
    cells = LabelledCells(views, folds, cascade, n_jobs)
    biases: Any = [None] * len(views)
    if views[0].summary is not None:
        prior, biases = ImagePrior.fit(
            np.array([view.summary for view in views]),
            np.array(
                [count_classes(view.classes, cascade.n_classes) for view in views]
            ),
            np.array([view.owner for view in views]),
        )
        cascade = replace(cascade, prior=prior)

    scores: list[Any] = [None] * len(views)
    stack = cascade.stack([view.crop for view in views], n_jobs)

    def predict_unseen(i: int) -> None:
        crop, stage = views[i].crop, cascade.stages[-1]
        whole = Window.whole(crop.cells.shape)
        planes = stack.address(slice(i, i + 1))
        scores[i] = cascade.run_stage(
            stage, planes, crop, scores[i], biases[i], whole, folds[i]
        )
        cascade.add_context(stack, i, scores[i])

    for number in range(n_stages):
        if number:
            thread_map(predict_unseen, range(len(views)), n_jobs, "Predicting context")
        stage = _grow_stage(cascade, stack, scores, cells, recipe, rng, n_jobs)
        if number == 0 and n_stages > 1:
            stage = replace(stage, step=2)
            recipe = replace(recipe, n_trees=(recipe.n_trees + 1) // 2)
        cascade = replace(cascade, stages=(*cascade.stages, stage))
    return cascade, {view.owner: biases[i] for i, view in reversed([*enumerate(views)])}


def _grow_stage(
    cascade: Cascade,
    stack: PlaneStack,
    previous: Sequence[np.ndarray | None],
    cells: LabelledCells,
    recipe: Recipe,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Stage:
    planes, origins = stack.address(), stack.origins
    widths = np.array([width for _, width in stack.grids], np.int32)
    n_unfilled = 0 if cascade.stages else len(cascade.context_classes)
    channels = np.arange(stack.n_planes - n_unfilled, dtype=np.uint16)
    slot_ranges = cascade.pyramid.slot_ranges
    n_folds = min(N_FOLDS, recipe.n_trees)
    sizes = [len(range(fold, recipe.n_trees, n_folds)) for fold in range(n_folds)]

    def grow_group(task: tuple[int, np.random.Generator]) -> list[Tree]:
        fold, rng = task

        def grow(
            samples: Samples, classes: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            splitter = Splitter(
                samples,
                classes,
                slot_ranges=slot_ranges,
                channels=channels,
                seed=int(rng.integers(2**63)),
                **recipe.splitter,
            )
            (nodes,), (leaves,) = grow_trees(splitter, recipe.max_depth, 1)
            return nodes, leaves

        owners, positions, classes = cells.draw(recipe, fold, n_folds, rng)
        rows, cols = np.divmod(positions, widths[owners])
        samples = planes.at(rows + origins[owners, 0], cols + origins[owners, 1])
        if recipe.learning_rate is None:
            return [grow_single(grow, samples, classes, cascade.n_classes)]
        scores = np.zeros((len(classes), cascade.n_classes), np.float32)
        if cascade.stages:
            order = np.argsort(owners, kind="stable")
            ends = np.cumsum(np.bincount(owners, minlength=len(previous)))
            for start, own in zip(previous, np.split(order, ends[:-1]), strict=True):
                assert start is not None
                scores[own] = TRUST * start[rows[own], cols[own]]
        return grow_boosted(
            grow, samples, classes, scores, sizes[fold], recipe.learning_rate, rng
        )

    # Boosted trees wait for each other; the others are each a task of their own.
    tasks = np.repeat(np.arange(n_folds), 1 if recipe.learning_rate else sizes).tolist()
    grown = thread_map(
        grow_group,
        zip(tasks, rng.spawn(len(tasks)), strict=True),
        n_jobs,
        "Growing trees",
    )
    groups: list[list[Tree]] = [[] for _ in range(n_folds)]
    for fold, trees in zip(tasks, grown, strict=True):
        groups[fold] += trees
    return Stage.join(groups, recipe.learning_rate)
