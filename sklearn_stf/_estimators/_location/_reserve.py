"""The first images of a forest, kept so that it can be grown anew on more."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..._data import ValueRange
from ..._utils import Record
from ._places import append_places, has_all_places

MIN_FINAL = 256  # images: trees that were grown on so many serve for any further ones
REGROWTH = (
    1.5  # regrowing at each such multiple of the images costs, in all, three fits
)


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
        """Copy what trees are about to be grown on, unless they will be final."""
        is_final = len(places) >= MIN_FINAL and places.any()
        return None if is_final else cls(planes.copy(), places, len(places))

    def add(self, planes: np.ndarray, old: np.ndarray, new: np.ndarray) -> Self:
        """Add images of the places ``new``, and renumber the ``old``."""
        planes = np.hstack([self.planes, planes])
        return replace(self, planes=planes, places=append_places(self.places, old, new))

    def rescale(self, old: ValueRange, new: ValueRange) -> Self:
        """Put the planes on another range, which outdates the trees."""
        if new is old:
            return self
        shares = (np.linspace(old.low, old.high, 256) - new.low) / (new.high - new.low)
        table = np.rint(255 * shares).astype(np.uint8)
        planes = table[self.planes, np.arange(new.n_channels)]
        return replace(self, planes=planes, n_learned=0)

    def fits(self, shape: tuple[int, ...], n_places: int) -> bool:
        """Tell whether one image's planes have ``shape``, and all places are there."""
        return (
            has_all_places(self.places, n_places) and self.planes[:, :1].shape == shape
        )

    @property
    def is_due(self) -> bool:
        return len(self.places) >= REGROWTH * self.n_learned
