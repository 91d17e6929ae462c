"""Pixels without a value: NaN among floats, and masked among integers."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._utils import check_result_size


class MaskedImage(np.ma.MaskedArray):
    """A masked array that `numpy.dstack` and its kin do not strip of its mask."""

    def __array_function__(
        self,
        func: Callable,
        types: Iterable[type],
        args: Iterable[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        if func is not np.concatenate:
            return super().__array_function__(func, types, args, kwargs)
        arrays, *rest = args
        values = func([np.ma.getdata(each) for each in arrays], *rest, **kwargs)
        axis = rest[0] if rest else kwargs.get("axis", 0)
        return MaskedImage(values, func([*map(np.ma.getmaskarray, arrays)], axis))


def with_gaps(pixels: np.ndarray, gaps: np.ndarray | None) -> np.ndarray:
    """Mark ``gaps`` in the way that suits the dtype."""
    if gaps is None or not gaps.any():
        return pixels
    if pixels.dtype.kind == "f":
        return np.where(gaps, np.nan, pixels)
    return MaskedImage(pixels, np.broadcast_to(gaps, pixels.shape).copy())


def is_chunked(array: Any) -> bool:
    """Tell a zarr, Dask or HDF5 array, of which a part costs less than the whole."""
    is_hdf5 = hasattr(array, "read_direct")  # which by default has no chunks
    return is_hdf5 or isinstance(getattr(array, "chunks", None), tuple)


def as_array(values: Any) -> np.ndarray:
    """Convert like `numpy.asarray`, which would silently drop a mask."""
    if type(values) is np.ndarray:
        return values
    if is_chunked(values):
        shape = np.nan_to_num(values.shape)  # Dask may not know it yet
        check_result_size(shape.tolist(), values.dtype, "an array that is read whole")
        values = values.compute() if hasattr(values, "dask") else values
    is_masked = isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values)
    return values if is_masked else np.asarray(values)


def as_floats(values: np.ndarray) -> np.ndarray:
    """Return a plain float64 array, with NaN for any mask."""
    return np.ma.filled(values.astype(np.float64), np.nan)
