"""The semantic texton forest, as a scikit-learn estimator."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._base import atomic_fit
from .._input import (
    IGNORE_LABEL_CONSTRAINT,
    Images,
    ImageSequence,
    Labels,
    check_labels,
    check_result_size,
    missing_pixels,
)
from .._parallel import thread_map
from .._params import AUTO, FEATURE_TYPE, MAX_SAMPLES, RADIUS, draw_seed
from .._planes._cues import CUES, Cues
from .._planes._pyramid import Pyramid
from .._planes._windows import Window, plan_tiles
from .._rendering import FieldSegmenterMixin, Tiles, paint_proba
from .._sklearn import Interval, StrOptions
from .._trees import FEATURE_TYPES, encode_feature_types
from . import _policy
from ._cascade import BY_BLOCK, Cascade
from ._training import N_FOLDS, Recipe, train
from ._views import View, make_views, plan_views, typical_shape

MAX_TREES = 10**5
MAX_CONTEXT_CLASSES = 24
POINTWISE = Pyramid(stride=1, patch_size=1, radius=0, n_boxes=0)


def _count(most: int) -> Interval:
    return Interval(Integral, 1, most, closed="both")


class SemanticTextonForestClassifier(FieldSegmenterMixin, BaseEstimator):
    """Label every pixel with randomized trees that probe the image around it.

    A split compares one or two *probes* with a threshold. A probe is one plane (a
    colour, a texture measure, the position) at an offset from the pixel, averaged over
    a box. Later stages also probe the classes that the previous stage predicts.
    :meth:`classic` gives the published forest. Read more in the
    :ref:`user guide <segmentation>`.

    Parameters
    ----------
    n_estimators : int, default=128
        The trees in the first stage. Each later stage has half as many. Boosting
        stops early once it has learned the labels, as it soon has with scribbles.
    max_depth : int or None, default=10
        The most splits between a root and a leaf. None sets no limit.
    learning_rate : float or None, default=0.25
        How strongly each tree corrects those before it, as in gradient boosting. With
        None the trees are independent, and their class distributions are averaged.
    patch_size : int or "auto", default="auto"
        The side, in pixels, of the square within which probes are centred: 8 means
        offsets -4 to 3. A box may lie further out, in proportion to its radius. "auto"
        is four times the stride.
    radius : int, float or "auto", default="auto"
        The half-width of the largest box; others have a half, a quarter... of it. An
        int counts pixels, 0 meaning no boxes, and a float in (0, 1) is a share of each
        image's shorter side. "auto" is 24 times the stride, or 8 times for scribbles.
        No box is smaller than a cell.
    feature_type : {"value", "sum", "diff", "abs", "all"} or tuple, default="all"
        How two probes are combined: ``a``, ``a + b``, ``a - b`` or ``|a - b|``.
    n_candidates : int, default=256
        The features drawn at each node.
    n_thresholds : int, default=2
        The thresholds drawn for each feature.
    max_samples : int or float, default=400_000
        The labelled cells that each tree learns from: a count, or a share. Every class
        gets at least one.
    min_samples_leaf : int, default=5
        The fewest samples that a split may leave on either side.
    class_weight : {"sqrt", "balanced"}, dict or None, default="sqrt"
        The weight of a pixel in sampling. "balanced" is the inverse of its class's
        frequency, which favours mean class accuracy; None favours pixel accuracy;
        "sqrt" lies halfway. A dict maps ids to weights.
    cues : "auto", str or tuple of str, default="auto"
        The planes: any of "color" (CIELab for three channels, otherwise each band),
        "chroma" (colour ratios), "texture" and "position". "auto" takes all, but
        position only from twelve or more densely labelled images.
    stride : int or "auto", default="auto"
        The side, in pixels, of the cells that trees classify; results are interpolated
        between them. "auto" is 1 for scribbles, and otherwise the largest power of two
        that keeps the labels' thin structures and enough samples.
    n_stages : int, default=2
        The forests in sequence.
    augment : bool, default=True
        Whether to also learn from a mirrored copy of each image; for three channels,
        at another scale and exposure. Turn it off if mirroring changes the labels.
    image_prior : bool or "auto", default="auto"
        Whether to favour the classes that the whole image is likely to hold. "auto"
        does so given twelve or more densely labelled images.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels. "auto" means -1, and refuses a 255 that may be
        either a class or void.
    n_jobs : int, default=None
        The number of threads. None means 1, and -1 all cores.
    random_state : int, RandomState instance or None, default=None
        The seed. It gives the same model for any ``n_jobs``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class ids.
    ignore_label_ : int
        The id of unlabelled pixels.
    cues_ : tuple of str
        The cues in use.
    radius_ : int or float
        The radius in use.
    stride_ : int
        The stride in use.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if ``X`` was a DataFrame.

    Examples
    --------
    >>> from sklearn_stf import SemanticTextonForestClassifier
    >>> from sklearn_stf.datasets import make_scenes
    >>> scenes = make_scenes(12, shape=(48, 64), random_state=0)
    >>> forest = SemanticTextonForestClassifier(16, random_state=0)
    >>> forest.fit(scenes.data[:10], scenes.target[:10]).predict(scenes.data[10:]).shape
    (2, 48, 64)
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_estimators": [_count(MAX_TREES)],
        "max_depth": [_count(2**31 - 1), None],
        "learning_rate": [Interval(Real, 0, 1, closed="right"), None],
        "patch_size": [_count(2**16), AUTO],
        "radius": [*RADIUS, AUTO],
        "feature_type": FEATURE_TYPE,
        "n_candidates": [_count(10**5)],
        "n_thresholds": [_count(256)],
        "max_samples": MAX_SAMPLES,
        "min_samples_leaf": [_count(2**31 - 1)],
        "class_weight": [StrOptions({"balanced", "sqrt"}), dict, None],
        "cues": [StrOptions({"auto", *CUES}), tuple, list],
        "stride": [_count(256), AUTO],
        "n_stages": [_count(16)],
        "augment": ["boolean"],
        "image_prior": ["boolean", AUTO],
        "ignore_label": IGNORE_LABEL_CONSTRAINT,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_estimators: int = 128,
        *,
        max_depth: int | None = 10,
        learning_rate: float | None = 0.25,
        patch_size: int | str = "auto",
        radius: int | float | str = "auto",
        feature_type: str | tuple[str, ...] = "all",
        n_candidates: int = 256,
        n_thresholds: int = 2,
        max_samples: int | float = 400_000,
        min_samples_leaf: int = 5,
        class_weight: str | dict | None = "sqrt",
        cues: str | tuple[str, ...] = "auto",
        stride: int | str = "auto",
        n_stages: int = 2,
        augment: bool = True,
        image_prior: bool | str = "auto",
        ignore_label: int | str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.patch_size = patch_size
        self.radius = radius
        self.feature_type = feature_type
        self.n_candidates = n_candidates
        self.n_thresholds = n_thresholds
        self.max_samples = max_samples
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.cues = cues
        self.stride = stride
        self.n_stages = n_stages
        self.augment = augment
        self.image_prior = image_prior
        self.ignore_label = ignore_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def classic(cls, **overrides: Any) -> Self:
        """Return the published forest: five trees on the Lab pixels of an 8x8 patch.

        Parameters
        ----------
        **overrides : dict
            Parameters to set otherwise.

        Returns
        -------
        SemanticTextonForestClassifier
            An unfitted estimator.
        """
        published: dict[str, Any] = {
            "n_estimators": 5,
            "max_depth": 10,
            "learning_rate": None,
            "patch_size": 8,
            "radius": 0,
            "feature_type": "all",
            "n_candidates": 400,
            "n_thresholds": 5,
            "max_samples": 0.25,
            "min_samples_leaf": 1,
            "class_weight": None,
            "cues": "color",
            "stride": 1,
            "n_stages": 1,
            "augment": False,
            "image_prior": False,
        }
        return cls(**published | overrides)

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees.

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
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any) -> np.ndarray | ImageSequence:
        """Grow the trees, and predict each image with those that never saw it.

        A later step of a Pipeline then learns from maps as imperfect as the ones that
        `transform` will give it. With few images, blocks of pixels are held out.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.
        y : array-like, list of arrays or paths, or ImageSequence
            One label map per image.

        Returns
        -------
        ndarray or ImageSequence
            Out-of-fold probability maps, gathered as in `transform`.
        """
        images, unseen = self._fit(X, y)
        return self._transform(images, partial(self._proba, unseen=unseen))

    def apply(self, X: Any) -> np.ndarray:
        """Return each pixel's leaf in each tree of the first stage: its textons.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            One ``(H, W, n_estimators)`` int32 map per image, gathered as in `predict`.
            Leaves are numbered from 0 in each tree, and a tree that boosting did not
            need is one leaf. A NaN pixel has -1.
        """
        images = self._check_predict_images(X)
        cascade = self._cascade
        forest, stride = cascade.stages[0].forest, cascade.cues.stride
        n_trees = self._n_trees
        images.check_maps_size(n_trees, np.int32, "the leaves")

        def textons(i: int) -> np.ndarray:
            image = self._value_range.read(images, i)
            shape = (*image.shape[:2], n_trees)
            check_result_size(shape, np.int32, f"the leaves of {images.name(i)}")
            out = np.zeros(shape, np.int32)
            grown = out[..., : len(forest.roots)]
            for window, leaves in cascade.leaves(image, self.n_jobs):
                rows, cols = (np.arange(size) // stride for size in window.shape)
                grown[window.slices] = (leaves - forest.first_leaves)[rows][:, cols]
            if (missing := missing_pixels(image)) is not None:
                out[missing] = -1
            return out

        return images.pack(
            thread_map(textons, range(len(images)), self.n_jobs, "Finding textons")
        )

    def describe_splits(self) -> pd.DataFrame:
        """Tell which planes, boxes and feature types the trees chose.

        Group the result to get importances, for example with
        ``describe_splits().groupby("channel_a").importance.sum()``.

        Returns
        -------
        DataFrame
            One row per split: its ``stage``, ``tree`` and ``feature_type``, its share
            of the information gain as ``importance``, and the columns ``channel_a``,
            ``x_a``, ``y_a`` and ``radius_a`` of its first probe, with the like for
            ``b``, which repeats ``a`` in a ``"value"``. Offsets and radii are in
            pixels, for a training image of the median size.
        """
        check_is_fitted(self)
        cascade = self._cascade
        context = self.classes_[cascade.context_classes]
        names = np.array([*cascade.cues.plane_names, *(f"class {c}" for c in context)])
        radii, offsets = cascade.pyramid.describe_slots(self._typical_shape)
        forests = [stage.forest for stage in cascade.stages]
        nodes = np.concatenate([forest.nodes for forest in forests])
        splits = {
            "stage": np.repeat(range(len(forests)), [len(f.nodes) for f in forests]),
            "tree": np.concatenate([forest.node_trees for forest in forests]),
            "feature_type": np.take(FEATURE_TYPES, nodes["feature_type"]),
        }
        for side in "ab":
            splits[f"channel_{side}"] = names[nodes[side]["channel"]]
            splits[f"x_{side}"] = offsets[nodes[side]["col_slot"]]
            splits[f"y_{side}"] = offsets[nodes[side]["row_slot"]]
            splits[f"radius_{side}"] = radii[nodes[side]["row_slot"]]
        gains = nodes["gain"].astype(float)
        return pd.DataFrame(splits | {"importance": gains / gains.sum()})

    def _check_fitted_state(self) -> None:
        cascade = self._cascade
        if (
            not cascade.stages
            or self.classes_.shape != (cascade.n_classes,)
            or not len(cascade.stages[0].forest.roots) <= self._n_trees <= MAX_TREES
        ):
            raise ValueError("The classes do not fit the trees.")

    @atomic_fit
    def _fit(self, X: Any, y: Any) -> tuple[Images, dict[int, dict]]:
        """Fit, and return for each image used how to predict it as if it were new."""
        feature_types = encode_feature_types(self.feature_type)
        images = self._check_fit_images(X)
        labels = check_labels(y, images, self.ignore_label, self.n_jobs)
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        n_stages = 1 if images.is_table else self.n_stages
        cascade = self._plan(images, labels, n_stages)
        recipe = Recipe(
            self.n_estimators,
            self.max_depth or 2**31 - 1,
            self.learning_rate,
            self.max_samples,
            _policy.class_weights(self.class_weight, labels),
            {
                "feature_types": feature_types,
                "n_candidates": self.n_candidates,
                "n_thresholds": self.n_thresholds,
                "min_samples_leaf": self.min_samples_leaf,
            },
        )
        views = self._make_views(images, labels, cascade, rng)
        owners = sorted({view.owner for view in views})
        folds: dict[int, int | None] = dict.fromkeys(owners, BY_BLOCK)
        if images.is_table:
            folds[0] = None
        elif _policy.has_many_images(labels):
            folds = {
                i: n % N_FOLDS for n, i in enumerate(rng.permutation(owners).tolist())
            }
        self._cascade, biases = train(
            cascade, views, folds, recipe, n_stages, rng, self.n_jobs
        )
        self._n_trees = int(self.n_estimators)
        self.classes_, self.ignore_label_ = labels.classes, labels.ignored
        self.stride_, self.radius_ = cascade.cues.stride, cascade.pyramid.radius
        self.cues_, self._typical_shape = cascade.cues.names, typical_shape(labels)
        return images, {i: {"fold": folds[i], "bias": biases[i]} for i in owners}

    def _plan(self, images: Images, labels: Labels, n_stages: int) -> Cascade:
        """Resolve the parameters into a cascade that has no trees yet."""
        n_bands = self.n_features_in_
        names = _policy.choose_cues(self.cues, labels)
        if images.is_table:
            cues, pyramid = Cues(("color",), n_bands, False, 1), POINTWISE
        else:
            pyramid = _policy.choose_pyramid(
                self.stride, self.patch_size, self.radius, labels
            )
            cues = Cues(names, n_bands, self._value_range.is_rgb, pyramid.stride)
        if not cues.plane_names:
            raise ValueError(f"The cue 'chroma' needs RGB; X has {n_bands} channel(s).")
        commonest = np.argsort(-labels.counts.sum(axis=0), kind="stable")
        context = np.sort(commonest[: MAX_CONTEXT_CLASSES if n_stages > 1 else 0])
        return Cascade(
            self._value_range, cues, pyramid, len(labels.classes), context, None, ()
        )

    def _make_views(
        self, images: Images, labels: Labels, cascade: Cascade, rng: np.random.Generator
    ) -> list[View]:
        if images.is_table:
            assert labels.stack is not None
            column = self._value_range.read_stack(images)[:, 0]
            crop = cascade.crop(cascade.read(column, Window.whole(column.shape), 0))
            return [View(0, crop, labels.encode(labels.stack)[:, 0], None)]

        plan, allowance = plan_views(labels, cascade, self.augment, rng)
        is_auto = self.image_prior == "auto"
        summarize = _policy.shows_scenes(labels) if is_auto else bool(self.image_prior)

        def views_of(task: tuple[int, np.random.Generator]) -> list[View]:
            i, rng = task
            image = self._value_range.read(images, i)
            labels.check_shape(i, image)
            classes = labels.encode(labels[i])
            return make_views(
                i,
                image,
                classes,
                cascade,
                allowance,
                plan[i],
                summarize,
                rng,
                self.n_jobs,
            )

        tasks = zip(plan, rng.spawn(len(plan)), strict=True)
        return [
            view
            for views in thread_map(views_of, tasks, self.n_jobs, "Reading images")
            for view in views
        ]

    def _read_tiles(
        self, images: Images, i: int, unseen: dict[int, dict] | None = None
    ) -> tuple[np.ndarray, Tiles]:
        image = self._value_range.read(images, i)
        return image, self._tiles(image, **(unseen or {}).get(i, {}))

    def _tiles(self, image: np.ndarray, **options: Any) -> Tiles:
        cascade, shape = self._cascade, image.shape[:2]
        windows = plan_tiles(shape, cascade.bytes_per_pixel(shape), cascade.halo(shape))
        fields = cascade.fields(image, windows, self.n_jobs, **options)
        return ((window, next(fields)[0]) for window in windows)

    def _table_proba(self, images: Images) -> np.ndarray:
        cascade = self._cascade
        if (
            cascade.cues.names != ("color",)
            or cascade.pyramid != POINTWISE
            or cascade.prior
        ):
            return images.pack([self._proba(images, i) for i in range(len(images))])
        # No probe sees a neighbour, so the rows can be worked as one tall image.
        column = self._value_range.read_stack(images)[:, 0]
        tiles = self._tiles(column)
        return paint_proba(column, tiles, len(self.classes_), "X", self.n_jobs)[:, 0]
