"""Edges, ridges and blobs of every band, whichever way they are turned."""

from functools import cached_property
from typing import Self

import numpy as np

from .._data import Survey
from .._utils import MAX_CHANNELS
from ._aspect import SQUARE, Aspect, cell_sides, doubling_gaps, is_aspect
from ._color import MAX_BANDS
from ._components import Components
from ._derivatives import PLANE_MEASURES, SPACE_MEASURES, measure_derivatives
from ._group import BRIGHTNESS, Cue
from ._resampling import pool
from ._tile import Tile

COARSEST = 8  # pixels between a filter's points; boxes see what is coarser


class Filters(Cue):
    n_bands: int
    components: Components | None  # in place of bands that are too many
    n_scales: int  # that double, from one cell on
    # Each gain brings the root of the largest likely value to the end of a byte.
    slope_gain: float = 20
    curvature_gain: float = 14
    aspect: Aspect = SQUARE

    @classmethod
    def plan(cls, survey: Survey, stride: int) -> Self:
        n_bands, components = survey.value_range.n_channels, None
        if n_bands > MAX_BANDS:
            n_bands, components = MAX_BANDS, Components.fit(survey.neighbors, MAX_BANDS)
        n_scales = max((COARSEST // stride).bit_length(), 1)
        return cls(stride, n_bands, components, n_scales, aspect=survey.aspect)

    def _is_valid(self) -> bool:
        is_small = 0 < self.n_bands <= MAX_CHANNELS and 0 < self.n_scales <= 8
        return is_small and is_aspect(self.aspect)

    @cached_property
    def _stencils(self) -> tuple[np.ndarray, np.ndarray]:
        """Each scale's gaps, and the weights that make up for their rounding."""
        sides = cell_sides(self.aspect, self.step)
        gaps = doubling_gaps(sides, self.n_scales)
        exact = 2.0 ** np.arange(self.n_scales)[:, None] / sides
        gaps[exact[:, 0] < 1, 0] = 0  # slices further apart would differ by chance
        return gaps, (exact / gaps.clip(1)).astype(np.float32)

    @cached_property
    def measures(self) -> list[str]:
        found = [
            f"{name} at {self.step << j} px"
            for j, gap in enumerate(self._stencils[0][:, 0])
            for name in (SPACE_MEASURES if gap else PLANE_MEASURES)
        ]
        return ([*found, BRIGHTNESS] if self.components else found) * self.n_bands

    @cached_property
    def names(self) -> list[str]:
        kind, n = "component" if self.components else "band", len(self.measures)
        bands = np.arange(n) * self.n_bands // n
        return [f"{m} of {kind} {k}" for m, k in zip(self.measures, bands, strict=True)]

    @property
    def reach(self) -> float:
        return (3 * 2 ** (self.n_scales - 1) - 1) * self.step

    @property
    def depth(self) -> int:
        gaps = self._stencils[0][:, 0]
        return int(gaps.sum() + gaps[-1])

    def compute(self, tile: Tile) -> np.ndarray:
        # Not CIELab, whose bytes are too coarse for the faintest structures.
        cells = pool(tile.pixels, self.step, self.step)
        grid, cells = cells.shape[:-1], cells.reshape(-1, *cells.shape[-3:])
        bands = cells.transpose(3, 0, 1, 2)
        if self.components:
            bands = self.components.project(cells)
        n_each = len(self.names) // self.n_bands
        planes = np.empty((self.n_bands, n_each, *bands.shape[1:]), np.uint8)
        n = n_each - 1 if self.components else n_each  # a component itself comes last
        for band, out in zip(map(np.ascontiguousarray, bands), planes, strict=True):
            measure_derivatives(band, *self._stencils, vars(self), out[:n])
            out[n:] = band
        return np.moveaxis(planes.reshape(-1, *grid), 0, -1)

    compute_slices = compute
