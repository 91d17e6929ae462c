"""Limits set above real use, so that a mistake fails at once and not after an hour."""

import math
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

MAX_CLASSES = 1024  # per segmenter
MAX_CHANNELS = 4096
MAX_PIXELS = 2**30  # per image
MAX_ASPECT = 256  # of the longest side of a voxel to the shortest


@cache
def memory_size() -> float:
    """Return the bytes of memory in this machine or container."""
    if sys.platform == "win32":
        return math.inf  # Windows does not overcommit, so NumPy itself refuses.
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    container = Path("/sys/fs/cgroup/memory.max")
    if os.access(container, os.R_OK) and (limit := container.read_text()) != "max\n":
        return min(size, int(limit))
    return size


def check_result_size(shape: int | Sequence[int], dtype: DTypeLike, what: str) -> None:
    """Raise `MemoryError` if an array, described by ``what``, cannot fit in memory."""
    sides = shape if isinstance(shape, tuple | list) else np.ravel(shape)
    size = math.prod(map(int, sides)) * np.dtype(dtype).itemsize
    if size > memory_size():
        raise MemoryError(
            f"Cannot hold {what}: it would take {size / 1e9:,.1f} GB, and there are "
            f"{memory_size() / 1e9:,.1f} GB of memory. Pass fewer or smaller images "
            "at a time."
        )
