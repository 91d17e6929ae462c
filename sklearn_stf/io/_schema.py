"""Estimators to JSON and back, through a closed list of types.

None, booleans, integers, finite floats, strings and lists are themselves. Any other
value is ``{tag: content}``, with its arrays kept outside the document, by name.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, get_type_hints

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

import sklearn_stf

from .._input import ValueRange
from .._location._contrast import Normalizer
from .._location._votes import Voters, Votes
from .._planes._cues import Cues
from .._planes._frame import Frame
from .._planes._pyramid import Pyramid
from .._texton._cascade import Cascade
from .._texton._prior import ImagePrior
from .._texton._stage import Stage
from .._trees import Forest
from ._state import FITTED_STATE, check_types

# The keys are part of the format: they stay when a class is moved or renamed. Each
# class is frozen, and checks in ``__post_init__`` what its fields' types do not.
DATACLASSES: dict[str, type] = {
    "Cascade": Cascade,
    "Cues": Cues,
    "Forest": Forest,
    "Frame": Frame,
    "Normalizer": Normalizer,
    "ImagePrior": ImagePrior,
    "Pyramid": Pyramid,
    "Stage": Stage,
    "ValueRange": ValueRange,
    "Voters": Voters,
    "Votes": Votes,
}

_SCALAR_KINDS = "biufU"


def _estimator_classes() -> dict[str, type]:
    ours = {
        name: value
        for name, value in vars(sklearn_stf).items()
        if isinstance(value, type) and issubclass(value, BaseEstimator)
    }
    return {"Pipeline": Pipeline, "FrozenEstimator": FrozenEstimator, **ours}


def encode(model: BaseEstimator, store: Callable[[np.ndarray], str]) -> Any:
    """Describe a model in JSON's types. ``store`` keeps an array and names it."""
    estimators = {cls: name for name, cls in _estimator_classes().items()}
    records = {cls: name for name, cls in DATACLASSES.items()}

    def visit_fields(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: visit(value) for name, value in fields.items()}

    def visit(value: Any) -> Any:
        cls = type(value)
        match value:
            case np.generic() if value.dtype.kind in _SCALAR_KINDS:
                return {"scalar": [value.dtype.str, visit(value.item())]}
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | int() | float() | str():
                return value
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
            case _ if cls in records:
                names = [field.name for field in dataclasses.fields(cls)]
                fields = {name: getattr(value, name) for name in names}
                return {"dataclass": [records[cls], visit_fields(fields)]}
            case _ if cls in estimators:
                params = value.get_params(deep=False)
                state = {k: v for k, v in vars(value).items() if k not in params}
                if cls is Pipeline:
                    params["memory"] = None  # A folder of pickles on this machine.
                content = [estimators[cls], visit_fields(params), visit_fields(state)]
                return {"estimator": content}
        raise ValueError(
            f"Cannot save a model that holds a {cls.__name__}: save_model takes this "
            "package's own estimators (not subclasses), and Pipelines and "
            "FrozenEstimators of them. Use skops.io.dump or joblib.dump instead."
        )

    return visit(model)


def decode(tree: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    """Invert `encode`, checking each part before the one that holds it is built."""
    estimators = _estimator_classes()

    def visit_fields(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: visit(node) for name, node in fields.items()}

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
            case {"dataclass": [name, fields]} if name in DATACLASSES:
                fields = visit_fields(fields)
                check_types(fields, get_type_hints(DATACLASSES[name]))
                return DATACLASSES[name](**fields)
            case {"estimator": [name, params, state]} if name in estimators:
                estimator = estimators[name](**visit_fields(params))
                return _restore(estimator, visit_fields(state))
        raise ValueError(f"unknown entry {node!s:.60}")

    return visit(tree)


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


def _restore(estimator: BaseEstimator, state: dict[str, Any]) -> BaseEstimator:
    """Give a new estimator its fitted state, and check the whole."""
    for name, value in state.items():
        if callable(getattr(type(estimator), name, None)):
            raise ValueError(f"the attribute {name!r} would hide a method")
        vars(estimator)[name] = value

    if isinstance(estimator, FrozenEstimator):
        # It forwards attributes, so its checks would be those of its content.
        parts = [estimator.estimator]
    else:
        estimator._validate_params()
        steps = estimator.steps if isinstance(estimator, Pipeline) else []
        parts = [step for _, step in steps if step not in (None, "passthrough")]
        if any(name.endswith("_") for name in state):
            check_types(state, FITTED_STATE.get(type(estimator).__name__, {}))
            if hasattr(estimator, "_check_fitted_state"):
                estimator._check_fitted_state()
    if not all(isinstance(part, BaseEstimator) for part in parts):
        raise ValueError(f"a {type(estimator).__name__} must hold estimators")
    return estimator
