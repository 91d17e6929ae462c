"""Matching each cell of a query to its like in a reference, wherever that lies."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..._utils import Record
from ._places import append_places, has_all_places

MIN_CHANNELS = 32  # with fewer, a cell has its like in almost any image


class CellMatcher(Record):
    """The ``cells`` (n_images, n_cells, n_channels) of references, and their places.

    Trees compare boxes at fixed positions, which another viewpoint defeats. A network's
    features tell what a cell shows well enough to find it anywhere in the frame.
    """

    mean: np.ndarray
    deviation: np.ndarray
    cells: np.ndarray
    summaries: np.ndarray  # the mean direction of each image's cells
    places: np.ndarray
    step: int = 2  # cells between those that are kept
    # The places that are matched: by their summaries, and by the trees' votes.
    n_alike: int = 24
    n_voted: int = 8
    common: float = 0.3  # the share removed of an image's mean, which the season shifts
    weight: float = 250  # of a match, beside the log-odds so far
    temper: float = 0.7  # of their sum, since both rest on the same maps

    def _is_valid(self) -> bool:
        n_images, _, n_channels = self.cells.shape
        return bool(
            self.mean.shape == self.deviation.shape == (n_channels,)
            and self.summaries.shape == (n_images, n_channels)
            and (self.places.dtype, self.places.shape) == (np.int32, (n_images,))
            and (self.deviation > 0).all()
        )

    @classmethod
    def learn(cls, planes: np.ndarray, places: np.ndarray) -> Self | None:
        """Keep the smallest boxes of planes as they were read, if they tell enough."""
        if planes.shape[-1] < MIN_CHANNELS:
            return None
        cells = _thin(planes, cls.step)
        some = cells[:: len(cells) // 256 + 1].astype(np.float32)
        mean, deviation = some.mean(axis=(0, 1)), some.std(axis=(0, 1)) + 1
        blank = cls(mean, deviation, cells[:0], some[:0, 0], places[:0])
        return blank.add(planes, places[:0], places)

    def add(self, planes: np.ndarray, old: np.ndarray, new: np.ndarray) -> Self:
        """Add images of the places ``new``, and renumber the ``old``."""
        cells = _thin(planes, self.step)
        return replace(
            self,
            cells=np.concatenate([self.cells, cells]),
            summaries=np.vstack([self.summaries, *map(self._summarize, cells)]),
            places=append_places(self.places, old, new),
        )

    def fits(self, n_channels: int, n_places: int) -> bool:
        return len(self.mean) == n_channels and has_all_places(self.places, n_places)

    def retrieve(self, planes: np.ndarray) -> list[np.ndarray]:
        """Return the places whose summaries are most like each image's."""
        rankings = map(self._rank, _thin(planes, self.step))
        return [self.places[ranking[: self.n_alike]] for ranking in rankings]

    def rerank(self, planes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Raise the log-odds of each image's places by how well their cells match."""
        matches = np.array(
            [*map(self._match, _thin(planes, self.step), scores, strict=True)]
        )
        return self.temper * (scores + self.weight * matches)

    def _rank(self, cells: np.ndarray) -> np.ndarray:
        """Return each place's reference with the closest summary, closest first."""
        likeness = np.einsum("ij,j", self.summaries, self._summarize(cells))
        ranked = np.argsort(-likeness, kind="stable")
        return ranked[np.sort(np.unique(self.places[ranked], return_index=True)[1])]

    def _match(self, cells: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Match a shortlist of places. The others count as the worst of it."""
        ranking = self._rank(cells)
        voted = np.argsort(-votes, kind="stable")[: self.n_voted]
        is_chosen = np.isin(self.places[ranking], voted)
        is_chosen[: self.n_alike] = True
        chosen = ranking[is_chosen]
        references = self._directions(self.cells[chosen], self.common)
        cosines = references @ self._directions(cells, self.common).T
        best = cosines.max(axis=1)
        # A few close and mutual matches say more than many loose ones.
        back = np.take_along_axis(cosines.argmax(axis=2), cosines.argmax(axis=1), 1)
        found = (best**3 * (back == np.arange(len(cells)))).mean(axis=1)
        matches = np.full(len(votes), found.min())
        matches[self.places[chosen]] = found
        return matches

    def _summarize(self, cells: np.ndarray) -> np.ndarray:
        return _unit(self._directions(cells, 0).mean(axis=0))

    def _directions(self, cells: np.ndarray, common: float) -> np.ndarray:
        scores = (cells - self.mean) / self.deviation
        return _unit(scores - common * scores.mean(axis=-2, keepdims=True))


def _thin(planes: np.ndarray, step: int) -> np.ndarray:
    kept = planes[-1, :, ::step, ::step]
    return kept.reshape(len(kept), -1, kept.shape[-1])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)
