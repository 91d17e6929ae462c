"""A segmenter made of any classifier of patches."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metaestimators import available_if

from .._data import IGNORE_LABEL, Images, Margin, Region, Shape, Source, crop_to_labels
from .._features._cut import cut_out
from .._utils import HasMethods, check_result_size, checkpoint, thread_map
from ._base import atomic_fit
from ._params import MAX_SAMPLES, draw_seed, seeded_clone, up_to
from ._prediction import Predictor, Scores
from ._sampling import PixelDraw, count_samples
from ._segmenter import SegmenterMixin

DEFAULT_ESTIMATOR = ExtraTreesClassifier(32, min_samples_leaf=3)  # quick, and small
ASSUMED_FEATURES = 1000  # that a classifier may make of a patch, as float64
MAX_CHUNK = 2**14  # patches per call: more gain nothing, and would delay Ctrl-C


def _has_proba(self: PixelClassifier) -> bool:
    estimator = getattr(self, "estimator_", self.estimator)
    return estimator is None or hasattr(estimator, "predict_proba")


class PixelClassifier(SegmenterMixin, BaseEstimator):
    """Label each pixel by classifying the patch around it.

    The classifier receives uint8 patches of shape ``(n_patches, patch_size,
    patch_size, n_channels)``, scaled by the range of values learned in `fit`. Patches
    repeat the image's edge beyond it, and their centre in place of a NaN pixel.

    Parameters
    ----------
    estimator : classifier, default=None
        Classifies patches, like ``make_pipeline(RandomPixelPairFeatures(),
        LogisticRegression())``. One made only of scikit-learn's own estimators, with
        no ``FunctionTransformer``, gets each patch flattened to a row. By default, 32
        extremely randomized trees.
    patch_size : int, default=8
        The side of a patch in pixels. 8 means offsets from -4 to 3.
    max_samples : int or float, default=100_000
        The number, or the share, of labelled pixels to train on. Classes keep their
        proportions, except that each gets a few pixels.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels. Negative ids always are. "auto" adds none, and
        refuses a 255 or a canvas that may be :ref:`no class <data>`.
    n_jobs : int, default=None
        The number of threads that read images and predict chunks of patches.
    random_state : int, RandomState instance or None, default=None
        Seeds the sampling, and each ``random_state`` in ``estimator`` that is None.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of ``estimator``.
    classes_ : ndarray of shape (n_classes,)
        The class ids.
    ignore_label_ : int
        The id of unlabelled pixels, which is also predicted for NaN pixels.
    target_names_in_ : ndarray of str objects
        The name of each id, if the label files gave any.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if ``X`` was a DataFrame of pixels.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_stf import PixelClassifier
    >>> image = np.array([[10, 20, 200, 220], [20, 10, 20, 200]], dtype=np.uint8)
    >>> scribbles = np.array([[0, -1, 1, -1], [0, -1, -1, -1]])
    >>> model = PixelClassifier(DecisionTreeClassifier(), patch_size=1)
    >>> model.fit([image], [scribbles]).predict([image])[0]
    array([[0, 0, 1, 1],
           [0, 0, 0, 1]], dtype=uint8)
    """

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "patch_size": [up_to(1024)],
        "max_samples": MAX_SAMPLES,
        "ignore_label": IGNORE_LABEL,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }
    estimator_: BaseEstimator
    _patch_shape: tuple[int, ...]
    _flatten: bool

    def __init__(
        self,
        estimator: Any = None,
        *,
        patch_size: int = 8,
        max_samples: int | float = 100_000,
        ignore_label: int | str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.estimator = estimator
        self.patch_size = patch_size
        self.max_samples = max_samples
        self.ignore_label = ignore_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Fit the classifier on the patches around a sample of the labelled pixels.

        Parameters
        ----------
        X, y : array-like, list of arrays or paths, or ImageSequence
            The images, and one label map for each.

        Returns
        -------
        self
            The fitted estimator.
        """
        images, labels = self._check_training_data(*self._crop(X, y))
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        given = DEFAULT_ESTIMATOR if self.estimator is None else self.estimator
        estimator = seeded_clone(given, seed)
        side, n_channels = int(self.patch_size), self.n_features_in_
        self._patch_shape = side, side, n_channels
        self._flatten = _takes_only_tables(estimator)

        totals = labels.counts.sum(axis=0)
        n_samples = count_samples(self.max_samples, int(totals.sum()))
        check_result_size((n_samples, *self._patch_shape), np.uint8, "the patches")
        draw = PixelDraw(labels.counts, n_samples, rng)

        def sample(i: int) -> tuple[np.ndarray, np.ndarray]:
            image = self.value_range_.open(images, i)
            indices = labels.open(i, image)(Region.whole(image.shape)).ravel()
            if (missing := image.missing()) is not None:
                indices[missing.ravel()] = -1
            pixels = draw.pixels(i, indices)
            rows = pixels // image.shape[1]
            cols = pixels - rows * image.shape[1]  # np.divmod takes five times as long
            return self._patches(image, rows, cols, images.is_table)[0], indices[pixels]

        samples = thread_map(sample, draw.images, self.n_jobs, "Reading images")
        patches, indices = samples[0]
        if len(samples) > 1:
            patches, indices = map(np.concatenate, zip(*samples, strict=True))
        if len(patches) == 0:
            raise ValueError("There is no labelled pixel whose values are finite.")
        estimator.fit(patches, labels.classes.take(indices))
        self.estimator_ = estimator
        self.classes_ = np.asarray(estimator.classes_, dtype=labels.classes.dtype)
        return self

    predict_proba = available_if(_has_proba)(SegmenterMixin.predict_proba)

    def _crop(self, X: Any, y: Any) -> tuple[Any, Any]:
        return crop_to_labels(X, y, self.ignore_label)

    def _reach(self, shape: Shape) -> Margin:
        return Margin(self._patch_shape[0] // 2)

    def _predictor(self, images: Images, i: int) -> Predictor:
        reader = self._open(images, i)
        image = reader.source
        patch_bytes = 8 * (math.prod(self._patch_shape) + ASSUMED_FEATURES)
        chunk = int(get_config()["working_memory"] * 2**20 / patch_bytes)

        def apply(method: Callable, blank: np.ndarray, band: Region) -> np.ndarray:
            out = np.full((*band.shape, *blank.shape), blank)
            n_pixels = min(max(chunk, 1), MAX_CHUNK)
            for block in band.split([max(n_pixels // band.shape[1], 1), n_pixels]):
                checkpoint()
                y, x = map(np.arange, *block, strict=True)
                rows, cols = y.repeat(len(x)), np.tile(x, len(y))
                patches, kept = self._patches(image, rows, cols, images.is_table)
                if len(patches):  # A block is whole rows, or a part of one.
                    flat = out[block.within(band).slices].reshape(-1, *blank.shape)
                    flat[kept] = method(patches)
            return out

        def classify(patches: np.ndarray) -> np.ndarray:
            return np.searchsorted(self.classes_, self.estimator_.predict(patches))

        def estimate(patches: np.ndarray) -> np.ndarray:
            return self.estimator_.predict_proba(patches)

        scores = Scores(
            partial(apply, classify, np.zeros((), np.int16)),
            partial(apply, estimate, np.zeros(len(self.classes_), np.float32)),
        )
        return Predictor(reader, lambda _: scores)

    def _patches(
        self, image: Source, rows: np.ndarray, cols: np.ndarray, are_rows: bool
    ) -> tuple[np.ndarray, np.ndarray | slice]:
        """Return the patches of those pixels that are finite, and which these are."""
        side = 1 if are_rows else self._patch_shape[0]
        height, width = image.shape
        top, left = rows.min(initial=height - 1), cols.min(initial=width - 1)
        stop = rows.max(initial=top) + 1, cols.max(initial=left) + 1
        band = Region((top, left), stop)
        band = band.grow(side // 2, image.shape)
        values, missing = self.value_range_.to_bytes(image.read(band))
        rows, cols = rows - band.start[0], cols - band.start[1]
        kept = slice(None) if missing is None else ~missing[rows, cols]
        rows, cols = rows[kept], cols[kept]
        patches = cut_out(values, rows, cols, side)
        if missing is not None:
            holes = cut_out(missing[..., None].view(np.uint8), rows, cols, side)
            patches = np.where(holes, values[rows, cols, None, None], patches)
        if are_rows:  # of a table, each an image of its own
            patches = np.broadcast_to(patches, (len(rows), *self._patch_shape)).copy()
        shape = (math.prod(self._patch_shape),) if self._flatten else self._patch_shape
        return patches.reshape(-1, *shape), kept


def _takes_only_tables(estimator: Any) -> bool:
    """Tell whether every part is scikit-learn's own: tags are too often left unset."""
    parts = [part for part in estimator.get_params().values() if hasattr(part, "fit")]
    return (
        type(estimator).__module__.startswith("sklearn.")
        and not isinstance(estimator, FunctionTransformer)
        and all(map(_takes_only_tables, parts))
    )
