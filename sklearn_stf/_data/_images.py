"""One view of everything that may be passed as ``X``."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse
from sklearn.utils import check_array

from .._utils import MAX_CHANNELS, MAX_PIXELS, check_result_size
from .._utils._sklearn import _safe_indexing
from ._formats import MAX_COLORS, NO_VOLUMES
from ._gaps import as_array, as_floats, is_chunked
from ._items import Items, as_items, holds_numbers, is_path, spare_bytes
from ._readers import read_bands
from ._region import Shape
from ._sequence import ImageSequence
from ._source import Source, is_stored

N_SURVEYED = 32  # images that stand for all, so that a fit need not read each twice
MIN_SIDE = 16  # a shorter axis may be that of the channels
MOVE_AXIS = "If it is channel-first, use np.moveaxis(image, 0, -1)."
FLAT = (
    f"Three-dimensional labels ask for volumes, over {MAX_COLORS} voxels wide. An "
    "image becomes one as image[None]."
)
AXES = {2: "height, width", 3: "depth, height, width"}

Steps = Callable[[Shape], Sequence[int]]


class Images(Items[Source]):
    """Validated images: ``images[i]`` is a `Source` of raw values.

    ``given`` is the ``X`` that was passed, for foreign estimators and feature names. If
    it was one numeric array, ``stack`` is all of it as (n_images, H, W, C). If it was
    2-D, ``is_table``, and each row is an image of one pixel. With ``n_axes`` of 3, each
    image is a volume.
    """

    def __init__(
        self, items: Any, given: Any, is_table: bool = False, n_axes: int = 2
    ) -> None:
        super().__init__(items)
        self.given, self.is_table, self.n_axes = given, is_table, n_axes
        self.noun = "image" if n_axes == 2 else "volume"
        self.stack: np.ndarray | None = items if holds_numbers(items) else None
        self._spacings: dict[int, tuple[float, ...] | None] = {}
        self._steps: Steps | None = None
        self._shapes: dict[int, Shape] = {}
        self._solid: set[int] = set()  # known to have no gaps

    def survey(self, n: int = N_SURVEYED) -> list[int]:
        """Return the positions of up to ``n`` images, evenly spaced."""
        if len(self) <= n:
            return list(range(len(self)))
        return np.linspace(0, len(self) - 1, n).round().astype(int).tolist()

    def check_channels_last(self) -> None:
        """Judge by the first image's shape, for want of a label map that would tell."""
        n = self.peek(0).n_channels
        height, width = self.full_shape(0)
        if min(width, n) >= max(MIN_SIDE, height + 1 if width == n else 2 * height):
            raise ValueError(
                f"Expected channels last, but {self.name(0)} has shape "
                f"{(height, width, n)}. {MOVE_AXIS} If it is not, swap its rows and "
                f"columns. {NO_VOLUMES}"
            )

    def check_maps_size(self, depth: int, dtype: DTypeLike, what: str) -> None:
        """Refuse at once, if the images' sizes are known, maps that cannot all fit."""
        if not self.is_lazy:
            check_result_size((self.count_pixels(), depth), dtype, what)

    def count_pixels(self) -> int:
        if self.stack is not None:
            return math.prod(self.stack.shape[:-1])
        return sum(math.prod(self.full_shape(i)) for i in range(len(self)))

    def as_column(self) -> Images:
        """Join the rows of a table into one image, a pixel wide. `pack` undoes it."""
        if not self.is_table:
            return self
        column = self._items.reshape(1, -1, 1, self._items.shape[3])
        return Images(column, self.given, is_table=True)

    def thin(self, steps: Steps) -> Images:
        """Read only the middle pixel of each block of ``steps(shape)``."""
        thinned = Images(self._items, self.given, self.is_table)
        thinned._steps, thinned._shapes = steps, self._shapes
        if self.stack is not None:
            thinned.stack = self.stack[:, *_lattice(steps(self.full_shape(0)))]
        return thinned

    def full_shape(self, i: int) -> Shape:
        """Return the shape of image ``i`` before any thinning."""
        if self.stack is not None:
            return self._items.shape[1:-1]
        if i not in self._shapes:
            self.peek(i)
        return self._shapes[i]

    def spacing(self, i: int) -> tuple[float, ...] | None:
        """Return what volume ``i`` declares, reading it only if it never was."""
        self.full_shape(i)
        return self._spacings.get(i)

    def missing(self, i: int) -> np.ndarray | None:
        """Return the gaps of image ``i``, without reading again one that has none."""
        return None if i in self._solid else self.peek(i).missing()

    def unread(self, i: int) -> Source:
        """Return image ``i`` as it is: of a lazy map, no part is computed yet."""
        return self._open(i)

    def with_alpha(self, i: int) -> Source:
        """Read image ``i`` again, with any band that its file marks as alpha."""
        return self._read(i, keep_alpha=True)

    def _open(self, i: int, keep_alpha: bool = False) -> Source:
        items = self._items
        item = items._open(i) if isinstance(items, ImageSequence) else items[i]
        if is_path(item):
            pixels, spacing = read_bands(item, keep_alpha, self.n_axes)
            item = _check_image(pixels, self.name(i), self.n_axes).with_spacing(spacing)
        elif not isinstance(item, Source):
            item = _check_image(item, self.name(i), self.n_axes)
        self._spacings[i], self._shapes[i] = item.spacing, item.shape
        if not item.may_have_gaps:
            self._solid.add(i)
        return item

    def _read(self, i: int, keep_alpha: bool = False) -> Source:
        is_held = self._is_held(i)
        if is_held and i in self._shapes:  # so it has been checked
            source = Source.of(self._items[i], self.n_axes)
        else:
            source = self._open(i, keep_alpha)
        if self._steps is not None:
            return Source.of(source.fetch(_lattice(self._steps(source.shape))))
        if is_held:
            return source
        # What fits is read once, however many regions are then asked for.
        fits = source.nbytes <= spare_bytes() and source.known is None
        return source.holding(source.read()) if fits else source

    def _is_held(self, i: int) -> bool:
        """Tell a plain array in memory, which costs nothing to read."""
        items = self._items
        return not isinstance(items, ImageSequence) and type(items[i]) is np.ndarray

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # `map_lazily` has copied what could change

    def pack(self, results: Sequence[np.ndarray]) -> np.ndarray:
        """Gather one result per image, stacked only if the images were."""
        if self.stack is None:
            return np.fromiter(results, dtype=object, count=len(self))
        stacked = results[0][None] if len(self) == 1 else np.asarray(results)
        return stacked.reshape(-1, *stacked.shape[3:]) if self.is_table else stacked

    def batch_of_one(self, i: int, image: Source) -> Any:
        """Return image ``i`` as the user gave it, but without decoding a file again."""
        if not self.is_lazy:
            return _safe_indexing(self.given, [i])
        return [image.read()[..., 0] if image.n_channels == 1 else image.read()]

    def map_lazily(self, function: Callable) -> ImageSequence:
        """Return the sequence of ``function(images, i)``, computed on access.

        Arrays are copied, or editing ``X`` later would change the result.
        """
        items = self._items
        if self.stack is not None:
            items = _snapshot(self.given)
        elif not isinstance(items, ImageSequence):
            items = [_snapshot(item) for item in items]
        images = check_images(items, n_axes=self.n_axes)
        return ImageSequence(range(len(self)), partial(images._map, function))

    def _map(self, function: Callable, i: int) -> Any:
        """Hand a volume's spacing on with its map, for the next step of a Pipeline."""
        result = function(self, i)
        if self.n_axes == 2:
            return result
        return replace(Source.of(result, self.n_axes), spacing=self.spacing(i))


def _lattice(steps: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(step // 2, None, step) for step in steps)


def _snapshot(item: Any) -> Any:
    """Copy an array, unless it stands for a file, which may not fit in memory."""
    if is_stored(item) or is_path(item):
        return item
    return as_array(item).copy()


def check_images(X: Any, allow_table: bool = True, n_axes: int = 2) -> Images:
    """Validate ``X`` as far as is possible without reading a file."""
    images = X if isinstance(X, Images) else _check_collection(X, n_axes)
    if images.n_axes != n_axes:
        images = _check_collection(images.given, n_axes)
    if images.is_table and not allow_table:
        raise ValueError(
            f"Expected images, but X is a 2-D table of {len(images)} single pixels. If "
            "it is a lone grey image, wrap it in a list."
        )
    return images


def _check_collection(X: Any, n_axes: int) -> Images:
    if is_chunked(X):
        _check_unread(X, n_axes)
    items = X if issparse(X) else as_items(X, "X")
    if n_axes == 2 and _is_table(items):
        table = check_array(as_floats(X) if np.ma.is_masked(X) else X, input_name="X")
        images = Images(table[:, None, None, :], X, is_table=True)
    else:
        items = _check_stack(items, n_axes) if holds_numbers(items) else items
        images = Images(items, X, n_axes=n_axes)
    if len(images) == 0:
        raise ValueError("X must hold at least one image, got none.")
    if not isinstance(items, ImageSequence):
        for i in range(len(images) if images.stack is None else 1):
            if images.path(i) is None:
                images._open(i)
    return images


def _check_unread(array: Any, n_axes: int) -> None:
    """Refuse by its shape a chunked ``X``, which is about to be read whole."""
    if n_axes == 2 == array.ndim and array.shape[1] > MAX_CHANNELS:
        raise ValueError(
            f"A 2-D X is a table of pixels, but has {array.shape[1]} channels, over "
            f"the limit of {MAX_CHANNELS}. If it is a lone image, wrap it in a list."
        )
    if array.ndim > 2 and array.size:
        hollow = np.broadcast_to(np.zeros((), array.dtype), array.shape)
        _check_image(_check_stack(hollow, n_axes)[0], "each item of X", n_axes)


def _is_table(items: Any) -> bool:
    """Tell what is for scikit-learn to accept or refuse."""
    if issparse(items) or holds_numbers(items):
        return items.ndim <= 2
    if isinstance(items, ImageSequence) or len(items) == 0:
        return False
    return not any(is_path(item) or np.ndim(item) >= 2 for item in items[:2])


def _check_stack(array: np.ndarray, n_axes: int) -> np.ndarray:
    is_grey = array.ndim == n_axes + 1
    if array.ndim <= n_axes or (is_grey and array.shape[-1] <= MAX_COLORS):
        several = "images" if n_axes == 2 else "volumes"
        lone = "image" if n_axes == 2 else "image or volume"
        raise ValueError(
            f"X must hold several {several}, but its shape {array.shape} is that of a "
            f"lone {lone}: wrap it in a list."
        )
    if array.ndim > n_axes + 2:
        raise ValueError(
            f"X must have shape (n_images, {AXES[n_axes]}), with or without an axis of "
            f"channels, got {array.shape}. {NO_VOLUMES if n_axes == 2 else ''}"
        )
    return array[..., None] if is_grey else array


def _check_image(item: Any, name: str, n_axes: int) -> Source:
    image = item if is_chunked(item) else as_array(item)
    check_layout(image, name, n_axes, type(item))
    if math.prod(shape := image.shape[:n_axes]) > MAX_PIXELS:
        raise ValueError(
            f"The limit is {MAX_PIXELS:,} pixels per image, but {name} has "
            f"{' x '.join(map(str, shape))}. Cut it into tiles or, to predict, use "
            "predict_lazily."
        )
    return Source.of(image, n_axes)


def check_layout(image: Any, name: str, n_axes: int, kind: type | None = None) -> None:
    """Refuse an array that is no image, or no volume, without reading it."""
    if image.dtype.kind not in "buif":
        raise ValueError(
            f"Expected a path or an array of real numbers, but {name} is a "
            f"{(kind or type(image)).__name__} of dtype {image.dtype}."
        )
    is_flat = n_axes == 3 and (image.ndim < 3 or image.shape[2] <= MAX_COLORS)
    if image.ndim - n_axes not in (0, 1) or image.size == 0 or is_flat:
        advice = FLAT if is_flat else NO_VOLUMES if image.ndim == 4 else ""
        raise ValueError(
            f"Expected a non-empty array of shape ({AXES[n_axes]}) or ({AXES[n_axes]}, "
            f"n_channels), but {name} has shape {image.shape}. {advice}"
        )
    if (n_channels := math.prod(image.shape[n_axes:])) > MAX_CHANNELS:
        raise ValueError(
            f"The limit is {MAX_CHANNELS} channels, but {name} has {n_channels}. "
            + MOVE_AXIS
        )
