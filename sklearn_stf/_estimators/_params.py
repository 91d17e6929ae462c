"""Parameters that several estimators share."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._trees import FEATURE_TYPES
from .._utils import Interval, RealNotInt, StrOptions

AUTO = StrOptions({"auto"})
RADIUS = [
    Interval(Integral, 0, 2**30, closed="both"),
    Interval(RealNotInt, 0, 1, closed="neither"),
]
MAX_SAMPLES = [
    Interval(Integral, 1, None, closed="left"),
    Interval(RealNotInt, 0, 1, closed="right"),
]
FEATURE_TYPE = [StrOptions({*FEATURE_TYPES, "all"}), tuple, list]


def up_to(most: int) -> Interval:
    return Interval(Integral, 1, most, closed="both")


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    return check_random_state(random_state).randint(2**31 - 1)


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Clone a wrapped estimator, and seed those of its parts that have no seed."""
    params = sorted(estimator.get_params().items())
    names = [n for n, v in params if n.split("__")[-1] == "random_state" and v is None]
    return clone(estimator).set_params(**{n: seed + k for k, n in enumerate(names)})
