"""The image-level prior: which classes an image is likely to hold at all."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.linalg import eigh

from ..._data import Region, Shape, central_pixels
from ..._features import FeatureMaps, pool
from ..._features._products import row_products
from ..._utils import Record

PRESENT = 0.03  # the share of an image at which a class counts as fully present
RIDGE = 0.1  # small beside a kernel's diagonal of 1: labels of presence are clean
GAMMA = 0.5  # over the mean distance, which makes the kernel nearly linear


class Moments(Record):
    """How the planes of an image are summed up."""

    max_planes: int = 60  # LAPACK would start threads for a matrix of 64
    max_side: int = 256  # cells; a larger image is seen through windows, at equal cost
    window: int = 64
    n_windows: int = 9
    step: int = 2  # cells are smoothed first, since noise would hide how planes covary
    blur: float = 3

    def is_sampled(self, shape: Shape, stride: int) -> bool:
        return math.prod(shape) > (self.max_side * stride) ** 2

    def measure(
        self, compute: Callable, shape: Shape, stride: int, known: FeatureMaps
    ) -> np.ndarray:
        """Return the mean products of an image's finest planes and a constant one."""
        whole = Region.whole(shape)
        if self.is_sampled(shape, stride):
            tiles = whole.split([self.window * stride] * len(shape))
            chosen = central_pixels(len(tiles), len(tiles), self.n_windows)
            crops = [compute(tiles[k]) for k in chosen]
        else:
            is_whole = known.region == Region.whole(known.image_shape)
            crops = [known if is_whole else compute(whole)]
        smooth = [pool(crop.planes[-1], self.step, self.blur) for crop in crops]
        planes = np.vstack([each.reshape(-1, each.shape[2]) for each in smooth]).T
        chosen = np.linspace(0, len(planes) - 1, min(len(planes), self.max_planes))
        values = np.ones((len(chosen) + 1, planes.shape[1]), np.int16)
        values[:-1] = planes[chosen.astype(int)]
        return row_products(values, values) / planes.shape[1]


class ImagePrior(Record):
    """Kernel ridge regression of class presence on the covariance of the planes.

    An image is described by the matrix logarithm of its standardised second moments.
    """

    moments: Moments
    standardize: np.ndarray
    descriptors: np.ndarray
    gamma: float
    weights: np.ndarray
    presence: np.ndarray
    least_variance: float = 0.005  # keeps the logarithm of a flat image finite
    resolution: float = 32  # of descriptors, which are integers so as to be exact
    floor: float = 0.1  # keeps a class possible where the prior overlooks it
    power: float = 2  # a regression hedges, so its odds are sharpened

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "_norms", _norms(self.descriptors))

    def _is_valid(self) -> bool:
        n = len(self.standardize)
        numbers = self.standardize, self.weights, self.presence, self.gamma
        return (
            self.standardize.shape == (n, n)
            and self.descriptors.shape == (len(self.weights), math.comb(n + 1, 2))
            and self.descriptors.dtype == np.int16
            and self.weights.shape[1:] == self.presence.shape
            and all(np.isfinite(array).all() for array in numbers)
            and min(self.gamma, self.presence.min()) >= 0
        )

    @classmethod
    def fit(
        cls, moments: Moments, measured: list, counts: np.ndarray, owners: list
    ) -> tuple[Self, np.ndarray]:
        """Fit on crops of images, and score each without any crop of its owner."""
        overall = np.mean(measured, axis=0)
        mean = overall[-1, :-1]
        deviation = np.sqrt(np.maximum(overall.diagonal()[:-1] - mean**2, 1))
        standardize = np.diag(np.r_[1 / deviation, 1])
        standardize[:-1, -1] = -mean / deviation
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        targets = np.minimum(shares / PRESENT, 1)
        presence = targets.mean(axis=0)
        nothing = np.empty((0, math.comb(len(overall) + 1, 2)), np.int16)
        blank = cls(moments, standardize, nothing, 0, targets[:0], presence)

        descriptors = np.array([blank._describe(each) for each in measured])
        distances = _distances(descriptors, descriptors, _norms(descriptors))
        gamma = float(GAMMA / max(distances.mean(), 1))
        kernel = np.exp(-gamma * distances)
        inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(owners)))
        weights = inverse @ (targets - presence)
        for owner in np.unique(owners):
            own = np.flatnonzero(np.equal(owners, owner))
            targets[own] -= np.linalg.solve(inverse[np.ix_(own, own)], weights[own])
        prior = replace(blank, descriptors=descriptors, gamma=gamma, weights=weights)
        return prior, prior._scores(targets)

    def predict(self, measured: np.ndarray) -> np.ndarray:
        """Return what to add to the log-probabilities of one image's pixels."""
        distances = _distances(
            self._describe(measured)[None], self.descriptors, vars(self)["_norms"]
        )
        kernel = np.exp(-self.gamma * distances)
        return self._scores((kernel.T * self.weights).sum(axis=0) + self.presence)

    def _scores(self, presence: np.ndarray) -> np.ndarray:
        odds = (presence.clip(0, 1) + self.floor) / np.sqrt(self.presence + self.floor)
        # Rounding hides the last bits, in which linear algebra libraries differ.
        return (np.rint(64 * self.power * np.log(odds)) / 64).astype(np.float32)

    def _describe(self, measured: np.ndarray) -> np.ndarray:
        standardized = self.standardize @ measured @ self.standardize.T
        values, axes = eigh(standardized, driver="evr")  # NumPy's would start threads
        logarithm = axes * np.log(np.maximum(values, 0) + self.least_variance) @ axes.T
        upper = logarithm[np.triu_indices(len(logarithm))]
        return np.rint(self.resolution * upper).clip(-255, 255).astype(np.int16)


def _norms(descriptors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", descriptors, descriptors, dtype=np.int32)


def _distances(a: np.ndarray, b: np.ndarray, b_norms: np.ndarray) -> np.ndarray:
    """Return the squared distances between two sets of descriptors."""
    return _norms(a)[:, None] + b_norms - 2 * row_products(a, b)
