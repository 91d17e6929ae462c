"""The estimator: three boosted classifiers over superpixels and segments."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils.validation import has_fit_parameter

from ..._data import IGNORE_LABEL, Images, Labels, Region, central_pixels
from ..._features import TileReader
from ..._utils import HasMethods, Interval, count_threads, thread_map
from ..._utils._sklearn import _get_threadpool_controller
from .._base import atomic_fit
from .._params import draw_seed, seeded_clone
from .._prediction import Predictor, Scores
from .._sampling import cross_tabulate
from .._segmenter import SegmenterMixin
from ._segments import grow_segments, pair_cues, segment_cues
from ._settings import WORKING_PIXELS, SuperpixelSettings
from ._superpixels import Superpixels, measure, oversegment, shrink

HOMOGENEOUS = 0.95  # the least share of one label in a homogeneous segment
MAX_ROWS = 200_000  # pairs or segments that one classifier learns from
# Small trees on a share of the cues, as segments are few and much alike. They overlap,
# so early stopping would leak.
DEFAULT_ESTIMATOR = HistGradientBoostingClassifier(
    learning_rate=0.15,
    max_leaf_nodes=8,
    l2_regularization=1.0,
    max_features=0.3,
    max_bins=63,
    early_stopping=False,
)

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
        The id of unlabelled pixels. Negative ids always are. "auto" adds none, and
        refuses a 255 or a canvas that may be :ref:`no class <data>`.
    random_state : int, RandomState instance or None, default=None
        Controls the seeds of the segments and the classifiers.
    n_jobs : int, default=None
        The number of threads, which share out the images and the boosting.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The label ids.
    ignore_label_ : int
        The id of unlabelled pixels, which is also predicted for NaN pixels.
    target_names_in_ : ndarray of str objects
        The name of each id, if the label files gave any.
    estimator_ : classifier
        Gives a segment's label, as an index into `classes_`.
    homogeneity_estimator_ : classifier
        Tells whether over 95% of a segment has one label.
    same_label_estimator_ : classifier
        Tells whether two neighbouring superpixels have the same label.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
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
        "ignore_label": IGNORE_LABEL,
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }
    estimator_: BaseEstimator
    homogeneity_estimator_: BaseEstimator
    same_label_estimator_: BaseEstimator
    _n_segments: np.ndarray
    _seed: int
    _settings: SuperpixelSettings
    _takes_tables = False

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

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled images.

        Parameters
        ----------
        X, y : array-like, list of arrays or paths, or ImageSequence
            The images, and one label map for each.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._n_segments = _check_n_segments(self.n_segments)
        self._seed = draw_seed(self.random_state)
        self._settings = SuperpixelSettings(WORKING_PIXELS)
        images, labels = self._check_training_data(X, y)
        examples = thread_map(
            lambda i: self._read_example(images, labels, i),
            np.flatnonzero(labels.counts.any(axis=1)).tolist(),
            self.n_jobs,
        )
        if not any(areas.any() for _, areas in examples):
            raise ValueError("y has no labelled pixel at which X is finite.")

        cues, same = self._gather(_pair_rows, examples)
        self.same_label_estimator_ = self._fit_copy(cues, same, np.ones(len(same)))

        cues, areas = self._gather(self._segment_rows, examples)
        weights, majority = areas.sum(axis=1), areas.argmax(axis=1)
        pure = areas.max(axis=1) > HOMOGENEOUS * weights
        self.homogeneity_estimator_ = self._fit_copy(cues, pure, weights)
        # A class too thin to fill any segment is learned from those that it leads.
        kept = pure | ~np.isin(majority, majority[pure])
        self.estimator_ = self._fit_copy(cues[kept], majority[kept], weights[kept])
        return self

    def _predictor(self, images: Images, i: int) -> Predictor:
        reader = self._open(images, i)
        graph, locate = self._analyse(reader)
        segments, cues = self._segment(graph)
        trust = _predict_proba(self.homogeneity_estimator_, cues, 2)[:, 1:] + 1e-6
        labels = _predict_proba(self.estimator_, cues, len(self.classes_))
        votes = segments.T @ (trust * labels)
        proba = (votes / votes.sum(axis=1, keepdims=True)).astype(np.float32)
        best = proba.argmax(axis=1).astype(np.int16)
        scores = Scores(lambda at: best[locate(at)], lambda at: proba[locate(at)])
        return Predictor(reader, lambda _: scores)

    def _analyse(
        self, reader: TileReader
    ) -> tuple[Superpixels, Callable[[Region], np.ndarray]]:
        """Return an image's superpixels, and what finds those of a region's pixels."""
        small = shrink(reader, self._settings)
        ids = oversegment(small, self._settings)
        rows, cols = map(
            central_pixels, ids.shape, ids.shape, reader.shape, strict=True
        )

        def locate(region: Region) -> np.ndarray:
            down, across = region.slices
            return ids[rows[down]][:, cols[across]]

        return measure(small, ids, self._settings), locate

    def _read_example(self, images: Images, labels: Labels, i: int) -> Example:
        """Count labels at full size, where no thin scribble is lost."""
        reader = self._open(images, i)
        read_classes = labels.open(i, reader.source)
        graph, locate = self._analyse(reader)
        counts = np.zeros((len(graph.areas), 1 + len(self.classes_)))  # -1 is first
        for band in Region.whole(reader.shape).bands():
            classes = read_classes(band)
            if (missing := reader.source.missing(band)) is not None:
                classes[missing] = -1
            counts += cross_tabulate(locate(band), classes + 1, counts.shape)
        return graph, (counts[:, 1:] / np.prod(reader.shape)).astype(np.float32)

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

    def _fit_copy(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
        if len(np.unique(y)) < 2:  # which most classifiers refuse
            return DummyClassifier().fit([[0]], y[:1] if len(y) else [True])
        model = DEFAULT_ESTIMATOR if self.estimator is None else self.estimator
        model = seeded_clone(model, self._seed)
        with _limit_openmp(self.n_jobs):
            if np.ptp(weights) and has_fit_parameter(model, "sample_weight"):
                return model.fit(X, y, sample_weight=weights / weights.mean())
            return model.fit(X, y)


def _limit_openmp(n_jobs: int | None) -> Any:
    """Hold the boosting to ``n_jobs``. OpenMP's threads hang in a forked process."""
    openmp = _get_threadpool_controller().select(user_api="openmp")
    return openmp.limit(limits=count_threads(n_jobs))


def _pair_rows(graph: Superpixels, areas: np.ndarray) -> Rows:
    """Return the cues of labelled neighbours, and whether their labels agree."""
    labelled = areas.sum(axis=1)[graph.neighbors].min(axis=0) > 0
    first, second = areas.argmax(axis=1)[graph.neighbors[:, labelled]]
    return pair_cues(graph)[labelled], first == second


def _predict_proba(model: Any, X: np.ndarray, n_classes: int) -> np.ndarray:
    """Predict for any number of rows, with zeros for classes that were never seen."""
    proba = np.zeros((len(X), n_classes))
    if len(X):
        with _limit_openmp(1):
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
