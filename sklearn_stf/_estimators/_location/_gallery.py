"""Checking the trees' answer against the reference images themselves."""

from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._features._products import row_products
from ..._utils import Record, batches

CHUNK = 1024  # references that are worked on together


class Gallery(Record):
    """A thumbnail (height, width, n_channels) of each reference, and its place.

    Votes only rank the places. A correlation with one reference says how alike the
    two are, whatever other places there may be, and allows for parallax.
    """

    thumbnails: np.ndarray
    places: np.ndarray
    step: int = 2  # cells between those that are kept, as neighbouring boxes overlap
    n_parts: int = 2  # down and across; each is aligned alone
    # How far a part may move, in shares of the frame.
    tilt: float = 0.08
    pan: float = 0.3
    upright: float = 0.5  # the share of each column's mean that is removed
    n_checked: int = 16  # of the places with the most votes
    n_aligned: int = 2  # of a place's references, chosen as they lie
    weight: float = 50  # of a correlation, beside the logarithm of the votes' odds
    temper: float = 0.5  # of their sum, since both rest on the same boxes

    def _is_valid(self) -> bool:
        return (
            (self.thumbnails.dtype, self.thumbnails.ndim) == (np.int8, 4)
            and self.places.dtype == np.int32
            and self.places.shape == self.thumbnails.shape[:1]
            and max(self.tilt, self.pan) <= 1
        )

    @classmethod
    def learn(cls, planes: np.ndarray, places: np.ndarray) -> Self:
        """Keep the largest boxes of normalised planes."""
        blank = cls(np.empty((0, 0, 0, 0), np.int8), places[:0])
        return cls(blank._shrink(planes), places)

    def add(self, planes: np.ndarray, old: np.ndarray, new: np.ndarray) -> Self:
        """Add images of the places ``new``, and renumber the ``old``."""
        return replace(
            self,
            thumbnails=np.concatenate([self.thumbnails, self._shrink(planes)]),
            places=np.concatenate([old[self.places], new], dtype=np.int32),
        )

    def fits(self, image_shape: tuple[int, ...], n_places: int) -> bool:
        kept = np.empty(image_shape, bool)[:: self.step, :: self.step]
        return self.thumbnails.shape[1:] == kept.shape and np.array_equal(
            np.unique(self.places), np.arange(n_places)
        )

    def rerank(self, planes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Raise the log-odds of each image's likeliest places by their likeness."""
        scores, n = scores.copy(), min(self.n_checked, scores.shape[1])
        for image, own in zip(planes[0], scores, strict=True):
            shortlist = np.flatnonzero(own >= np.partition(own, -n)[-n])
            shortlist = np.sort(
                shortlist[np.argsort(-own[shortlist], kind="stable")[:n]]
            )
            found = self._match(image, shortlist)
            own[shortlist] += self.weight * (found - found.min())
        return self.temper * scores

    def likeness(self, planes: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Correlate each image with the closest reference of one place."""
        return np.hstack([*map(self._match, planes[0], places[:, None])])

    def _match(self, image: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return the best correlation with a reference of each of sorted ``places``."""
        image = self._center(image).astype(np.int16)
        chosen = np.flatnonzero(np.isin(self.places, places))
        if len(chosen) > len(places):
            chosen = self._closest(image, chosen)
        found = self._align(image, self.thumbnails[chosen].astype(np.int16))
        best = np.full(len(places), -1.0)
        np.maximum.at(best, places.searchsorted(self.places[chosen]), found)
        return best

    def _closest(self, image: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Keep a few references of each place, so that many cost little more."""
        flat = image[:: self.step, :: self.step].reshape(1, -1).copy()
        rows = self.thumbnails.reshape(len(self.places), -1)
        parts = (
            rows[chosen[run]].astype(np.int16) for run in batches(len(chosen), CHUNK)
        )
        products = np.hstack([row_products(flat, part)[0] for part in parts])
        chosen = chosen[np.lexsort([-products, self.places[chosen]])]
        owners = self.places[chosen]
        return chosen[
            np.arange(len(chosen)) - owners.searchsorted(owners) < self.n_aligned
        ]

    def _align(self, image: np.ndarray, references: np.ndarray) -> np.ndarray:
        """Correlate each part of each reference with the image at its best shift."""
        height, width = image.shape[:2]
        margins = [(round(self.tilt * height),), (round(self.pan * width),), (0,)]
        padded = np.pad(image, margins)
        energy = np.einsum("hwc,hwc->hw", padded, padded, dtype=np.int64)
        kept = np.s_[:, :, :: self.step, :: self.step]
        shifted = sliding_window_view(padded, image.shape)[:, :, 0][kept]
        energies = sliding_window_view(energy, (height, width))[kept]
        correlations = []
        for part in product(*map(self._cut, references.shape[1:3])):
            known = np.ascontiguousarray(references[:, *part]).reshape(
                len(references), -1
            )
            asked = np.ascontiguousarray(shifted[:, :, *part]).reshape(
                -1, known.shape[1]
            )
            squares = np.outer(
                energies[:, :, *part].sum(axis=(2, 3)),
                np.einsum("ij,ij->i", known, known, dtype=np.int64),
            )
            cosines = row_products(asked, known) / np.sqrt(squares + 1)
            correlations.append(cosines.max(axis=0))
        return np.mean(correlations, axis=0)

    def _shrink(self, planes: np.ndarray) -> np.ndarray:
        kept = planes[0, :, :: self.step, :: self.step]
        return np.vstack([self._center(kept[run]) for run in batches(len(kept), CHUNK)])

    def _center(self, images: np.ndarray) -> np.ndarray:
        """Weaken what spans the frame, such as a horizon, which many places share."""
        centred = images - images.mean(axis=-2, keepdims=True)
        centred -= self.upright * centred.mean(axis=-3, keepdims=True)
        return np.rint(centred).clip(-127, 127).astype(np.int8)

    def _cut(self, size: int) -> list[slice]:
        ends = np.unique(np.arange(self.n_parts + 1) * size // self.n_parts)
        return [*map(slice, ends[:-1], ends[1:])]
