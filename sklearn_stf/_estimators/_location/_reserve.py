"""The first images of a forest, kept so that it can be grown anew on more."""

from typing import Self

import numpy as np

from ..._utils import Record

ENOUGH = 256  # images: trees that were grown on so many serve for any further ones
GROWTH = 1.5  # regrowing at each such multiple costs, in all, three fits


class Reserve(Record):
    """The ``planes`` of all images as they were read, and their places."""

    planes: np.ndarray
    places: np.ndarray
    n_learned: int  # the images that the trees were grown on

    def _is_valid(self) -> bool:
        return (
            (self.planes.dtype, self.planes.ndim) == (np.uint8, 5)
            and self.places.dtype == np.int32
            and self.places.shape == self.planes.shape[1:2]
        )

    @classmethod
    def keep(cls, planes: np.ndarray, places: np.ndarray) -> Self | None:
        """Copy what trees are about to be grown on, unless it is enough."""
        return cls(planes.copy(), places, len(places)) if len(places) < ENOUGH else None

    def add(self, planes: np.ndarray, old: np.ndarray, new: np.ndarray) -> Self:
        """Add images of the places ``new``, and renumber the ``old``."""
        places = np.concatenate([old[self.places], new], dtype=np.int32)
        return type(self)(np.hstack([self.planes, planes]), places, self.n_learned)

    def fits(self, shape: tuple[int, ...], n_places: int) -> bool:
        """Tell whether one image's planes have ``shape``, and all places are there."""
        known = np.unique(self.places)
        is_whole = np.array_equal(known, np.arange(n_places))
        return is_whole and self.planes[:, :1].shape == shape

    @property
    def is_due(self) -> bool:
        return len(self.places) >= GROWTH * self.n_learned
