"""Relabelling of an image by colour self-similarity."""

import math
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from ..._data import Margin, Region
from ..._features import (
    Aspect,
    Components,
    Tile,
    TileReader,
    cell_sides,
    pool,
    three_planes,
)
from ..._utils import Record, count_threads, share_out, thread_map
from .._prediction import Predictor, SliceScores
from .._probability_map import ProbabilityMap
from ._kernels import describe_patches, sum_patches, vote
from ._verdicts import PatchMap, RefinedMap

THREAD_BALLOTS = 2**16  # that are worth starting a thread for


class Refinement(Record):
    """The constants of relabelling that are not parameters."""

    as_hsv: bool  # whether histograms are of hue, saturation and value
    bands: Components | None = None  # the three mixtures that stand in for colours
    reach_factor: float = 1  # for the reach that suits the regions
    strictness: float = 1  # divides the bandwidth
    # Votes for a class are divided by its share of the surroundings plus this much, so
    # that colour, and not the size of a region, wins them.
    plain_share: float = 0.2
    weight: float = 1  # of the patches' verdicts, beside ``stranger``
    max_steps: int = 7  # voters lie on a lattice this many steps out, at a fixed cost
    least_vote: float = 0.01  # smaller ones would end subnormal, which is slow
    squarings: int = 3  # votes are close, so a verdict is their eighth power
    # How far, in bytes and in patches, a pixel may be from a patch that it belongs to.
    # Shade changes lightness more than it does colour.
    lightness_deviation: float = 34
    chroma_deviation: float = 17
    deviation: float = 1
    stranger: float = 0.4  # the verdict for any class on a pixel unlike every patch
    doubt: float = 0.04  # added to each probability, so that verdicts can overrule it

    @classmethod
    def of_bands(cls, bands: Components) -> Self:
        """Mixtures made to part the classes have one scale, and can vote from afar."""
        # Often only one of them varies, and has to do the work of three colours.
        rule = cls(False, bands, reach_factor=2, strictness=4, plain_share=0.4)
        return replace(rule, lightness_deviation=30, chroma_deviation=30)


class Similarity(NamedTuple):
    """The parameters of `CSSRelabeler`, and the method itself."""

    patch_size: int
    n_bins: int
    reach: float
    bandwidth: float
    voting: str
    refine: bool
    rule: Refinement
    protection: np.ndarray
    aspect: Aspect

    @property
    def halo(self) -> Margin:
        offsets, _, _ = self._voters
        slices = int(offsets[:, 0].max())
        return Margin(math.ceil(2 * self.reach) + 2 * self.patch_size, slices)

    @property
    def _voters(self) -> tuple[np.ndarray, np.ndarray, float]:
        sides = tuple(cell_sides(self.aspect, self.patch_size))
        return _list_voters(self.reach / self.patch_size, self.rule.max_steps, sides)

    def wrap(self, inner: Predictor, reader: TileReader) -> Predictor:
        """Return what relabels the maps of ``inner`` by the colours of ``reader``."""
        if self.refine and self.protection.any() and (self.protection < 1).sum() < 2:
            return inner._replace(reader=reader)  # no class has another to gain from
        size, n_jobs, halo = self.patch_size, reader.n_jobs, self.halo

        def predict(region: Region) -> ProbabilityMap | SliceScores:
            outer = region.grow(halo, reader.shape, size)
            scores, tiles = inner.predict(outer), reader.read(outer).slices()
            if len(region.shape) == 2:
                return self._relabel([scores], tiles, slice(0, 1), n_jobs)[0]
            wanted = region.within(outer).slices[0]
            maps = self._relabel(scores.within(outer), tiles, wanted, n_jobs)
            return SliceScores(maps, region.start[0])

        # A pixel's bytes and colours; float histograms and votes, a few times over.
        cost = 6 + 24 * (self.n_bins + len(self.protection)) / size**2
        return Predictor(reader, predict, inner.cost + cost, inner.halo + halo)

    def _relabel(
        self,
        sources: list[ProbabilityMap],
        tiles: list[Tile],
        wanted: slice,
        n_jobs: int | None,
    ) -> list[ProbabilityMap]:
        """Relabel the ``wanted`` of some slices, of which an image has one."""
        size, rule, region = self.patch_size, self.rule, tiles[0].region
        tiles = thread_map(self._in_three_bands, tiles, n_jobs)

        def describe(task: tuple[int, Region]) -> tuple[np.ndarray, np.ndarray]:
            k, band = task
            tile, rows = tiles[k], band.within(region).slices[0]
            missing = None if tile.missing is None else tile.missing[rows]
            found = describe_patches(tile.pixels[rows], size, self.n_bins, rule.as_hsv)
            return found, sum_patches(sources[k], band, size, missing)

        tasks = product(range(len(tiles)), region.bands(size, n_jobs))
        parts = thread_map(describe, tasks, n_jobs)
        histograms, ballots = map(_planes, zip(*parts, strict=True))
        if self.voting == "hard":
            ballots *= ballots.argmax(axis=0) == np.arange(len(ballots))[:, None, None]
        offsets, penalties, total = self._voters
        height = ballots.shape[1] // len(tiles)
        n_threads = count_threads(n_jobs, ballots.size / THREAD_BALLOTS)
        strictness = rule.strictness if rule.bands and self.refine else 1.0
        histograms *= np.float32((self.bandwidth / strictness) ** -0.5)
        top, n_wanted = wanted.start * height, wanted.stop - wanted.start
        runs = share_out(n_wanted * height, n_threads)
        rows = [slice(top + run.start, top + run.stop) for run in runs]

        def poll(features: np.ndarray) -> np.ndarray:
            count = partial(vote, features, ballots, height, offsets, penalties)
            return np.hstack(thread_map(count, rows, n_jobs))

        votes = poll(histograms)
        if not self.refine:
            cells = np.split(_cells(votes), n_wanted)
            return [PatchMap(each, size, region.start) for each in cells]

        plain = poll(histograms[:0])  # by distance alone
        votes /= plain + np.float32(rule.plain_share * (size**2 * total))
        votes /= np.maximum(votes.max(axis=0), 1e-30)
        np.maximum(votes, rule.least_vote, out=votes)
        for _ in range(rule.squarings):
            votes *= votes
        verdicts = _cells(votes / sum(votes) * rule.weight)

        def refine(k: int) -> ProbabilityMap:
            source, colors = sources[wanted][k], tiles[wanted][k].colors
            own = verdicts[k * height :][:height]
            means = pool(colors, size, size, n_jobs=n_jobs)
            return RefinedMap(
                source, region, own, size, colors, means, rule, self.protection
            )

        return thread_map(refine, range(n_wanted), n_jobs)

    def _in_three_bands(self, tile: Tile) -> Tile:
        if self.rule.bands and self.refine:
            bands = np.stack([*self.rule.bands.project(tile.pixels)], axis=-1)
        elif tile.pixels.shape[2] != 3:
            bands = three_planes(tile.pixels)
        else:
            return tile
        return tile._replace(pixels=bands, colors=bands)


@lru_cache(maxsize=8, typed=True)
def _list_voters(
    reach: float, n: int, sides: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the offsets of the patches that vote, their penalties and total weight."""
    sigma, axes = max(reach, 1e-3), []
    for side in sides:  # slices are thin, and vote no closer together than patches do
        gap = max(math.ceil(2 * sigma / side / n), round(1 / side))
        axes.append(np.arange(-n, n + 1) * gap if gap else np.zeros(1, int))
    offsets = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    distances = offsets * np.nan_to_num(sides, posinf=0)
    penalties = (distances**2).sum(axis=1) / (2 * sigma**2)
    offsets, penalties = offsets[penalties <= 2], penalties[penalties <= 2].astype("f4")
    return offsets, penalties, sum(math.exp(-penalty) for penalty in penalties.tolist())


def _planes(bands: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.ascontiguousarray(np.vstack(bands).transpose(2, 0, 1))


def _cells(planes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(planes.transpose(1, 2, 0))
