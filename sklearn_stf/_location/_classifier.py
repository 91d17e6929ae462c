"""The forest that tells where a photo was taken."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._base import ImageEstimatorMixin, atomic_fit
from .._input import check_result_size
from .._parallel import thread_map
from .._params import FEATURE_TYPE, MAX_SAMPLES, RADIUS, count_samples
from .._planes._frame import PLAIN_VIEW, Frame
from .._sklearn import Interval
from .._trees import Forest, Splitter, encode_feature_types, grow_tree
from ._votes import Votes


class LocationForestClassifier(ImageEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Recognise the place that a photo, or a stack of maps made from it, shows."""

    _parameter_constraints: ClassVar[dict] = {
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "max_depth": [Interval(Integral, 1, 2**30, closed="both"), None],
        "radius": RADIUS,
        "feature_type": FEATURE_TYPE,
        "n_candidates": [Interval(Integral, 1, 2**16, closed="both")],
        "n_thresholds": [Interval(Integral, 1, 2**10, closed="both")],
        "max_samples": MAX_SAMPLES,
        "normalize": ["boolean"],
        "augment": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_estimators: int = 400,
        *,
        max_depth: int | None = 6,
        radius: int | float = 0.1,
        feature_type: str | tuple[str, ...] = "all",
        n_candidates: int = 8,
        n_thresholds: int = 2,
        max_samples: int | float = 256,
        normalize: bool = True,
        augment: bool = True,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.radius = radius
        self.feature_type = feature_type
        self.n_candidates = n_candidates
        self.n_thresholds = n_thresholds
        self.max_samples = max_samples
        self.normalize = normalize
        self.augment = augment
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def classic(cls, **overrides: Any) -> Self:
        """Return the forest with the published settings."""
        published: dict[str, Any] = {
            "n_estimators": 25,
            "max_depth": 7,
            "feature_type": "all",
            "n_candidates": 400,
            "n_thresholds": 5,
            "max_samples": 0.2,
            "normalize": False,
            "augment": False,
        }
        return cls(**published | overrides)

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees."""
        feature_types = encode_feature_types(self.feature_type)
        images = self._check_fit_images(X)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        if len(y) != len(images):
            raise ValueError(f"Got {len(images)} images but {len(y)} places.")
        self.classes_, places = np.unique(y, return_inverse=True)
        self._frame = frame = Frame.learn(images, self.radius)
        planes = frame.allocate(len(images), self.n_features_in_)

        def store(chunk: np.ndarray, which: slice) -> None:
            planes[:, which] = chunk

        frame.scan(store, images, self._value_range, self.n_jobs)
        order = np.argsort(places, kind="stable")
        everything = frame.samples(planes)

        def grow(seed: int) -> tuple[np.ndarray, Votes]:
            rng = np.random.default_rng(seed)
            n = count_samples(self.max_samples, len(order))
            chosen = order[np.sort(rng.choice(len(order), n, replace=False))]
            splitter = Splitter(
                frame.samples(planes, chosen, PLAIN_VIEW),
                places[chosen].astype(np.int32),
                slot_ranges=frame.slot_ranges,
                channels=np.arange(self.n_features_in_, dtype=np.uint16),
                feature_types=feature_types,
                n_candidates=self.n_candidates,
                n_thresholds=self.n_thresholds,
                min_samples_leaf=1,
                seed=seed,
            )
            nodes, _ = grow_tree(splitter, self.max_depth or len(order))
            leaves = Forest.join([nodes]).apply(everything)[0]
            return nodes, Votes.count(leaves, places, len(self.classes_))

        seeds = check_random_state(self.random_state).randint(
            2**31 - 1, size=self.n_estimators
        )
        trees, votes = zip(*thread_map(grow, seeds.tolist(), self.n_jobs), strict=True)
        self._forest, self._votes = Forest.join(trees), Votes.join(votes)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each place."""
        images = self._check_predict_images(X)
        shape = len(images), len(self.classes_)
        check_result_size(shape, np.float64, "the probabilities")
        proba = np.empty(shape)

        def fill(planes: np.ndarray, which: slice) -> None:
            leaves = self._forest.apply(self._frame.samples(planes))
            proba[which] = self._votes.average(leaves)

        self._frame.scan(fill, images, self._value_range, self.n_jobs)
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest place."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def describe_splits(self) -> pd.DataFrame:
        """Tell which boxes, maps and feature types the trees chose."""
        check_is_fitted(self)
        return self._frame.describe(self._forest.nodes)
