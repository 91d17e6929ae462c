"""How much the trees count, and how much the network's head."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..._trees._leaves import softmax
from ..._utils import Record
from ._stage import Stage

EVEN = np.array([0.5, 0.5])  # powers, which count as much as labels in so many places:
PRIOR_PLACES = 20
MAX_POWER = 2
# A head that mostly learned from the trees' guesses may sway them, but has no veto.
DOUBT, SCRIBBLE_DOUBT = 1e-4, 0.15
FLOOR = 1 / 512  # half the least probability that a leaf can hold


class Blend(Record):
    """A product of the trees' and the head's probabilities, each to a power."""

    trees: float
    head: float
    doubt: float  # added to the head's probabilities
    offsets: np.ndarray  # and to each class's score

    def _is_valid(self) -> bool:
        return (
            all(0 <= power <= MAX_POWER for power in (self.trees, self.head))
            and 0 < self.doubt <= 1
            and self.offsets.dtype == np.float32
            and bool(np.isfinite(self.offsets).all())
        )

    @classmethod
    def fit(
        cls,
        trees: np.ndarray,
        head: np.ndarray,
        classes: np.ndarray,
        n_places: int,
        is_dense: bool,
    ) -> Self:
        """Minimise the log loss of held-out cells, which lie in ``n_places`` blocks."""
        doubt = DOUBT if is_dense else SCRIBBLE_DOUBT
        scores = np.array([trees, _soften(head, doubt)])
        truth, pull = (np.arange(len(classes)), classes), PRIOR_PLACES / n_places

        def loss(powers: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(np.einsum("i,ijk", powers, scores), axis=1)
            errors, away = np.exp(logs), powers - EVEN
            errors[truth] -= 1
            slope = np.einsum("ijk,jk", scores, errors) / len(classes)
            return pull * away @ away / 2 - logs[truth].mean(), slope + pull * away

        powers = minimize(loss, EVEN, jac=True, bounds=[(0.01, MAX_POWER)] * 2).x
        if not is_dense:  # scribbles lie on easy pixels, and would make both too sure
            powers /= powers.sum()
        first, second = powers.round(2).tolist()
        return cls(first, second, doubt, np.zeros(trees.shape[1], np.float32))

    def apply(self, stage: Stage, scores: np.ndarray, head: np.ndarray) -> np.ndarray:
        """Return the scores of a stage, of their own kind, once the head has voted."""
        logs = self.trees * as_logs(stage, scores) + self.offsets
        logs += self.head * _soften(head, self.doubt)
        if stage.vote_unit:
            return logs
        return softmax(logs.reshape(-1, logs.shape[-1])).reshape(logs.shape)


def as_logs(stage: Stage, scores: np.ndarray) -> np.ndarray:
    return scores if stage.vote_unit else np.log(scores + FLOOR)


def _soften(proba: np.ndarray, doubt: float) -> np.ndarray:
    return np.log(proba + np.float32(doubt), order="C")
