"""What the estimators share: input checks, tags, scoring and an all-or-nothing fit."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._input import Images, ValueRange, check_images
from ._scoring import Confusion, compare_predictions
from ._sklearn import _fit_context

Method = TypeVar("Method", bound=Callable[..., Any])


def atomic_fit(fit: Method) -> Method:
    """Make ``fit`` validate parameters, start afresh, and change nothing if it fails.

    ``fit`` must replace fitted attributes rather than modify them in place.
    """
    validated_fit = _fit_context(prefer_skip_nested_validation=False)(fit)

    @wraps(fit)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(self)
        try:
            self.__dict__ = {
                name: value
                for name, value in before.items()
                if not name.endswith("_") or name.startswith("__")
            }
            return validated_fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, wrapper)


def ignored_label(estimator: Any) -> int:
    """Return the id that the segmenter inside a fitted estimator takes as unlabelled.

    It is -1 for a foreign model, which has no such setting.
    """
    return getattr(_innermost(estimator), "ignore_label_", -1)


def compare_with_truth(estimator: Any, X: Any, y: Any) -> Confusion:
    """Count a fitted segmenter's hits and misses, by its own idea of unlabelled."""
    inner = _innermost(estimator)
    # A 255 that training never met is as ambiguous now as it would have been then.
    is_open = getattr(inner, "ignore_label", -1) == "auto" and 255 not in inner.classes_
    return compare_predictions(
        estimator, X, y, "auto" if is_open else ignored_label(inner)
    )


def _innermost(estimator: Any) -> Any:
    if isinstance(estimator, FrozenEstimator):
        return _innermost(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return _innermost(estimator[-1])
    if not hasattr(estimator, "ignore_label"):
        for name in ("best_estimator_", "estimator_"):
            if hasattr(estimator, name):
                return _innermost(getattr(estimator, name))
    if isinstance(estimator, SegmenterMixin):
        check_is_fitted(estimator)
    return estimator


class ImageEstimatorMixin:
    """Mixin for estimators whose samples are images."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.three_d_array = True
        return tags

    def _check_fit_images(
        self, X: Any, value_range: ValueRange | None = None
    ) -> Images:
        """Validate ``X`` and record its channels and, unless given, its range."""
        images = check_images(X)
        self._check_feature_names(images, reset=True)
        n_jobs = getattr(self, "n_jobs", None)
        self._value_range = value_range or ValueRange.learn(images, n_jobs)
        self.n_features_in_ = self._value_range.n_channels
        return images

    def _check_predict_images(self, X: Any) -> Images:
        """Validate ``X``. Each image's channels and scale are checked on reading it."""
        check_is_fitted(self)
        images = check_images(X)
        self._check_feature_names(images, reset=False)
        if images.is_table and (found := images[0].size) != self.n_features_in_:
            raise ValueError(
                f"X has {found} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. A 2-D X is a table of "
                "pixels by channels: if it is a lone image, wrap it in a list."
            )
        return images

    def _check_feature_names(self, images: Images, reset: bool) -> None:
        if not (images.is_table or hasattr(self, "feature_names_in_")):
            return
        # ensure_2d=False stops scikit-learn from taking the height for n_features_in_.
        table = images.source if images.is_table else ()
        validate_data(self, table, reset=reset, skip_check_array=True, ensure_2d=False)


class SegmenterMixin(ImageEstimatorMixin):
    """Mixin for estimators that predict label maps.

    They are not tagged as classifiers, because scikit-learn would then stratify
    folds on the maps. Once fitted, they have ``classes_`` and ``ignore_label_``.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def score(self, X: Any, y: Any) -> float:
        """Return the share of labelled pixels that are predicted correctly.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images. Files are read a few at a time.
        y : array-like, list of arrays or paths, or ImageSequence
            One label map per image.

        Returns
        -------
        float
            Pixel accuracy, pooled over all images.
        """
        return compare_with_truth(self, X, y).pixel_accuracy()


class MapTransformerMixin(
    ImageEstimatorMixin,
    TransformerMixin,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Mixin for transformers that output a map per image, which no DataFrame holds."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # scikit-learn does not inherit this setting.
        super().__init_subclass__(auto_wrap_output_keys=None, **kwargs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing, so that a Pipeline can configure its other steps.

        Parameters
        ----------
        transform : str, default=None
            Ignored: maps are always arrays.

        Returns
        -------
        self
            This estimator.
        """
        return self
