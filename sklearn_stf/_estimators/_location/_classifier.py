"""The forest that tells where a photo was taken."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._data import Images, ValueRange, check_images
from ..._features import GridBoxes, ImageGrid
from ..._trees import encode_feature_types
from ..._utils import Interval, StrOptions, check_result_size
from .._base import ImageEstimatorMixin, atomic_fit
from .._params import AUTO, FEATURE_TYPE, MAX_SAMPLES, RADIUS, up_to
from .._whole_images import describe_nodes, scan_planes
from ._places import encode_places, merge_places
from ._recognizer import Recognizer
from ._reserve import Reserve
from ._training import CHUNK


class LocationForestClassifier(ImageEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Recognise the place that a photo, or a stack of maps made from it, shows.

    Each split compares the means of two boxes in the frame with a threshold. One
    photo a place is enough, and there may be thousands of places. Each image is read
    once, onto a grid of at most 1,024 cells that is stretched over it.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The number of trees. More are more accurate, and cost time in proportion. "auto"
        is 4,000, or fewer for under 125 images if their places are reordered; see
        ``augment``.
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
        "n_estimators": [up_to(2**20), AUTO],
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
    _recognizer: Recognizer
    _reserve: Reserve | None

    def __init__(
        self,
        n_estimators: int | str = "auto",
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
        self.classes_, places = encode_places(y, len(images))
        grid = ImageGrid.learn(images, boxes)
        self._learn(grid, self._read_planes(images, grid, self.value_range_), places)
        return self

    @available_if(lambda self: self.voting == "margin")
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add places, or images of known ones, to the leaves of the trees.

        On a forest that is not fitted this is `fit`. Trees that were grown on fewer
        than 256 images are grown anew once there are half as many again, or values far
        beyond ``value_range_``. Changed parameters apply from then, but ``radius`` and
        the grid stay those of the first call. A place that is given again is recognised
        by whichever call's images match best. It needs ``voting="margin"``.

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
        self._validate_params()
        if self._recognizer.votes.gain is None:
            raise ValueError(
                "Cannot add to a forest that was fitted with voting='soft', or by an "
                "earlier release. Fit it on all the images."
            )
        images = self._check_predict_images(X)
        names, places = encode_places(y, len(images))
        known, old, new = merge_places(self.classes_, names)
        recognizer, reserve, value_range = (
            self._recognizer,
            self._reserve,
            self.value_range_,
        )
        if reserve:
            value_range = value_range.widen(ValueRange.learn(images, self.n_jobs))
            reserve = reserve.rescale(self.value_range_, value_range)
        planes = self._read_planes(images, recognizer.grid, value_range)
        reserve = reserve and reserve.add(planes, old, new[places])
        is_stuck = len(known) > 1 and not len(recognizer.votes.voters.forest.nodes)
        if reserve and (reserve.is_due or is_stuck):
            self._learn(recognizer.grid, reserve.planes, reserve.places)
        else:
            self._recognizer = recognizer.add(planes, old, new[places], self.n_jobs)
            self._reserve = reserve
        self.classes_, self.value_range_ = known, value_range
        return self

    def _learn(self, grid: ImageGrid, planes: np.ndarray, places: np.ndarray) -> None:
        reserve = Reserve.keep(planes, places) if self.voting == "margin" else None
        self._recognizer = Recognizer.learn(grid, planes, places, self)
        self._reserve = reserve

    def _read_planes(
        self, images: Images, grid: ImageGrid, value_range: ValueRange
    ) -> np.ndarray:
        shape = grid.planes_shape(len(images), self.n_features_in_)
        check_result_size(shape, np.uint8, "the images' box means")
        planes = np.empty(shape, np.uint8)

        def store(chunk: np.ndarray, which: slice) -> None:
            planes[:, which] = chunk

        scan_planes(store, grid, images, value_range, self.n_jobs, CHUNK)
        return planes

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
        return self._answer(self._recognizer.probabilities, images, np.empty(shape))

    def _check_predict_images(self, X: Any) -> Images:
        images = super()._check_predict_images(X)
        return images.thin(self._recognizer.grid.boxes.thinning)

    def _answer(self, ask: Callable, images: Images, out: np.ndarray) -> np.ndarray:
        def fill(planes: np.ndarray, which: slice) -> None:
            out[which] = ask(planes)

        grid = self._recognizer.grid
        scan_planes(fill, grid, images, self.value_range_, self.n_jobs, CHUNK)
        return out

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
        its likeliest place, after aligning each quarter of the frame. It is near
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
        images = self._check_predict_images(X)
        return self._answer(self._recognizer.familiarity, images, np.empty(len(images)))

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
        forest = self._recognizer.votes.voters.forest
        splits = describe_nodes(self._recognizer.grid, forest.nodes)
        splits.insert(0, "tree", forest.node_trees)
        gains = forest.nodes["gain"].astype(float)
        return splits.assign(importance=gains / gains.sum())

    def _check_fitted_state(self) -> None:
        n_channels, n_places = self.value_range_.n_channels, self.classes_.size
        self._recognizer.check(n_channels, n_places)
        shape = self._recognizer.grid.planes_shape(1, n_channels)
        if self.classes_.ndim != 1 or not (
            self._reserve is None or self._reserve.fits(shape, n_places)
        ):
            raise ValueError("The places or their images do not fit the trees.")
