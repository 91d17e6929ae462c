"""Relabelling of one window of an image by colour self-similarity."""

import math
from dataclasses import dataclass

import numpy as np

from .._input import ValueRange
from .._planes._boxes import pool
from .._planes._color import rgb_to_lab
from .._planes._cues import three_planes
from .._planes._field import Field
from .._planes._windows import Window, read_window
from ._kernels import BlockField, RefinedField, describe_patches, sum_patches, vote

MAX_STEPS = 7  # voters lie on a lattice at most this many steps from its centre
SHARPNESS = 2
FLOOR = 0.01
VFLOOR = 0.01
COLOR_SIGMA = 12
DISTANCE_SIGMA = 0.8
STRANGER = 0.002
MEAN_SIGMA = 1e9
ROUNDS = 1
CHROMA = 1


@dataclass(frozen=True)
class Similarity:
    """The parameters of `CSSRelabeler`, and the method itself."""

    patch_size: int
    n_bins: int
    reach: float
    bandwidth: float
    voting: str
    refine: bool

    @property
    def halo(self) -> int:
        """How many pixels away the image can affect a pixel's result."""
        return math.ceil(2 * self.reach) * ROUNDS + 2 * self.patch_size

    def bytes_per_pixel(self, n_classes: int) -> float:
        return 12 + (24 * self.n_bins + 24 * n_classes) / self.patch_size**2

    def surround(self, window: Window, shape: tuple[int, ...]) -> Window:
        return window.grow(self.halo, shape, self.patch_size)

    def relabel(
        self, image: np.ndarray, value_range: ValueRange, source: Field, window: Window
    ) -> Field:
        """Relabel ``source`` over ``window``, which `surround` returned."""
        size = self.patch_size
        pixels, missing = read_window(image, window, value_range)
        is_rgb = pixels.shape[2] == 3
        pixels = pixels if is_rgb else three_planes(pixels)
        colors = rgb_to_lab(pixels) if is_rgb else pixels
        if CHROMA != 1:
            colors = (
                (
                    (colors - np.array([0, 128, 128], "f4"))
                    * np.array([1, CHROMA, CHROMA], "f4")
                    + np.array([0, 128, 128], "f4")
                )
                .clip(0, 255)
                .astype("u1")
            )
        patch_colors = pool(colors, size, size)
        histograms = describe_patches(pixels, size, self.n_bins, is_rgb)
        features = histograms / np.float32(math.sqrt(self.bandwidth))
        if MEAN_SIGMA < 1e6:
            features = np.dstack([features, patch_colors / np.float32(MEAN_SIGMA)])
        ballots = sum_patches(source, window, size, missing)
        if self.voting == "hard":
            own = ballots.argmax(axis=-1)[..., None] == np.arange(source.n_classes)
            ballots *= own
        features, ballots = (
            np.ascontiguousarray(a.transpose(2, 0, 1)) for a in (features, ballots)
        )
        own = ballots
        for r in range(ROUNDS):
            votes = vote(features, ballots, *self._voters(ballots.shape[1:]))
            votes /= np.maximum(votes.max(axis=0), 1e-30)
            verdicts = (votes + np.float32(VFLOOR)) ** SHARPNESS
            if r + 1 < ROUNDS:
                ballots = own * verdicts
                ballots /= ballots.sum(0)
        if not self.refine:
            return BlockField(_cells(votes), size, window.top, window.left)
        verdicts /= verdicts.sum(0)
        return RefinedField(
            source,
            window,
            _cells(verdicts),
            size,
            colors,
            patch_colors,
            color_scale=0.5 / COLOR_SIGMA**2,
            distance_scale=0.5 / (2 * DISTANCE_SIGMA * size) ** 2,
            floor=FLOOR,
            stranger=STRANGER,
        )

    def _voters(self, grid: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets, in patches, of those that vote, and their penalties."""
        sigma = max(self.reach / self.patch_size, 1e-3)
        spacing = math.ceil(2 * sigma / MAX_STEPS)
        steps = np.arange(-MAX_STEPS, MAX_STEPS + 1) * spacing
        offsets = np.dstack(np.meshgrid(steps, steps, indexing="ij")).reshape(-1, 2)
        penalties = (offsets.astype(float) ** 2).sum(axis=1) / (2 * sigma**2)
        return offsets[penalties <= 2], penalties[penalties <= 2].astype(np.float32)


def _cells(planes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(planes.transpose(1, 2, 0))
