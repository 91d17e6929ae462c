"""Predictions that Dask computes chunk by chunk."""

import math
from copy import deepcopy
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.utils.validation import check_is_fitted

from .._data import (
    Images,
    Margin,
    Region,
    Shape,
    Source,
    blank_label,
    central_pixels,
    in_slices,
    is_path,
)
from .._data._formats import open_stored
from .._data._images import check_layout
from .._data._readers import open_image, read_bands
from .._data._source import is_stored
from .._features import SQUARE
from .._utils import count_threads, import_extra
from .._utils._graphs import name_shared
from ._parts import list_steps, measure_reach, open_part, transform_part

MODULES = "dask", "dask.array"
MIN_TASKS = 4  # that share ``working_memory``, with the chunks that wait
# For images and for volumes: sides beside which the overlap costs little.
CHUNK_SIDES = {2: (4096, 4096), 3: (128, 512, 512)}
N_WINDOWS, WINDOW_SIDE = 5, 16  # along each axis, that show the scale of the values


def predict_lazily(model: Any, image: Any, proba: bool = False) -> Any:
    """Return a Dask array of a segmenter's prediction for one image of any size.

    Each chunk is predicted with as much of its surroundings as the model reaches, so
    the result is that of ``predict``. Nothing is read until it is computed, on threads
    or on a cluster. It needs the extra ``dask``. Read more in the :ref:`user guide
    <lazy_prediction>`.

    Parameters
    ----------
    model : segmenter
        A fitted texton forest or `PixelClassifier`, or a `CSSRelabeler`, Pipeline or
        search made of such. A forest needs ``scale="pixel"`` and no image prior. It is
        copied.
    image : array, or str or path-like
        A NumPy, Dask, zarr or HDF5 array of shape ``(H, W)`` or ``(H, W, C)``, or a
        file. TIFF, ``.npy`` and ``.zarr`` are read by region. If the model takes
        volumes, this and the result have their slices as a further, first axis.
    proba : bool, default=False
        Whether to give each class's probability, in place of the label.

    Returns
    -------
    dask.array.Array
        ``(H, W)`` labels or ``(H, W, n_classes)`` float32 probabilities, with
        ``ignore_label_`` or NaN in the image's gaps. A Dask image keeps its chunks,
        unless they are narrower than the model's reach.

    Examples
    --------
    >>> from sklearn_stf import SemanticTextonForestClassifier, predict_lazily
    >>> from sklearn_stf.datasets import make_scenes
    >>> scenes = make_scenes(2, random_state=0)
    >>> forest = SemanticTextonForestClassifier(8).fit(scenes.data, scenes.target)
    >>> predict_lazily(forest, scenes.data[0])[:10, :20].compute().shape
    (10, 20)
    """
    dask, da = (import_extra(name, "dask", "predict_lazily") for name in MODULES)
    check_is_fitted(model)
    steps = list_steps(model)
    n_axes = len(getattr(steps[0], "spacing_", SQUARE))
    if is_path(path := image) and (image := open_image(path, n_axes)) is None:
        image, _ = read_bands(path, keep_alpha=False, n_axes=n_axes)
    image = image if hasattr(image, "shape") else np.asarray(image)
    check_layout(image, "the image", n_axes)
    source = Source.of(image, n_axes)
    reach, last = measure_reach(model, source.shape), steps[-1]
    if proba and not hasattr(last, "predict_proba"):
        raise ValueError(f"This {type(last).__name__} gives no probabilities.")
    known = steps[0].value_range_
    is_grey_photo = known.is_rgb and source.n_channels == 1
    if source.n_channels != known.n_channels and not is_grey_photo:
        raise ValueError(
            f"Expected {known.n_channels} channel(s), last, but the image has shape "
            f"{image.shape}. Drop any alpha."
        )

    if is_stored(image) and not isinstance(image, da.Array):
        chunks = _plan_chunks(source.shape, getattr(image, "chunks", None))
        # Each task reads its own surroundings. A memory map would be pickled whole.
        is_mapped = is_path(path) and isinstance(image, np.memmap)
        stored = Path(path).resolve() if is_mapped else image
        pixels = dask.delayed(stored, traverse=False)
        windows = dask.delayed(_windows)(pixels, n_axes)
    else:
        if not isinstance(image, da.Array):
            chunks = *_plan_chunks(source.shape, None), *image.shape[n_axes:]
            image = da.from_array(image, chunks, name=False)
        pixels, chunks = _overlap(image, reach.along(n_axes))
        windows = _windows(image, n_axes)
    if source.dtype.name == known.kind and source.dtype.itemsize == 1:
        windows = None  # bytes of the model's own type are always on its scale
    # As one key of the graph, the model goes to each worker once.
    own = dask.delayed(deepcopy(model), traverse=False)
    own = dask.delayed(_check_scale)(own, windows, dask_key_name=name_shared())
    blank = blank_label(last.classes_, last.ignore_label_)
    dtype = (blank if source.may_have_gaps else last.classes_).dtype
    edges = [np.cumsum([0, *sizes]).tolist() for sizes in chunks]
    if proba:
        dtype, chunks = np.dtype(np.float32), (*chunks, (len(last.classes_),))
    memory = get_config()["working_memory"] / max(count_threads(-1), MIN_TASKS)
    task = _Task(edges, reach, dtype, memory, isinstance(pixels, da.Array))
    return da.map_blocks(
        task.predict,
        pixels,
        own,
        chunks=chunks,
        drop_axis=[n_axes] if task.gets_blocks and not proba else None,
        meta=np.empty((0,) * len(chunks), dtype),
    )


def _plan_chunks(shape: Shape, stored: Shape | None) -> tuple:
    """Take whole chunks of a store, unless they are larger than ours."""
    axes = zip(CHUNK_SIDES[len(shape)], stored or (1, 1, 1), strict=False)
    sides = [most // side * side or most for most, side in axes]
    sizes = (
        np.diff([*range(0, n, side), n]) for n, side in zip(shape, sides, strict=True)
    )
    return tuple(tuple(each.tolist()) for each in sizes)


def _overlap(image: Any, reach: Shape) -> tuple[Any, tuple]:
    """Return blocks with their surroundings and all channels, and their own sizes."""
    from dask.array.overlap import ensure_minimum_chunksize, overlap

    depths = list(map(min, reach, image.shape, strict=False))
    chunks = tuple(map(ensure_minimum_chunksize, depths, image.chunks, strict=False))
    image = image[..., None] if image.ndim == len(reach) else image
    blocks = overlap(image.rechunk((*chunks, -1)), dict(enumerate(depths)), "none")
    return blocks, chunks


def _open(stored: Any) -> Any:
    return open_stored(stored) if is_path(stored) else stored


def _windows(image: Any, n_axes: int) -> list:
    """Return some small parts from all over, each as a column of pixels."""
    image = _open(image)
    starts = (central_pixels(n, n, N_WINDOWS).tolist() for n in image.shape[:n_axes])
    window = Region.whole(in_slices(WINDOW_SIDE, n_axes))
    n = math.prod(image.shape[n_axes:])
    return [image[window.shift(at).slices].reshape(-1, 1, n) for at in product(*starts)]


def _check_scale(model: Any, windows: list[np.ndarray] | None) -> Any:
    """Judge the image once, since a dark chunk alone could seem on another scale."""
    if windows is not None:
        sample = Source.of(np.ma.concatenate(windows))
        list_steps(model)[0].value_range_.open(Images([sample], None), 0)
    return model


class _Task(NamedTuple):
    """How to predict any chunk, from a block with its surroundings or from a store."""

    edges: list[list[int]]
    reach: Margin
    dtype: np.dtype
    working_memory: float
    gets_blocks: bool

    def predict(self, pixels: Any, model: Any, block_id: Shape = ()) -> np.ndarray:
        shape = tuple(each[-1] for each in self.edges)
        spans = [each[i : i + 2] for each, i in zip(self.edges, block_id, strict=False)]
        region = Region.spanning(spans)
        around = region.grow(self.reach, shape)
        if not self.gets_blocks:
            pixels = Source.of(_open(pixels), len(shape)).read(around)
        source = Source.of(pixels, len(shape)).placed(around.start, shape)
        *steps, last = list_steps(model)
        with config_context(working_memory=self.working_memory):
            predictor = open_part(last, transform_part(steps, source), region)
            if len(block_id) > len(shape):  # the result has an axis of classes
                return predictor.proba(len(last.classes_), "a chunk")
            blank = blank_label(last.classes_, last.ignore_label_)
            labels = predictor.labels(last.classes_, blank, "a chunk")
        return labels.astype(self.dtype, copy=False)
