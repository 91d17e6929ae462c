"""Estimators to JSON and back, through a closed list of types.

None, booleans, integers, finite floats, strings and lists are themselves. Any other
value is ``{tag: content}``, with its arrays kept outside the document, by name.
"""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .._utils import RECORDS, Record
from ._state import check_types, declared_state, read_state, restore_estimator

_SCALAR_KINDS = "biufU"


def encode(
    model: BaseEstimator, classes: Sequence[type], store: Callable[[np.ndarray], str]
) -> Any:
    """Describe a model in JSON's types. ``store`` keeps an array and names it."""

    def visit(value: Any) -> Any:
        cls = type(value)
        match value:
            case np.generic() if value.dtype.kind in _SCALAR_KINDS:
                return {"scalar": [value.dtype.str, visit(value.item())]}
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | int() | float() | str():
                return value
            case os.PathLike():
                return os.fspath(value)
            case list():
                return [visit(item) for item in value]
            case tuple() if cls is tuple:
                return {"tuple": visit(list(value))}
            case dict():
                return {"dict": [visit(list(pair)) for pair in value.items()]}
            case np.ndarray() if value.dtype == object:
                return {"objects": [value.shape, visit(list(value.flat))]}
            case np.ndarray():
                return {"array": store(value)}
            case np.random.RandomState() if "MT19937" in str(value):
                return {"random_state": visit(value.get_state(legacy=False))}
            case Record():
                fields = {name: getattr(value, name) for name in declared_state(cls)}
                return {"record": [cls.__name__, _each(visit, fields)]}
            case _ if cls in classes:
                params = value.get_params(deep=False)
                if cls is Pipeline:
                    params["memory"] = None  # A folder of pickles on this machine.
                parts = [_each(visit, part) for part in (params, *read_state(value))]
                return {"estimator": [cls.__name__, *parts]}
        raise ValueError(
            f"Cannot save a model that holds a {cls.__name__}: save_model takes this "
            "package's own estimators (not subclasses), and Pipelines and "
            "FrozenEstimators of them. Use skops.io.dump or joblib.dump instead."
        )

    return visit(model)


def decode(
    tree: Any, classes: Sequence[type], fetch: Callable[[str], np.ndarray]
) -> BaseEstimator:
    """Invert `encode`, checking each part before the one that holds it is built."""
    estimators = {cls.__name__: cls for cls in classes}

    def visit(node: Any) -> Any:
        match node:
            case None | int() | float() | str():
                return node
            case list():
                return [visit(item) for item in node]
            case {"scalar": [dtype, item]}:
                return _scalar_dtype(dtype).type(visit(item))
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(visit(items))
            case {"dict": pairs}:
                return dict(visit(pairs))
            case {"objects": [shape, items]}:
                return np.fromiter(visit(items), dtype=object).reshape(shape)
            case {"array": name}:
                return fetch(name)
            case {"random_state": state}:
                return _build_random_state(visit(state))
            case {"record": [name, fields]} if cls := RECORDS.get(name):
                # Every field must be there: today's default may not be the model's.
                check_types(fields := _each(visit, fields), declared_state(cls))
                return cls(**fields)
            case {"estimator": [name, *parts]} if name in estimators:
                decoded = [_each(visit, part) for part in parts]
                return restore_estimator(estimators[name], *decoded)
        raise ValueError(f"unknown entry {node!s:.60}")

    if not isinstance(model := visit(tree), BaseEstimator):
        raise ValueError("it holds no estimator")
    return model


def _each(function: Callable, fields: dict[str, Any]) -> dict[str, Any]:
    return {name: function(value) for name, value in fields.items()}


def _scalar_dtype(name: str) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.kind not in _SCALAR_KINDS:
        raise ValueError(f"unexpected dtype {dtype}")
    return dtype


def _build_random_state(state: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState()
    random_state.set_state(state)
    # NumPy indexes the generator's 624 words with it, unchecked.
    if not 0 <= state["state"]["pos"] <= 624:
        raise ValueError("a RandomState's position is out of range")
    return random_state
