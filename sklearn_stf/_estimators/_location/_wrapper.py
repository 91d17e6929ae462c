"""What the estimators share that build on a classifier of places."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..._utils import HasMethods


class PlaceWrapper(MetaEstimatorMixin, BaseEstimator):
    _parameter_constraints: ClassVar[dict] = {
        "estimator": [HasMethods(["fit", "predict_proba"])]
    }
    estimator_: BaseEstimator

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def n_features_in_(self) -> int:
        """The number of channels."""
        return self.estimator_.n_features_in_

    def _fit_places(self, X: Any, places: np.ndarray) -> None:
        self.estimator_ = clone(self.estimator).fit(X, places)
        known, given = self.estimator_.classes_, np.unique(places)
        if not np.array_equal(known, given):
            raise ValueError(
                f"Expected the estimator to know the {len(given)} places {given}, but "
                f"it knows {known}. A frozen one must have been fitted on the same."
            )

    def _predict_places(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def _check_n_places(self, n_places: int) -> None:
        if np.shape(getattr(self.estimator_, "classes_", ())) != (n_places,):
            raise ValueError("The places do not fit the estimator.")
