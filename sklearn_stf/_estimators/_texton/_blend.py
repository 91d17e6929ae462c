"""How much the trees count, and how much the network's head."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..._trees._leaves import softmax
from ..._utils import Record
from ._stage import Stage

EVEN = np.array([0.5, 0.5])  # the powers that few labels leave almost as they are
PRIOR_PLACES = 20
MAX_POWER = 2
FLOOR = 1 / 512  # half the least probability that a leaf can hold


class Blend(Record):
    """A product of the trees' and the head's probabilities, each to a power."""

    trees: float
    head: float
    offsets: np.ndarray  # added to each class's score

    def _is_valid(self) -> bool:
        powers = self.trees, self.head
        return all(0 <= power <= MAX_POWER for power in powers) and bool(
            self.offsets.dtype == np.float32 and np.isfinite(self.offsets).all()
        )

    @classmethod
    def fit(cls, scores: np.ndarray, classes: np.ndarray, n_places: int) -> Self:
        """Minimise the log loss of held-out scores, given as (2, n_cells, n_classes)."""
        truth, pull = (np.arange(len(classes)), classes), PRIOR_PLACES / n_places

        def loss(powers: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(np.einsum("i,ijk", powers, scores), axis=1)
            errors, away = np.exp(logs), powers - EVEN
            errors[truth] -= 1
            slope = np.einsum("ijk,jk", scores, errors) / len(classes)
            return pull * away @ away / 2 - logs[truth].mean(), slope + pull * away

        found = minimize(loss, EVEN, jac=True, bounds=[(0, MAX_POWER)] * 2).x
        return cls(*found.round(2).tolist(), np.zeros(scores.shape[2], np.float32))

    def apply(self, stage: Stage, scores: np.ndarray, head: np.ndarray) -> np.ndarray:
        """Return the scores of a stage, of their own kind, once the head has voted."""
        blended = self.trees * as_logs(stage, scores) + self.head * head + self.offsets
        return blended if stage.vote_unit else as_proba(blended)


def as_logs(stage: Stage, scores: np.ndarray) -> np.ndarray:
    return scores if stage.vote_unit else np.log(scores + FLOOR)


def as_proba(logs: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(logs).reshape(-1, logs.shape[-1])
    return softmax(rows).reshape(logs.shape)
