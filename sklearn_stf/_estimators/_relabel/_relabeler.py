"""Relabelling by colour self-similarity, as an estimator and as a function."""

from itertools import chain
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone

from ..._data import (
    Images,
    ImageSequence,
    Margin,
    Region,
    Shape,
    Source,
    Survey,
    ValueRange,
    check_images,
    count_axes,
)
from ..._features import SQUARE, Aspect, TileReader, is_aspect
from ..._utils import HasMethods, Interval, StrOptions, check_result_size, thread_map
from .._base import atomic_fit
from .._params import AUTO, up_to
from .._parts import list_steps, measure_reach, transform_part
from .._prediction import Predictor, Scores, on_cells
from .._segmenter import SegmenterMixin, SegmenterTransformerMixin
from .._texton._classifier import SemanticTextonForestClassifier
from .._texton._framing import at_full_size, at_working_size
from .._texton._inference import class_predictor
from .._wrappers import ignored_label, unwrap
from ._judgement import Evidence, choose_images, choose_windows, judge
from ._similarity import Refinement, Similarity
from ._structure import Structure


class CSSRelabeler(SegmenterTransformerMixin, MetaEstimatorMixin, BaseEstimator):
    """Correct a segmenter's labels with the votes of nearby patches of like colour.

    The image is cut into patches, each described by its colour histograms. Every patch
    votes its probabilities on the patches around it, more strongly the nearer and the
    more alike they are. Each pixel then weighs its own probabilities with the verdicts
    of the adjacent patches that share its colour, so that labels follow edges. Classes
    that the segmenter draws thin, such as vessels or poles, keep their probabilities.
    :meth:`classic` gives the published method. Read more in the
    :ref:`user guide <relabelling>`.

    Parameters
    ----------
    estimator : segmenter
        Anything whose ``predict_proba`` gives maps of the images' size, such as a
        Pipeline. Wrap it in a ``FrozenEstimator`` to keep it from being refitted.
    patch_size : int, default=8
        The side of a patch, in pixels of the size that the forest works at.
    n_bins : int, default=8
        The bins of each of three histograms: for RGB hue, saturation and value;
        otherwise the three mixtures of bands that best tell the classes apart.
    reach : float, default=80
        The deviation, in pixels, of the Gaussian that weighs votes by distance. Votes
        end at twice this. Refining shortens it in volumes, and for small regions.
    bandwidth : float, default=0.5
        The squared distance between histograms at which a vote falls to 1/e. Mixtures
        of bands get a quarter of it.
    voting : {"soft", "hard"}, default="soft"
        Whether a patch votes for every class, or only for its likeliest.
    refine : bool, default=True
        Whether pixels weigh the verdicts by colour. If False, each patch takes one
        label, thin classes are not spared, and bands are not mixed: over three become
        their mean, the first and the last.
    rgb : bool or "auto", default="auto"
        Whether three channels are red, green and blue, or an instrument's bands. "auto"
        follows a forest that sees the images, or else asks if they share their detail.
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
    spacing_ : tuple of float
        Its spacing, or else that which the files of volumes declare.
    structure_ : object
        What the segmenter's maps of a few training images show: the longest ``reach``
        that suits their regions, and the ``protection`` of each class, from 0 to 1.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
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
        "patch_size": [up_to(2**16)],
        "n_bins": [up_to(256)],
        "reach": [Interval(Real, 0, 2**30, closed="both")],
        "bandwidth": [Interval(Real, 1e-6, None, closed="left")],
        "voting": [StrOptions({"soft", "hard"})],
        "refine": ["boolean"],
        "rgb": ["boolean", AUTO],
        "n_jobs": [Integral, None],
    }
    estimator_: BaseEstimator
    structure_: Structure
    spacing_: tuple[float, ...]
    _aspect: tuple[float, ...]
    _refinement: Refinement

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
        rgb: bool | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.patch_size = patch_size
        self.n_bins = n_bins
        self.reach = reach
        self.bandwidth = bandwidth
        self.voting = voting
        self.refine = refine
        self.rgb = rgb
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
            "rgb": True,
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
        X, y = self._crop(X, y)
        inner = list_steps(self.estimator)[-1]  # which a frozen one has fitted
        n_axes = (
            len(getattr(inner, "spacing_", SQUARE)) if y is None else count_axes(X, y)
        )
        images = check_images(X, n_axes=n_axes)
        judged = choose_images(images)
        estimator = clone(self.estimator)
        is_ours = type(estimator).__module__.startswith("sklearn_stf.")
        self.estimator_ = estimator.fit(images if is_ours else X, y)
        steps, inner = unwrap(self.estimator_)
        known = None if steps else getattr(inner, "value_range_", None)
        self._check_fit_images(images, known, images.n_axes)
        survey = Survey(images, self.value_range_)
        survey = survey.with_spacing(getattr(inner, "spacing_", None))
        self.spacing_, self._aspect = survey.spacing, survey.aspect
        if self.rgb != "auto" or not (known and hasattr(inner, "rgb")):
            self.value_range_ = survey.with_rgb(self.rgb).value_range
        self.classes_ = np.asarray(self.estimator_.classes_)
        self.ignore_label_ = ignored_label(self.estimator_)

        def collect(i: int) -> list[Evidence]:
            inner, colors, _ = self._open_segmenter(images, i)
            windows = choose_windows(colors.shape, len(judged))
            share = 1 / (len(judged) * len(windows))
            return [
                Evidence.collect(inner.predict(at).proba(at), colors, at, share)
                for at in windows
            ]

        nothing = Evidence(np.zeros((4, len(self.classes_))), *np.empty((2, 0)))
        parts = [*chain(*thread_map(collect, judged, self._n_jobs))] or [nothing]
        self.structure_, self._refinement = judge(parts, self.value_range_.is_rgb)
        return self

    @property
    def _n_jobs(self) -> int | None:
        inner = unwrap(self.estimator_)[1]
        follows = self.n_jobs is None and type(inner) is SemanticTextonForestClassifier
        return inner.n_jobs if follows else self.n_jobs

    @property
    def _n_axes(self) -> int:
        return len(self._aspect)

    def _check_predict_images(self, X: Any) -> Images:
        images = super()._check_predict_images(X)
        self._validate_params()  # they act in predict, and may have changed since fit
        return images

    def _check_fitted_state(self) -> None:
        if not hasattr(self.estimator_, "predict_proba"):
            raise ValueError("The relabeler holds no segmenter.")
        if not is_aspect(self._aspect):
            raise ValueError("The sides of the relabeler's voxels do not fit.")

    @property
    def _similarity(self) -> Similarity:
        return _plan_similarity(
            self, self._refinement, self.structure_, len(self.classes_), self._aspect
        )

    def _crop(self, X: Any, y: Any) -> tuple[Any, Any]:
        is_ours = isinstance(self.estimator, SegmenterMixin)
        return self.estimator._crop(X, y) if is_ours else (X, y)

    def _reach(self, shape: Shape) -> Margin:
        self._validate_params()
        inner = measure_reach(self.estimator_, shape)
        inner += max(self.value_range_.fill_reach - inner.pixels, 0)
        return inner + self._similarity.halo + int(self.patch_size)

    def _predictor(self, images: Images, i: int) -> Predictor:
        if images.is_table:  # a lone pixel has no other patch to hear from
            column = np.asarray(self.estimator_.predict_proba(images.given))[:, None]
            best = column.argmax(axis=-1)
            scores = Scores(lambda at: best[at.slices], lambda at: column[at.slices])
            return Predictor(self._open(images, i), lambda _: scores)
        inner, colors, reader = self._open_segmenter(images, i)
        return at_full_size(self._similarity.wrap(inner, colors), reader)

    def _open_segmenter(
        self, images: Images, i: int
    ) -> tuple[Predictor, TileReader, TileReader]:
        """Return the segmenter at work, and the image at that size and at its own."""
        reader, name, n = self._open(images, i), images.name(i), len(self.classes_)
        source, (steps, forest) = reader.source, unwrap(self.estimator_)
        is_forest = type(forest) is SemanticTextonForestClassifier
        if not is_forest and source.known is not None:
            part = transform_part(list_steps(self.estimator_), source)
            return _map_predictor(reader, part, name), reader, reader
        if not is_forest:
            proba = self.estimator_.predict_proba(images.batch_of_one(i, source))[0]
            if np.shape(proba)[images.n_axes :] != (n,):
                raise ValueError(f"Expected {n} probabilities a pixel of {name}.")
            whole = Source.of(proba, images.n_axes)
            return _map_predictor(reader, whole, name), reader, reader

        # Our forest predicts tile by tile, and shares its colours if it sees them.
        if steps and source.known is not None:
            source = transform_part(list_steps(self.estimator_)[:-1], source)
        elif steps:
            maps = steps.transform(images.batch_of_one(i, source))
            source = forest.value_range_.open(
                check_images(maps, n_axes=images.n_axes), 0
            )
            _check_size((*source.shape, source.n_channels), reader, name)
        seen = TileReader(source, forest.value_range_, reader.n_jobs)
        seen = colors = at_working_size(forest.model_, seen)
        if steps or forest.value_range_.is_rgb != self.value_range_.is_rgb:
            colors = at_working_size(forest.model_, reader)
        return class_predictor(forest.model_, seen), colors, reader


def css_relabel(images: Any, proba: Any, **params: Any) -> np.ndarray:
    """Relabel any model's probability maps by colour self-similarity.

    Each map is judged on its own for the size of its regions and for thin classes.

    Parameters
    ----------
    images : array-like, list of arrays or paths, or ImageSequence
        The images.
    proba : array-like, list of arrays, or ImageSequence
        One ``(H, W, n_classes)`` map of probabilities per image, at its size. Maps of
        four axes make the images volumes.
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
    maps = getattr(proba, "iloc", proba)
    n_axes = 3 if len(proba) and np.ndim(maps[0]) == 4 else 2
    checked = check_images(images, allow_table=False, n_axes=n_axes)
    if len(proba) != len(checked):
        raise ValueError(
            f"Expected one probability map per image, got {len(checked)} image(s) and "
            f"{len(proba)} map(s). If either is a lone array, wrap it in a list."
        )
    if not isinstance(maps, ImageSequence):
        size = sum(np.size(maps[i]) for i in range(len(checked)))
        check_result_size(size, np.float32, "the probabilities")
    value_range = ValueRange.learn(checked, settings.n_jobs)
    survey = Survey(checked, value_range).with_spacing(None).with_rgb(settings.rgb)
    value_range = survey.value_range

    def relabel(i: int) -> np.ndarray:
        reader = TileReader(value_range.open(checked, i), value_range, settings.n_jobs)
        before, name = np.asarray(maps[i]), checked.name(i)
        _check_size(before.shape, reader, name)
        inner = _map_predictor(reader, Source.of(before, n_axes), name)
        bands = Region.whole(reader.shape).bands()
        parts = (
            Evidence.collect(
                np.nan_to_num(before[at.slices].astype("f4")),
                reader,
                at,
                1 / len(bands),
            )
            for at in bands
        )
        structure, rule = judge(parts, value_range.is_rgb)
        n_classes = before.shape[-1]
        similarity = _plan_similarity(
            settings, rule, structure, n_classes, survey.aspect
        )
        return similarity.wrap(inner, reader).proba(n_classes, name)

    results = thread_map(relabel, range(len(checked)), settings.n_jobs, "Relabelling")
    return checked.pack(results)


def _plan_similarity(
    params: Any, rule: Refinement, structure: Structure, n: int, aspect: Aspect
) -> Similarity:
    reach = params.reach
    if params.refine:
        reach = min(reach, rule.reach_factor * structure.reach)
        if len(aspect) == 3 and reach > aspect[0]:  # as many voxels as it has pixels
            reach *= round((aspect[0] / reach) ** (1 / 3), 2)
    sizes = int(params.patch_size), int(params.n_bins), reach, params.bandwidth
    protection = structure.protection
    if protection is None:
        protection = np.zeros(n, np.float32)
    return Similarity(*sizes, params.voting, params.refine, rule, protection, aspect)


def _check_size(shape: tuple[int, ...], reader: TileReader, name: str) -> None:
    if shape[:-1] != reader.shape or shape[-1] == 0:
        raise ValueError(
            f"Relabelling {name} needs a map of shape ({str(reader.shape)[1:-1]}, n), "
            f"the size of the image; got {shape}."
        )


def _map_predictor(reader: TileReader, proba: Source, name: str) -> Predictor:
    """Serve the regions of a map that some other model has made."""
    _check_size((*proba.shape, proba.n_channels), reader, name)

    def predict(region: Region) -> Scores:
        values = np.ascontiguousarray(proba.read(region), np.float32)
        if np.isnan(lowest := values.min()):
            values = np.nan_to_num(values)
            lowest = values.min()
        if lowest < 0 or values.max() > 1.001:
            raise ValueError(f"The probabilities of {name} must lie between 0 and 1.")
        return on_cells(values, 1, region.start)

    return Predictor(reader, predict, 4 * proba.n_channels)
