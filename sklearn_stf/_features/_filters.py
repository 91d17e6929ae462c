"""Edges, ridges and blobs of every band, whichever way they are turned."""

from functools import cached_property
from typing import Self

import numpy as np

from .._data import Survey
from .._utils import MAX_CHANNELS
from ._color import MAX_BANDS
from ._components import Components
from ._derivatives import DERIVATIVE_NAMES, measure_derivatives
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

    @classmethod
    def plan(cls, survey: Survey, stride: int) -> Self:
        n_bands, components = survey.value_range.n_channels, None
        if n_bands > MAX_BANDS:
            n_bands, components = MAX_BANDS, Components.fit(survey.neighbors, MAX_BANDS)
        n_scales = max((COARSEST // stride).bit_length(), 1)
        return cls(stride, n_bands, components, n_scales)

    def _is_valid(self) -> bool:
        return 0 < self.n_bands <= MAX_CHANNELS and 0 < self.n_scales <= 8

    @cached_property
    def measures(self) -> list[str]:
        scales = [self.step << j for j in range(self.n_scales)]
        found = [f"{name} at {s} px" for s in scales for name in DERIVATIVE_NAMES]
        return (found + [BRIGHTNESS] * bool(self.components)) * self.n_bands

    @cached_property
    def names(self) -> list[str]:
        kind, n = "component" if self.components else "band", len(self.measures)
        bands = np.arange(n) * self.n_bands // n
        return [f"{m} of {kind} {k}" for m, k in zip(self.measures, bands, strict=True)]

    @property
    def reach(self) -> float:
        return (3 * 2 ** (self.n_scales - 1) - 1) * self.step

    def compute(self, tile: Tile) -> np.ndarray:
        # Not CIELab, whose bytes are too coarse for the faintest structures.
        cells = pool(tile.pixels, self.step, self.step)
        bands = cells.transpose(2, 0, 1)
        if self.components:
            bands = self.components.project(cells)
        grid, n = bands.shape[1:], self.n_scales * len(DERIVATIVE_NAMES)
        planes = np.empty((self.n_bands, len(self.names) // self.n_bands, *grid), "u1")
        for band, out in zip(map(np.ascontiguousarray, bands), planes, strict=True):
            by_scale = out[:n].reshape(self.n_scales, -1, *grid)
            measure_derivatives(band, vars(self), by_scale)
            out[n:] = band
        return planes.reshape(-1, *grid).transpose(1, 2, 0)
