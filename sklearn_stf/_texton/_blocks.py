"""Sending a window of cells through trees, block by block and in threads."""

from collections.abc import Callable

import numpy as np

from .._parallel import count_threads, thread_map
from .._planes._windows import Window
from .._trees import Forest, Samples


def find_textons(
    forest: Forest, planes: Samples, cells: Window, n_jobs: int | None
) -> np.ndarray:
    leaves = np.empty((*cells.shape, len(forest.roots)), np.int32)

    def descend(block: Window, samples: Samples) -> None:
        found = forest.apply(samples).T
        leaves[block.within(cells).slices] = found.reshape(*block.shape, -1)

    map_blocks(descend, planes, cells, 1, n_jobs)
    return leaves


def map_blocks(
    function: Callable[[Window, Samples], None],
    planes: Samples,
    cells: Window,
    step: int,
    n_jobs: int | None,
) -> None:
    """Call ``function`` on blocks of cells, in threads, with the samples of each.

    Windows count every ``step``-th cell.
    """
    height, width = cells.shape
    n_threads = count_threads(n_jobs) if height * width > 1024 else 1
    size = planes.block_size
    block_width = min(width, max(size // height, 512))
    block_height = min(max(size // block_width, 1), -(height // -n_threads))

    def run(block: Window) -> None:
        rows = step * np.arange(block.top, block.bottom, dtype=np.int32)
        cols = step * np.arange(block.left, block.right, dtype=np.int32)
        function(block, planes.at(rows.repeat(len(cols)), np.tile(cols, len(rows))))

    thread_map(run, cells.split(block_height, block_width), n_threads)
