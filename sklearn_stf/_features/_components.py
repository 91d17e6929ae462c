"""Many bands reduced to a few: the minimum noise fraction transform."""

from typing import Self

import numpy as np
from scipy.linalg import eigh

from .._utils import Record
from ._products import row_products

NOISE_FLOOR = 0.01  # of the mean band's noise, lest a flat band seem clean
DEVIATION = 36  # of a component, in bytes: three and a half fit on either side
MAX_WEIGHT = 255  # weights are integers, so that every machine gives the same sums


class Components(Record):
    """The mixtures of bands that vary the most for how much neighbours differ."""

    weights: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray

    def _is_valid(self) -> bool:
        return bool(
            (self.weights.dtype, self.weights.ndim) == (np.int16, 2)
            and self.gains.shape == self.offsets.shape == self.weights.shape[:1]
            and np.isfinite([self.gains, self.offsets]).all()
        )

    @classmethod
    def fit(cls, neighbors: np.ndarray, n: int) -> Self:
        """Learn from the bytes of adjacent pixels, as (2, n_pairs, n_bands)."""
        pixels, others = neighbors.astype(np.int16)
        signal, noise = _covariance(pixels), _covariance(pixels - others)
        noise += NOISE_FLOOR * (noise.diagonal().mean() + 1) * np.eye(len(noise))
        last = len(noise) - 1
        axes = eigh(signal, noise, subset_by_index=(last - n + 1, last))[1].T[::-1]
        largest = np.take_along_axis(axes, abs(axes).argmax(axis=1)[:, None], axis=1)
        weights = np.rint(MAX_WEIGHT * axes / largest).astype(np.int16, order="C")
        mixed = row_products(weights, pixels)
        gains = DEVIATION / np.maximum(mixed.std(axis=1), MAX_WEIGHT)
        return cls(weights, gains, 128.5 - gains * mixed.mean(axis=1))

    def project(self, image: np.ndarray) -> np.ndarray:
        """Turn bytes (H, W, n_bands) into bytes (n_components, H, W)."""
        pixels = image.reshape(-1, image.shape[-1]).astype(np.int16, order="C")
        mixed = row_products(pixels, self.weights) * self.gains + self.offsets
        return mixed.clip(0, 255).astype(np.uint8).T.reshape(-1, *image.shape[:-1])


def _covariance(pixels: np.ndarray) -> np.ndarray:
    bands, mean = np.ascontiguousarray(pixels.T), pixels.mean(axis=0)
    return row_products(bands, bands) / len(pixels) - np.outer(mean, mean)
