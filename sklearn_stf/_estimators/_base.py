"""What all estimators share: input checks, tags and an all-or-nothing fit."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data import (
    Images,
    ImageSequence,
    ValueRange,
    as_pixels,
    check_images,
    count_axes,
)
from .._data._images import MIN_SIDE
from .._features import TileReader
from .._utils import check_result_size, thread_map
from .._utils._sklearn import _check_feature_names_in, _fit_context

N_SEEN = 16  # lazy images that stand for all others; fewer stand for the next alone


def atomic_fit[Method: Callable[..., Any]](fit: Method) -> Method:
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


class ImageEstimatorMixin:
    """Mixin for estimators whose samples are images.

    The annotated attributes that start or end with an underscore are the fitted state:
    all that a prediction depends on, and just what a model file holds.
    """

    value_range_: ValueRange
    n_features_in_: int
    _takes_tables: ClassVar[bool] = True
    _has_label_maps: ClassVar[bool] = False
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = self._takes_tables
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_jobs(self) -> int | None:
        return self.n_jobs

    @property
    def _n_axes(self) -> int:
        """3 once it is fitted on volumes."""
        return 2

    def _check_fit_images(
        self, X: Any, value_range: ValueRange | None = None, n_axes: int = 2
    ) -> Images:
        """Validate ``X`` and record its channels and, unless given, its range."""
        images = check_images(X, self._takes_tables, n_axes)
        self._check_feature_names(images, reset=True)
        self.value_range_ = value_range or ValueRange.learn(images, self.n_jobs)
        self.n_features_in_ = self.value_range_.n_channels
        if self.n_features_in_ >= MIN_SIDE and not self._has_label_maps:
            images.check_channels_last()
        return images

    def _check_predict_images(self, X: Any) -> Images:
        """Validate ``X``. Each image's channels and scale are checked on reading it."""
        if not hasattr(self, "value_range_"):  # the check itself builds all the tags
            check_is_fitted(self)
        images = check_images(X, self._takes_tables, self._n_axes)
        self._check_feature_names(images, reset=False)
        if images.is_table and (found := images[0].n_channels) != self.n_features_in_:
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
        table = images.given if images.is_table else ()
        validate_data(self, table, reset=reset, skip_check_array=True, ensure_2d=False)

    def _check_input_features(self, names: Any) -> None:
        """Accept a name for each channel, or that of the one column of images."""
        check_is_fitted(self)
        if np.shape(names) != (1,) or self.value_range_.kind == "table":
            _check_feature_names_in(self, names, generate_names=False)

    def _open(self, images: Images, i: int) -> TileReader:
        source = self.value_range_.open(images, i)
        return TileReader(source, self.value_range_, self._n_jobs)

    def _map_images(self, function: Callable, images: Images, task: str) -> np.ndarray:
        sizes: list[int] = []

        def each(i: int) -> np.ndarray:
            result = as_pixels(function(images, i))
            sizes.append(result.nbytes)
            # Files' sizes are unknown until read, so those so far stand for the rest.
            n = len(sizes)
            if images.is_lazy and (n < N_SEEN or n % N_SEEN == 0):
                n_ahead = len(images) - n if n >= N_SEEN else min(len(images) - n, 1)
                check_result_size(sum(sizes) + n_ahead * min(sizes), "u1", "the maps")
            return result

        return images.pack(thread_map(each, range(len(images)), self._n_jobs, task))

    def _check_fitted_state(self) -> None:
        """Raise `ValueError` if the parts that a model file held do not fit."""


class MapTransformerMixin(
    ImageEstimatorMixin,
    TransformerMixin,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Mixin for transformers that output a map per image, which no DataFrame holds."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # scikit-learn does not inherit this setting.
        super().__init_subclass__(auto_wrap_output_keys=None, **kwargs)

    def _gather_maps(
        self, function: Callable, images: Images, n_maps: float
    ) -> np.ndarray | ImageSequence:
        """Return the maps: lazily for lazy images, or above ``working_memory``.

        Those of volumes that declare a spacing are lazy too, as no array could hold it.
        """
        budget = get_config()["working_memory"] * 2**20 / (4 * n_maps)
        is_lazy = images.is_lazy or any(map(images.spacing, images.survey()))
        if is_lazy or (images.count_pixels() > budget and not images.is_table):
            return images.map_lazily(function)
        return self._map_images(function, images, "Transforming")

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


class VolumeTransformerMixin(MapTransformerMixin):
    """Mixin for map transformers that need no labels, and take volumes if ``y`` has."""

    _has_volumes: bool
    _takes_tables = False

    @property
    def _n_axes(self) -> int:
        return 3 if self._has_volumes else 2

    def _check_fit_samples(self, X: Any, y: Any) -> Images:
        self._has_volumes = count_axes(X, y) == 3
        return self._check_fit_images(X, n_axes=self._n_axes)
