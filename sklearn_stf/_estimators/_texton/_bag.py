"""Histograms of the nodes that an image's pixels pass through."""

from copy import copy
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from ..._data import (
    LABEL_SUFFIXES,
    NO_VOLUMES,
    Images,
    ImageSequence,
    as_items,
    check_images,
    count_axes,
    is_path,
)
from ..._trees import Forest
from ..._utils import check_result_size, thread_map
from .._base import ImageEstimatorMixin, atomic_fit
from .._wrappers import unwrap
from ._bins import Bins, LeafCounter
from ._classifier import SemanticTextonForestClassifier as TextonForest
from ._framing import at_working_size
from ._inference import texton_predictor

# Independent trees give varied codebooks. Position and context would not be textons.
DEFAULT_FOREST: dict[str, Any] = {
    "n_estimators": 16,
    "max_depth": 8,
    "learning_rate": None,
    "radius": 12,
    "max_samples": 20_000,
    "cues": ("color", "chroma", "texture"),
    "n_stages": 1,
    "augment": False,
    "image_prior": False,
}


class BagOfSemanticTextons(
    ImageEstimatorMixin, MetaEstimatorMixin, TransformerMixin, BaseEstimator
):
    """Describe each image by the share of its pixels that reach each tree node.

    The shares are weighted so that `~sklearn_stf.metrics.histogram_intersection_kernel`
    of two rows is their pyramid match: pixels that share a leaf count in full, and
    half as much for each level earlier that their paths part. Each row sums to one.

    Parameters
    ----------
    estimator : SemanticTextonForestClassifier or FrozenEstimator, default=None
        The forest, of which only the first stage is read. Freeze one that has learned
        from label maps to use it in a Pipeline whose ``y`` labels whole images. None
        means 16 independent trees of depth 8, on colour and texture.
    n_jobs : int, default=None
        The number of threads. None follows the forest.
    random_state : int, RandomState instance or None, default=None
        The seed of the forest. None leaves the forest its own.

    Attributes
    ----------
    estimator_ : SemanticTextonForestClassifier
        The fitted forest.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if ``X`` was a DataFrame of pixels.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> from sklearn_stf import BagOfSemanticTextons
    >>> from sklearn_stf.datasets import make_scenes
    >>> from sklearn_stf.metrics import histogram_intersection_kernel
    >>> scenes = make_scenes(25, shape=(24, 32), random_state=0)
    >>> model = make_pipeline(
    ...     BagOfSemanticTextons(random_state=0),
    ...     SVC(C=10, kernel=histogram_intersection_kernel),
    ... )
    >>> model.fit(scenes.data[:20], scenes.weather[:20]).predict(scenes.data[20:]).shape
    (5,)
    """

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [TextonForest, FrozenEstimator, None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }
    estimator_: TextonForest

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a copy of the forest, unless it is frozen.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.
        y : array-like, list of arrays or paths, or ImageSequence, default=None
            One label map per image, or one label per image, which all its pixels then
            take. A frozen forest needs none.

        Returns
        -------
        self
            The fitted transformer.
        """
        images = check_images(X)
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_ = _thaw(self.estimator)
        else:
            self.estimator_ = self._fit_forest(images, y)
        self._check_fit_images(images, self.estimator_.value_range_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the histogram of each image.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images. NaN pixels are not counted.

        Returns
        -------
        ndarray of shape (n_images, n_nodes), dtype float32
            A column for each split and leaf, tree by tree, from the root down.
        """
        images = self._check_predict_images(X)
        bins = Bins.of(self._forest)
        shape = len(images), len(bins.links)
        check_result_size(shape, np.float32, "the histograms")
        table = np.empty(shape, np.float32)
        model = self.estimator_.model_

        def fill(i: int) -> None:
            counter = LeafCounter(self._forest.n_leaves, model.stride)
            reader = at_working_size(model, self._open(images, i))
            predictor = texton_predictor(model, reader)
            predictor.write(lambda leaves, band: leaves(band), counter)
            table[i] = bins.histogram(counter.counts)

        thread_map(fill, range(len(images)), self._n_jobs, "Counting textons")
        return table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns, such as ``tree0_split3`` and ``tree0_leaf7``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in `fit`.

        Returns
        -------
        ndarray of str objects
            Leaves are numbered as in `SemanticTextonForestClassifier.apply`.
        """
        self._check_input_features(input_features)
        bins, roots = Bins.of(self._forest), self._forest.roots
        first_leaves = self._forest.first_leaves
        names = [
            f"tree{tree}_split{link - roots[tree]}"
            if link >= 0
            else f"tree{tree}_leaf{~link - first_leaves[tree]}"
            for tree, link in zip(bins.trees, bins.links, strict=True)
        ]
        return np.array(names, dtype=object)

    @property
    def _forest(self) -> Forest:
        return self.estimator_.model_.stages[0].forest

    @property
    def _n_jobs(self) -> int | None:
        return self.estimator_.n_jobs if self.n_jobs is None else self.n_jobs

    def _fit_forest(self, images: Images, y: Any) -> TextonForest:
        forest = clone(self.estimator or TextonForest(**DEFAULT_FOREST))
        for name in "n_jobs", "random_state":
            if (value := getattr(self, name)) is not None:
                forest.set_params(**{name: value})
        if y is not None and not images.is_table and _labels_whole_images(y):
            y = _spread_labels(y, images)
            forest.set_params(ignore_label=-1)
        elif count_axes(images, y) == 3:
            raise ValueError(f"y holds the labels of volumes. {NO_VOLUMES}")
        return forest.fit(images, y)

    def _check_fitted_state(self) -> None:
        check_is_fitted(self.estimator_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = not isinstance(self.estimator, FrozenEstimator)
        return tags


def _thaw(frozen: FrozenEstimator) -> TextonForest:
    """Return a copy of the forest, which a later refit of the original leaves alone."""
    steps, forest = unwrap(frozen)
    if steps or not isinstance(forest, TextonForest):
        raise ValueError(
            "Expected a frozen SemanticTextonForestClassifier, got a "
            f"{type(frozen.estimator).__name__}."
        )
    check_is_fitted(forest)
    if len(forest.spacing_) == 3:
        raise ValueError(f"The frozen forest was fitted on volumes. {NO_VOLUMES}")
    return copy(forest)


def _labels_whole_images(y: Any) -> bool:
    """Tell names and ids from label maps and their files."""
    items = as_items(y, "y")
    if isinstance(items, ImageSequence) or getattr(items, "ndim", 1) == 0:
        return False
    return not any(
        item is None
        or np.ndim(item) >= 2
        or (is_path(item) and Path(item).suffix.lower() in LABEL_SUFFIXES)
        for item in items
    )


def _spread_labels(y: Any, images: Images) -> ImageSequence:
    """Give every pixel the index of its image's label."""
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    if len(y) != len(images):
        raise ValueError(
            f"Expected one label per image, got {len(images)} image(s) and "
            f"{len(y)} label(s)."
        )
    indices = np.unique(y, return_inverse=True)[1].astype(np.int32)
    # Not map_lazily, which would drop the images that are kept for a second reading.
    return ImageSequence(
        range(len(y)), lambda i: np.broadcast_to(indices[i], images.full_shape(i))
    )
