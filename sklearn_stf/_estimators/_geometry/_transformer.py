"""Geometric context, as a scikit-learn transformer."""

from copy import deepcopy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._data import Images, ImageSequence, Region, Source, ValueRange
from ..._features import stretch
from ..._features._gradients import OrientedGradients
from ..._utils import check_result_size
from .._base import MapTransformerMixin, atomic_fit
from .._params import up_to
from ._model import PACKAGED_METHOD, SURFACES, LayoutMethod, TextonForest, load_forests


class GeometricContextTransformer(MapTransformerMixin, BaseEstimator):
    """Turn outdoor photos into maps of their surface layout.

    The seven maps are the likelihoods of ground; a wall that faces left, center or
    right; porous (foliage); solid (cars, people); and sky. A "left" wall usually stands
    on the image's right. They come from a packaged model, which sees every photo at a
    shorter side of 240 pixels: its :ref:`card <model_card>` gives its data, accuracy
    and limits. Read more in the :ref:`user guide <geometric_context>`.

    Parameters
    ----------
    estimator : FrozenEstimator, default=None
        A fitted segmenter, whose ``predict_proba`` replaces the packaged model. It
        receives the images at their own size.
    backbone : bool, default=False
        Whether to use the second packaged model, which is more accurate and slower. It
        reads the features of a :ref:`pretrained network <backbone>`, and so needs the
        extra ``backbone``.
    gradients : bool, default=False
        Whether to append eight maps, from 0 to 1, of the strength of edges in each
        orientation. They help to tell apart places of similar layout.
    stride : int, default=1
        The side, in pixels, of the cells that the maps are averaged over. At 1, seven
        maps of 12 megapixels take 336 MB; `LocationForestClassifier` has only the part
        that it reads computed.
    n_jobs : int, default=None
        The number of threads. None means 1, and -1 all cores.

    Attributes
    ----------
    estimator_ : estimator
        A copy of ``estimator``, or of the packaged forest, whose classes are ground,
        planar, porous, solid and sky.
    side_estimator_ : estimator or None
        A copy of the packaged forest that divides planar into left, center and right.
        None if ``estimator`` is given.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
    n_features_in_ : int
        The number of channels: 3 for the packaged model, which also takes grey photos.

    Examples
    --------
    >>> from skimage.data import rocket
    >>> from sklearn_stf import GeometricContextTransformer
    >>> context = GeometricContextTransformer()
    >>> (maps,) = context.fit_transform([rocket()])
    >>> maps.shape
    (427, 640, 7)
    >>> context.get_feature_names_out()[maps[20, 200].argmax()]
    'sky'
    """

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [FrozenEstimator, None],
        "backbone": ["boolean"],
        "gradients": ["boolean"],
        "stride": [up_to(2**30)],
        "n_jobs": [Integral, None],
    }
    estimator_: TextonForest | FrozenEstimator
    side_estimator_: TextonForest | None
    _method: LayoutMethod
    _gradients: OrientedGradients
    _takes_tables = False

    def __init__(
        self,
        estimator: FrozenEstimator | None = None,
        *,
        backbone: bool = False,
        gradients: bool = False,
        stride: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.backbone = backbone
        self.gradients = gradients
        self.stride = stride
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy in the model, so that a saved Pipeline carries it.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos. For the packaged model they are RGB or grey, with white at 255
            as uint8, 65535 as uint16 or 1.0 as float.
        y : object, default=None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._method, self._gradients = PACKAGED_METHOD, OrientedGradients()
        if self.estimator is None:
            self._check_fit_images(X, ValueRange.photos())
            forests = load_forests(bool(self.backbone))
            if backbone := forests[0].model_.backbone:
                backbone.network.weights.folder()  # which may have to be downloaded
            self.estimator_, self.side_estimator_ = deepcopy(forests)
            return self
        if self.backbone:
            raise ValueError(
                "backbone=True chooses a packaged model, which estimator replaces. "
                "Pass only one of them."
            )
        check_is_fitted(self.estimator)
        if not all(hasattr(self.estimator, a) for a in ("predict_proba", "classes_")):
            raise ValueError(
                "estimator must hold a segmenter, with predict_proba and classes_; "
                f"got {self.estimator!r}."
            )
        self._check_fit_images(X)
        self.estimator_, self.side_estimator_ = deepcopy(self.estimator), None
        return self

    def transform(self, X: Any) -> np.ndarray | ImageSequence:
        """Compute the maps of each photo.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos, of any sizes.

        Returns
        -------
        ndarray or ImageSequence
            One float32 array ``(ceil(H / stride), ceil(W / stride), n_maps)`` per
            photo, NaN where the photo is. The likelihoods sum to one. The arrays are
            stacked if ``X`` is a numeric array, and otherwise in a 1-D object array.
            They are computed on access if ``X`` is paths or an `ImageSequence`, or if
            they would exceed ``working_memory``.
        """
        images = self._check_predict_images(X)
        self._validate_params()  # they act here, and may have changed since fit
        n_maps = len(self.get_feature_names_out()) / int(self.stride) ** 2
        return self._gather_maps(self._maps, images, n_maps)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the maps.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the number of channels.

        Returns
        -------
        ndarray of str objects
            The seven surfaces, or the classes of ``estimator``; then any gradients, by
            their direction in degrees clockwise from the horizontal.
        """
        self._check_input_features(input_features)
        names = [*SURFACES]
        if self.side_estimator_ is None:
            names = [f"class {label}" for label in self.estimator_.classes_]
        names += self._gradients.names if self.gradients else []
        return np.array(names, object)

    def _maps(self, images: Images, i: int) -> Source:
        reader, size = self._open(images, i), self._method.size
        whole, stride = Region.whole(reader.shape), int(self.stride)
        if self.gradients or self.side_estimator_ is not None:
            photo = size.standardize(reader.read_bytes(whole)[0], self.n_jobs)
        parts = []
        if self.gradients:
            green = photo[..., photo.shape[2] // 2]  # which carries most of the light
            parts = [self._gradients.compute(green, size.grain) / np.float32(255)]
        if self.side_estimator_ is None:
            proba = self.estimator_.predict_proba(images.batch_of_one(i, reader.source))
            parts = [np.asarray(proba[0], np.float32), *parts]
        else:
            layout = self._method.predict(self.estimator_, self.side_estimator_, photo)
            parts = [np.dstack([layout, *parts])]
        shape, n_maps = whole.cells(stride).shape, sum(part.shape[2] for part in parts)
        missing = reader.source.missing()

        def fetch(key: tuple[slice, ...]) -> np.ndarray:
            sides = [len(range(n)[cut]) for n, cut in zip(shape, key, strict=True)]
            check_result_size([*sides, n_maps], "f4", f"the maps of {images.name(i)}")
            stretched = [stretch(part, whole.shape, stride, key) for part in parts]
            maps = stretched[0] if len(parts) == 1 else np.dstack(stretched)
            if missing is not None:
                maps[missing[::stride, ::stride][key]] = np.nan
            return maps

        return Source(shape, n_maps, np.dtype(np.float32), fetch)
