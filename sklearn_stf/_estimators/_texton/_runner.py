"""Sending the cells of crops through stage after stage, to train or to predict."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._data import Region
from ..._features import (
    FeatureMaps,
    PaddedStack,
    PlaneStack,
    PyramidStack,
    share_grids,
    stretch,
)
from ..._trees import Forest, Samples
from ..._trees._leaves import softmax
from ..._utils import count_threads, thread_map
from ._auto_context import AutoContext
from ._cells import fold_grid, take_cells
from ._folds import Folds
from ._stage import Stage

THREAD_VOTES = 2**20  # of one tree on one cell, that are worth starting a thread for
FREE_TREE_COST = 4  # of a free tree, in oblivious ones
MIN_WIDTH = 512  # cells; probes of a squarer block would share fewer cache lines


class StageRunner:
    """The box means of some crops, and the ``scores`` of the last stage run on each."""

    def __init__(
        self, model: AutoContext, crops: list[FeatureMaps], n_jobs: int | None
    ) -> None:
        self.model, self.n_jobs = model, n_jobs
        self.scores: list[Any] = [None] * len(crops)
        self._grids = [crop.grid(model.stride) for crop in crops]
        groups = [*model.features.groups, model.context]
        grids = [(step, n) for step, n, _ in share_grids(groups) if n]
        stack: Any = PyramidStack if model.neighborhood.is_planar else PlaneStack
        if PaddedStack.suits(model.neighborhood, crops, [step for step, _ in grids]):
            stack = PaddedStack
        self._stacks = [stack(model.neighborhood, crops, *grid) for grid in grids]

        def fill(i: int) -> None:
            for stack, planes in zip(self._stacks, crops[i].planes, strict=False):
                stack.fill(i, planes, 0, n_jobs)

        thread_map(fill, range(len(crops)), n_jobs)
        self.planes = self._address(slice(None))  # crops follow each other on both axes

    def _address(self, which: slice) -> Samples:
        buffers = [stack.address(which) for stack in self._stacks]
        return Samples(buffers, *np.empty((2, 0), np.int32))

    def open(
        self, owners: np.ndarray, rows: np.ndarray, cols: np.ndarray
    ) -> tuple[Samples, np.ndarray]:
        """Return cells of any crops as samples, and the next stage's first scores."""
        grids = np.array([fold_grid(grid) for grid in self._grids])
        origins = np.cumsum(grids, axis=0) - grids
        at = np.add([rows, cols], origins[owners].T).astype(np.int32, order="C")
        if self.scores[0] is None:
            scores = np.zeros((len(owners), self.model.n_classes), np.float32)
        else:
            scores = self.model.trust * take_cells(self.scores, owners, rows, cols)
        return self.planes.at(*at), scores

    def run(
        self, i: int, stage: Stage, prior: Any, folds: Folds, cells: Region
    ) -> None:
        """Replace the scores of crop ``i``, of which only some ``cells`` are right."""
        step, previous, grid = stage.step, self.scores[i], self._grids[i]
        is_boosted, n_classes = stage.vote_unit is not None, self.model.n_classes
        if is_boosted and previous is not None:
            scores = self.model.trust * previous[..., ::step, ::step, :]
        else:
            scores = np.zeros((*Region.whole(grid).cells(step).shape, n_classes), "f4")

        if self.model.offsets is not None and stage is self.model.stages[-1]:
            scores += self.model.offsets

        def vote(block: Region, samples: Samples) -> None:
            part = np.ascontiguousarray(scores[block.slices]).reshape(-1, n_classes)
            if isinstance(folds, np.ndarray):
                own = folds[::step, ::step][block.face.slices]
                stage.vote_by_fold(samples, part, np.resize(own, len(part)))
            else:
                stage.vote(samples, part, folds)
            if not np.may_share_memory(part, scores):
                scores[block.slices] = part.reshape(*block.shape, -1)

        self.map_blocks(
            vote, i, cells.grow(step - 1, grid).cells(step), step, stage.forest
        )
        if prior is not None and not is_boosted:
            scores *= softmax(prior[None])
            scores /= np.maximum(scores.sum(axis=-1, keepdims=True), 1e-30)
        elif prior is not None and previous is None:
            scores += prior
        if step > 1:  # a visited cell is the first of its step, and not the middle
            covered = [step * n for n in scores.shape[-3:-1]]
            scores = stretch(
                scores, covered, 1, [*map(slice, grid[-2:])], (step - 1) / 2
            )
        self.scores[i] = scores

    def proba(self, i: int, stage: Stage, cells: Any = ...) -> np.ndarray:
        """Turn the scores that ``stage`` left for crop ``i`` into probabilities."""
        scores = np.ascontiguousarray(self.scores[i][cells])
        if stage.vote_unit is None:
            return scores
        return softmax(scores.reshape(-1, scores.shape[-1])).reshape(scores.shape)

    def add_context(self, i: int, stage: Stage) -> None:
        """Let the next stage probe what ``stage`` has predicted for crop ``i``."""
        planes = self.model.context.compute(self.proba(i, stage))
        self._stacks[-1].fill(i, planes, -planes.shape[-1], self.n_jobs)

    def map_blocks(
        self, function: Callable, i: int, cells: Region, step: int, forest: Forest
    ) -> None:
        """Call ``function(block, samples)`` on every ``step``-th cell."""
        cost = len(forest.roots) * (
            1 if self.model.neighborhood.is_planar else FREE_TREE_COST
        )
        planes = self._address(slice(i, i + 1)) if len(self.scores) > 1 else self.planes
        depth, height, width = (1, *cells.shape)[-3:]
        n_threads = count_threads(
            self.n_jobs, depth * height * width * cost / THREAD_VOTES
        )
        n_across = max(width // max(planes.block_size // height, MIN_WIDTH), 1)
        wide = math.ceil(width / n_across)
        tall = min(
            max(planes.block_size // wide, 1), math.ceil(depth * height / n_threads)
        )

        def run(block: Region) -> None:
            *slices, rows, cols = (
                at.astype("i4") for at in map(np.arange, *block, strict=True)
            )
            rows, cols = step * rows, step * cols
            if slices:
                rows = np.add.outer(slices[0] * self._grids[i][1], rows).ravel()
            function(block, planes.at(rows.repeat(len(cols)), np.tile(cols, len(rows))))

        sides = max(tall // height, 1), tall, wide
        thread_map(run, cells.split(sides[-len(cells.shape) :]), n_threads)
