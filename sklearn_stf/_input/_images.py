"""One view of everything that may be passed as ``X``."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.utils import check_array

from .._sklearn import _safe_indexing
from ._limits import MAX_CHANNELS, MAX_PIXELS, check_result_size
from ._readers import read_image
from ._sequence import ImageSequence, LazyMap

KEPT_SHARE = 1 / 4  # of working_memory, for images between two readings

Steps = Callable[[Sequence[int]], Sequence[int]]


def is_path(item: object) -> TypeGuard[str | os.PathLike]:
    return isinstance(item, str | os.PathLike)


def as_items(values: Any, name: str) -> Any:
    """Return a list, an array or an `ImageSequence`, reading and copying nothing."""
    if is_path(values):
        raise ValueError(
            f"{name} must hold one item per image, got the lone path "
            f"{os.fspath(values)!r}: wrap it in a list. For a folder, see "
            "sklearn_stf.datasets."
        )
    if isinstance(values, ImageSequence):
        return values
    if isinstance(values, Sequence | pd.Series):
        return list(values)
    if isinstance(values, Iterator | Mapping | set) or values is None:
        raise ValueError(
            f"{name} must be an array, a list or an ImageSequence with one item per "
            f"image, got {type(values).__name__}."
        )
    return as_array(values, name)


def as_array(values: Any, name: str) -> np.ndarray:
    """Convert like `numpy.asarray`, which would silently drop a mask."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(
            f"Expected a plain array, but {name} is a masked array. Fill it: with NaN "
            "for an image, with the ignored label for a label map."
        )
    return np.asarray(values)


def holds_numbers(items: Any) -> bool:
    """Tell a plain array from a collection of arrays and paths."""
    return isinstance(items, np.ndarray) and (
        items.ndim != 1 or items.dtype.kind not in "OUT"
    )


def is_lazy(items: Any) -> bool:
    """Tell whether taking an item may read a file or compute a map."""
    if isinstance(items, Sequence | pd.Series | np.ndarray):
        return not holds_numbers(items) and any(map(is_path, items))
    return isinstance(items, ImageSequence)


class Items:
    """Arrays and paths, one per image, that errors can name."""

    noun = "image"

    def __init__(self, items: Any) -> None:
        self._items = items
        self.is_lazy = is_lazy(items)

    def __len__(self) -> int:
        return len(self._items)

    def path(self, i: int) -> str | None:
        """Return the file that item ``i`` comes from, if any."""
        items = self._items
        source = items.path(i) if isinstance(items, ImageSequence) else items[i]
        return os.fspath(source) if is_path(source) else None

    def name(self, i: int) -> str:
        """Return the words for item ``i`` in a message."""
        path = self.path(i)
        return f"{self.noun} {i}" + ("" if path is None else f" ('{path}')")


class Images(Items):
    """Validated images: ``images[i]`` is a raw ``(H, W, C)`` array.

    Attributes
    ----------
    source : object
        The ``X`` that was passed, for foreign estimators and for feature names.
    is_table : bool
        Whether ``X`` was 2-D, a table of one-pixel images.
    is_lazy : bool
        Whether indexing may read a file or compute a map.
    stack : ndarray of shape (n_images, H, W, C) or None
        All images, if ``X`` was one numeric array or a table.
    """

    def __init__(self, items: Any, source: Any, is_table: bool = False) -> None:
        super().__init__(items)
        self.source = source
        self.is_table = is_table
        self.stack: np.ndarray | None = items if holds_numbers(items) else None
        self._steps: Steps | None = None
        self._shapes: dict[int, Sequence[int]] = {}
        self._kept: dict[int, np.ndarray] = {}

    def __getitem__(self, i: int) -> np.ndarray:
        image = self._kept.pop(i, None)
        return self._read(i) if image is None else image

    def peek(self, i: int) -> np.ndarray:
        """Return an image that will be asked for again; keep it if there is room."""
        image = self[i]
        kept = sum(each.nbytes for each in [image, *self._kept.values()])
        if self.is_lazy and kept <= KEPT_SHARE * get_config()["working_memory"] * 2**20:
            # A view would hold on to more than was counted.
            self._kept[i] = np.ascontiguousarray(image)
        return image

    def spread(self, n: int) -> list[int]:
        """Return the positions of up to ``n`` images, evenly spaced."""
        return (
            np.linspace(0, len(self) - 1, min(n, len(self)))
            .round()
            .astype(int)
            .tolist()
        )

    def check_maps_size(self, depth: int, dtype: DTypeLike, what: str) -> None:
        """Refuse at once, if the images' sizes are known, maps that cannot all fit."""
        if not self.is_lazy:
            check_result_size((self.count_pixels(), depth), dtype, what)

    def count_pixels(self) -> int:
        if self.stack is not None:
            return math.prod(self.stack.shape[:3])
        return sum(math.prod(self.full_shape(i)) for i in range(len(self)))

    def thin(self, steps: Steps) -> "Images":
        """Keep the middle pixel of each block of ``steps(shape)`` rows and columns.

        A `LazyMap` then computes only those.
        """
        thinned = Images(self._items, self.source, self.is_table)
        thinned._steps = steps
        if self.stack is not None:
            thinned.stack = self.stack[:, *thinned._lattice(self.full_shape(0))]
        return thinned

    def full_shape(self, i: int) -> Sequence[int]:
        """Return the height and width of image ``i`` before any thinning."""
        if self.stack is not None:
            return self._items.shape[1:3]
        if i not in self._shapes:
            self.peek(i)
        return self._shapes[i]

    def _lattice(self, shape: Sequence[int]) -> tuple[slice, ...]:
        steps = (1, 1) if self._steps is None else self._steps(shape)
        return tuple(slice(step // 2, None, step) for step in steps)

    def _read(self, i: int) -> np.ndarray:
        items = self._items
        item = items._open(i) if isinstance(items, ImageSequence) else items[i]
        if not isinstance(item, LazyMap):
            item = _check_image(
                read_image(item) if is_path(item) else item, self.name(i)
            )
        self._shapes[i] = item.shape[:2]
        return item[self._lattice(item.shape[:2])]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # A lazy result snapshots its estimator, not the caller's pixels.

    def pack(self, results: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Gather one result per image, stacked only if the images were."""
        if self.stack is None:
            return np.fromiter(results, dtype=object, count=len(self))
        stacked = results[0][None] if len(self) == 1 else np.asarray(results)
        return stacked[:, 0, 0] if self.is_table else stacked

    def batch_of_one(self, i: int, image: np.ndarray) -> Any:
        """Return image ``i`` as the user gave it, but without decoding a file again."""
        if not self.is_lazy:
            return _safe_indexing(self.source, [i])
        return [image[..., 0] if image.shape[2] == 1 else image]

    def map_lazily(
        self, function: Callable[["Images", int], np.ndarray | LazyMap]
    ) -> ImageSequence:
        """Return the sequence of ``function(self, i)``, computed on access."""
        self._kept.clear()
        return ImageSequence(range(len(self)), partial(function, self))


def check_images(X: Any) -> Images:
    """Validate ``X`` as far as is possible without reading a file."""
    if isinstance(X, Images):
        return X
    items = X if issparse(X) else as_items(X, "X")
    if _is_table(items):
        table = check_array(X, input_name="X")
        images = Images(table[:, None, None, :], X, is_table=True)
    elif holds_numbers(items):
        images = Images(_check_stack(items), X)
    else:
        images = Images(items, X)
    if len(images) == 0:
        raise ValueError("X must hold at least one image, got none.")
    if not isinstance(items, ImageSequence):
        for i in range(len(images) if images.stack is None else 1):
            if images.path(i) is None:
                images[i]
    return images


def _is_table(items: Any) -> bool:
    """Tell what is for scikit-learn to accept or refuse."""
    if issparse(items) or holds_numbers(items):
        return items.ndim <= 2
    if isinstance(items, ImageSequence) or len(items) == 0:
        return False
    return not any(is_path(item) or np.ndim(item) >= 2 for item in items[:2])


def _check_stack(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3 and array.shape[-1] <= 4:
        raise ValueError(
            f"X must hold several images, but its shape {array.shape} is that of a "
            "lone image: wrap it in a list."
        )
    if array.ndim > 4:
        raise ValueError(
            "X must have shape (n_images, height, width) or (n_images, height, width, "
            f"n_channels), got {array.shape}. Pass a volume as a list of its slices."
        )
    return array[..., None] if array.ndim == 3 else array


def _check_image(item: Any, name: str) -> np.ndarray:
    image = as_array(item, name)
    if image.dtype.kind not in "buif":
        raise ValueError(
            f"Expected a path or an array of real numbers, but {name} is a "
            f"{type(item).__name__} of dtype {image.dtype}."
        )
    if image.ndim not in (2, 3) or image.size == 0:
        raise ValueError(
            "Expected a non-empty array of shape (height, width) or (height, width, "
            f"n_channels), but {name} has shape {image.shape}."
        )
    image = np.atleast_3d(image)
    height, width, n_channels = image.shape
    if min(width, n_channels) >= max(
        16, height + 1 if width == n_channels else 4 * height
    ):
        raise ValueError(
            f"Expected channels last, but {name} has shape {image.shape}, which looks "
            "channel-first: use np.moveaxis(image, 0, -1). Pass a multi-page stack as "
            "a list of its pages."
        )
    if n_channels > MAX_CHANNELS:
        raise ValueError(
            f"The limit is {MAX_CHANNELS} channels, but {name} has {n_channels}."
        )
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"The limit is {MAX_PIXELS:,} pixels per image, but {name} has {height} x "
            f"{width}. Cut it into tiles."
        )
    return image
