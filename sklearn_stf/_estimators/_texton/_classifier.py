"""The semantic texton forest, as a scikit-learn estimator."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..._data import (
    IGNORE_LABEL,
    Images,
    ImageSequence,
    Labels,
    Margin,
    Region,
    Shape,
    Survey,
    central_pixels,
    count_axes,
    crop_to_labels,
)
from ..._features import TileReader
from ..._trees import FEATURE_TYPES, encode_feature_types
from ..._utils import Interval, StrOptions
from .._base import atomic_fit
from .._params import AUTO, FEATURE_TYPE, MAX_SAMPLES, RADIUS, up_to
from .._parts import WholeImageError
from .._prediction import Predictor
from .._pretrained import PretrainedFeatures
from .._segmenter import SegmenterTransformerMixin
from . import _policy
from ._auto_context import AutoContext
from ._folds import HeldOut
from ._footprint import Footprint
from ._framing import at_full_size, at_working_size
from ._inference import NEW_IMAGE, class_predictor, texton_predictor
from ._training import train

MAX_TREES = 10**5
# The rows of a table have no neighbours.
POINTWISE: dict[str, Any] = {"cues": "color", "patch_size": 1, "radius": 0, "stride": 1}
POINTWISE |= {"n_stages": 1, "augment": False, "image_prior": False, "scale": "pixel"}


class SemanticTextonForestClassifier(SegmenterTransformerMixin, BaseEstimator):
    """Label every pixel with randomized trees that probe the image around it.

    A split compares one or two *probes* with a threshold. A probe is one plane (a
    colour, a filter's response, the position) at an offset from the pixel, averaged
    over a box. Later stages also probe the classes that the one before predicts.
    :meth:`classic` gives the published forest. The :ref:`user guide <segmentation>`
    tells :ref:`what each "auto" becomes <auto>`.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        The trees in the first stage: by default 128, or 256 on larger cells.
        Each later stage has half as many. Boosting stops early once it has learned the
        labels, as it soon has with scribbles.
    max_depth : int, None or "auto", default="auto"
        The most splits between a root and a leaf, by default 7 or 9. None sets no
        limit. Up to 12, boosted trees are oblivious: a level's nodes share one test.
    learning_rate : float, None or "auto", default="auto"
        How strongly each tree corrects those before it, as in gradient boosting: by
        default 0.4, or 0.25 for scribbles. With None the trees are independent, and
        their class distributions are averaged.
    patch_size : int or "auto", default="auto"
        The side, in pixels, of the square within which probes are centred: 8 means
        offsets -4 to 3. A box may lie further out, in proportion to its radius. "auto"
        is four times the stride.
    radius : int, float or "auto", default="auto"
        The half-width of the largest box; others have a half, a quarter... of it. An
        int counts pixels, 0 meaning no boxes, and a float in (0, 1) is a share of each
        image's shorter side. "auto" is 24 times the stride, but 96 for oblivious trees
        on single pixels outside scenes. No box is smaller than a cell.
    feature_type : {"value", "sum", "diff", "abs", "all"} or tuple, default="all"
        How two probes are combined: ``a``, ``a + b``, ``a - b`` or ``|a - b|``.
    n_candidates : int, default=256
        The features drawn for each node, or for each oblivious tree.
    n_thresholds : int, default=2
        The thresholds drawn for each feature.
    max_samples : int, float or "auto", default="auto"
        The labelled cells that each tree learns from: a count, or a share. Every class
        gets at least one.
    min_samples_leaf : int or "auto", default="auto"
        The fewest samples in a leaf. In an oblivious tree, a smaller one has no vote.
    class_weight : {"auto", "sqrt", "balanced"}, dict or None, default="auto"
        The weight of a pixel in sampling. "balanced" is the inverse of its class's
        frequency, which favours mean class accuracy; None favours pixel accuracy;
        "sqrt" lies halfway. A dict maps ids to weights. "auto" samples as "sqrt" does
        and then, except in scenes, corrects how often each class is predicted.
    cues : "auto", str or tuple of str, default="auto"
        The planes: any of "color" (CIELab for RGB, otherwise each band), "chroma"
        (colour ratios), "texture", "filters" (slope and curvatures of each band) and
        "position".
    stride : int or "auto", default="auto"
        The side, in pixels, of the cells that trees classify; results are interpolated
        between them. "auto" is 1 for scribbles, and otherwise the largest power of two
        that keeps the labels' thin structures and enough samples.
    n_stages : int or "auto", default="auto"
        The forests in sequence: by default two, or one for scribbles.
    augment : bool or "auto", default="auto"
        Whether to also learn from a mirrored copy of each image; for RGB, at another
        exposure. "auto" does so for dense labels. Turn it off if a mirror swaps them.
    image_prior : bool or "auto", default="auto"
        Whether to favour the classes that the whole image is likely to hold. "auto"
        does so for scenes.
    rgb : bool or "auto", default="auto"
        Whether three channels are red, green and blue, or an instrument's bands. "auto"
        takes them as RGB if they share their fine detail, or if ``cues`` names chroma.
    scale : {"auto", "frame", "pixel"}, default="auto"
        What an image of another size means. With "frame" it shows as much as the
        training images do, as a photo does, and is worked at their size. With "pixel"
        its pixels are as large as theirs, as in tiles of a slide or a map. "auto" is
        "frame" for RGB images whose classes favour the same parts of the frame.
    spacing : tuple of float, default=None
        The size of a voxel along each axis, in any one unit. Probes, boxes and filters
        reach equally far along each; lengths count the shorter side of a slice's
        pixels. None takes what the files of :ref:`volumes <volumes>` declare, or else
        equal sides.
    backbone : str, path-like or PretrainedFeatures, default=None
        A :ref:`pretrained network <backbone>`, such as ``"facebook/dinov2-small"``: its
        name, its folder, or its settings. A linear classifier on its features votes
        beside each stage, and later stages probe the result. In scenes it changes
        what some "auto" become. It needs the extra ``backbone``.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels. Negative ids always are. "auto" adds none, and
        refuses a 255 or a canvas that may be :ref:`no class <data>`.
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
    target_names_in_ : ndarray of str objects
        The name of each id, if the label files gave any.
    cues_ : tuple of str
        The cues in use.
    radius_ : int or float
        The radius in use.
    stride_ : int
        The stride in use.
    scale_ : str
        The scale in use.
    spacing_ : tuple of float
        The spacing in use. It has three numbers if the samples are volumes.
    model_ : object
        The trees and the features that they probe, for estimators that wrap this one.
        Its layout may change between releases; `describe_splits` does not.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255,
        but for those listed as ``curved``. ``is_rgb`` is what ``rgb`` became.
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
        "n_estimators": [up_to(MAX_TREES), AUTO],
        "max_depth": [up_to(2**31 - 1), None, AUTO],
        "learning_rate": [Interval(Real, 0, 1, closed="right"), None, AUTO],
        "patch_size": [up_to(2**16), AUTO],
        "radius": [*RADIUS, AUTO],
        "feature_type": FEATURE_TYPE,
        "n_candidates": [up_to(10**5)],
        "n_thresholds": [up_to(256)],
        "max_samples": [*MAX_SAMPLES, AUTO],
        "min_samples_leaf": [up_to(2**31 - 1), AUTO],
        "class_weight": [StrOptions({"auto", "balanced", "sqrt"}), dict, None],
        "cues": [str, tuple, list],
        "stride": [up_to(256), AUTO],
        "n_stages": [up_to(16), AUTO],
        "augment": ["boolean", AUTO],
        "image_prior": ["boolean", AUTO],
        "rgb": ["boolean", AUTO],
        "scale": [StrOptions({"auto", "frame", "pixel"})],
        "spacing": ["array-like", None],
        "backbone": [str, os.PathLike, PretrainedFeatures, None],
        "ignore_label": IGNORE_LABEL,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }
    model_: AutoContext
    cues_: tuple[str, ...]
    radius_: int | float
    stride_: int
    scale_: str
    spacing_: tuple[float, ...]
    _n_trees: int
    _typical_shape: tuple[int, ...]

    def __init__(
        self,
        n_estimators: int | str = "auto",
        *,
        max_depth: int | str | None = "auto",
        learning_rate: float | str | None = "auto",
        patch_size: int | str = "auto",
        radius: int | float | str = "auto",
        feature_type: str | tuple[str, ...] = "all",
        n_candidates: int = 256,
        n_thresholds: int = 2,
        max_samples: int | float | str = "auto",
        min_samples_leaf: int | str = "auto",
        class_weight: str | dict | None = "auto",
        cues: str | tuple[str, ...] = "auto",
        stride: int | str = "auto",
        n_stages: int | str = "auto",
        augment: bool | str = "auto",
        image_prior: bool | str = "auto",
        rgb: bool | str = "auto",
        scale: str = "auto",
        spacing: Sequence[float] | None = None,
        backbone: str | os.PathLike | PretrainedFeatures | None = None,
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
        self.rgb = rgb
        self.scale = scale
        self.spacing = spacing
        self.backbone = backbone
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
            "rgb": True,
            "scale": "pixel",
        }
        return cls(**published | overrides)

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X, y : array-like, list of arrays or paths, or ImageSequence
            The images, and one label map for each. Maps of three axes make the samples
            volumes, ``(Z, H, W)`` or ``(Z, H, W, C)``.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(*self._crop(X, y))
        return self

    def fit_transform(self, X: Any, y: Any) -> np.ndarray | ImageSequence:
        """Grow the trees, and predict each image with those that never saw it.

        A later step of a Pipeline then learns from maps as imperfect as the ones that
        `transform` will give it. With few images, blocks of pixels are held out. That
        takes two trees a stage, and spares a class that lies almost all in one fold.

        Parameters
        ----------
        X, y : array-like, list of arrays or paths, or ImageSequence
            The images, and one label map for each.

        Returns
        -------
        ndarray or ImageSequence
            Out-of-fold probability maps, gathered as in `transform`.
        """
        images, held_out = self._fit(X, y)
        unseen = partial(self._unseen_proba, held_out)
        return self._gather_maps(unseen, images, len(self.classes_))

    def _unseen_proba(self, held_out: dict, images: Images, i: int) -> np.ndarray:
        predictor = self._predictor(images, i, held_out.get(i, NEW_IMAGE))
        return predictor.proba(len(self.classes_), images.name(i))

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
        images.check_maps_size(self._n_trees, np.int32, "the leaves")
        first_leaves = self.model_.stages[0].forest.first_leaves
        like = np.empty(self._n_trees, np.int32)

        def paint(leaves: Callable[[Region], np.ndarray], band: Region) -> np.ndarray:
            rows, cols = (np.arange(n) // self.model_.stride for n in band.face.shape)
            unneeded = [(0, 0)] * len(band.shape) + [(0, len(like) - len(first_leaves))]
            found = np.pad(leaves(band) - first_leaves, unneeded)
            return found.take(rows, axis=-3).take(cols, axis=-2)

        def textons(images: Images, i: int) -> np.ndarray:
            reader = self._open(images, i)
            working = at_working_size(self.model_, reader)
            predictor = texton_predictor(self.model_, working)
            found = predictor.gather(paint, like, np.int32(-1), images.name(i))
            if working is reader:
                return found
            rows, cols = map(
                central_pixels, working.shape, working.shape, reader.shape, strict=True
            )
            found = found[rows[:, None], cols]
            if (missing := reader.source.missing()) is not None:
                found[missing] = -1
            return found

        return self._map_images(textons, images, "Finding textons")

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
            pixels, for a training image of the median size. Volumes add ``z_a`` and
            ``z_b``, in slices.
        """
        check_is_fitted(self)
        model = self.model_
        context = self.classes_[model.context.classes]
        names = np.array([*model.features.names, *(f"class {c}" for c in context)])
        radii, offsets = model.neighborhood.describe_slots(self._typical_shape)
        forests = [stage.forest for stage in model.stages]
        nodes = np.concatenate([forest.nodes for forest in forests])
        splits = {
            "stage": np.repeat(range(len(forests)), [len(f.nodes) for f in forests]),
            "tree": np.concatenate([forest.node_trees for forest in forests]),
            "feature_type": np.take(FEATURE_TYPES, nodes["feature_type"]),
        }
        for side in "ab":
            splits[f"channel_{side}"] = names[nodes[side]["channel"]]
            splits[f"x_{side}"] = offsets[2, nodes[side]["col_slot"]]
            splits[f"y_{side}"] = offsets[1, nodes[side]["row_slot"]]
            if self._n_axes == 3:
                splits[f"z_{side}"] = offsets[0, nodes[side]["row_slot"]]
            splits[f"radius_{side}"] = radii[nodes[side]["row_slot"]]
        gains = nodes["gain"].astype(float)
        return pd.DataFrame(splits | {"importance": gains / gains.sum()})

    def _check_fitted_state(self) -> None:
        stages, shape = self.model_.stages, (self.model_.n_classes,)
        n_grown = len(stages[0].forest.roots) if stages else np.inf
        if self.classes_.shape != shape or not n_grown <= self._n_trees <= MAX_TREES:
            raise ValueError("The classes do not fit the trees.")
        if self.model_.backbone and len(self.model_.blends) != len(stages):
            raise ValueError("The backbone does not fit the trees.")

    @property
    def _n_axes(self) -> int:
        return self.model_.n_axes

    def _keeps_rows_apart(self) -> bool:
        return self.model_.is_pointwise

    def _crop(self, X: Any, y: Any) -> tuple[Any, Any]:
        self._validate_params()
        sees_frame = (
            self.scale == "frame"
            or self.image_prior not in ("auto", False)
            or "position" in self.cues
            or not isinstance(self.radius, str | Integral)
        )
        return (X, y) if sees_frame else crop_to_labels(X, y, self.ignore_label)

    def _reach(self, shape: Shape) -> Margin:
        model = self.model_
        if model.working_shape(shape) != shape:
            reason = "it resizes the whole image. Fit it with scale='pixel'"
            raise WholeImageError(self, reason)
        if model.prior:
            reason = "its prior looks at the whole image. Fit it with image_prior=False"
            raise WholeImageError(self, reason)
        footprint = Footprint(model, shape)
        halo = footprint.halo(len(model.stages)) + footprint.alignment
        if model.backbone:
            halo += model.backbone.reach(shape)
        return halo + self.value_range_.fill_reach

    def _predictor(self, images: Images, i: int, how: HeldOut = NEW_IMAGE) -> Predictor:
        reader = self._open(images, i)
        working = at_working_size(self.model_, reader)
        return at_full_size(class_predictor(self.model_, working, how), reader)

    @atomic_fit
    def _fit(self, X: Any, y: Any) -> tuple[Images, dict[int, HeldOut]]:
        """Fit, and return for each image used how to predict it as if it were new."""
        encode_feature_types(self.feature_type)  # a mistake shows before any reading
        images, labels = self._check_training_data(X, y, count_axes(X, y))
        labels, homes = labels.merge_repeats()
        given = self.get_params() | (POINTWISE if images.is_table else {})
        rgb = (self.rgb == "auto" and "chroma" in self.cues) or self.rgb
        survey = Survey(images, self.value_range_).with_spacing(self.spacing)
        survey = survey.with_curves(labels).with_rgb(rgb)
        params = _policy.resolve(given, survey, labels)
        self.value_range_, self.scale_ = survey.value_range, params.scale
        self.cues_, self.spacing_ = params.cues, survey.spacing
        self.stride_, self.radius_ = params.stride, params.radius
        self._n_trees = int(params.n_estimators)
        self._typical_shape = params.typical_shape
        model = _policy.plan_model(params, survey, labels)
        self.model_, unseen = self._train(model, params, labels)
        return images, unseen | {i: unseen[k] for i, k in homes.items() if k in unseen}

    def _train(self, model: AutoContext, params: Any, labels: Labels) -> tuple:
        def read(i: int) -> TileReader:
            reader = self._open(labels.images, i)
            labels.open(i, reader.source)  # their sizes must agree before both change
            return at_working_size(model, reader)

        shapes = np.array([model.working_shape(shape) for shape in labels.shapes])
        if np.array_equal(shapes, labels.shapes):
            return train(model, params, labels, partial(self._open, labels.images))
        return train(model, params, labels.resample(shapes), read)
