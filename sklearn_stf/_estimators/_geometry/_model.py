"""The packaged model: one forest finds the walls, and another the side they face.

No photo with labelled sides was at hand, so the second learned from rendered streets.
It sees slopes, outlines and position, in which those resemble real ones.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..._data import Region, Source
from ..._features import TileReader, pool, stretch
from ..._storage import read_model
from ..._utils import Record
from .._pretrained import PretrainedFeatures
from .._texton._classifier import SemanticTextonForestClassifier as TextonForest
from .._texton._inference import class_predictor
from ._colors import PhotoColors
from ._resize import WorkingSize
from ._slopes import EdgeSlopes

SURFACES = ("ground", "left", "center", "right", "porous", "solid", "sky")
KINDS = ("ground", "planar", "porous", "solid", "sky")
FILES = tuple(Path(__file__).with_name(name) for name in ("kinds.stf", "sides.stf"))
BACKBONE_FILE = Path(__file__).with_name("kinds_backbone.stf")  # in place of the first


@cache
def load_forests(backbone: bool = False) -> tuple[TextonForest, ...]:
    """Return the forests of kinds and of sides, which all callers share."""
    paths = (BACKBONE_FILE, *FILES[1:]) if backbone else FILES
    return tuple(read_model(path, [TextonForest, PretrainedFeatures]) for path in paths)


class LayoutMethod(Record):
    """All that is done to a photo before, between and after the two forests."""

    size: WorkingSize
    colors: PhotoColors
    slopes: EdgeSlopes

    def predict(
        self, kinds: TextonForest, sides: TextonForest, photo: np.ndarray
    ) -> np.ndarray:
        """Return the likelihoods of `SURFACES` in each grain of a resized photo."""
        shape, grain = photo.shape[:2], self.size.grain
        photo = self.colors.expose(photo)
        proba = predict_kinds(kinds, photo)
        planes = self.side_planes(photo, proba)
        # Averaging with the mirror image leaves no preference for either side.
        both = np.array([planes, self.slopes.mirror(planes)])  # as unrelated slices
        direct, mirrored = _predict(sides, both).proba(Region.whole(both.shape[:3]))
        shares = stretch((direct + mirrored[:, ::-1, ::-1]) / 2, shape, grain)
        grains = pool(photo, grain, grain)
        proba = self.colors.follow(stretch(proba, shape, grain), grains)
        return np.dstack([proba[..., :1], proba[..., 1:2] * shares, proba[..., 2:]])

    def side_planes(self, photo: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Return what the forest of sides sees in each cell: slopes, then kinds."""
        slopes = self.slopes.histograms(photo[..., 1], self.size.cell)
        return np.dstack([slopes, (255 * np.sqrt(kinds)).astype(np.uint8)])


PACKAGED_METHOD = LayoutMethod(WorkingSize(), PhotoColors(), EdgeSlopes())


def predict_kinds(kinds: TextonForest, photo: np.ndarray) -> np.ndarray:
    """Return the likelihoods of `KINDS` in each cell of an exposed photo."""
    return np.asarray(_predict(kinds, photo).values)


def _predict(forest: TextonForest, image: np.ndarray) -> Any:
    reader = TileReader(Source.of(image, image.ndim - 1), forest.value_range_)
    return class_predictor(forest.model_, reader).predict(Region.whole(reader.shape))
