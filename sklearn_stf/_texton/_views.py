"""The training set in memory: planes and labels of images, crops and altered copies."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._input import Labels
from .._planes._boxes import cell_centres, count_cells, pool
from .._planes._picture import Picture, read_window, to_colors
from .._planes._windows import Window
from ._cascade import Cascade, Crop

PLANE_BUDGET = 1.75 * 2**30  # bytes; fixed, so that no setting changes the model
TILE = 256  # cells; an image too large for its share is seen through such tiles
MAX_VIEWS = 2000
ZOOM = 0.3  # the largest logarithm of an altered copy's scale
EXPOSURE = 0.2  # the deviation of the logarithm of its gamma


class View(NamedTuple):
    """The planes of (part of) one training image, and the class of each cell."""

    owner: int
    crop: Crop
    classes: np.ndarray
    summary: np.ndarray | None


def plan_views(
    labels: Labels, cascade: Cascade, augment: bool, rng: np.random.Generator
) -> tuple[dict[int, list[bool]], float]:
    """Choose the images that fit the budget, and whether each view of one is altered.

    Also returns the pixels that one view may keep.
    """
    stride, shape = cascade.cues.stride, typical_shape(labels)
    budget = PLANE_BUDGET / cascade.bytes_per_cell(shape) * stride**2
    order = covering_order(labels.counts, rng)
    sizes = labels.shapes.prod(axis=1)
    least = np.minimum(sizes, (TILE * stride + 2.0 * cascade.halo(shape, 1)) ** 2)
    views = [(i, False) for i in order] + [(i, True) for i in order if augment]
    n_fitting = np.searchsorted(
        np.cumsum([least[i] for i, _ in views]), budget, "right"
    )
    n_covering = labels.counts[order].astype(bool).argmax(axis=0).max() + 1
    views = sorted(views[: max(min(int(n_fitting), MAX_VIEWS), n_covering)])

    # The largest allowance for which the views, each cut down to it, fit the budget.
    ranked = np.sort([sizes[i] for i, _ in views])
    allowances = (budget - np.cumsum(ranked) + ranked) / np.arange(len(ranked), 0, -1)
    too_large = ranked > allowances
    plan: dict[int, list[bool]] = {}
    for i, altered in views:
        plan.setdefault(i, []).append(altered)
    return plan, allowances[too_large.argmax()] if too_large.any() else np.inf


def typical_shape(labels: Labels) -> tuple[int, int]:
    height, width = (
        np.median(np.sort(labels.shapes, axis=1), axis=0).astype(int).tolist()
    )
    return height, width


def covering_order(counts: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Shuffle the rows that have labels, so that the first few hold every class."""
    order = rng.permutation(np.flatnonzero(counts.any(axis=1)))
    first = np.unique(counts[order].astype(bool).argmax(axis=0))
    return [*order[first].tolist(), *np.delete(order, first).tolist()]


def make_views(
    owner: int,
    image: np.ndarray,
    classes: np.ndarray,
    cascade: Cascade,
    allowance: float,
    alterations: list[bool],
    summarize: bool,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[View]:
    """Return views of one image, whose pixels have the class indices ``classes``.

    It is seen once for each of ``alterations``: altered, or as it is.
    """
    shape, stride = image.shape[:2], cascade.cues.stride
    halo = cascade.halo(shape, 1)

    def choose_windows() -> list[Window]:
        if classes.size <= allowance:
            return [Window.whole(shape)]
        tiles = Window.whole(shape).split(TILE * stride, TILE * stride)
        counts = np.array(
            [count_classes(classes[t.slices], cascade.n_classes) for t in tiles]
        )
        n_tiles = max(
            allowance // (TILE * stride + 2 * halo) ** 2, counts.any(axis=0).sum()
        )
        return [tiles[i] for i in covering_order(counts, rng)[: int(n_tiles)]]

    @lru_cache(maxsize=1)
    def read(window: Window) -> tuple[np.ndarray, np.ndarray, Window, tuple[int, int]]:
        outer = cascade.surround(window, halo, shape)
        pixels, missing = read_window(image, outer, cascade.value_range)
        inside = classes[outer.slices]
        if outer != window or missing is not None:
            inside = np.full(outer.shape, -1, np.int16)
            inside[window.within(outer).slices] = classes[window.slices]
            if missing is not None:
                inside[missing] = -1
        return pixels, inside, outer, shape

    views, summary = [], None
    for alter in alterations:
        if not cascade.is_sampled(shape):  # or else the summary ignores the view
            summary = None
        for window in choose_windows():
            seen = read(window)
            if alter:
                seen = _alter(*seen, cascade.cues.is_rgb, rng)
            pixels, inside, outer, frame = seen
            colors = to_colors(pixels, cascade.value_range, n_jobs)
            crop = cascade.crop(Picture(pixels, colors, None, outer, frame), n_jobs)
            if summarize and summary is None:
                summary = cascade.summarize(image, crop)
            cells = _cell_classes(inside, stride, cascade.n_classes)
            views.append(View(owner, crop, cells, summary))
    return views


def central_pixels(at: np.ndarray, stride: int, size: int) -> np.ndarray:
    """Return, along one axis, the pixel whose label the cell around each takes."""
    return np.minimum(at // stride * stride + stride // 2, size - 1)


def count_classes(classes: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(classes.ravel() + 1, minlength=n_classes + 1)[1:]


def _alter(
    pixels: np.ndarray,
    classes: np.ndarray,
    window: Window,
    shape: tuple[int, int],
    is_photo: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, Window, tuple[int, int]]:
    """Mirror a window. A photo is also taken from elsewhere, in another light."""
    window = window._replace(left=shape[1] - window.right, right=shape[1] - window.left)
    pixels, classes = np.ascontiguousarray(pixels[:, ::-1]), classes[:, ::-1]
    if not is_photo:  # an instrument's scale and values mean something
        return pixels, classes, window, shape
    step = round(np.exp(rng.uniform(-ZOOM, ZOOM)), 3)
    rows, cols = (np.minimum(cell_centres(n, step), n - 0.5) for n in window.shape)
    pixels = np.array(pool(pixels, step, 1))  # a copy even at a step of 1
    gamma, gain, *tint = EXPOSURE * rng.normal(size=5) * (1, 0.7, 0.2, 0.2, 0.2)
    curves = 255 * np.linspace(0, 1, 256) ** np.exp(gamma) * np.exp(gain + np.c_[tint])
    for band, curve in enumerate(np.rint(curves).clip(0, 255).astype(np.uint8)):
        pixels[..., band] = curve.take(pixels[..., band])
    top, left, height, width = (count_cells(n, step) for n in (*window[:2], *shape))
    window = Window(top, left, top + len(rows), left + len(cols))
    return (
        pixels,
        classes[rows.astype(int)][:, cols.astype(int)],
        window,
        (height, width),
    )


def _cell_classes(classes: np.ndarray, stride: int, n_classes: int) -> np.ndarray:
    """Give each cell the class of its central pixel, and lose no class between them."""
    if stride == 1:
        return classes
    rows, cols = (
        central_pixels(np.arange(0, n, stride), stride, n) for n in classes.shape
    )
    cells = classes[rows][:, cols]
    lost = (count_classes(classes, n_classes) > 0) & (
        count_classes(cells, n_classes) == 0
    )
    for index in np.flatnonzero(lost):
        rows, cols = np.nonzero(classes == index)
        cells[rows // stride, cols // stride] = index
    return cells
