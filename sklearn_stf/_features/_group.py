"""What a kind of feature must tell about itself."""

from dataclasses import field
from typing import Self

import numpy as np

from .._data import Survey
from .._utils import Record
from ._tile import Tile

CUES: dict[str, type[Cue]] = {}
BRIGHTNESS = "brightness"  # the measure that a change of light or of gain shifts


class FeatureGroup(Record):
    """Planes of bytes on a grid of ``step`` pixels, a multiple of the trees' stride.

    A change to a group's arithmetic raises the default of its ``version``, and keeps
    the old arithmetic for stored models, which have the old number.
    """

    step: int
    version: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        if self.version > type(self).version:
            raise ValueError(f"{type(self).__name__} has no version {self.version}.")
        super().__post_init__()

    @property
    def names(self) -> list[str]:
        raise NotImplementedError

    @property
    def measures(self) -> list[str]:
        """What each plane measures. Planes that measure the same can be compared."""
        return self.names

    @property
    def reach(self) -> float:
        """How many pixels beyond a cell affect it; infinite if the whole image does."""
        return 0

    @property
    def depth(self) -> int:
        """How many slices beyond a cell affect it."""
        return 0

    @property
    def share(self) -> float:
        """How often splits try this group. By default, each plane counts as one."""
        return len(self.names)


class Cue(FeatureGroup):
    """A group that is computed from the image. Its name, in lower case, selects it."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        CUES[cls.__name__.lower()] = cls

    @classmethod
    def plan(cls, survey: Survey, stride: int) -> Self | None:
        """Return the group for such images and cells, or None if it does not apply."""
        return cls(stride)

    @classmethod
    def is_default(cls, survey: Survey, stride: int, are_scenes: bool) -> bool:
        """Tell whether ``cues="auto"`` takes it. Scenes are many, and framed alike."""
        return True

    def compute(self, tile: Tile) -> np.ndarray:
        """Return uint8 (h, w, len(names)), in cells of ``step`` from the corner on."""
        raise NotImplementedError

    def compute_slices(self, tile: Tile) -> np.ndarray:
        """Do the same for the tile of a volume: by default, for each slice alone."""
        return np.array([self.compute(each) for each in tile.slices()])
