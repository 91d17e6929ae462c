"""The maps of several transformers, joined along their channels."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from .._data import Images, ImageSequence, Source, check_images
from .._features import stretch
from .._utils import check_result_size
from .._utils._sklearn import _BaseComposition, _name_estimators
from ._base import MapTransformerMixin, VolumeTransformerMixin, atomic_fit
from ._wrappers import unwrap

PASSTHROUGH = "passthrough"
FLOAT = np.dtype(np.float32)


class MapUnion(VolumeTransformerMixin, _BaseComposition):
    """Join the maps of several transformers along their channels, on one grid.

    It does for maps what `~sklearn.pipeline.FeatureUnion` does for tables. Every map
    is taken to cover its whole image, and coarser ones are interpolated to the grid
    of the finest. A search reaches a part's parameters as ``name__parameter``.

    Parameters
    ----------
    transformer_list : list of (str, transformer) tuples
        The parts, and their names. Each turns images into maps. "passthrough" stands
        for the images themselves, and "drop" for nothing.

    Attributes
    ----------
    transformer_list_ : list of (str, transformer) tuples
        Fitted copies of the parts, but for those that were dropped.
    named_transformers_ : Bunch
        The same, by name.
    value_range_ : object
        The range of the training images, in whose units "passthrough" gives values.
    n_features_in_ : int
        The number of channels.

    See Also
    --------
    make_map_union : Names the parts itself.

    Examples
    --------
    >>> from skimage.data import rocket
    >>> from sklearn_stf import GeometricContextTransformer, MapUnion
    >>> union = MapUnion(
    ...     [("photo", "passthrough"), ("layout", GeometricContextTransformer())]
    ... )
    >>> union.fit_transform([rocket()])[0].shape
    (427, 640, 10)
    """

    _parameter_constraints: ClassVar[dict] = {"transformer_list": [list, tuple]}
    transformer_list_: list
    _widths: tuple[int, ...]  # the channels of each part
    _density: float  # the values for a pixel of the first training image
    n_jobs = None  # each part has its own

    def __init__(self, transformer_list: list[tuple[str, Any]]) -> None:
        self.transformer_list = transformer_list

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters of the union, and of its parts.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the parts, and their parameters.

        Returns
        -------
        dict
            The values, by name.
        """
        return self._get_params("transformer_list", deep)

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of the union or of its parts, or replace a part.

        Parameters
        ----------
        **params : dict
            Values, by the names of `get_params`.

        Returns
        -------
        self
            This transformer.
        """
        return self._set_params("transformer_list", **params)

    @property
    def named_transformers_(self) -> Bunch:
        return Bunch(**dict(self.transformer_list_))

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a copy of each part.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.
        y : object, default=None
            Passed on to the parts.

        Returns
        -------
        self
            The fitted transformer.
        """
        images = self._start(X, y)
        for _, part in self.transformer_list_:
            if part != PASSTHROUGH:
                part.fit(X, y)
        self._measure(images, self._open_parts({}, images, 0))
        return self

    @atomic_fit
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray | ImageSequence:
        """Fit a copy of each part, and join what their ``fit_transform`` returns.

        A forest among them thus gives out-of-fold maps.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.
        y : object, default=None
            Passed on to the parts.

        Returns
        -------
        ndarray or ImageSequence
            The maps, gathered as in `transform`.
        """
        images = self._start(X, y)
        known = {
            name: self._check_maps(name, _fit_transform(part, X, y), len(images))
            for name, part in self.transformer_list_
            if part != PASSTHROUGH
        }
        self._measure(images, self._open_parts(known, images, 0))
        return self._gather_maps(partial(self._join, known), images, self._density)

    def transform(self, X: Any) -> np.ndarray | ImageSequence:
        """Compute and join the maps of each image.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images, of any sizes.

        Returns
        -------
        ndarray or ImageSequence
            One float32 array ``(n_rows, n_cols, n_maps)`` per image. The arrays are
            stacked if ``X`` is a numeric array, and otherwise in a 1-D object array.
            They are computed on access if ``X`` is paths or an `ImageSequence`, or if
            they would exceed ``working_memory``.
        """
        images = self._check_predict_images(X)
        return self._gather_maps(partial(self._join, {}), images, self._density)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each map after its part, as ``name__map``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the number of channels.

        Returns
        -------
        ndarray of str objects
            The maps of a part that does not name them are ``x0``, ``x1`` and so on.
        """
        self._check_input_features(input_features)
        names = []
        for (name, part), n in zip(self.transformer_list_, self._widths, strict=True):
            own = [f"x{k}" for k in range(n)]
            if hasattr(unwrap(part)[1], "get_feature_names_out"):
                own = unwrap(part)[1].get_feature_names_out()
            names += [f"{name}__{each}" for each in own]
        return np.array(names, object)

    def _start(self, X: Any, y: Any) -> Images:
        """Check the parts and the images, and copy the parts."""
        pairs = self.transformer_list
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
            raise ValueError(
                f"transformer_list must hold (name, transformer) tuples, got {pairs}. "
                "make_map_union takes transformers without names."
            )
        self._validate_names([name for name, _ in pairs])
        kept = [(name, part) for name, part in pairs if part != "drop"]
        if not kept or not all(_is_part(part) for _, part in kept):
            raise ValueError(
                "Expected one or more parts, each a transformer or 'passthrough', "
                f"beside any 'drop'; got {[part for _, part in pairs]}."
            )
        self.transformer_list_ = [(name, clone(p, safe=False)) for name, p in kept]
        return self._check_fit_samples(X, y)

    def _measure(self, images: Images, parts: list[Source]) -> None:
        self._widths = tuple(part.n_channels for part in parts)
        n_cells = max(math.prod(part.shape) for part in parts)
        self._density = sum(self._widths) * n_cells / math.prod(images.full_shape(0))

    def _open_parts(
        self, known: dict[str, Images], images: Images, i: int
    ) -> list[Source]:
        """Return each part's map of an image, unless its maps are already ``known``."""
        image, parts = self.value_range_.open(images, i), []

        def convert(key: tuple[slice, ...]) -> np.ndarray:
            return _floats(self.value_range_.convert(image.fetch(key)))

        for name, part in self.transformer_list_:
            if part == PASSTHROUGH:
                parts.append(Source(image.shape, image.n_channels, FLOAT, convert))
            elif name in known:
                parts.append(known[name].unread(i))
            else:
                batch = images.batch_of_one(i, image)
                if isinstance(part, MapTransformerMixin):  # whose maps then stay lazy
                    batch = ImageSequence([image], np.asanyarray)
                parts.append(self._check_maps(name, part.transform(batch), 1).unread(0))
        return parts

    def _check_maps(self, name: str, maps: Any, n_images: int) -> Images:
        checked = check_images(maps, n_axes=self._n_axes)
        if checked.is_table or len(checked) != n_images:
            raise ValueError(
                f"Each part must return a map for each image, but {name!r} "
                "does not. To join rows of features, use sklearn.pipeline.make_union."
            )
        return checked

    def _join(self, known: dict[str, Images], images: Images, i: int) -> Source:
        parts = self._open_parts(known, images, i)
        shape = max((part.shape for part in parts), key=math.prod)
        n_maps = sum(part.n_channels for part in parts)
        coarse = [None if p.shape == shape else _floats(p.read()) for p in parts]

        def fetch(key: tuple[slice, ...]) -> np.ndarray:
            sides = [len(range(n)[cut]) for n, cut in zip(shape, key, strict=True)]
            check_result_size([*sides, n_maps], FLOAT, f"the maps of {images.name(i)}")
            maps = [
                _floats(part.fetch(key))
                if own is None
                else stretch(own[key[:-2]], shape[-2:], 1, key[-2:])
                for part, own in zip(parts, coarse, strict=True)
            ]
            return np.concatenate(maps, axis=-1)

        return Source(shape, n_maps, FLOAT, fetch)

    def _check_fitted_state(self) -> None:
        parts = [part for _, part in self.transformer_list_]
        if len(parts) != len(self._widths) or not all(map(_is_part, parts)):
            raise ValueError("The union's parts are not its transformers.")


def make_map_union(*transformers: Any) -> MapUnion:
    """Make a `MapUnion`, whose parts are named after their classes in lower case.

    Parameters
    ----------
    *transformers : transformers or "passthrough"
        Each turns images into maps. "passthrough" stands for the images themselves.

    Returns
    -------
    MapUnion
        Not yet fitted.

    Examples
    --------
    >>> from sklearn_stf import GeometricContextTransformer, make_map_union
    >>> union = make_map_union("passthrough", GeometricContextTransformer())
    >>> [name for name, _ in union.transformer_list]
    ['passthrough', 'geometriccontexttransformer']
    """
    return MapUnion(_name_estimators(transformers))


def _is_part(part: Any) -> bool:
    is_transformer = hasattr(part, "fit") and hasattr(part, "transform")
    return part == PASSTHROUGH or (is_transformer and not isinstance(part, type))


def _fit_transform(part: Any, X: Any, y: Any) -> Any:
    if hasattr(part, "fit_transform"):
        return part.fit_transform(X, y)
    return part.fit(X, y).transform(X)  # as a frozen estimator must


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(values.astype(FLOAT, copy=False), np.nan)
