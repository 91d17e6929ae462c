"""All that a location forest learns from its images' planes, and how it answers."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import hstack

from ..._features import UNSHIFTED, ImageGrid
from ..._utils import Record, batches, check_result_size, thread_map
from .._whole_images import check_nodes
from ._contrast import ContrastNormalizer
from ._detail import DetailGauge
from ._gallery import Gallery
from ._matcher import CellMatcher
from ._panning import JITTERS, Panning
from ._training import CHUNK, References, count_trees, fill_leaves, grow_forest
from ._votes import Tally, Voters, Votes

TINY = 1e-300  # in place of no vote at all, which has no logarithm


class Recognizer(Record):
    """Trees that vote for places, and the parts that prepare and check their votes."""

    grid: ImageGrid
    votes: Votes
    normalizer: ContrastNormalizer | None
    detail: DetailGauge | None
    gallery: Gallery | None
    matcher: CellMatcher | None
    panning: Panning | None
    reorders: bool  # whether the votes only make a shortlist for the gallery

    @classmethod
    def learn(
        cls, grid: ImageGrid, planes: np.ndarray, places: np.ndarray, params: Any
    ) -> Self:
        """Learn with a forest's ``params``. To save memory, overwrite ``planes``."""
        # A table's one pixel has neither surroundings nor room to move.
        normalize = params.normalize and grid.side > 1
        augment = params.augment and grid.side > 1
        by_margin = params.voting == "margin"
        reorders = bool(normalize and augment and by_margin)
        n_trees = count_trees(params.n_estimators, len(places), reorders)
        # Each place has about a vote of four bytes in each tree.
        check_result_size((places.max() + 1, n_trees), "i4", "the votes")

        normalizer = detail = gallery = matcher = panning = None
        channels = np.arange(planes.shape[-1])
        if normalize:
            normalizer = ContrastNormalizer.learn(planes)
            channels = normalizer.channels
            detail = DetailGauge.learn(planes, channels)
            matcher = CellMatcher.learn(planes, places)
            _normalize_in_place(normalizer, planes, params.n_jobs)
            gallery = Gallery.learn(planes, places)
            gallery = gallery.for_rich_maps() if matcher else gallery
        if augment:
            panning = Panning.for_shortlist(n_trees) if reorders else Panning()
        references = References(grid, planes, places, _jitters(panning))
        forest = grow_forest(references, channels, n_trees, params)
        voters = Voters(forest, by_margin, firm_only=reorders)
        tallies = fill_leaves(voters, references, Tally.pack, params.n_jobs)
        votes = Votes.weigh(voters, tallies)
        return cls(grid, votes, normalizer, detail, gallery, matcher, panning, reorders)

    def add(
        self, planes: np.ndarray, old: np.ndarray, new: np.ndarray, n_jobs: int | None
    ) -> Self:
        """Add images of the places ``new``, and renumber the ``old``."""
        matcher = self.matcher and self.matcher.add(planes, old, new)
        if self.normalizer:
            _normalize_in_place(self.normalizer, planes, n_jobs)
        added, places = np.unique(new, return_inverse=True)
        references = References(self.grid, planes, places, _jitters(self.panning))
        tallies = fill_leaves(self.votes.voters, references, lambda t: t, n_jobs)
        return replace(
            self,
            votes=self.votes.add(hstack(tallies, format="csr"), old, added),
            gallery=self.gallery and self.gallery.add(planes, old, new),
            matcher=matcher,
        )

    def check(self, n_channels: int, n_places: int) -> None:
        """Raise `ValueError` if the parts do not fit each other."""
        check_nodes(self.grid, self.votes.voters.forest.nodes, n_channels)
        shape = self.grid.planes_shape(1, n_channels)
        if (
            self.votes.n_places != n_places
            or (self.normalizer and self.normalizer.background.shape != shape)
            or (self.detail and len(self.detail.weights) != n_channels)
            or (self.gallery and not self.gallery.fits(shape[2:], n_places))
            or (self.matcher and not self.matcher.fits(n_channels, n_places))
        ):
            raise ValueError("The places or the background do not fit the trees.")

    def probabilities(self, planes: np.ndarray) -> np.ndarray:
        scores = self._log_odds(planes, self._normalize(planes))
        scores -= scores.max(axis=1, keepdims=True)
        odds = np.exp(self._trust(planes)[:, None] * scores)
        if self.normalizer:  # which would make a pattern of the background
            odds[(planes == planes[:, :, :1, :1]).all(axis=(0, 2, 3, 4))] = 1
        return odds / odds.sum(axis=1, keepdims=True)

    def familiarity(self, planes: np.ndarray) -> np.ndarray:
        if self.gallery is None:
            return self.probabilities(planes).max(axis=1)
        normalized = self._normalize(planes)
        likeliest = self._log_odds(planes, normalized).argmax(axis=1)
        likeness = self.gallery.likeness(normalized, likeliest)
        # However plain a frame is, a near copy of a reference is no accident.
        return likeness * np.maximum(
            self._trust(planes), np.square(np.square(likeness))
        )

    def _normalize(self, planes: np.ndarray) -> np.ndarray:
        return self.normalizer(planes) if self.normalizer else planes

    def _trust(self, planes: np.ndarray) -> np.ndarray:
        return self.detail(planes) if self.detail else np.ones(planes.shape[1])

    def _log_odds(self, planes: np.ndarray, normalized: np.ndarray) -> np.ndarray:
        if self.panning:
            votes = self.panning.poll(self.votes, self.grid, normalized)
        else:
            votes = self.votes.poll(
                self.votes.voters.view(self.grid, normalized, UNSHIFTED)
            )
        scores = self.votes.sharpness * np.log(votes + TINY)
        if self.gallery and self.reorders:
            alike = self.matcher.retrieve(planes) if self.matcher else None
            scores = self.gallery.rerank(normalized, scores, alike)
        return self.matcher.rerank(planes, scores) if self.matcher else scores


def _jitters(panning: Panning | None) -> np.ndarray:
    return JITTERS if panning else UNSHIFTED


def _normalize_in_place(
    normalizer: ContrastNormalizer, planes: np.ndarray, n_jobs: int | None
) -> None:
    def normalize(which: slice) -> None:
        planes[:, which] = normalizer(planes[:, which])

    thread_map(normalize, batches(planes.shape[1], CHUNK), n_jobs)
