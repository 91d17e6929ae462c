"""Relabelling by colour self-similarity, as an estimator and as a function."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._base import atomic_fit, ignored_label
from .._input import (
    Images,
    ImageSequence,
    ValueRange,
    check_images,
    check_pictures,
    check_result_size,
)
from .._parallel import thread_map
from .._planes._field import Field
from .._planes._picture import Picture
from .._planes._windows import Window
from .._rendering import FieldSegmenterMixin, Tiles, paint_proba
from .._sklearn import HasMethods, Interval, StrOptions
from .._texton import SemanticTextonForestClassifier
from ._similarity import Similarity, Source


class CSSRelabeler(FieldSegmenterMixin, MetaEstimatorMixin, BaseEstimator):
    """Correct a segmenter's labels with the votes of nearby patches of like colour.

    The image is cut into patches, each described by its colour histograms. Every patch
    votes its probabilities on the patches around it, more strongly the nearer and the
    more alike they are. Each pixel then weighs its own probabilities with the verdicts
    of the adjacent patches that share its colour, so that labels follow edges.
    :meth:`classic` gives the published method. Read more in the
    :ref:`user guide <relabelling>`.

    Parameters
    ----------
    estimator : segmenter
        Anything whose ``predict_proba`` gives maps of the images' size, such as a
        Pipeline. Wrap it in a ``FrozenEstimator`` to keep it from being refitted.
    patch_size : int, default=8
        The side of a patch, in pixels.
    n_bins : int, default=8
        The bins of each of three histograms: hue, saturation and value, or for other
        than three channels the mean, the first and the last band.
    reach : float, default=80
        The deviation, in pixels, of the Gaussian that weighs votes by distance. Votes
        end at twice this.
    bandwidth : float, default=0.5
        The squared distance between histograms at which a vote falls to 1/e.
    voting : {"soft", "hard"}, default="soft"
        Whether a patch votes for every class, or only for its likeliest.
    refine : bool, default=True
        Whether pixels weigh the verdicts by colour. If False, each patch takes one
        label.
    n_jobs : int, default=None
        The threads that predict. None follows the forest inside, if there is one.

    Attributes
    ----------
    estimator_ : segmenter
        The fitted segmenter.
    classes_ : ndarray of shape (n_classes,)
        Its class ids.
    ignore_label_ : int
        Its id for unlabelled pixels.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if ``X`` was a DataFrame.

    Examples
    --------
    >>> from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier
    >>> from sklearn_stf.datasets import make_scenes
    >>> scenes = make_scenes(12, shape=(48, 64), random_state=0)
    >>> model = CSSRelabeler(SemanticTextonForestClassifier(16, random_state=0))
    >>> model.fit(scenes.data[:10], scenes.target[:10]).predict(scenes.data[10:]).shape
    (2, 48, 64)
    """

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [HasMethods(["fit", "predict_proba"])],
        "patch_size": [Interval(Integral, 1, 2**16, closed="both")],
        "n_bins": [Interval(Integral, 1, 256, closed="both")],
        "reach": [Interval(Real, 0, 2**30, closed="both")],
        "bandwidth": [Interval(Real, 1e-6, None, closed="left")],
        "voting": [StrOptions({"soft", "hard"})],
        "refine": ["boolean"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        patch_size: int = 8,
        n_bins: int = 8,
        reach: float = 80,
        bandwidth: float = 0.5,
        voting: str = "soft",
        refine: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.patch_size = patch_size
        self.n_bins = n_bins
        self.reach = reach
        self.bandwidth = bandwidth
        self.voting = voting
        self.refine = refine
        self.n_jobs = n_jobs

    @classmethod
    def classic(cls, estimator: Any = None, **overrides: Any) -> Self:
        """Return the published method: 3-bin histograms, and one label per patch.

        Parameters
        ----------
        estimator : segmenter, default=None
            The segmenter to correct. None means the published forest.
        **overrides : dict
            Parameters to set otherwise.

        Returns
        -------
        CSSRelabeler
            An unfitted estimator.
        """
        if estimator is None:
            estimator = SemanticTextonForestClassifier.classic()
        published: dict[str, Any] = {
            "patch_size": 8,
            "n_bins": 3,
            "reach": 80,
            "bandwidth": 0.5,
            "voting": "hard",
            "refine": False,
        }
        return cls(estimator, **published | overrides)

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a copy of the segmenter, unless it is frozen.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.
        y : array-like, list of arrays or paths, or ImageSequence, default=None
            One label map per image. A frozen segmenter needs none.

        Returns
        -------
        self
            The fitted estimator.
        """
        images = check_images(X)
        estimator = clone(self.estimator)
        is_ours = type(estimator).__module__.startswith("sklearn_stf.")
        self.estimator_ = estimator.fit(images if is_ours else X, y)
        self._check_fit_images(images, getattr(self.estimator_, "_value_range", None))
        self.classes_ = np.asarray(self.estimator_.classes_)
        self.ignore_label_ = ignored_label(self.estimator_)
        return self

    @property
    def _n_jobs(self) -> int | None:
        forest = _find_forest(self.estimator_)[1]
        return forest.n_jobs if forest and self.n_jobs is None else self.n_jobs

    def _check_predict_images(self, X: Any) -> Images:
        images = super()._check_predict_images(X)
        self._validate_params()  # they act in predict, and may have changed since fit
        return images

    def _similarity(self) -> Similarity:
        return Similarity(
            int(self.patch_size),
            int(self.n_bins),
            self.reach,
            self.bandwidth,
            self.voting,
            self.refine,
        )

    def _table_proba(self, images: Images) -> np.ndarray:
        # A one-pixel image has no other patch to hear from.
        return np.asarray(self.estimator_.predict_proba(images.source), np.float32)

    def _read_tiles(self, images: Images, i: int) -> tuple[np.ndarray, Tiles]:
        image, name = self._value_range.read(images, i), images.name(i)
        similarity, n_classes = self._similarity(), len(self.classes_)
        steps, forest = _find_forest(self.estimator_)
        if forest is None:
            proba = self.estimator_.predict_proba(images.batch_of_one(i, image))[0]
            if np.shape(proba)[2:] != (n_classes,):
                raise ValueError(
                    f"Expected {n_classes} probabilities a pixel of {name}."
                )
            return image, _relabel_map(
                similarity, image, self._value_range, proba, name, self._n_jobs
            )

        seen = image
        if steps:
            maps = images.batch_of_one(i, image)
            for step in steps:
                maps = step.transform(maps)
            seen = forest._value_range.read(check_images(maps), 0)
            _check_size(seen, image, name)
        cascade, shape, n_jobs = forest._cascade, image.shape[:2], self._n_jobs

        def sources(windows: list[Window]) -> Iterator[Source]:
            fields = cascade.fields(seen, windows, n_jobs)
            for window in windows:
                field, picture = next(fields)
                if steps:  # the forest read maps, and not the image
                    picture = Picture.read(image, window, self._value_range, n_jobs)
                yield field, picture.part(window.within(picture.window))
                del field, picture  # before the next are made

        cost = cascade.bytes_per_pixel(shape) + similarity.bytes_per_pixel(n_classes)
        return image, similarity.tiles(
            shape, sources, cost, cascade.halo(shape), n_jobs
        )


def css_relabel(images: Any, proba: Any, **params: Any) -> np.ndarray:
    """Relabel any model's probability maps by colour self-similarity.

    Parameters
    ----------
    images : array-like, list of arrays or paths, or ImageSequence
        The images.
    proba : array-like, list of arrays, or ImageSequence
        One ``(H, W, n_classes)`` map of probabilities per image, at its size.
    **params : dict
        Parameters of `CSSRelabeler`, other than ``estimator``.

    Returns
    -------
    ndarray
        The relabelled float32 maps: stacked if ``images`` is a numeric array, and
        otherwise in a 1-D object array. They are NaN at NaN pixels.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_stf import css_relabel
    >>> image = np.zeros((32, 32, 3), np.uint8)
    >>> proba = np.full((32, 32, 2), [0.8, 0.2])
    >>> proba[10:14, 10:14] = [0.4, 0.6]  # a speck that the image does not show
    >>> int(css_relabel([image], [proba])[0].argmax(axis=-1).sum())
    0
    """
    settings = CSSRelabeler(SemanticTextonForestClassifier(), **params)
    settings._validate_params()
    similarity, checked = settings._similarity(), check_pictures(images)
    if len(proba) != len(checked):
        raise ValueError(
            f"Expected one probability map per image, got {len(checked)} image(s) and "
            f"{len(proba)} map(s). If either is a lone array, wrap it in a list."
        )
    maps = getattr(proba, "iloc", proba)
    if not isinstance(maps, ImageSequence):
        size = sum(np.size(maps[i]) for i in range(len(checked)))
        check_result_size(size, np.float32, "the probabilities")
    value_range = ValueRange.learn(checked, settings.n_jobs)

    def relabel(i: int) -> np.ndarray:
        image, name = value_range.read(checked, i), checked.name(i)
        before = np.asarray(maps[i])
        tiles = _relabel_map(
            similarity, image, value_range, before, name, settings.n_jobs
        )
        return paint_proba(image, tiles, before.shape[2], name, settings.n_jobs)

    return checked.pack(
        thread_map(relabel, range(len(checked)), settings.n_jobs, "Relabelling")
    )


def _find_forest(estimator: Any) -> tuple[list, SemanticTextonForestClassifier | None]:
    """Return the transformers before our forest, and it, if that is what predicts."""
    if isinstance(estimator, FrozenEstimator):
        return _find_forest(estimator.estimator)
    if isinstance(estimator, Pipeline):
        steps, forest = _find_forest(estimator[-1])
        before = [
            step
            for _, step in estimator.steps[:-1]
            if step not in (None, "passthrough")
        ]
        return before + steps, forest
    return [], estimator if type(estimator) is SemanticTextonForestClassifier else None


def _check_size(values: np.ndarray, image: np.ndarray, name: str) -> None:
    if values.ndim != 3 or values.shape[:2] != image.shape[:2] or values.size == 0:
        raise ValueError(
            f"Relabelling {name} needs a map of shape ({image.shape[0]}, "
            f"{image.shape[1]}, n), the size of the image; got {values.shape}."
        )


def _relabel_map(
    similarity: Similarity,
    image: np.ndarray,
    value_range: ValueRange,
    proba: np.ndarray,
    name: str,
    n_jobs: int | None,
) -> Tiles:
    _check_size(proba, image, name)

    def source(window: Window) -> Source:
        values = np.ascontiguousarray(proba[window.slices], np.float32)
        if np.isnan(lowest := values.min()):
            values = np.nan_to_num(values)
            lowest = values.min()
        if lowest < 0 or values.max() > 1.001:
            raise ValueError(f"The probabilities of {name} must lie between 0 and 1.")
        picture = Picture.read(image, window, value_range, n_jobs)
        return Field(values, 1, window.top, window.left), picture

    cost = 4 * proba.shape[2] + similarity.bytes_per_pixel(proba.shape[2])
    return similarity.tiles(image.shape, partial(map, source), cost, 0, n_jobs)
