"""The forest that tells where a photo was taken."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import hstack
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted

from ..._data import Images, check_images
from ..._features import UNSHIFTED, GridBoxes, ImageGrid
from ..._trees import encode_feature_types
from ..._utils import Interval, StrOptions, batches, check_result_size, thread_map
from .._base import ImageEstimatorMixin, atomic_fit
from .._params import AUTO, FEATURE_TYPE, MAX_SAMPLES, RADIUS, up_to
from .._whole_images import check_nodes, describe_nodes, grid_samples, scan_planes
from ._contrast import ContrastNormalizer
from ._detail import DetailGauge
from ._gallery import Gallery
from ._matcher import CellMatcher
from ._panning import JITTERS, Panning
from ._training import CHUNK, References, fill_leaves, grow_forest
from ._votes import MAX_PLACES, Tally, Voters, Votes

TINY = 1e-300  # in place of no vote at all, which has no logarithm


class LocationForestClassifier(ImageEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Recognise the place that a photo, or a stack of maps made from it, shows.

    Each split compares the means of two boxes in the frame with a threshold. One
    photo a place is enough, and there may be thousands of places. Each image is read
    once, onto a grid of at most 1,024 cells that is stretched over it.

    Parameters
    ----------
    n_estimators : int, default=4000
        The number of trees. More are more accurate, and cost time in proportion.
    max_depth : int, "auto" or None, default="auto"
        The depth of a tree. None grows it until its leaves are pure. "auto" is 4, and
        one more beyond 256 places, 1,024 and so on, so that a leaf names few.
    radius : int or float, default=0.06
        The half-width of the largest box. An int counts pixels of the images that
        this estimator receives, 0 meaning single pixels; a float in (0, 1) is a share
        of their shorter side. The other boxes have half this radius.
    window : float, default=0.35
        The share of the frame's width and height within which one tree's boxes are
        centred. A change in one part of the scene then misleads only some trees.
    feature_type : {"value", "sum", "diff", "abs", "all"} or tuple, \
            default=("sum", "diff")
        What to make of the box means ``a`` and ``b``: ``a``, ``a + b``, ``a - b`` or
        ``|a - b|``.
    n_candidates : int, default=32
        The features tried at each node, in batches of 32 that share a feature type.
    n_thresholds : int, default=2
        The thresholds tried for each feature.
    max_samples : int or float, default=32
        The number, or the share, of images that choose one tree's splits. All images
        then fill its leaves, so every tree knows every place.
    voting : {"margin", "soft"}, default="margin"
        ``"soft"`` averages the leaves' distributions of places. ``"margin"`` weighs
        queries and training images by how far they stayed from the thresholds on the
        way to their leaf, and sharpens the result.
    normalize : bool, default=True
        Whether to remove from each image its broad shading, its contrast and the
        pattern that all training images share, and to keep smooth maps from crowding
        out detailed ones. Turn it off if an image's overall level tells its class.
        With it, maps of 32 channels or more, such as those of `PretrainedFeatures`, are
        also matched cell by cell with the likeliest training images.
    augment : bool, default=True
        Whether to train on slightly shifted copies, and to try each query panned by up
        to a fifth of its width, and tilted a little. With ``normalize`` and margins,
        the likeliest places are then reordered by aligning their images with the query.
    n_jobs : int, default=None
        The number of threads.
    random_state : int, RandomState instance or None, default=None
        Seeds the trees.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The places.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if ``X`` was a DataFrame of pixels.

    See Also
    --------
    GeometricContextTransformer : Makes maps that change little with the seasons.
    RandomPixelPairFeatures : The same features, for any other classifier.

    Notes
    -----
    The mean of a box over 8 pixels wide is taken from a lattice of its pixels, so that
    large images cost little more than small ones. A NaN pixel counts as the mean of its
    image. ``normalize`` and ``augment`` do nothing to a table, whose rows are images of
    one pixel.

    References
    ----------
    Fukuta, Yamauchi and Fujiyoshi, "Image Based Localization with Randomized Trees
    Using Geometric Context", MIRU 2010.

    Examples
    --------
    >>> from sklearn_stf import LocationForestClassifier
    >>> from sklearn_stf.datasets import make_scenes
    >>> scenes = make_scenes(8, n_places=4, random_state=0)
    >>> sunny, overcast = scenes.data[:4], scenes.data[4:]
    >>> forest = LocationForestClassifier(200, random_state=0)
    >>> forest.fit(sunny, ["bank", "mill", "park", "quay"]).predict(overcast).tolist()
    ['bank', 'mill', 'park', 'quay']
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_estimators": [up_to(2**20)],
        "max_depth": [up_to(2**30), AUTO, None],
        "radius": RADIUS,
        "window": [Interval(Real, 0, 1, closed="right")],
        "feature_type": FEATURE_TYPE,
        "n_candidates": [up_to(2**16)],
        "n_thresholds": [up_to(2**10)],
        "max_samples": MAX_SAMPLES,
        "voting": [StrOptions({"margin", "soft"})],
        "normalize": ["boolean"],
        "augment": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }
    classes_: np.ndarray
    _grid: ImageGrid
    _normalizer: ContrastNormalizer | None
    _detail: DetailGauge | None
    _gallery: Gallery | None
    _matcher: CellMatcher | None
    _panning: Panning | None
    _votes: Votes

    def __init__(
        self,
        n_estimators: int = 4000,
        *,
        max_depth: int | str | None = "auto",
        radius: int | float = 0.06,
        window: float = 0.35,
        feature_type: str | tuple[str, ...] = ("sum", "diff"),
        n_candidates: int = 32,
        n_thresholds: int = 2,
        max_samples: int | float = 32,
        voting: str = "margin",
        normalize: bool = True,
        augment: bool = True,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.radius = radius
        self.window = window
        self.feature_type = feature_type
        self.n_candidates = n_candidates
        self.n_thresholds = n_thresholds
        self.max_samples = max_samples
        self.voting = voting
        self.normalize = normalize
        self.augment = augment
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def classic(cls, **overrides: Any) -> Self:
        """Return a forest with the settings of Fukuta, Yamauchi and Fujiyoshi.

        These are 25 trees of depth 7, each grown on a fifth of the images, with 400
        features and 5 thresholds a node, probes anywhere in the frame, and averaged
        leaves. Unlike in the paper, a probe is a box's mean and not its sum, boxes
        have two sizes and lie on a grid, half of the candidates read one map twice,
        and all images fill the leaves.

        Parameters
        ----------
        **overrides : dict
            Parameters to set otherwise.

        Returns
        -------
        LocationForestClassifier
            Not yet fitted.
        """
        published: dict[str, Any] = {
            "n_estimators": 25,
            "max_depth": 7,
            "radius": 0.07,  # 30 pixels of 425, the middle of the range studied
            "window": 1.0,
            "feature_type": "all",
            "n_candidates": 400,
            "n_thresholds": 5,
            "max_samples": 0.2,
            "voting": "soft",
            "normalize": False,
            "augment": False,
        }
        return cls(**published | overrides)

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees on reference images of each place.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos or their maps, of any sizes.
        y : array-like of shape (n_images,)
            The place of each. To tell directions apart too, join both in one label.

        Returns
        -------
        self
            The fitted estimator.
        """
        encode_feature_types(self.feature_type)  # a mistake shows before any reading
        boxes = GridBoxes.plan(self.radius)
        images = self._check_fit_images(check_images(X).thin(boxes.thinning))
        self.classes_, places = _encode_places(y, len(images))
        # Each place has at least a vote of four bytes in each tree.
        check_result_size((len(self.classes_), self.n_estimators), "i4", "the votes")
        self._grid = grid = ImageGrid.learn(images, boxes)
        planes = self._read_planes(images)
        # A table's one pixel has neither surroundings nor room to move.
        self._normalizer = self._detail = self._gallery = self._matcher = None
        if self.normalize and grid.side > 1:
            self._normalizer = ContrastNormalizer.learn(planes)
            self._detail = DetailGauge.learn(planes, self._normalizer.channels)
            self._matcher = CellMatcher.learn(planes, places)
            self._normalize_in_place(planes)
            self._gallery = Gallery.learn(planes, places)
        self._panning = Panning() if self.augment and grid.side > 1 else None
        references = References(grid, planes, places, self._shifts)
        every = np.arange(self.n_features_in_)
        channels = self._normalizer.channels if self._normalizer else every
        forest = grow_forest(references, channels, self)
        voters = Voters(forest, self.voting == "margin")
        tallies = fill_leaves(voters, references, Tally.pack, self.n_jobs)
        del planes, references  # before the fit's peak of memory
        self._votes = Votes.weigh(voters, tallies)
        return self

    @available_if(lambda self: self.voting == "margin")
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add places, or images of known ones, without growing the trees again.

        On a forest that is not fitted this is `fit`. The trees learn only then, so
        begin with varied images of many places. A place that is given again is
        recognised by whichever call's images match best. It needs ``voting="margin"``.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos or their maps.
        y : array-like of shape (n_images,)
            The place of each.
        classes : array-like, default=None
            Ignored: places need not be known in advance.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not hasattr(self, "classes_"):
            return self.fit(X, y)
        images = self._check_predict_images(X)
        names, places = _encode_places(y, len(images))
        votes, gallery = self._votes, self._gallery
        if votes.gain is None or not len(votes.voters.forest.nodes):
            raise ValueError(
                "Cannot add to a forest that has no splits, as after a fit on one "
                "place, or that was fitted with voting='soft' or by an earlier "
                "release. Fit it on all the images."
            )
        known = unique_labels(self.classes_, names)  # which refuses mixed kinds
        old, new = np.searchsorted(known, self.classes_), np.searchsorted(known, names)
        planes = self._read_planes(images)
        matcher = self._matcher and self._matcher.add(planes, old, new[places])
        self._normalize_in_place(planes)
        references = References(self._grid, planes, places, self._shifts)
        tallies = fill_leaves(votes.voters, references, lambda t: t, self.n_jobs)
        votes = votes.add(hstack(tallies, format="csr"), old, new)
        gallery = gallery and gallery.add(planes, old, new[places])
        self.classes_, self._votes, self._gallery = known, votes, gallery
        self._matcher = matcher
        return self

    @property
    def _shifts(self) -> np.ndarray:
        return JITTERS if self._panning else UNSHIFTED

    def _read_planes(self, images: Images) -> np.ndarray:
        shape = self._grid.planes_shape(len(images), self.n_features_in_)
        check_result_size(shape, np.uint8, "the images' box means")
        planes = np.empty(shape, np.uint8)

        def store(chunk: np.ndarray, which: slice) -> None:
            planes[:, which] = chunk

        scan_planes(store, self._grid, images, self.value_range_, self.n_jobs, CHUNK)
        return planes

    def _normalize_in_place(self, planes: np.ndarray) -> None:
        def normalize(which: slice) -> None:
            planes[:, which] = self._normalize(planes[:, which])

        thread_map(normalize, batches(planes.shape[1], CHUNK), self.n_jobs)

    def _normalize(self, planes: np.ndarray) -> np.ndarray:
        return self._normalizer(planes) if self._normalizer else planes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each place.

        With ``normalize``, they are almost equal for a frame with far less detail than
        the training images, such as a blank one or noise. To tell whether the place is
        known at all, use `score_samples`.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos or their maps. Each is answered alone.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            In the order of ``classes_``.
        """
        images = self._check_predict_images(X)
        shape = len(images), len(self.classes_)
        check_result_size(shape, np.float64, "the probabilities")
        proba = np.empty(shape)

        def fill(planes: np.ndarray, which: slice) -> None:
            normalized = self._normalize(planes)
            scores = self._poll(normalized)
            if self._gallery and self._panning and self._votes.voters.by_margin:
                scores = self._gallery.rerank(normalized, scores)
            if self._matcher:
                scores = self._matcher.rerank(planes, scores)
            scores -= scores.max(axis=1, keepdims=True)
            odds = np.exp(self._trust(planes)[:, None] * scores)
            if self._normalizer:  # which would make a pattern of the background
                odds[(planes == planes[:, :, :1, :1]).all(axis=(0, 2, 3, 4))] = 1
            proba[which] = odds / odds.sum(axis=1, keepdims=True)

        scan_planes(fill, self._grid, images, self.value_range_, self.n_jobs, CHUNK)
        return proba

    def _check_predict_images(self, X: Any) -> Images:
        return super()._check_predict_images(X).thin(self._grid.boxes.thinning)

    def _trust(self, planes: np.ndarray) -> np.ndarray:
        return self._detail(planes) if self._detail else np.ones(planes.shape[1])

    def _poll(self, planes: np.ndarray) -> np.ndarray:
        """Return the log-odds that the trees give each place."""
        if self._panning:
            votes = self._panning.poll(self._votes, self._grid, planes)
        else:
            votes = self._votes.poll(grid_samples(self._grid, planes))
        return self._votes.sharpness * np.log(votes + TINY)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest place.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos or their maps.

        Returns
        -------
        ndarray of shape (n_images,)
            Labels from ``classes_``.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score_samples(self, X: Any) -> np.ndarray:
        """Tell how familiar each photo is, to reject those of unknown places.

        The score is the correlation of the photo with the closest training image of
        the trees' first place, after aligning each quarter of the frame. It is near
        1 for a training image, and near 0 for a blank frame or noise. It depends little
        on the number of places.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos or their maps. Each is answered alone.

        Returns
        -------
        ndarray of shape (n_images,)
            Higher means known. A forest without ``normalize``, or of a table, keeps no
            images to compare with, and returns its largest probability.
        """
        check_is_fitted(self)
        if (gallery := self._gallery) is None:
            return self.predict_proba(X).max(axis=1)
        images = self._check_predict_images(X)
        scores = np.empty(len(images))

        def fill(planes: np.ndarray, which: slice) -> None:
            normalized = self._normalize(planes)
            likeliest = self._poll(normalized).argmax(axis=1)
            scores[which] = gallery.likeness(normalized, likeliest) * self._trust(
                planes
            )

        scan_planes(fill, self._grid, images, self.value_range_, self.n_jobs, CHUNK)
        return scores

    def describe_splits(self) -> pd.DataFrame:
        """Tell which boxes, maps and feature types the trees chose.

        Returns
        -------
        DataFrame
            One row per split: its ``tree``, its ``feature_type``, its share of the
            forest's information gain as ``importance``, and the columns
            ``channel_a``, ``x_a``, ``y_a`` and ``radius_a`` of its first box, with
            the like for ``b``, which repeats ``a`` in a ``"value"``. ``x`` and ``y``
            are the centre, in shares of the width and height from the top left. A
            radius has the unit of the parameter.
        """
        check_is_fitted(self)
        forest = self._votes.voters.forest
        splits = describe_nodes(self._grid, forest.nodes)
        splits.insert(0, "tree", forest.node_trees)
        gains = forest.nodes["gain"].astype(float)
        return splits.assign(importance=gains / gains.sum())

    def _check_fitted_state(self) -> None:
        n_channels = self.value_range_.n_channels
        check_nodes(self._grid, self._votes.voters.forest.nodes, n_channels)
        shape, n_places = self._grid.planes_shape(1, n_channels), self._votes.n_places
        if (
            self.classes_.shape != (n_places,)
            or (self._normalizer and self._normalizer.background.shape != shape)
            or (self._detail and len(self._detail.weights) != n_channels)
            or (self._gallery and not self._gallery.fits(shape[2:], n_places))
            or (self._matcher and not self._matcher.fits(n_channels, n_places))
        ):
            raise ValueError("The places or the background do not fit the trees.")


def _encode_places(y: Any, n_images: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct places, and the number of each image's."""
    y = column_or_1d(y, warn=True)
    if len(y) != n_images:
        raise ValueError(f"Expected one place per image, got {len(y)} for {n_images}.")
    assert_all_finite(y, input_name="y")
    # check_classification_targets would warn of the usual case, one image a class.
    if (kind := type_of_target(y, input_name="y")) not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. Name places by int or by str.")
    classes, places = np.unique(y, return_inverse=True)
    if len(classes) > MAX_PLACES:
        raise ValueError(f"The limit is {MAX_PLACES:,} places, got {len(classes):,}.")
    return classes, places.astype(np.int32)
