"""The forests' split features, drawn once, as a table for any estimator."""

import math
from functools import lru_cache
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._data import Shape, check_images
from .._features import GridBoxes, ImageGrid
from .._trees import FEATURE_TYPES, NODE_DTYPE, encode_feature_types
from .._utils import check_result_size
from ._base import ImageEstimatorMixin, atomic_fit
from ._pairs import SlotBoxes
from ._params import FEATURE_TYPE, RADIUS, up_to
from ._whole_images import (
    Run,
    as_stack,
    check_nodes,
    describe_nodes,
    grid_samples,
    scan_images,
)

CHUNK = 1024  # images whose features stay in cache
BOX_COST = 8  # means among whole planes that take as long as one pair of boxes alone


class RandomPixelPairFeatures(
    ImageEstimatorMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    BaseEstimator,
):
    """Describe each image by fixed random pairs of box means.

    A probe is the mean of one channel over a box. A feature combines two probes,
    which read the same channel in at least half of the features. Positions are
    relative to the frame, so images may differ in size.

    Parameters
    ----------
    n_features : int, default=256
        The number of columns to make.
    radius : int or float, default=0.05
        The half-width of the largest box. An int counts pixels, 0 meaning single
        pixels; a float in (0, 1) is a share of the image's shorter side. The other
        boxes have half this radius.
    feature_type : {"value", "sum", "diff", "abs", "all"} or tuple, default="all"
        What to make of the probes ``a`` and ``b``: ``a``, ``a + b``, ``a - b`` or
        ``|a - b|``. Each feature draws one of those given.
    n_jobs : int, default=None
        The number of threads.
    random_state : int, RandomState instance or None, default=None
        Seeds the probes.

    Attributes
    ----------
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if ``X`` was a DataFrame of pixels.

    See Also
    --------
    LocationForestClassifier : Chooses such features while it grows trees.
    PixelClassifier : Applies a classifier of patches to every pixel.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_stf import RandomPixelPairFeatures
    >>> digits = load_digits()
    >>> features = RandomPixelPairFeatures(random_state=0)
    >>> features.fit_transform(digits.images).shape
    (1797, 256)
    >>> model = make_pipeline(features, RidgeClassifier())
    >>> _ = model.fit(digits.images[::2], digits.target[::2])
    >>> model.score(digits.images[1::2], digits.target[1::2]) > 0.9
    True
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_features": [up_to(2**24)],
        "radius": RADIUS,
        "feature_type": FEATURE_TYPE,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }
    _grid: ImageGrid
    _pairs: np.ndarray

    def __init__(
        self,
        n_features: int = 256,
        *,
        radius: int | float = 0.05,
        feature_type: str | tuple[str, ...] = "all",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_features = n_features
        self.radius = radius
        self.feature_type = feature_type
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the images' range of values and draw the probes.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            Images, patches or maps.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        feature_types = encode_feature_types(self.feature_type)
        images = self._check_fit_images(X)
        self._grid = grid = ImageGrid.learn(images, GridBoxes.plan(self.radius))
        rng, n = check_random_state(self.random_state), self.n_features
        self._pairs = pairs = np.zeros(n, NODE_DTYPE)
        a, b = pairs["a"], pairs["b"]
        for probes in a, b:
            first = rng.choice(len(grid.boxes.shares), n) * grid.side
            probes["row_slot"] = first + rng.choice(grid.side, n)
            probes["col_slot"] = first + rng.choice(grid.side, n)
            probes["channel"] = rng.choice(self.n_features_in_, n)
        b["channel"][::2] = a["channel"][::2]
        pairs["feature_type"] = rng.choice(feature_types, n)
        is_single = pairs["feature_type"] == FEATURE_TYPES.index("value")
        b[is_single] = a[is_single]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features of each image.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            Images, patches or maps.

        Returns
        -------
        ndarray of shape (n_images, n_features), dtype float32
            A probe runs from 0 to 1 over the range of values learned in `fit`.
        """
        images = self._check_predict_images(X)
        shape = len(images), len(self._pairs)
        check_result_size(shape, np.float32, "the features")
        table = np.empty(shape, np.float32)

        def fill(features: np.ndarray, which: slice) -> None:
            np.divide(features, np.float32(255), out=table[which])

        scan_images(self._measure, fill, images, self.value_range_, self.n_jobs, CHUNK)
        return table

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Draw the probes and compute the features.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            Images, patches or maps.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n_images, n_features), dtype float32
            As from `transform`.
        """
        images = check_images(X)  # which keeps the files that fit reads
        return self.fit(images).transform(images)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns by their numbers.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the channels seen in `fit`.

        Returns
        -------
        ndarray of str objects
            ``randompixelpairfeatures0`` and so on.
        """
        self._check_input_features(input_features)
        return super().get_feature_names_out()

    def describe_features(self) -> pd.DataFrame:
        """Tell what each column measures.

        Returns
        -------
        DataFrame
            One row per feature, as in `LocationForestClassifier.describe_splits`.
        """
        check_is_fitted(self)
        table = describe_nodes(self._grid, self._pairs)
        return table.set_axis(self.get_feature_names_out())

    def _measure(self, run: Run, shape: Shape) -> np.ndarray:
        """Average the probed boxes alone, unless they are many of all that exist."""
        grid, pairs, n_channels = self._grid, self._pairs, self.n_features_in_
        if BOX_COST * len(pairs) < math.prod(grid.planes_shape(1, n_channels)):
            return _slot_boxes(grid, (*shape, n_channels)).features(run, pairs)
        planes = grid.planes(as_stack(run), shape, self.n_jobs)
        return grid_samples(grid, planes).features(pairs)

    @property
    def _n_features_out(self) -> int:
        return len(self._pairs)

    def _check_fitted_state(self) -> None:
        check_nodes(self._grid, self._pairs, self.value_range_.n_channels)


@lru_cache(maxsize=32)
def _slot_boxes(grid: ImageGrid, shape: Shape) -> SlotBoxes:
    rows, cols = grid.slot_edges(shape[:2])
    return SlotBoxes(rows, cols, shape)
