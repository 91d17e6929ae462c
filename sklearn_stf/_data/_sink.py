"""Where a prediction goes, region by region."""

from typing import Any, Protocol

import numpy as np

from .._utils import check_result_size
from ._region import Region


class Sink(Protocol):
    def write(
        self, region: Region, values: np.ndarray, missing: np.ndarray | None
    ) -> None:
        """Take a region's result and the mask of its NaN pixels, from any thread."""


class ArraySink:
    """An array for a region of the image ``name``, with ``blank`` at NaN pixels."""

    def __init__(self, region: Region, like: np.ndarray, blank: Any, name: str) -> None:
        shape = *region.shape, *like.shape
        check_result_size(shape, like.dtype, f"the result for {name}")
        self._array, self._blank = np.empty(shape, like.dtype), blank
        self._region = region
        self._gaps: list[tuple[Region, np.ndarray]] = []

    def write(
        self, region: Region, values: np.ndarray, missing: np.ndarray | None
    ) -> None:
        region = region.within(self._region)
        self._array[region.slices] = values
        if missing is not None:
            self._gaps.append((region, missing))

    def close(self) -> np.ndarray:
        """Return the array, in the dtype of ``blank`` if any pixel needs that."""
        for region, missing in self._gaps:
            self._array = self._array.astype(self._blank.dtype, copy=False)
            self._array[region.slices][missing] = self._blank
        return self._array
