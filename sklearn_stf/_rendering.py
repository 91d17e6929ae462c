"""From fields of probabilities, tile by tile, to the maps that segmenters return."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config

from ._base import MapTransformerMixin, SegmenterMixin
from ._input import (
    Images,
    ImageSequence,
    LazyMap,
    check_result_size,
    decode_labels,
    missing_pixels,
)
from ._parallel import checkpoint, thread_map
from ._planes._field import Field
from ._planes._windows import Window

Tiles = Iterable[tuple[Window, Field]]
Painter = Callable[[Field, Window], np.ndarray]


def paint(
    out: np.ndarray,
    image: np.ndarray,
    tiles: Tiles,
    painter: Painter,
    n_jobs: int | None,
) -> np.ndarray | None:
    """Fill ``out`` from the tiles' fields, and return a mask of any NaN pixels."""
    missing = np.zeros(image.shape[:2] if image.dtype.kind == "f" else 0, bool)

    def paint_strip(field: Field, strip: Window) -> None:
        out[strip.slices] = painter(field, strip)
        if (holes := missing_pixels(image[strip.slices])) is not None:
            missing[strip.slices] = holes

    for window, field in tiles:
        checkpoint()
        thread_map(partial(paint_strip, field), window.bands(1, n_jobs), n_jobs)
        del field  # before the next one is made
    return missing if missing.any() else None


def paint_proba(
    image: np.ndarray, tiles: Tiles, n_classes: int, name: str, n_jobs: int | None
) -> np.ndarray:
    """Return a float32 probability map, NaN where the image is."""
    shape = (*image.shape[:2], n_classes)
    check_result_size(shape, np.float32, f"the probabilities of {name}")
    out = np.empty(shape, np.float32)
    if (missing := paint(out, image, tiles, Field.proba, n_jobs)) is not None:
        out[missing] = np.nan
    return out


def gather_maps(
    images: Images,
    function: Callable[[Images, int], np.ndarray | LazyMap],
    bytes_per_pixel: float,
    n_jobs: int | None,
) -> np.ndarray | ImageSequence:
    """Return a transformer's maps: lazily for lazy images, or above working_memory."""
    budget = get_config()["working_memory"] * 2**20
    if images.is_lazy or images.count_pixels() * bytes_per_pixel > budget:
        return images.map_lazily(function)
    maps = thread_map(
        lambda i: np.asarray(function(images, i)),
        range(len(images)),
        n_jobs,
        "Transforming",
    )
    return images.pack(maps)


class FieldSegmenterMixin(SegmenterMixin, MapTransformerMixin):
    """Mixin for segmenters that compute a `Field` for each tile of an image."""

    classes_: np.ndarray
    ignore_label_: int
    n_jobs: int | None

    @property
    def _n_jobs(self) -> int | None:
        return self.n_jobs

    def _read_tiles(self, images: Images, i: int) -> tuple[np.ndarray, Tiles]:
        """Return image ``i``, and its tiles, computed as they are asked for."""
        raise NotImplementedError

    def _table_proba(self, images: Images) -> np.ndarray:
        """Return the probabilities of a table's pixels."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label map for each image.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            One ``(H, W)`` map per image: stacked if ``X`` is a numeric array, and
            otherwise in a 1-D object array. A NaN pixel gets ``ignore_label_``.
        """
        images = self._check_predict_images(X)
        if images.is_table:
            return self.classes_[self._table_proba(images).argmax(axis=1)]
        images.check_maps_size(1, self.classes_.dtype, "the label maps")
        maps = thread_map(
            partial(self._labels, images),
            range(len(images)),
            self._n_jobs,
            "Predicting",
        )
        return images.pack(maps)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class at each pixel.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray
            One ``(H, W, n_classes)`` float32 map per image, gathered as in `predict`.
            It is NaN at NaN pixels.
        """
        images = self._check_predict_images(X)
        if images.is_table:
            return self._table_proba(images)
        images.check_maps_size(len(self.classes_), np.float32, "the probabilities")
        maps = thread_map(
            partial(self._proba, images), range(len(images)), self._n_jobs, "Predicting"
        )
        return images.pack(maps)

    def transform(self, X: Any) -> np.ndarray | ImageSequence:
        """Turn images into probability maps, for the next step of a Pipeline.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The images.

        Returns
        -------
        ndarray or ImageSequence
            The maps of `predict_proba`. They are computed on access if ``X`` is paths
            or an `ImageSequence`, or if they would exceed ``working_memory``.
        """
        return self._transform(self._check_predict_images(X), self._proba)

    def _transform(
        self, images: Images, function: Callable[[Images, int], np.ndarray]
    ) -> np.ndarray | ImageSequence:
        if images.is_table:
            return self._table_proba(images)
        return gather_maps(images, function, 4 * len(self.classes_), self._n_jobs)

    def _labels(self, images: Images, i: int) -> np.ndarray:
        image, tiles = self._read_tiles(images, i)
        out = np.empty(image.shape[:2], self.classes_.dtype)

        def painter(field: Field, window: Window) -> np.ndarray:
            return self.classes_.take(field.labels(window))

        if (missing := paint(out, image, tiles, painter, self._n_jobs)) is not None:
            ignored = decode_labels(np.array([-1]), self.classes_, self.ignore_label_)
            out = out.astype(ignored.dtype, copy=False)
            out[missing] = ignored
        return out

    def _proba(self, images: Images, i: int, **options: Any) -> np.ndarray:
        image, tiles = self._read_tiles(images, i, **options)
        return paint_proba(
            image, tiles, len(self.classes_), images.name(i), self._n_jobs
        )
