"""Many bands reduced to a few mixtures of them."""

from typing import Self

import numpy as np
from scipy.linalg import eigh

from .._utils import Record
from ._products import mix_bands, row_products

NOISE_FLOOR = 0.01  # of the mean band's noise, lest a flat band seem clean
DEVIATION = 36  # of a component, in bytes: three and a half fit on either side
CLASS_DEVIATION = 26  # of a class along the best discriminant, in bytes
LEAST_DEVIATION = 64  # of all classes together, even if they overlap
CLASS_SPAN = 224  # bytes between the outermost classes at most, lest they be clipped
MIN_PIXELS = 1500  # that a covariance is estimated from, if there are as many
MAX_WEIGHT = 255  # weights are integers, so that every machine gives the same sums


class Components(Record):
    """Mixtures of bands, in bytes."""

    weights: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray

    def _is_valid(self) -> bool:
        return bool(
            (self.weights.dtype, self.weights.ndim) == (np.int16, 2)
            and self.gains.shape == self.offsets.shape == self.weights.shape[:1]
            and np.isfinite(np.r_[self.gains, self.offsets]).all()
        )

    @classmethod
    def fit(cls, neighbors: np.ndarray, n: int) -> Self:
        """Find the minimum noise fractions: what varies most for how neighbours differ.

        ``neighbors`` are the bytes of adjacent pixels, as (2, n_pairs, n_bands).
        """
        pixels, others = neighbors[:, _some(*neighbors.shape[1:])].astype(np.int16)
        weights = _best_axes(_covariance(pixels), _covariance(pixels - others), n)
        mixed = row_products(weights, pixels)
        gains = DEVIATION / np.maximum(mixed.std(axis=1), MAX_WEIGHT)
        return cls(weights, gains, 128.5 - gains * mixed.mean(axis=1))

    @classmethod
    def discriminate(cls, pixels: np.ndarray, classes: np.ndarray, n: int) -> Self:
        """Find Fisher's discriminants, each the fainter the less it parts the classes.

        If there are fewer than ``n`` bands, the last mixtures are flat.
        """
        _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        members = (classes == np.arange(len(sizes))[:, None]).astype(np.int16)
        means = row_products(members, pixels.T.astype(np.int16, "C")) / sizes[:, None]
        means = np.rint(means).astype(np.int16)
        scatter = pixels - means[classes]
        scatter = scatter[_some(*scatter.shape)].copy()
        found = _best_axes(_covariance(means), _covariance(scatter), n)
        weights = np.pad(found, [(0, n - len(found)), (0, 0)])
        centres = row_products(weights, means)
        within = np.maximum(row_products(weights, scatter).std(axis=1), MAX_WEIGHT)
        merits = centres.std(axis=1) / within + 1e-9
        overall = np.hypot(within, centres.std(axis=1))
        gains = np.maximum(CLASS_DEVIATION / within, LEAST_DEVIATION / overall)
        gains *= merits / merits.max()
        gains = np.minimum(gains, CLASS_SPAN / (np.ptp(centres, axis=1) + 1))
        middles = (centres.min(axis=1) + centres.max(axis=1)) / 2
        return cls(weights, gains, 128.5 - gains * middles)

    def project(self, image: np.ndarray) -> np.ndarray:
        """Turn bytes (H, W, n_bands) into bytes (n_components, H, W)."""
        pixels = np.ascontiguousarray(image).reshape(-1, image.shape[-1])
        mixed = mix_bands(pixels, self.weights, self.gains, self.offsets)
        return mixed.reshape(-1, *image.shape[:-1])


def _some(n_pixels: int, n_bands: int) -> slice:
    """Thin pixels out to those that a covariance needs."""
    return slice(None, None, max(n_pixels // max(MIN_PIXELS, 5 * n_bands), 1))


def _best_axes(signal: np.ndarray, noise: np.ndarray, n: int) -> np.ndarray:
    """Return up to ``n`` rows of weights, by their ratio of two covariances."""
    noise = noise + NOISE_FLOOR * (noise.diagonal().mean() + 1) * np.eye(len(noise))
    best = max(len(noise) - n, 0), len(noise) - 1
    axes = eigh(signal, noise, subset_by_index=best)[1].T[::-1]
    largest = np.take_along_axis(axes, abs(axes).argmax(axis=1)[:, None], axis=1)
    return np.rint(MAX_WEIGHT * axes / largest).astype(np.int16, order="C")


def _covariance(pixels: np.ndarray) -> np.ndarray:
    bands, mean = np.ascontiguousarray(pixels.T), pixels.mean(axis=0)
    return row_products(bands, bands) / len(pixels) - np.outer(mean, mean)
