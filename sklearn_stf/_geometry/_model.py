"""The packaged model: one forest finds the walls, and another the side they face.

No photo with labelled sides was at hand, so the second learned from rendered streets.
It sees slopes, outlines and position, in which those resemble real ones.
"""

from functools import cache
from pathlib import Path

import numpy as np

from .._planes._boxes import pool
from .._planes._field import Field
from .._planes._windows import Window
from .._texton import SemanticTextonForestClassifier as Forest
from ..io import load_model
from ._colors import expose, follow_colors
from ._resize import CELL, GRAIN, stretch
from ._slopes import MIRRORED, N_SLOPES, slope_histograms

SURFACES = ("ground", "left", "center", "right", "porous", "solid", "sky")
KINDS = ("ground", "planar", "porous", "solid", "sky")
FILES = tuple(Path(__file__).with_name(name) for name in ("kinds.stf", "sides.stf"))


@cache
def load_forests() -> tuple[Forest, ...]:
    """Return the forests of kinds and of sides, which all callers share."""
    return tuple(map(load_model, FILES))


def predict_layout(kinds: Forest, sides: Forest, photo: np.ndarray) -> np.ndarray:
    """Return the likelihoods of `SURFACES` in each grain of a standardized photo."""
    photo, shape = expose(photo), photo.shape[:2]
    proba = predict_kinds(kinds, photo)
    planes = side_planes(photo, proba)
    # Averaging with the mirror image leaves no preference for either side.
    direct, mirrored = (
        _field(sides, view).proba(Window.whole(view.shape))
        for view in (planes, mirror_planes(planes))
    )
    shares = stretch((direct + mirrored[:, ::-1, ::-1]) / 2, shape, GRAIN)
    proba = follow_colors(stretch(proba, shape, GRAIN), pool(photo, GRAIN, GRAIN))
    return np.dstack([proba[..., :1], proba[..., 1:2] * shares, proba[..., 2:]])


def predict_kinds(kinds: Forest, photo: np.ndarray) -> np.ndarray:
    """Return the likelihoods of `KINDS` in each cell of an exposed photo."""
    return np.asarray(_field(kinds, photo).values)


def side_planes(photo: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Return what the forest of sides sees in each cell: slopes, then likely kinds."""
    outlines = (255 * np.sqrt(kinds)).astype(np.uint8)
    return np.dstack([slope_histograms(photo[..., 1], CELL), outlines])


def mirror_planes(planes: np.ndarray) -> np.ndarray:
    """Return the `side_planes` of the mirror image."""
    return planes[:, ::-1].take(np.r_[MIRRORED, N_SLOPES : planes.shape[2]], axis=2)


def _field(forest: Forest, image: np.ndarray) -> Field:
    return next(forest._cascade.fields(image, [Window.whole(image.shape)], n_jobs=1))[0]
