"""The features of a pretrained network, as a scikit-learn transformer."""

import math
import os
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator

from .._data import Images, ImageSequence, Source, Survey, central_pixels
from .._features import Components
from .._features._pretrained import MAX_ZOOM, PRECISIONS, Backbone, Network
from .._utils import Interval, Record, StrOptions, check_result_size, thread_map
from ._base import VolumeTransformerMixin, atomic_fit
from ._params import AUTO, up_to

DEFAULT_MODEL = "facebook/dinov2-small"
N_IMAGES, N_PATCHES = 64, 256  # of each, that show how the features vary
LEAST_VARIANCE = 1e-4  # of the largest: a component of noise is not blown up


class Whitening(Record):
    """Principal components, of unit variance."""

    mean: np.ndarray
    axes: np.ndarray

    def _is_valid(self) -> bool:
        return self.axes.ndim == 2 and self.mean.shape == self.axes.shape[:1]

    @classmethod
    def fit(cls, features: np.ndarray, n: int) -> Self:
        n_features, mean = features.shape[1], features.mean(axis=0, dtype=np.float32)
        centred = features - mean
        largest = n_features - n, n_features - 1
        variances, axes = eigh(centred.T @ centred, subset_by_index=largest)
        variances = variances / len(features) + 1e-6
        axes /= np.sqrt(variances.clip(LEAST_VARIANCE * variances[-1]))
        axes *= np.sign(axes[abs(axes).argmax(axis=0), np.arange(n)])
        return cls(mean, axes[:, ::-1].copy())

    def project(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) @ self.axes


class PretrainedFeatures(VolumeTransformerMixin, BaseEstimator):
    """Turn images into coarse maps of a pretrained network's features.

    It needs the extra ``backbone``. It also sets up the ``backbone`` of a
    `SemanticTextonForestClassifier`. The features of recent images are remembered, so
    that a search computes them once. Read more in the :ref:`user guide <backbone>`.

    Parameters
    ----------
    model : str or path-like, default="facebook/dinov2-small"
        A vision transformer or a convolutional network in the format of
        ``transformers``, with safetensors weights: a folder, or else a name at
        huggingface.co, which is downloaded once.
    resolution : float or "auto", default="auto"
        The factor by which images are resized for the network. "auto" gives each image
        about 256 patches; a forest :ref:`chooses for itself <backbone>`.
    layer : int, tuple of int or "auto", default="auto"
        The layers whose features are joined, or the stages of a convolutional network.
        0 is the embedding. "auto" is four, evenly spaced up to the last. A transformer
        runs no further than it must.
    precision : {"int8", "bfloat16", "float32"}, default="int8"
        The arithmetic. "int8" applies to linear layers, and not to convolutions.
        "bfloat16" is fast only on processors that have instructions for it.
    n_components : int or None, default=128
        The whitened principal components that `transform` returns. None returns all
        features. A forest always learns from all.
    n_jobs : int, default=None
        The number of threads. None means 1, and -1 all cores. A forest uses its own.

    Attributes
    ----------
    backbone_ : object
        Its ``network`` has the ``layers`` in use, the ``step`` of a patch in pixels,
        and the ``weights``, with their ``name``, ``revision`` and ``digest``.
    value_range_ : object
        Its ``low`` and ``high`` are the values of each channel that become 0 and 255.
    n_features_in_ : int
        The number of channels. Over three are reduced to three mixtures of them.

    Examples
    --------
    >>> from skimage.data import rocket
    >>> from sklearn_stf import PretrainedFeatures
    >>> PretrainedFeatures().fit_transform([rocket()])[0].shape  # doctest: +SKIP
    (13, 20, 128)
    """

    _parameter_constraints: ClassVar[dict] = {
        "model": [str, os.PathLike],
        "resolution": [Interval(Real, 0, MAX_ZOOM, closed="right"), AUTO],
        "layer": [Interval(Integral, 0, None, closed="left"), tuple, list, AUTO],
        "precision": [StrOptions({*PRECISIONS})],
        "n_components": [up_to(2**16), None],
        "n_jobs": [Integral, None],
    }
    backbone_: Backbone
    _whitening: Whitening | None

    def __init__(
        self,
        model: str | os.PathLike = DEFAULT_MODEL,
        *,
        resolution: float | str = "auto",
        layer: int | tuple[int, ...] | str = "auto",
        precision: str = "int8",
        n_components: int | None = 128,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.resolution = resolution
        self.layer = layer
        self.precision = precision
        self.n_components = n_components
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Get the network, and find the principal components of its features.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images, of which up to 64 go through the network.
        y : object, default=None
            Only label maps of three axes matter. They make the samples volumes, whose
            slices get a map each.

        Returns
        -------
        self
            The fitted transformer.
        """
        images, bands = self._check_fit_samples(X, y), None
        if self.n_features_in_ > 3:
            bands = Components.fit(Survey(images, self.value_range_).neighbors, 3)
        network = Network.find(self.model, self.layer, self.precision)
        zoom = None if self.resolution == "auto" else float(self.resolution)
        self.backbone_, self._whitening = Backbone(network, zoom, bands), None
        if self.n_components is None:
            return self
        if self.n_components > network.n_features:
            raise ValueError(
                f"n_components must be at most the {network.n_features} features of "
                f"these layers, or None; got {self.n_components}."
            )

        def sample(i: int) -> np.ndarray:
            features = self.backbone_.open(self._open(images, i)).read()
            rows = features.reshape(-1, network.n_features)
            return rows[central_pixels(len(rows), len(rows), N_PATCHES)]

        parts = thread_map(sample, images.survey(N_IMAGES), self.n_jobs, "Reading")
        self._whitening = Whitening.fit(np.vstack(parts), int(self.n_components))
        return self

    def transform(self, X: Any) -> np.ndarray | ImageSequence:
        """Compute the maps of each image.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images, of any sizes. Gaps are filled in from around them.

        Returns
        -------
        ndarray or ImageSequence
            One float32 array ``(n_rows, n_cols, n_components)`` per image, whose
            patches evenly cover it. The arrays are stacked if ``X`` is a numeric array,
            and otherwise in a 1-D object array. They are computed on access if ``X`` is
            paths or an `ImageSequence`, or if they would exceed ``working_memory``.
        """
        images = self._check_predict_images(X)
        shape = images.full_shape(0)
        density = math.prod(self.backbone_.grid(shape)) / math.prod(shape)
        return self._gather_maps(self._maps, images, self._n_maps * density)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the maps ``pretrained0``, ``pretrained1`` and so on.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the number of channels.

        Returns
        -------
        ndarray of str objects
            Components come in the order of their variance, and features by layer.
        """
        self._check_input_features(input_features)
        return np.array([f"pretrained{k}" for k in range(self._n_maps)], object)

    @property
    def _n_maps(self) -> int:
        whitening = self._whitening
        return (
            whitening.axes.shape[1] if whitening else self.backbone_.network.n_features
        )

    def _maps(self, images: Images, i: int) -> np.ndarray:
        source: Source = self.backbone_.open(self._open(images, i))
        check_result_size(source.nbytes, "u2", f"the features of {images.name(i)}")
        features = source.read().astype(np.float32)
        return self._whitening.project(features) if self._whitening else features

    def _check_fitted_state(self) -> None:
        whitening = self._whitening
        if whitening and len(whitening.mean) != self.backbone_.network.n_features:
            raise ValueError("The components do not fit the network.")
