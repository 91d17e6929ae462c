"""A segmenter made of any classifier of patches."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metaestimators import available_if

from ._base import SegmenterMixin, atomic_fit
from ._input import (
    IGNORE_LABEL_CONSTRAINT,
    Images,
    check_labels,
    check_result_size,
    decode_labels,
    missing_pixels,
)
from ._parallel import batches, thread_map
from ._params import MAX_SAMPLES, draw_seed, seeded_clone
from ._pixel_sampling import draw_pixels, draw_quotas
from ._planes._cut import cut_out
from ._sklearn import HasMethods, Interval

MAX_CHUNK = 2**14  # patches per call: more gain nothing, and would delay Ctrl-C


def _has_proba(self: "PixelClassifier") -> bool:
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
        The id of unlabelled pixels. ``"auto"`` means -1, but raises if 255 may be
        meant.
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
        "patch_size": [Interval(Integral, 1, 1024, closed="both")],
        "max_samples": MAX_SAMPLES,
        "ignore_label": IGNORE_LABEL_CONSTRAINT,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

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
        X : array-like, list of arrays or paths, or ImageSequence
            The images.
        y : array-like, list of arrays or paths, or ImageSequence
            One label map per image.

        Returns
        -------
        self
            The fitted estimator.
        """
        images = self._check_fit_images(X)
        labels = check_labels(y, images, self.ignore_label, self.n_jobs)
        rng = np.random.default_rng(seed := draw_seed(self.random_state))
        estimator = self.estimator
        if estimator is None:
            estimator = ExtraTreesClassifier(32, min_samples_leaf=3)
        estimator = seeded_clone(estimator, seed)
        side, n_channels = int(self.patch_size), self.n_features_in_
        self._patch_shape = side, side, n_channels
        self._flatten = _takes_only_tables(estimator)

        counts = labels.counts.sum(axis=0)[None] if images.is_table else labels.counts
        quotas = draw_quotas(counts, self.max_samples, rng)
        check_result_size((quotas.sum(), *self._patch_shape), np.uint8, "the patches")
        generators = rng.spawn(len(quotas))

        def sample(i: int) -> tuple[np.ndarray, np.ndarray]:
            image = self._read(images, i)
            if images.is_table:
                assert labels.stack is not None
                indices = labels.encode(labels.stack).ravel()
            else:
                labels.check_shape(i, image)
                indices = labels.encode(labels[i]).ravel()
            if (missing := missing_pixels(image)) is not None:
                indices[missing.ravel()] = -1
            pixels = draw_pixels(indices, quotas[i], generators[i])
            return self._patches(image, pixels, images.is_table)[0], indices[pixels]

        sampled = np.flatnonzero(quotas.any(axis=1)).tolist()
        samples = thread_map(sample, sampled, self.n_jobs, "Reading images")
        patches, indices = map(np.concatenate, zip(*samples, strict=True))
        if len(patches) == 0:
            raise ValueError("There is no labelled pixel whose values are finite.")
        estimator.fit(patches, labels.classes[indices])
        self.estimator_ = estimator
        self.classes_ = np.asarray(estimator.classes_, dtype=labels.classes.dtype)
        self.ignore_label_ = labels.ignored
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label map for each image.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            One ``(H, W)`` map per image: stacked if ``X`` is a numeric array, and
            otherwise in a 1-D object array.
        """
        images = self._check_predict_images(X)

        def classify(patches: np.ndarray) -> np.ndarray:
            return np.searchsorted(self.classes_, self.estimator_.predict(patches))

        maps = self._apply(classify, images, blank=np.array(-1, np.int16))
        return images.pack(
            [decode_labels(m, self.classes_, self.ignore_label_) for m in maps]
            if images.stack is None
            else decode_labels(np.asarray(maps), self.classes_, self.ignore_label_)
        )

    @available_if(_has_proba)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class at each pixel.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            One ``(H, W, n_classes)`` float32 map per image, gathered as in `predict`.
            It is NaN at NaN pixels.
        """
        images = self._check_predict_images(X)
        blank = np.full(len(self.classes_), np.nan, np.float32)
        return images.pack(self._apply(self.estimator_.predict_proba, images, blank))

    def _read(self, images: Images, i: int) -> np.ndarray:
        """Return image ``i``. All rows of a table make one image, one pixel wide."""
        if images.is_table:
            return self._value_range.read_stack(images)[:, 0]
        return self._value_range.read(images, i)

    def _patches(
        self, image: np.ndarray, pixels: np.ndarray, is_table: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the patches of those flat ``pixels`` that are finite, and those."""
        side = 1 if is_table else self._patch_shape[0]
        rows, columns = np.divmod(pixels, image.shape[1])
        # Only the rows within reach are converted.
        top = max(rows.min(initial=len(image) - 1) - side, 0)
        band = image[top : rows.max(initial=top) + side]
        values, missing = self._value_range.to_bytes(band)
        rows -= top
        if missing is not None:
            finite = ~missing[rows, columns]
            pixels, rows, columns = pixels[finite], rows[finite], columns[finite]
        patches = cut_out(values, rows, columns, side)
        if missing is not None:
            holes = cut_out(missing[..., None].view(np.uint8), rows, columns, side)
            patches = np.where(holes, values[rows, columns, None, None], patches)
        if is_table:
            patches = np.broadcast_to(patches, (len(pixels), *self._patch_shape)).copy()
        shape = (np.prod(self._patch_shape),) if self._flatten else self._patch_shape
        return patches.reshape(-1, *shape), pixels

    def _apply(
        self,
        method: Callable[[np.ndarray], np.ndarray],
        images: Images,
        blank: np.ndarray,
    ) -> list[np.ndarray] | np.ndarray:
        """Map ``method`` over every patch, leaving ``blank`` at NaN pixels."""
        # Allow for a float64 copy of each patch, and for a thousand features of it.
        patch_bytes = 8 * (int(np.prod(self._patch_shape)) + 1000)
        chunk = int(get_config()["working_memory"] * 2**20 / patch_bytes)
        chunk = min(max(chunk, 1), MAX_CHUNK)
        images.check_maps_size(blank.size, blank.dtype, "the result")

        def apply_to_image(i: int) -> np.ndarray:
            image = self._read(images, i)
            shape = (*image.shape[:2], *blank.shape)
            check_result_size(shape, blank.dtype, f"the result for {images.name(i)}")
            out = np.full(shape, blank).reshape(-1, *blank.shape)

            def apply_to_chunk(batch: slice) -> None:
                pixels = np.arange(batch.start, batch.stop)
                patches, pixels = self._patches(image, pixels, images.is_table)
                if len(pixels):
                    out[pixels] = method(patches)

            thread_map(apply_to_chunk, batches(len(out), chunk), self.n_jobs)
            return out.reshape(shape)

        if images.is_table:
            return apply_to_image(0)[:, None]
        return thread_map(apply_to_image, range(len(images)), self.n_jobs, "Predicting")


def _takes_only_tables(estimator: Any) -> bool:
    """Tell whether every part is scikit-learn's own: tags are too often left unset."""
    parts = [part for part in estimator.get_params().values() if hasattr(part, "fit")]
    return (
        type(estimator).__module__.startswith("sklearn.")
        and not isinstance(estimator, FunctionTransformer)
        and all(map(_takes_only_tables, parts))
    )
