"""The estimator: three boosted classifiers over superpixels and segments."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import has_fit_parameter

from .._base import SegmenterMixin, atomic_fit
from .._input import (
    IGNORE_LABEL_CONSTRAINT,
    Images,
    Labels,
    check_labels,
    check_pictures,
    check_result_size,
    decode_labels,
    missing_pixels,
)
from .._parallel import thread_map
from .._params import draw_seed, seeded_clone
from .._sklearn import HasMethods, Interval
from ._resample import resample, shrink
from ._segments import grow_segments, pair_cues, segment_cues
from ._superpixels import Superpixels, measure, oversegment, tally

HOMOGENEOUS = 0.95  # the least share of one label in a homogeneous segment
MAX_ROWS = 200_000  # pairs or segments that one classifier learns from
BAND_PIXELS = 2**22  # labels counted at a time

Example = tuple[Superpixels, np.ndarray]  # with each label's area in each superpixel
Rows = tuple[np.ndarray, np.ndarray]  # cues, and what is known of their labels


class SurfaceLayoutClassifier(SegmenterMixin, BaseEstimator):
    """Label pixels by classifying many overlapping segments made of superpixels.

    This is the surface layout method of Hoiem, Efros and Hebert [1]_, trainable on
    any labels. One classifier tells whether neighbouring superpixels share a label,
    and segmentations are grown from its answers. Two more tell each segment's label,
    and whether it has only one, from its colour, texture, location and shape, and
    perspective. A superpixel averages the labels of its segments, weighted by how
    likely each is to be homogeneous.

    Parameters
    ----------
    estimator : classifier, default=None
        Cloned for each of the three tasks, and seeded unless it has a seed. It needs
        ``predict_proba``. Segments are weighted by area if its ``fit`` takes
        ``sample_weight``. None means a
        :class:`~sklearn.ensemble.HistGradientBoostingClassifier` of trees with 8
        leaves.
    n_segments : int or sequence of int, default=(5, 10, 15, 20, 30, 40, 60, 80, 100)
        One segmentation is grown for each entry, with that many segments, or one for
        each superpixel if those are fewer. Small objects need large numbers.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels. "auto" means -1, but refuses to guess whether a
        255 beside small consecutive ids is a class.
    random_state : int, RandomState instance or None, default=None
        Controls the seeds of the segments and the classifiers.
    n_jobs : int, default=None
        Number of images worked on at once. The boosting uses its own OpenMP threads.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The label ids.
    ignore_label_ : int
        The id of unlabelled pixels, which is also predicted for NaN pixels.
    estimator_ : classifier
        Gives a segment's label, as an index into `classes_`.
    homogeneity_estimator_ : classifier
        Tells whether over 95% of a segment has one label.
    same_label_estimator_ : classifier
        Tells whether two neighbouring superpixels have the same label.
    n_features_in_ : int
        Number of channels. Three are taken to be RGB.

    Notes
    -----
    Images above 131,072 pixels are analysed at that size, and results enlarged.

    Unlike in the paper, one classifier gives all labels, rather than one the main
    classes and another the subclasses; a superpixel joins the seed with the likeliest
    chain of neighbours to it, rather than the segment with the best mean affinity;
    and lines come from a Hough transform.

    References
    ----------
    .. [1] D. Hoiem, A. A. Efros and M. Hebert, "Geometric Context from a Single
       Image", ICCV 2005.

    Examples
    --------
    >>> from sklearn_stf import SurfaceLayoutClassifier
    >>> from sklearn_stf.datasets import make_scenes
    >>> scenes = make_scenes(12, n_places=4, shape=(60, 80), random_state=0)
    >>> X, y = scenes.data, scenes.surfaces
    >>> model = SurfaceLayoutClassifier(random_state=0).fit(X[:8], y[:8])
    >>> model.predict_proba(X[8:]).shape
    (4, 60, 80, 7)
    >>> model.score(X[8:], y[8:]) > 0.5
    True
    """

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [HasMethods(["fit", "predict_proba"]), None],
        "n_segments": [Interval(Integral, 1, None, closed="left"), "array-like"],
        "ignore_label": IGNORE_LABEL_CONSTRAINT,
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_segments: int | Sequence[int] = (5, 10, 15, 20, 30, 40, 60, 80, 100),
        ignore_label: int | str = "auto",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_segments = n_segments
        self.ignore_label = ignore_label
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled images.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images, each of shape (height, width) or (height, width, n_channels).
        y : array-like, list of arrays or paths, or ImageSequence
            One label map per image.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._n_segments = _check_n_segments(self.n_segments)
        self._seed = draw_seed(self.random_state)
        images = self._check_fit_images(check_pictures(X))
        labels = check_labels(y, images, self.ignore_label, self.n_jobs)
        self.classes_, self.ignore_label_ = labels.classes, labels.ignored
        examples = thread_map(
            lambda i: self._read_example(images, labels, i),
            np.flatnonzero(labels.counts.any(axis=1)).tolist(),
            self.n_jobs,
        )
        if not any(areas.any() for _, areas in examples):
            raise ValueError("y has no labelled pixel at which X is finite.")

        cues, same = self._gather(_pair_rows, examples)
        self.same_label_estimator_ = self._fit_classifier(
            cues, same, np.ones(len(same))
        )

        cues, areas = self._gather(self._segment_rows, examples)
        weights, majority = areas.sum(axis=1), areas.argmax(axis=1)
        pure = areas.max(axis=1) > HOMOGENEOUS * weights
        self.homogeneity_estimator_ = self._fit_classifier(cues, pure, weights)
        # A class too thin to fill any segment is learned from those that it leads.
        kept = pure | ~np.isin(majority, majority[pure])
        self.estimator_ = self._fit_classifier(
            cues[kept], majority[kept], weights[kept]
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label for each pixel.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            A map of shape (height, width) per image, stacked if `X` is a numeric
            array, and in an object array otherwise.
        """

        def paint(proba: np.ndarray, ids: np.ndarray) -> np.ndarray:
            best = np.append(proba.argmax(axis=1), -1).astype(np.int16)
            return decode_labels(best[ids], self.classes_, self.ignore_label_)

        images = self._check_predict_images(check_pictures(X))
        images.check_maps_size(1, self.classes_.dtype, "the label maps")
        return self._predict_maps(images, paint)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class at each pixel.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            A float32 map of shape (height, width, n_classes) per image, stacked if
            `X` is a numeric array, and in an object array otherwise. NaN pixels get
            NaN.
        """

        def paint(proba: np.ndarray, ids: np.ndarray) -> np.ndarray:
            check_result_size((*ids.shape, proba.shape[1]), np.float32, "the map")
            return np.pad(proba, [(0, 1), (0, 0)], constant_values=np.nan)[ids]

        images = self._check_predict_images(check_pictures(X))
        images.check_maps_size(len(self.classes_), np.float32, "the probabilities")
        return self._predict_maps(images, paint)

    def _predict_maps(
        self, images: Images, paint: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Classify each image's superpixels, and ``paint`` them onto its pixels."""

        def predict_one(i: int) -> np.ndarray:
            graph, ids = self._analyse(images, i)
            segments, cues = self._segment(graph)
            trust = _predict_proba(self.homogeneity_estimator_, cues, 2)[:, 1:] + 1e-6
            labels = _predict_proba(self.estimator_, cues, len(self.classes_))
            votes = segments.T @ (trust * labels)
            proba = votes / votes.sum(axis=1, keepdims=True)
            return paint(proba.astype(np.float32), ids)

        return images.pack(
            thread_map(predict_one, range(len(images)), self.n_jobs, "Predicting")
        )

    def _analyse(self, images: Images, i: int) -> tuple[Superpixels, np.ndarray]:
        """Return an image's superpixels, and that of each pixel: -1 if it is NaN."""
        image = self._value_range.read(images, i)
        small = shrink(image, self._value_range)
        small_ids = oversegment(small)
        ids = resample(small_ids.astype(np.int16), image.shape)
        if (missing := missing_pixels(image)) is not None:
            ids[missing] = -1
        return measure(small, small_ids), ids

    def _read_example(self, images: Images, labels: Labels, i: int) -> Example:
        """Count labels at full size, where no thin scribble is lost."""
        graph, ids = self._analyse(images, i)
        labels.check_shape(i, ids)
        shape = len(graph.areas) + 1, len(self.classes_) + 1  # with room for -1
        n_bands = min(len(ids), 1 + ids.size // BAND_PIXELS)
        bands = (np.array_split(array, n_bands) for array in (ids, labels[i]))
        counts = sum(
            tally(where + 1, labels.encode(what) + 1, shape)
            for where, what in zip(*bands, strict=True)
        )
        return graph, np.asarray(counts / ids.size, np.float32)[1:, 1:]

    def _segment(self, graph: Superpixels) -> tuple[Any, np.ndarray]:
        """Return the members and the cues of every segmentation's segments."""
        same = _predict_proba(self.same_label_estimator_, pair_cues(graph), 2)[:, 1]
        segments = grow_segments(graph, same, self._n_segments, self._seed)
        return segments, segment_cues(graph, segments)

    def _segment_rows(self, graph: Superpixels, areas: np.ndarray) -> Rows:
        """Return the cues of labelled segments, and the area of each label in them."""
        segments, cues = self._segment(graph)
        areas = segments @ areas
        labelled = areas.any(axis=1)
        return cues[labelled], areas[labelled]

    def _gather(
        self, make_rows: Callable[..., Rows], examples: list[Example]
    ) -> list[np.ndarray]:
        """Stack the rows of all images, each within its share of MAX_ROWS."""

        def sample(example: Example) -> Rows:
            cues, targets = make_rows(*example)
            order = np.random.default_rng(self._seed).permutation(len(cues))
            chosen = order[: 1 + MAX_ROWS // len(examples)]
            return cues[chosen], targets[chosen]

        rows = thread_map(sample, examples, self.n_jobs, "Describing segments")
        return [np.concatenate(part) for part in zip(*rows, strict=True)]

    def _fit_classifier(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
        if len(np.unique(y)) < 2:  # which most classifiers refuse
            return DummyClassifier().fit([[0]], y[:1] if len(y) else [True])
        model = _boosted_trees() if self.estimator is None else self.estimator
        model = seeded_clone(model, self._seed)
        if np.ptp(weights) and has_fit_parameter(model, "sample_weight"):
            return model.fit(X, y, sample_weight=weights / weights.mean())
        return model.fit(X, y)


def _boosted_trees() -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_leaf_nodes=8,
        l2_regularization=1.0,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,  # Segments overlap, so held-out ones would leak.
    )


def _pair_rows(graph: Superpixels, areas: np.ndarray) -> Rows:
    """Return the cues of labelled neighbours, and whether their labels agree."""
    labelled = areas.sum(axis=1)[graph.neighbours].min(axis=0) > 0
    first, second = areas.argmax(axis=1)[graph.neighbours[:, labelled]]
    return pair_cues(graph)[labelled], first == second


def _predict_proba(model: Any, X: np.ndarray, n_classes: int) -> np.ndarray:
    """Predict for any number of rows, with zeros for classes that were never seen."""
    proba = np.zeros((len(X), n_classes))
    if len(X):
        proba[:, model.classes_.astype(int)] = model.predict_proba(X)
    return proba


def _check_n_segments(n_segments: int | Sequence[int]) -> np.ndarray:
    sizes = np.array(n_segments, ndmin=1)
    if (
        sizes.ndim > 1
        or sizes.dtype.kind not in "iu"
        or not sizes.size
        or min(sizes) < 1
    ):
        raise ValueError(
            f"n_segments must be one or more positive ints, got {n_segments!r}."
        )
    return sizes
