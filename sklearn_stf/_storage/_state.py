"""What a file holds of an estimator: its parameters, fitted state and annotations."""

from collections.abc import Mapping
from inspect import get_annotations
from numbers import Integral, Real
from types import UnionType
from typing import Any, ClassVar, get_args, get_origin

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._utils import Record

OUTPUT_CONFIG = "_sklearn_output_config"  # where ``set_output`` keeps its choice


def declared_state(cls: type) -> dict[str, Any]:
    """Return the names and types of a record's fields, or of fitted attributes."""
    ours = [base for base in cls.__mro__ if not base.__module__.startswith("sklearn.")]
    found = {k: v for base in ours[::-1] for k, v in get_annotations(base).items()}
    names = [n for n in found if issubclass(cls, Record) or "_" in (n[0], n[-1])]
    return {n: found[n] for n in names if get_origin(found[n]) is not ClassVar}


def read_state(estimator: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return what its class declares as fitted state, and any other public attributes.

    The latter are those of scikit-learn, such as ``feature_names_in_``, and the user's.
    """
    declared = declared_state(type(estimator))
    own, params = vars(estimator), estimator.get_params(deep=False)
    others = [name for name in own if name not in declared and name not in params]
    return (
        {name: own[name] for name in declared if name in own},
        {name: own[name] for name in others if name[0] != "_" or name == OUTPUT_CONFIG},
    )


def restore_estimator(cls: Any, params: dict, state: dict, others: dict) -> Any:
    """Build an estimator with all that `read_state` returned, and check the whole."""
    estimator, declared = cls(**params), declared_state(cls)
    for name in others:
        if hasattr(cls, name) or name in declared:
            raise ValueError(f"the attribute {name!r} would hide a method or a part")
    vars(estimator).update(others | state)
    if cls is FrozenEstimator:  # which forwards _validate_params to its content
        parts = [estimator.estimator]
    else:
        estimator._validate_params()
        steps = estimator.steps if cls is Pipeline else []
        parts = [step for _, step in steps if step not in (None, "passthrough")]
    if not all(isinstance(part, BaseEstimator) for part in parts):
        raise ValueError(f"a {cls.__name__} must hold estimators")
    if declared and estimator.get_params(deep=False).keys() != params.keys():
        raise ValueError(f"a {cls.__name__} lacks a parameter")
    if state or (declared and any(name.endswith("_") for name in others)):
        check_types(state, declared)
        estimator._check_fitted_state()
    return estimator


def check_types(values: Mapping[str, Any], types: Mapping[str, Any]) -> None:
    """Raise unless ``values`` has just the names in ``types``, each with that type."""
    for name in values.keys() | types.keys():
        if name not in values or not _is_a(values[name], types.get(name, ())):
            raise ValueError(f"{name} is missing, unknown or of the wrong type")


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
