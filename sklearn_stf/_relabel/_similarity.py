"""Relabelling of an image by colour self-similarity."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._parallel import share_out, thread_map
from .._planes._boxes import pool
from .._planes._cues import three_planes
from .._planes._field import Field
from .._planes._picture import Picture
from .._planes._windows import Window, plan_tiles
from .._rendering import Tiles
from ._kernels import BlockField, RefinedField, describe_patches, sum_patches, vote

MAX_STEPS = 7  # voters lie on a lattice at most this many steps from its centre
# Votes for a class are divided by its share of the surroundings plus this much, so
# that colour, and not the size of a region, wins them.
PLAIN_SHARE = 0.2
# Other bands than RGB are noisier and tell fewer classes apart, so there the size of a
# region keeps more of its say, and a single pixel less.
PLAIN_SHARE_OF_BANDS = 0.6
WEIGHT_OF_BANDS = 4
SQUARINGS = 3  # a verdict is the votes to the eighth power

Source = tuple[Field, Picture]  # a window's probabilities, and its colours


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
        return math.ceil(2 * self.reach) + 2 * self.patch_size

    def bytes_per_pixel(self, n_classes: int) -> float:
        return 6 + (24 * self.n_bins + 24 * n_classes) / self.patch_size**2

    def tiles(
        self,
        shape: tuple[int, ...],
        sources: Callable[[list[Window]], Iterator[Source]],
        bytes_per_pixel: float,
        source_halo: int,
        n_jobs: int | None,
    ) -> Tiles:
        """Relabel an image tile by tile, asking ``sources`` for each with its halo."""
        windows = plan_tiles(shape, bytes_per_pixel, source_halo + self.halo)
        found = sources(
            [each.grow(self.halo, shape, self.patch_size) for each in windows]
        )
        return ((window, self._relabel(*next(found), n_jobs)) for window in windows)

    def _relabel(self, source: Field, picture: Picture, n_jobs: int | None) -> Field:
        size, window = self.patch_size, picture.window
        pixels, colors = picture.pixels, picture.colors
        if not (is_rgb := pixels.shape[2] == 3):
            pixels = colors = three_planes(pixels)

        def describe(band: Window) -> tuple[np.ndarray, np.ndarray]:
            rows = band.within(window).slices[0]
            missing = None if picture.missing is None else picture.missing[rows]
            return (
                describe_patches(pixels[rows], size, self.n_bins, is_rgb),
                sum_patches(source, band, size, missing),
            )

        parts = thread_map(describe, window.bands(size, n_jobs), n_jobs)
        histograms, ballots = (
            _planes(np.vstack(each)) for each in zip(*parts, strict=True)
        )
        if self.voting == "hard":
            ballots *= ballots.argmax(axis=0) == np.c_[: len(ballots)][..., None]
        offsets, penalties = self._voters()
        histograms *= np.float32(self.bandwidth**-0.5)

        def poll(features: np.ndarray) -> np.ndarray:
            rows = share_out(ballots.shape[1], n_jobs if ballots.size > 2**16 else 1)
            count = partial(vote, features, ballots, offsets, penalties)
            return np.hstack(thread_map(count, rows, n_jobs))

        votes = poll(histograms)
        if not self.refine:
            return BlockField(_cells(votes), size, window.top, window.left)

        plain = poll(histograms[:0])
        full = size**2 * sum(math.exp(-penalty) for penalty in penalties.tolist())
        share = PLAIN_SHARE if is_rgb else PLAIN_SHARE_OF_BANDS
        votes /= plain + np.float32(share * full)
        votes /= np.maximum(votes.max(axis=0), 1e-30)
        # Smaller votes would end as subnormal numbers, which are slow.
        np.maximum(votes, 1e-2, out=votes)
        for _ in range(SQUARINGS):
            votes *= votes
        verdicts = _cells(votes / sum(votes) * (1 if is_rgb else WEIGHT_OF_BANDS))
        means = pool(colors, size, size, n_jobs=n_jobs)
        return RefinedField(source, window, verdicts, size, colors, means)

    def _voters(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets, in patches, of those that vote, and their penalties."""
        sigma = max(self.reach / self.patch_size, 1e-3)
        spacing = math.ceil(2 * sigma / MAX_STEPS)
        steps = np.arange(-MAX_STEPS, MAX_STEPS + 1) * spacing
        offsets = np.dstack(np.meshgrid(steps, steps, indexing="ij")).reshape(-1, 2)
        penalties = (offsets.astype(float) ** 2).sum(axis=1) / (2 * sigma**2)
        return offsets[penalties <= 2], penalties[penalties <= 2].astype(np.float32)


def _planes(cells: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(cells.transpose(2, 0, 1))


def _cells(planes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(planes.transpose(1, 2, 0))
