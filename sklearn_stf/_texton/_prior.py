"""The image-level prior: which classes an image is likely to hold at all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from ._products import row_products

MAX_PLANES = 63
UNIT = 32  # descriptors are integers, in this fraction of one
PRESENT = 0.03  # the share of an image at which a class counts as fully present
RIDGE = 0.1
GAMMA = 0.5
FLOOR = 0.1  # keeps a class possible where the prior overlooks it
POWER = 2


def second_moments(cells: np.ndarray) -> np.ndarray:
    """Return the mean products of (n, n_planes) cells and a constant one."""
    spread = np.linspace(0, cells.shape[1] - 1, min(cells.shape[1], MAX_PLANES))
    values = np.ones((len(spread) + 1, len(cells)), np.int16)
    values[:-1] = cells.T[spread.astype(int)]
    return row_products(values, values) / len(cells)


@dataclass(frozen=True, eq=False)
class ImagePrior:
    """Kernel ridge regression of class presence on the covariance of the planes.

    An image is described by the matrix logarithm of its standardised second moments.
    """

    standardize: np.ndarray
    descriptors: np.ndarray
    gamma: float
    weights: np.ndarray
    presence: np.ndarray

    def __post_init__(self) -> None:
        n_planes = len(self.standardize)
        numbers = self.standardize, self.weights, self.presence, self.gamma
        if (
            self.standardize.shape != (n_planes, n_planes)
            or self.descriptors.shape
            != (len(self.weights), n_planes * (n_planes + 1) // 2)
            or self.descriptors.dtype != np.int16
            or self.weights.shape[1:] != self.presence.shape
            or not all(np.isfinite(array).all() for array in numbers)
            or min(self.gamma, self.presence.min()) < 0
        ):
            raise ValueError("The image prior is inconsistent.")

    @classmethod
    def fit(
        cls, moments: np.ndarray, counts: np.ndarray, owners: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Fit on views of images, and score each without any view of its owner."""
        overall = moments.mean(axis=0)
        mean = overall[-1, :-1]
        deviation = np.sqrt(np.maximum(overall.diagonal()[:-1] - mean**2, 1))
        standardize = np.diag(np.r_[1 / deviation, 1])
        standardize[:-1, -1] = -mean / deviation
        descriptors = np.array([_describe(each, standardize) for each in moments])

        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        targets = np.minimum(shares / PRESENT, 1)
        presence = targets.mean(axis=0)
        distances = _distances(descriptors, descriptors)
        gamma = GAMMA / max(distances.mean(), 1)
        inverse = np.linalg.inv(
            np.exp(-gamma * distances) + RIDGE * np.eye(len(owners))
        )
        weights = inverse @ (targets - presence)
        for owner in np.unique(owners):
            own = np.flatnonzero(owners == owner)
            targets[own] -= np.linalg.solve(inverse[np.ix_(own, own)], weights[own])
        prior = cls(standardize, descriptors, float(gamma), weights, presence)
        return prior, prior._scores(targets)

    def predict(self, moments: np.ndarray) -> np.ndarray:
        """Return what to add to the log-probabilities of one image's pixels."""
        descriptor = _describe(moments, self.standardize)[None]
        kernel = np.exp(-self.gamma * _distances(descriptor, self.descriptors))
        return self._scores((kernel.T * self.weights).sum(axis=0) + self.presence)

    def _scores(self, presence: np.ndarray) -> np.ndarray:
        odds = (presence.clip(0, 1) + FLOOR) / np.sqrt(self.presence + FLOOR)
        # Rounding hides the last bits, in which linear algebra libraries differ.
        return (np.rint(64 * POWER * np.log(odds)) / 64).astype(np.float32)


def _describe(moments: np.ndarray, standardize: np.ndarray) -> np.ndarray:
    # Unlike NumPy's driver, this one stays on the calling thread.
    values, vectors = eigh(standardize @ moments @ standardize.T, driver="evr")
    logarithm = (vectors * np.log(np.maximum(values, 0) + 0.005)) @ vectors.T
    upper = logarithm[np.triu_indices(len(logarithm))]
    return np.rint(UNIT * upper).clip(-255, 255).astype(np.int16)


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the squared distances between two sets of descriptors."""
    norms = [np.einsum("ij,ij->i", x, x, dtype=np.int32) for x in (a, b)]
    return norms[0][:, None] + norms[1] - 2 * row_products(a, b)
