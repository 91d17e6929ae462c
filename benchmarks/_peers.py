"""What a user would write without this package. Each takes a list of arrays."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import cv2
import numpy as np
from _common import N_JOBS, in_threads
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from skimage.feature import hog, multiscale_basic_features
from skimage.segmentation import felzenszwalb
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier


class FeaturePeer:
    """scikit-image's trainable segmentation, on at most ``n_pixels`` pixels."""

    def __init__(self, n_pixels: int = 300_000) -> None:
        self.n_pixels = n_pixels

    def features(self, image: np.ndarray) -> np.ndarray:
        table = multiscale_basic_features(
            image, channel_axis=-1 if image.ndim == 3 else None
        )
        return table.reshape(-1, table.shape[-1])

    def describe_all(self, images: list) -> None:
        in_threads(lambda image: self.features(image).shape, images)

    def classifier(self) -> Any:
        return RandomForestClassifier(
            50, min_samples_leaf=5, max_samples=0.5, n_jobs=N_JOBS, random_state=0
        )

    def fit(self, images: list, labels: list) -> Self:
        share = self.n_pixels / sum((label >= 0).sum() for label in labels)

        def sample(image: np.ndarray, label: np.ndarray, seed: int) -> tuple:
            drawn = np.random.default_rng(seed).random(label.size) < share
            drawn &= label.ravel() >= 0
            return self.features(image)[drawn], label.ravel()[drawn]

        samples = in_threads(sample, images, labels, range(len(images)))
        tables = map(np.concatenate, zip(*samples, strict=True))
        self.model = self.classifier().fit(*tables)
        return self

    def predict(self, images: list) -> list:
        self.model.n_jobs = 1 if len(images) > 1 else N_JOBS
        return in_threads(
            lambda x: self.model.predict(self.features(x)).reshape(x.shape[:2]), images
        )


class PixelPeer:
    """A random forest on filters of each band, or of ten principal components."""

    n_pixels = 60_000

    def filters(self, bands: np.ndarray) -> np.ndarray:
        """scikit-image's, at scales that suit structures a few pixels wide."""
        return multiscale_basic_features(
            bands, sigma_min=0.5, sigma_max=8, channel_axis=-1, workers=1
        )

    def classifier(self, weights: dict) -> RandomForestClassifier:
        return RandomForestClassifier(
            50, min_samples_leaf=2, class_weight=weights, random_state=0
        )

    def features(self, image: np.ndarray) -> np.ndarray:
        table = image.reshape(image.shape[0] * image.shape[1], -1).astype(np.float32)
        if np.isnan(table).any():
            table = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
        if table.shape[1] > 10:
            self.pca = self.pca or PCA(10, random_state=0).fit(table)
            table = self.pca.transform(table)
        return self.filters(table.reshape(*image.shape[:2], -1)).reshape(len(table), -1)

    def fit(self, images: list, labels: list) -> Self:
        self.pca: Any = None
        return self.learn(map(self.features, images), labels)

    def learn(self, tables: Iterable[np.ndarray], labels: list) -> Self:
        rng, rows, ids = np.random.default_rng(0), [], []
        for table, label in zip(tables, labels, strict=True):
            drawn = rng.permutation(np.flatnonzero(label >= 0))
            drawn = drawn[: self.n_pixels // len(labels)]
            rows.append(table[drawn])
            ids.append(label.take(drawn))
        classes, counts = np.unique(y := np.concatenate(ids), return_counts=True)
        weights = dict(zip(classes.tolist(), (counts / len(y)) ** -0.5, strict=True))
        self.model = self.classifier(weights).fit(np.vstack(rows), y)
        return self

    def predict(self, images: list) -> list:
        return [
            self.model.predict(self.features(x)).reshape(x.shape[:2]) for x in images
        ]


class VoxelPeer(PixelPeer):
    """The same on grey volumes, with filters in three dimensions."""

    def features(self, image: np.ndarray) -> np.ndarray:
        return self.filters(np.float32(image[..., None])).reshape(image.size, -1)

    def predict(self, images: list) -> list:
        return [self.model.predict(self.features(x)).reshape(x.shape) for x in images]


class IlastikPeer(PixelPeer):
    """All of ilastik's standard filters, made with OpenCV, and its 100 full trees."""

    def classifier(self, weights: dict) -> RandomForestClassifier:
        return RandomForestClassifier(100, random_state=0)

    def filters(self, bands: np.ndarray) -> np.ndarray:
        planes = []
        for band in np.moveaxis(bands, -1, 0).copy():
            planes.append(self.gaussian(band, 0.3))
            for sigma in 0.7, 1, 1.6, 3.5, 5, 10:
                orders = (0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)
                smooth, y, x, yy, xy, xx = (
                    self.gaussian(band, sigma, n) for n in orders
                )
                tensor = [self.gaussian(p, sigma / 2) for p in (y * y, x * y, x * x)]
                difference = smooth - self.gaussian(band, 0.66 * sigma)
                planes += [smooth, difference, xx + yy, np.hypot(x, y)]
                for a, b, c in tensor, (yy, xy, xx):
                    spread = np.hypot((a - c) / 2, b)
                    planes += [(a + c) / 2 + spread, (a + c) / 2 - spread]
        return np.dstack(planes)

    @staticmethod
    def gaussian(plane: np.ndarray, sigma: float, orders: tuple = (0, 0)) -> np.ndarray:
        impulse = np.pad([1.0], int(3.5 * sigma) + 1)
        down, across = (gaussian_filter1d(impulse, sigma, order=n) for n in orders)
        return cv2.sepFilter2D(plane, -1, across, down)


class FreeClassifier(ClassifierMixin, BaseEstimator):
    """Gives every row the same answer, and logs the seconds that its calls take.

    Predictions, which may run side by side, take next to none.
    """

    seconds: ClassVar[list[float]] = []

    @contextmanager
    def clock(self) -> Iterator[None]:
        start = time.thread_time()  # which leaves out any wait for the GIL
        yield
        self.seconds.append(time.thread_time() - start)

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        with self.clock():
            self.classes_ = np.unique(y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        with self.clock():
            return np.full(len(X), self.classes_[0])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        with self.clock():
            return np.full((len(X), n := len(self.classes_)), 1 / n)


class PatchPeer(FeaturePeer):
    """NumPy's sliding windows, before a classifier that costs nothing."""

    def features(self, image: np.ndarray) -> np.ndarray:
        padded = np.pad(image, [(4, 3), (4, 3), (0, 0)], "edge")
        return sliding_window_view(padded, (8, 8, 3)).reshape(-1, 192)

    def classifier(self) -> Any:
        return FreeClassifier()


class SuperpixelPeer:
    """scikit-image's superpixels with their mean features, and no classifier."""

    def fit(self, images: list, labels: list) -> None:
        self.predict(images)

    def predict(self, images: list) -> list:
        def describe(image: np.ndarray) -> list:
            ids = felzenszwalb(image, 100, 0.8, 100).ravel()
            return [np.bincount(ids, each) for each in FeaturePeer().features(image).T]

        return in_threads(describe, images)

    describe_all = predict


class PairPeer:
    """Differences of 256 pairs of boxes, from OpenCV's integral image or NumPy's."""

    def __init__(self, with_opencv: bool) -> None:
        self.integrate = cv2.integral if with_opencv else self.sum_up

    @staticmethod
    def sum_up(image: np.ndarray) -> np.ndarray:
        return image.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)

    def fit(self, images: list, labels: Any) -> None:
        self.probes = np.random.default_rng(0).random((3, 512))

    def predict(self, images: list) -> list:
        def pairs(image: np.ndarray) -> np.ndarray:
            sums, side = self.integrate(image), min(image.shape[:2]) // 10
            room = np.subtract(image.shape, (side, side, 0))
            y, x, c = (self.probes * room[:, None]).astype(int)
            boxes = sums[y + side, x + side, c] + sums[y, x, c]
            boxes -= sums[y, x + side, c] + sums[y + side, x, c]
            return (boxes[::2] - boxes[1::2]) / side**2

        return in_threads(pairs, images)


class HogPeer:
    """scikit-image's HOG, at a ``size`` if given, before any ``model``."""

    def __init__(self, model: Any = None, size: tuple[int, int] | None = None) -> None:
        self.model, self.size = model, size

    def describe(self, image: np.ndarray) -> np.ndarray:
        if self.size is None:
            return hog(image, channel_axis=-1)
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(grey, self.size, interpolation=cv2.INTER_AREA)
        return hog(small, 9, (16, 16), (2, 2))

    def fit(self, images: list, labels: Any) -> None:
        self.model.fit(in_threads(self.describe, images), labels)

    def predict(self, images: list) -> Any:
        table = in_threads(self.describe, images)
        return table if self.model is None else self.model.predict(table)
