"""What segmenters share: all of predicting and scoring but the model itself."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._data import (
    Images,
    ImageSequence,
    Labels,
    Margin,
    Shape,
    blank_label,
    check_labels,
)
from ._base import ImageEstimatorMixin, MapTransformerMixin
from ._parts import WholeImageError
from ._prediction import Predictor
from ._scoring import compare_with_truth


class SegmenterMixin(ImageEstimatorMixin):
    """Mixin for estimators that predict label maps, each through its ``_predictor``.

    They are not tagged as classifiers, because scikit-learn would then stratify
    folds on the maps.
    """

    classes_: np.ndarray
    ignore_label_: int
    ignore_label: int | str
    _has_label_maps = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check_training_data(
        self, X: Any, y: Any, n_axes: int = 2
    ) -> tuple[Images, Labels]:
        """Validate both, and record the classes. A table becomes one column."""
        images = self._check_fit_images(X, n_axes=n_axes).as_column()
        labels = check_labels(y, images, self.ignore_label, self.n_jobs)
        self.classes_, self.ignore_label_ = labels.classes, labels.ignored
        if labels.names is not None:
            self.target_names_in_ = np.array(labels.names, object)
        return images, labels

    def _crop(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Cut images that are too large to read down to what `fit` needs of them."""
        return X, y

    def _check_predict_images(self, X: Any) -> Images:
        images = super()._check_predict_images(X)
        return images.as_column() if self._keeps_rows_apart() else images

    def _keeps_rows_apart(self) -> bool:
        """Tell whether a table may be worked as one image, and not row by row."""
        return True

    def _predictor(self, images: Images, i: int) -> Predictor:
        """Return what gives the `Scores` of any region of image ``i``."""
        raise NotImplementedError

    def _reach(self, shape: Shape) -> Margin:
        """Return how far beyond a region of an image its prediction may read."""
        raise WholeImageError(self, "it looks at the whole image at once")

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label map for each image.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            One ``(H, W)`` map per image, or ``(Z, H, W)`` per volume: stacked if ``X``
            is a numeric array, and otherwise in a 1-D object array. A gap gets
            ``ignore_label_``.
        """
        images = self._check_predict_images(X)
        classes, blank = self.classes_, blank_label(self.classes_, self.ignore_label_)
        images.check_maps_size(1, classes.dtype, "the label maps")

        def label(images: Images, i: int) -> np.ndarray:
            return self._predictor(images, i).labels(classes, blank, images.name(i))

        return self._map_images(label, images, "Predicting")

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
            It is NaN in gaps.
        """
        images = self._check_predict_images(X)
        images.check_maps_size(len(self.classes_), np.float32, "the probabilities")
        return self._map_images(self._proba, images, "Predicting")

    def _proba(self, images: Images, i: int) -> np.ndarray:
        return self._predictor(images, i).proba(len(self.classes_), images.name(i))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of labelled pixels that are predicted correctly.

        Parameters
        ----------
        X, y : array-like, list of arrays or paths, or ImageSequence
            The images, and one label map for each. Files are read a few at a time.
        sample_weight : array-like of shape (n_images,), default=None
            The weight of each image's pixels.

        Returns
        -------
        float
            Pixel accuracy, pooled over all images. Their gaps do not count.
        """
        return compare_with_truth(self, X, y, sample_weight).pixel_accuracy()


class SegmenterTransformerMixin(SegmenterMixin, MapTransformerMixin):
    """Mixin for segmenters whose probabilities can feed another step."""

    def transform(self, X: Any) -> np.ndarray | ImageSequence:
        """Turn images into probability maps, for the next step of a Pipeline.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray or ImageSequence
            The maps of `predict_proba`. They are computed on access if ``X`` is paths
            or an `ImageSequence`, or if they would exceed ``working_memory``.
        """
        images = self._check_predict_images(X)
        return self._gather_maps(self._proba, images, len(self.classes_))
