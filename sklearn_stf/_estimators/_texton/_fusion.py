"""The training of a network's head, and of its blend with each stage of trees."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from ..._data import Region
from ..._utils import thread_map
from ._auto_context import AutoContext
from ._balance import N_JUDGED, search_offsets
from ._blend import Blend, as_logs, as_proba
from ._cells import LabelledCells
from ._crops import TrainingCrop
from ._folds import BLOCK
from ._head import Head
from ._runner import StageRunner

SHARPNESS = 2  # the power of the trees' probabilities, where they stand in for labels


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
        self._scores: list[np.ndarray] = []

    def blend(self, model: AutoContext, runner: StageRunner) -> AutoContext:
        """Blend the held-out scores in ``runner``, and return the model that does so."""
        cells, stage, params = self._cells, model.stages[-1], self._params
        if (head := model.head) is None:
            head = self._fit_head(model, runner)
            self._scores = thread_map(
                lambda crop: head.score(crop.patches, crop.folds),
                self._crops,
                params.n_jobs,
            )
        chosen, classes = cells.draw(N_JUDGED, self._rng)
        trees, own = (cells.take(maps, chosen) for maps in (runner.scores, self._scores))
        n_places = cells.count_places([BLOCK])[0]
        blend = Blend.fit(np.array([as_logs(stage, trees), own]), classes, n_places)
        if params.balance == "iou" and len(model.stages) == params.n_stages:
            scores = blend.apply(stage, trees, own)
            blend = replace(blend, offsets=search_offsets(scores, classes, cells.counts))
        for k, scores in enumerate(self._scores):
            runner.scores[k] = blend.apply(stage, runner.scores[k], scores)
        return replace(model, head=head, blends=(*model.blends, blend))

    def _fit_head(self, model: AutoContext, runner: StageRunner) -> Head:
        def collect(k: int) -> tuple[np.ndarray, ...]:
            crop = self._crops[k]
            votes = crop.patches.gather(self._votes(model, runner, k))
            is_used = votes.any(axis=(1, 2, 3))
            features = crop.patches.features.reshape(len(votes), -1)
            folds = crop.patches.folds(crop.folds).ravel()
            return features[is_used], votes[is_used], folds[is_used]

        parts = thread_map(collect, range(len(self._crops)), self._params.n_jobs)
        features, votes, folds = map(np.concatenate, zip(*parts, strict=True))
        return Head.fit(features, votes, folds, self._rng)

    def _votes(self, model: AutoContext, runner: StageRunner, k: int) -> np.ndarray:
        """Return what each cell of a crop teaches about each class."""
        classes = self._crops[k].classes[..., None]
        labelled = (classes == np.arange(model.n_classes)).astype(np.float32)
        if self._params.are_dense:
            return labelled * self._cells.weights.astype(np.float32)
        # Scribbles touch few patches, and keep away from borders. The trees fill in.
        logs = as_logs(model.stages[-1], runner.scores[k])
        return np.where(classes < 0, as_proba(SHARPNESS * logs), labelled)
