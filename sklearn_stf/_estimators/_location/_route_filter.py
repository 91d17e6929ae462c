"""A hidden Markov model of a camera's place and pace along a route."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..._utils import Record


class RouteFilter(Record):
    """Turns the probabilities of lone frames into those given all frames so far."""

    # In places a frame, and how common each is. Most passes go as the first did.
    paces: tuple[float, ...] = (0, 0.5, 1, 1.5, 2, 3)
    pace_odds: tuple[float, ...] = (1, 1, 8, 1, 1, 0.5)
    # The chances, for each frame, of a new pace, of a step that is one place longer
    # (or shorter) than the pace, and of being anywhere at all.
    switch: float = 0.003
    slip: float = 0.05
    jump: float = 0.03
    blur: float = 0.25  # the chance that a frame looks like the next (or last) place
    doubt: float = 0.01  # added over all places, so that no frame rules one out
    power: float = 0.5  # of the probabilities, as successive frames err alike
    novelty: float = 0.05  # one less the correlation, from which a frame is wholly new

    def _is_valid(self) -> bool:
        return (
            len(self.paces) == len(self.pace_odds)
            and 0 <= min(self.paces) <= max(self.paces) <= 2**6
            and min(self.pace_odds) > 0
            and max(self.switch, 2 * self.slip, 2 * self.blur, self.power) <= 1
        )

    def run(self, rows: Iterable[np.ndarray], n_places: int) -> Iterator[np.ndarray]:
        """Yield a belief for each row of probabilities, before taking the next."""
        prior = np.divide(self.pace_odds, sum(self.pace_odds))[:, None]
        belief = moved = anywhere = prior * np.full(n_places, 1 / n_places)
        steps, last = self._steps(), np.zeros(n_places)
        for proba in rows:
            # A view that has not changed is neither a step nor more evidence. Else a
            # camera that stands still would grow sure of one frame's mistake.
            profile = _profile(proba)
            news = min(max(1 - (profile * last).sum(), 0) / self.novelty, 1)
            last = profile

            likelihood = _spread(proba, _around(self.blur)) + self.doubt / n_places
            belief = (1 - news) * belief + news * moved
            belief *= likelihood ** (news * self.power)
            belief /= belief.sum()
            yield belief.sum(axis=0)

            paced = (1 - self.switch) * belief + self.switch * prior * belief.sum(0)
            moved = (
                np.array([*map(_spread, paced, steps, strict=True)])
                + self.jump * anywhere
            )

    def _steps(self) -> list[np.ndarray]:
        """Return, for each pace, the chances of a step of -1, 0, 1, ... places."""
        lengths = np.arange(max(self.paces) + 1)
        shares = np.maximum(1 - abs(lengths - np.array(self.paces)[:, None]), 0)
        return [np.convolve(each, _around(self.slip)) for each in shares]


def _around(chance: float) -> np.ndarray:
    return np.array([chance, 1 - 2 * chance, chance])


def _spread(mass: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Move mass by -1, 0, 1, ... places. What leaves the route is lost."""
    return np.convolve(mass, chances)[1 : len(mass) + 1]


def _profile(proba: np.ndarray) -> np.ndarray:
    """Standardise log-probabilities, so that a dot product is a correlation."""
    tiny = np.finfo(float).eps
    logs = np.log(np.maximum(proba / proba.max(), tiny))
    logs -= logs.mean()
    return logs / (np.sqrt(np.square(logs).sum()) + tiny)
