"""Checking the trees' answer against the reference images themselves."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..._features._products import row_products
from ..._utils import Record, batches
from ._alignment import Aligner
from ._places import append_places, has_all_places

FULL_SIZE = 1024  # values in a thumbnail: a correlation of fewer is less evidence
BATCH = 256  # references that are worked on together


class Gallery(Record):
    """A thumbnail of each reference, and its place.

    Votes only rank the places. A correlation with one reference says how alike the
    two are, whatever other places there may be, and allows for parallax.
    """

    aligner: Aligner
    thumbnails: np.ndarray
    places: np.ndarray
    n_checked: int = 64  # of the places with the most votes
    n_aligned: int = 2  # of a place's references, chosen as they lie
    weight: float = 150  # of a correlation, beside the logarithm of the votes' odds
    vote_weight: float = 1
    temper: float = 0.3  # of their sum, since both rest on the same boxes
    luck: float = 0.08  # about what aligning adds to a correlation by chance

    def _is_valid(self) -> bool:
        return (
            (self.thumbnails.dtype, self.thumbnails.ndim) == (np.int8, 3)
            and self.places.dtype == np.int32
            and self.places.shape == self.thumbnails.shape[:1]
        )

    @classmethod
    def learn(cls, planes: np.ndarray, places: np.ndarray) -> Self:
        """Keep the largest boxes of normalised planes."""
        aligner = Aligner(*planes.shape[2:4])
        thumbnails = _shrink(aligner, planes)
        share = min(thumbnails[0].size / FULL_SIZE, 1)
        temper = 1 / (1 + share * (1 / cls.temper - 1))  # none, where votes stand alone
        return cls(
            aligner, thumbnails, places, weight=share * cls.weight, temper=temper
        )

    def for_rich_maps(self) -> Self:
        """Trust the trees less: among many channels, their few probes see little."""
        return replace(self, n_checked=256, vote_weight=0.3)

    def add(self, planes: np.ndarray, old: np.ndarray, new: np.ndarray) -> Self:
        """Add images of the places ``new``, and renumber the ``old``."""
        return replace(
            self,
            thumbnails=np.concatenate([self.thumbnails, _shrink(self.aligner, planes)]),
            places=append_places(self.places, old, new),
        )

    def fits(self, image_shape: tuple[int, ...], n_places: int) -> bool:
        aligner, blank = self.aligner, np.zeros((1, *image_shape), np.uint8)
        return (
            (aligner.height, aligner.width) == image_shape[:2]
            and self.thumbnails.shape[1:] == aligner.shrink(blank).shape[1:]
            and has_all_places(self.places, n_places)
        )

    def rerank(
        self, planes: np.ndarray, scores: np.ndarray, others: list[np.ndarray] | None
    ) -> np.ndarray:
        """Raise the log-odds of each image's likeliest places, and of ``others``."""
        scores, n = self.vote_weight * scores, min(self.n_checked, scores.shape[1])
        for i, (image, own) in enumerate(zip(planes[0], scores, strict=True)):
            best = np.flatnonzero(own >= np.partition(own, -n)[-n])
            best = best[np.argsort(-own[best], kind="stable")[:n]]
            shortlist = np.union1d(best, others[i]) if others else np.sort(best)
            aligned, _ = self._match(image, shortlist)
            own[shortlist] += self.weight * (aligned - aligned.min())
        return self.temper * scores

    def likeness(self, planes: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Correlate each image with the closest reference of one place."""
        aligned, unshifted = np.hstack(
            [*map(self._match, planes[0], places[:, None], strict=True)]
        )
        return np.maximum(aligned - self.luck, unshifted).clip(0)

    def _match(self, image: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return the best correlations with a reference of each of sorted places."""
        is_wanted = np.zeros(len(self.places), bool)
        is_wanted[places] = True
        chosen = np.flatnonzero(is_wanted[self.places])
        if len(chosen) > len(places):
            chosen = self._closest(image, chosen)
        chosen = chosen[self.places[chosen].argsort(kind="stable")]
        found = self.aligner.correlate(image, self.thumbnails[chosen])
        return np.maximum.reduceat(found, self.places[chosen].searchsorted(places), 1)

    def _closest(self, image: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Keep a few references of each place, so that many cost little more."""
        flat = self.aligner.shrink(image[None]).reshape(1, -1).astype(np.int16)
        rows = self.thumbnails.reshape(len(self.places), -1)
        parts = (
            rows[chosen[run]].astype(np.int16) for run in batches(len(chosen), BATCH)
        )
        products = np.hstack([row_products(flat, part)[0] for part in parts])
        chosen = chosen[np.lexsort([-products, self.places[chosen]])]
        owners = self.places[chosen]
        return chosen[
            np.arange(len(chosen)) - owners.searchsorted(owners) < self.n_aligned
        ]


def _shrink(aligner: Aligner, planes: np.ndarray) -> np.ndarray:
    runs = batches(planes.shape[1], BATCH)
    return np.vstack([aligner.shrink(planes[0, run]) for run in runs])
