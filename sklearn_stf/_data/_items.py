"""Collections of one array or path per image."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from sklearn import get_config

from ._gaps import as_array
from ._sequence import ImageSequence
from ._source import Source

KEPT_SHARE = 1 / 4  # of working_memory, for items between two readings


def is_path(item: object) -> TypeGuard[str | os.PathLike]:
    return type(item) is not np.ndarray and isinstance(item, str | os.PathLike)


def is_absent(item: Any) -> bool:
    """Tell None, in any of the forms that it takes in a column of pandas."""
    return np.ndim(item) == 0 and bool(pd.isna(item))


def spare_bytes() -> float:
    return KEPT_SHARE * get_config()["working_memory"] * 2**20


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
    return as_array(values)


def holds_numbers(items: Any) -> bool:
    """Tell a plain array from a collection of arrays and paths."""
    is_array = isinstance(items, np.ndarray)
    return is_array and (items.ndim != 1 or items.dtype.kind not in "OUT")


def is_lazy(items: Any) -> bool:
    """Tell whether taking an item may read a file or compute a map."""
    if isinstance(items, Sequence | pd.Series | np.ndarray):
        return not holds_numbers(items) and any(map(is_path, items))
    return isinstance(items, ImageSequence)


def _detach(item: Any) -> Any:
    """Copy an item: it may be a view of more, or a buffer that its reader reuses."""
    if isinstance(item, Source):
        return item.holding(_detach(item.read()))
    return np.array(item, order="C", subok=True)


class Items[Item: np.ndarray | Source | None]:
    """Arrays and paths, one per image, that errors can name."""

    noun = "image"

    def __init__(self, items: Any) -> None:
        self._items = items
        self.is_lazy = is_lazy(items)
        self._kept: dict[int, Any] = {}
        self._n_bytes_kept = 0
        self.pinned: set[int] = set()  # items that stay, once peeked at

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, i: int) -> Item:
        kept = self._kept.get(i) if i in self.pinned else self._kept.pop(i, None)
        return self._read(i) if kept is None else kept

    def peek(self, i: int) -> Item:
        """Return an item that will be asked for again; keep it if there is room."""
        if (kept := self._kept.get(i)) is not None:
            return kept
        item = self._read(i)
        size = 0 if item is None else item.nbytes
        if self.is_lazy and size and self._n_bytes_kept + size <= spare_bytes():
            self._n_bytes_kept += size
            self._kept[i] = _detach(item)
        return item

    def _read(self, i: int) -> Item:
        return self._items[i]

    def path(self, i: int) -> str | None:
        """Return the file that item ``i`` comes from, if any."""
        items = self._items
        source = items.path(i) if isinstance(items, ImageSequence) else items[i]
        return os.fspath(source) if is_path(source) else None

    def paths(self) -> list[str | None]:
        return [self.path(i) for i in range(len(self))]

    def identity(self, i: int) -> object:
        """Return what is equal for two items that are one array, or one file."""
        is_listed = isinstance(self._items, list)
        return self.path(i) or (id(self._items[i]) if is_listed else object())

    def name(self, i: int) -> str:
        """Return the words for item ``i`` in a message."""
        path = self.path(i)
        return f"{self.noun} {i}" + ("" if path is None else f" ('{path}')")
