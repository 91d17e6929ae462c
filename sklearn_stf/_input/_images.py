"""One view of everything that may be passed as ``X``."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse
from sklearn.utils import check_array

from .._sklearn import _safe_indexing
from ._items import Items, as_array, as_items, holds_numbers, is_path
from ._limits import MAX_CHANNELS, MAX_PIXELS, check_result_size
from ._readers import read_image
from ._sequence import ImageSequence, LazyMap

Steps = Callable[[Sequence[int]], Sequence[int]]


class Images(Items[np.ndarray]):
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
        self.forget()
        return ImageSequence(range(len(self)), partial(function, self))


def missing_pixels(image: np.ndarray) -> np.ndarray | None:
    """Return the mask of pixels with a NaN or an infinity, or None if there is none."""
    if image.dtype.kind != "f" or (finite := np.isfinite(image)).all():
        return None
    return np.ascontiguousarray(~finite.all(axis=-1))


def check_pictures(X: Any) -> Images:
    """Validate ``X`` for a method that needs more than single pixels."""
    if (images := check_images(X)).is_table:
        raise ValueError(
            f"Expected images, but X is a 2-D table of {len(images)} single pixels. If "
            "it is a lone grey image, wrap it in a list."
        )
    return images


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
    if min(width, n_channels) >= max(16, 4 * height):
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
