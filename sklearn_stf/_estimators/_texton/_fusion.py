"""The training of a network's head, and of its blend with each stage of trees."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._data import Region
from ..._utils import thread_map
from ._auto_context import AutoContext
from ._balance import N_JUDGED, search_offsets
from ._blend import Blend, as_logs
from ._cells import LabelledCells, take_cells
from ._crops import TrainingCrop
from ._folds import BLOCK
from ._head import Head
from ._runner import StageRunner

SCRIBBLE_ODDS = 0.3  # the weight of all scribbles, against all that the trees fill in
BLOCKS = np.array([(2**12, BLOCK, BLOCK)])  # those of the folds, through all slices


class Fusion:
    """Lets a head vote on the training crops, each time that a stage is grown."""

    def __init__(
        self,
        crops: list[TrainingCrop],
        cells: LabelledCells,
        params: Any,
        rng: Generator,
    ) -> None:
        self._crops, self._cells, self._params, self._rng = crops, cells, params, rng
        self._maps: list[np.ndarray] = []

    def blend(self, model: AutoContext, runner: StageRunner) -> AutoContext:
        """Blend the held-out scores in ``runner``; return the model that does so."""
        stage, params = model.stages[-1], self._params
        head = model.head or self._fit_head(model, runner)
        chosen, classes = self._cells.draw(N_JUDGED, self._rng)
        where = self._cells.locate(chosen)
        trees, own = (take_cells(maps, *where) for maps in (runner.scores, self._maps))
        n_places = self._cells.count_places(BLOCKS)[0]
        blend = Blend.fit(
            as_logs(stage, trees), own, classes, n_places, params.are_dense
        )
        if params.balance == "iou" and len(model.stages) == params.n_stages:
            scores, areas = blend.apply(stage, trees, own), self._cells.counts
            offsets = search_offsets(scores, classes, areas, model.n_axes)
            blend = replace(blend, offsets=offsets)
        for k, proba in enumerate(self._maps):
            runner.scores[k] = blend.apply(stage, runner.scores[k], proba)
        return replace(model, head=head, blends=(*model.blends, blend))

    def _fit_head(self, model: AutoContext, runner: StageRunner) -> Head:
        """Fit the head, and keep its held-out maps."""
        crops, n_jobs = self._crops, self._params.n_jobs

        def collect(k: int) -> tuple[np.ndarray, ...]:
            patches = crops[k].patches
            votes = patches.tally(*self._lessons(model, runner, k), model.n_classes)
            features = patches.features.reshape(len(votes), -1)
            is_used = votes.any(axis=(1, 2, 3))
            folds = patches.folds(crops[k].folds).ravel()
            return features[is_used], votes[is_used], folds[is_used]

        parts = zip(*thread_map(collect, range(len(crops)), n_jobs), strict=True)
        features, votes, folds = map(np.concatenate, parts)
        head = Head.fit(features, votes, folds, self._rng)
        self._maps = thread_map(lambda c: head.score(c.patches, c.folds), crops, n_jobs)
        return head

    def _lessons(
        self, model: AutoContext, runner: StageRunner, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the class that each cell of a crop teaches, and its weight."""
        classes = self._crops[k].classes
        is_labelled = classes >= 0
        if self._params.are_dense:
            return classes.clip(0), self._cells.weights[classes] * is_labelled
        # Scribbles touch few patches, and keep away from borders: all trees fill in.
        held_out, runner.scores[k] = runner.scores[k], None
        runner.run(k, model.stages[0], None, None, Region.whole(classes.shape))
        guesses, runner.scores[k] = runner.scores[k].argmax(axis=-1), held_out
        weight = max(SCRIBBLE_ODDS * classes.size / max(int(is_labelled.sum()), 1), 1)
        return np.where(is_labelled, classes, guesses), np.where(is_labelled, weight, 1)
