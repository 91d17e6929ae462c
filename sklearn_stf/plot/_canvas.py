"""Axes, photos and legends, as all displays make them."""

import math
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .._data import ValueRange, check_images

# Keeps matplotlib from reading a user's "$" or "_" as mathematics.
PLAIN_TEXT = {"parse_math": False, "usetex": False}
MAX_COLUMNS = 4
PANEL_INCHES = 3
LEGEND_ROWS = 16


def pyplot() -> ModuleType:
    """Import pyplot, which only drawing needs."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "sklearn_stf.plot needs matplotlib: run `python -m pip install matplotlib`."
        ) from error
    return plt


def make_axes(ax: Any) -> Any:
    """Return ``ax``, or for None the axes of a new figure."""
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def make_panels(ax: Any, n_panels: int, shape: Sequence[int]) -> np.ndarray:
    """Return axes for maps of ``shape``: those given, or a grid in place of one."""
    if ax is not None and np.size(ax) == n_panels:
        return np.ravel(ax)
    if np.ndim(ax) > 0:
        raise ValueError(f"Expected one Axes or {n_panels} as ax, got {np.size(ax)}.")
    n_rows = math.ceil(n_panels / max(MAX_COLUMNS, math.isqrt(n_panels)))
    n_columns = math.ceil(n_panels / n_rows)
    if ax is None:
        height = PANEL_INCHES * np.clip(shape[0] / shape[1], 0.3, 2) + 0.35
        size = PANEL_INCHES * n_columns + 0.8, height * n_rows
        figure = pyplot().figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(n_rows, n_columns)
    else:
        figure, grid = ax.figure, ax.get_subplotspec().subgridspec(n_rows, n_columns)
        ax.remove()
    return np.array([figure.add_subplot(grid[i]) for i in range(n_panels)])


def as_rgb(image: Any) -> np.ndarray:
    """Return an array or a file as RGB bytes, grey unless it has three channels."""
    images = check_images([image])
    pixels = images[0].read()
    if pixels.dtype != np.uint8:
        pixels = ValueRange.learn(images).to_bytes(pixels)[0]
    return pixels if pixels.shape[2] == 3 else as_grey(pixels)


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """Return the mean of the channels, as RGB bytes."""
    return pixels.mean(axis=2, keepdims=True, dtype="f4").astype("u1").repeat(3, axis=2)


def show(ax: Any, values: np.ndarray, **options: Any) -> Any:
    """Draw an image without ticks, and return its artist."""
    ax.set(xticks=[], yticks=[])
    return ax.imshow(values, **options)


def add_legend(ax: Any, colors: Iterable[Any], names: Sequence[str]) -> Any:
    """Put a swatch and a name for each colour to the right of ``ax``."""
    legend = ax.legend(
        [pyplot().Rectangle((0, 0), 1, 1, color=color) for color in colors],
        # matplotlib may drop an entry whose first text starts with an underscore.
        [""] * len(names),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        ncols=math.ceil(len(names) / LEGEND_ROWS),
        frameon=False,
        handlelength=1,
        labelspacing=0.3,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)
    return legend
