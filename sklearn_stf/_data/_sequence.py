"""The one lazy container of images."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from ._readers import read_image
from ._source import as_pixels


class ImageSequence:
    """Images that are read or computed on access, and never kept.

    ``sequence[i]`` is ``function(items[i])``. A slice, an integer array or a boolean
    mask gives another sequence without calling ``function``, so scikit-learn can
    split one and send it to other processes for the cost of its file names.

    Parameters
    ----------
    items : iterable
        One item per image, usually a path. Paths are made absolute, so a later
        change of directory does no harm. Arrays are not copied.
    function : callable, default=read_image
        Makes a new array of an item, and may be called from several threads. It is
        deep-copied: refitting an estimator whose method it is does not change the
        sequence. The sequence pickles if it does.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_stf.io import ImageSequence
    >>> images = ImageSequence([(2, 3), (4, 5), (6, 7)], np.zeros)
    >>> images[[2, 0]].map(np.transpose)[0].shape
    (7, 6)
    """

    def __init__(
        self, items: Iterable[Any], function: Callable[[Any], Any] = read_image
    ) -> None:
        if isinstance(items, str | os.PathLike):
            raise ValueError(
                f"Expected one item per image, got the lone path '{items}'. Wrap it in "
                "a list, or list a folder with sorted(Path(folder).glob('*.jpg'))."
            )
        self._items: np.ndarray
        self._functions: tuple[Callable[[Any], Any], ...] = (copy.deepcopy(function),)
        if isinstance(items, ImageSequence):
            self._items = items._items
            self._functions = items._functions + self._functions
        else:
            self._items = np.fromiter(map(_anchor, items), dtype=object)

    @property
    def shape(self) -> tuple[int]:
        """The number of images, as ``(n,)``."""
        return (len(self),)

    def map(self, function: Callable[[Any], Any]) -> ImageSequence:
        """Apply a function to each image, lazily.

        Parameters
        ----------
        function : callable
            Takes one image. It is deep-copied.

        Returns
        -------
        ImageSequence
            Holds ``function(self[i])`` at ``i``.
        """
        return ImageSequence(self, function)

    def path(self, index: int) -> str | None:
        """Tell which file an image comes from.

        Parameters
        ----------
        index : int
            The image's position.

        Returns
        -------
        str or None
            The absolute path, or None if the item is not a path.
        """
        item = self._items[index]
        return os.fspath(item) if _names_a_file(item) else None

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, key: int | np.integer) -> np.ndarray: ...
    @overload
    def __getitem__(self, key: slice | list | tuple | np.ndarray) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        # scikit-learn writes ``X[key, ...]``, which makes a 0-d array of one item.
        items = self._items[key if isinstance(key, tuple) else (key, ...)]
        if items.ndim == 0:
            return as_pixels(self._apply(items[()]))
        subset = copy.copy(self)
        subset._items = items
        return subset

    def _open(self, index: int) -> Any:
        """Return an image, which may still be a `Source`, or the file that it is."""
        item = self._items[index]
        is_file = self._functions == (read_image,) and _names_a_file(item)
        return item if is_file else self._apply(item)

    def _apply(self, item: Any) -> Any:
        for function in self._functions:
            item = function(as_pixels(item))
        return item

    def __repr__(self) -> str:
        return f"<ImageSequence of {len(self)} images>"


def _names_a_file(item: Any) -> bool:
    """Tell paths from other strings, such as keys that only the function knows."""
    is_name = isinstance(item, str) and os.path.exists(item)
    return is_name or isinstance(item, os.PathLike)


def _anchor(item: Any) -> Any:
    """Make a path absolute, and leave any other item alone."""
    if not _names_a_file(item):
        return item
    path = Path(item).absolute()
    return str(path) if isinstance(item, str) else path
