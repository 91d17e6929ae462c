"""The types that a model file must give each part, or be refused on loading."""

from collections.abc import Mapping
from numbers import Integral, Real
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._input import ValueRange
from .._location._contrast import Normalizer
from .._location._votes import Votes
from .._planes._frame import Frame
from .._relabel import CSSRelabeler
from .._texton import SemanticTextonForestClassifier as TextonForest
from .._texton._cascade import Cascade

_INPUT = {"_value_range": ValueRange, "n_features_in_": int}
_SEGMENTER = _INPUT | {"classes_": np.ndarray, "ignore_label_": int}

# What each estimator needs in order to predict. Dataclasses declare their own fields.
FITTED_STATE: dict[str, Mapping[str, Any]] = {
    "BagOfSemanticTextons": _INPUT | {"estimator_": TextonForest},
    "CSSRelabeler": _SEGMENTER
    | {"estimator_": TextonForest | CSSRelabeler | Pipeline | FrozenEstimator},
    "GeometricContextTransformer": _INPUT
    | {
        "estimator_": TextonForest | FrozenEstimator,
        "side_estimator_": TextonForest | None,
    },
    "LocationForestClassifier": _INPUT
    | {"classes_": np.ndarray, "_frame": Frame, "_votes": Votes, "_augmented": bool}
    | {"_normalizer": Normalizer | None},
    "PixelClassifier": _SEGMENTER
    | {"estimator_": BaseEstimator, "_patch_shape": tuple[int, ...], "_flatten": bool},
    "RandomPixelPairFeatures": _INPUT | {"_frame": Frame, "_pairs": np.ndarray},
    "SemanticTextonForestClassifier": _SEGMENTER
    | {"_cascade": Cascade, "_n_trees": int, "_typical_shape": tuple[int, ...]},
}


def check_types(values: Mapping[str, Any], types: Mapping[str, Any]) -> None:
    """Raise unless ``values`` has each name in ``types``, with a value of that type."""
    for name, expected in types.items():
        if name not in values or not _is_a(values[name], expected):
            raise ValueError(f"{name} is missing or has the wrong type")


def _is_a(value: Any, expected: Any) -> bool:
    if isinstance(expected, UnionType):
        return any(_is_a(value, option) for option in get_args(expected))
    if get_origin(expected) is tuple:
        item = get_args(expected)[0]
        return isinstance(value, tuple) and all(_is_a(each, item) for each in value)
    if isinstance(value, bool | np.bool_):
        return expected is bool
    if isinstance(value, Integral) and not -(2**63) <= int(value) < 2**63:
        return False
    return isinstance(value, {int: Integral, float: Real}.get(expected, expected))
