"""Checking the trees' answer against the reference images themselves."""

from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._utils import Record


class Gallery(Record):
    """A thumbnail (height, width, n_channels) of each reference, and its place.

    Votes only rank the places. A correlation with one reference says how alike the
    two are, whatever other places there may be.
    """

    thumbnails: np.ndarray
    places: np.ndarray
    step: int = 2  # cells between those that are kept, as neighbouring boxes overlap
    n_parts: int = 2  # down and across; each is aligned alone, to allow for parallax
    # How far a part may move, in shares of the frame.
    tilt: float = 0.08
    pan: float = 0.3
    n_checked: int = 3  # of the places with the most votes
    upright: float = 0.5  # the share of each column's mean that is removed

    def _is_valid(self) -> bool:
        return (
            (self.thumbnails.dtype, self.thumbnails.ndim) == (np.uint8, 4)
            and self.places.dtype == np.int32
            and self.places.shape == self.thumbnails.shape[:1]
            and max(self.tilt, self.pan) <= 1
        )

    @classmethod
    def learn(cls, planes: np.ndarray, places: np.ndarray) -> Self:
        """Keep the largest boxes of normalised planes."""
        return cls(planes[0, :, :: cls.step, :: cls.step].copy(), places)

    def add(self, planes: np.ndarray, old: np.ndarray, new: np.ndarray) -> Self:
        """Add images of the places ``new``, and renumber the ``old``."""
        kept = planes[0, :, :: self.step, :: self.step]
        return replace(
            self,
            thumbnails=np.concatenate([self.thumbnails, kept]),
            places=np.concatenate([old[self.places], new], dtype=np.int32),
        )

    def fits(self, image_shape: tuple[int, ...], n_places: int) -> bool:
        kept = np.empty(image_shape, bool)[:: self.step, :: self.step]
        return self.thumbnails.shape[1:] == kept.shape and np.array_equal(
            np.unique(self.places), np.arange(n_places)
        )

    def match(self, planes: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Correlate each image with the closest reference of its likeliest places."""
        shortlists = np.argsort(-votes, kind="stable")[:, : self.n_checked]
        return np.array([*map(self._match, planes[0], shortlists)])

    def _match(self, image: np.ndarray, places: np.ndarray) -> float:
        references = self._center(self.thumbnails[np.isin(self.places, places)])
        height, width = image.shape[:2]
        margins = [(round(self.tilt * height),), (round(self.pan * width),), (0,)]
        shifted = sliding_window_view(np.pad(self._center(image), margins), image.shape)
        shifted = shifted[:, :, 0, :: self.step, :: self.step]
        correlations = []
        for part in product(*map(self._cut, references.shape[1:3])):
            known = references[:, *part].reshape(len(references), -1)
            asked = shifted[:, :, *part].reshape(-1, known.shape[1])
            squares = [np.einsum("ij,ij->i", each, each) for each in (asked, known)]
            cosines = asked @ known.T / np.sqrt(np.outer(*squares) + 1)
            correlations.append(cosines.max(axis=0))
        return np.mean(correlations, axis=0).max()

    def _center(self, images: np.ndarray) -> np.ndarray:
        """Weaken what spans the frame, such as a horizon, which many places share."""
        centred = images - images.mean(axis=-2, keepdims=True)
        centred -= self.upright * centred.mean(axis=-3, keepdims=True)
        return np.rint(centred)  # whole numbers sum to the same in any order

    def _cut(self, size: int) -> list[slice]:
        ends = np.unique(np.arange(self.n_parts + 1) * size // self.n_parts)
        return [*map(slice, ends[:-1], ends[1:])]
