"""What a few training images tell about their channels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._utils import MAX_ASPECT
from ._gaps import as_floats
from ._images import AXES, Images
from ._labels import Labels
from ._region import Region
from ._values import ValueRange

N_IMAGES, N_ROWS, ROW_LENGTH = 8, 32, 512  # that give pairs of neighbours
MIN_AGREEMENT = 0.5  # of the channels' detail; photos have 0.7 or more
N_PER_CLASS = 256  # labelled pixels of each image
# One byte is too coarse if it stands for this much of a class, and of a second one.
CROWDED, SHARED = 1 / 2, 1 / 10
N_KNOTS = 33  # of the curve that equalises a channel
N_TELLING = 32  # bands that are kept, of more


@dataclass(frozen=True)
class Survey:
    """Images and the range of their values. Pixels are read only if asked for."""

    images: Images
    value_range: ValueRange
    bands: tuple[int, ...] = ()  # that are worth a plane, if not all are
    spacing: tuple[float, ...] = (1.0, 1.0)

    @cached_property
    def neighbors(self) -> np.ndarray:
        """The bytes of pixels and of those to their right, as (2, n, n_channels)."""
        chosen = self.images.survey(N_IMAGES)
        pairs = [np.zeros((2, 1, self.value_range.n_channels), np.uint8)]  # never empty
        for i in chosen:
            source = self.value_range.open(self.images, i, keep=True)
            *depth, height, width = source.shape
            step = max(height * len(chosen) // N_ROWS, 1)
            left = max(width - ROW_LENGTH, 0) // 2
            rows = slice(min(step, height) // 2, None, step)
            middle = [slice(n // 2, n // 2 + 1) for n in depth]
            values = source.fetch((*middle, rows, slice(left, left + ROW_LENGTH)))
            values = values.reshape(values.shape[-3:])
            pixels, missing = self.value_range.to_bytes(values)
            both = np.array([pixels[:, :-1], pixels[:, 1:]])
            if missing is not None:
                both = both[:, ~(missing[:, :-1] | missing[:, 1:])]
            pairs.append(both.reshape(2, -1, source.n_channels))
        return np.ascontiguousarray(np.concatenate(pairs, axis=1))

    def with_spacing(self, spacing: Any) -> Self:
        return replace(self, spacing=settle_spacing(self.images, spacing))

    @property
    def aspect(self) -> tuple[float, ...]:
        """The sides of a voxel, in pixels. Lone slices lie infinitely far apart."""
        sides = np.divide(self.spacing, min(self.spacing[-2:])).tolist()
        depths = (self.images.full_shape(i)[0] for i in self.images.survey())
        if len(sides) == 3 and all(depth == 1 for depth in depths):
            sides[0] = np.inf
        return tuple(sides)

    def with_rgb(self, rgb: bool | str) -> Self:
        """Settle the parameter ``rgb``: in a photo, the channels share their detail."""
        has_three = self.value_range.n_channels == 3 and not self.images.is_table
        if not has_three or rgb != "auto":
            return self._with(is_rgb=has_three and bool(rgb))
        detail = np.subtract(*self.neighbors, dtype=np.int64)
        products = detail.T @ detail
        norms = np.sqrt(products.diagonal())
        agrees = (products >= MIN_AGREEMENT * np.outer(norms, norms)).all()
        return self._with(is_rgb=bool(agrees))

    def with_curves(self, labels: Labels) -> Self:
        """Equalise each channel in which even steps would merge classes.

        Every class then gets as many of the 256 levels as any other.
        """
        value_range = self.value_range
        if value_range.keeps_bytes and value_range.kind == "uint8":
            return self
        values, levels, classes = self.sample_classes(labels)
        n_channels, sizes = value_range.n_channels, np.bincount(classes)
        is_crowded, n_sharing = np.zeros((2, n_channels * 256), np.int16)
        bins = levels + 256 * np.arange(n_channels)
        for own in np.split(bins, np.cumsum(sizes)[:-1]):
            counts = np.bincount(own.ravel())
            shared = np.flatnonzero(counts >= SHARED * len(own))
            n_sharing[shared] += 1
            is_crowded[shared] |= counts[shared] >= CROWDED * len(own)
        merged = np.flatnonzero(is_crowded & (n_sharing > 1))
        curved = {
            int(k)
            for k, level in zip(*np.divmod(merged, 256), strict=True)
            if np.ptp(values[levels[:, k] == level, k]) > 0
        }
        if not curved:
            return self
        weights = 1 / sizes[classes]
        knots = [_equalize(values[:, k], weights) for k in sorted(curved)]
        return self._with(curved=tuple(sorted(curved)), knots=np.array(knots))

    def with_telling_bands(self, labels: Labels) -> Self:
        """Of many bands, choose for each class in turn one in which it stands out."""
        if self.value_range.n_channels <= N_TELLING:
            return self
        _, levels, classes = self.sample_classes(labels)
        groups = np.split(levels, np.flatnonzero(np.diff(classes)) + 1)
        means = np.array([group.mean(axis=0) for group in groups])
        spreads = np.sqrt([group.var(axis=0) + 1 for group in groups])
        contrasts = sum(abs(each - each.mean(axis=0)) for each in (means, spreads))
        contrasts /= spreads.mean(axis=0)
        ranks = (-contrasts).argsort(kind="stable").argsort().min(axis=0)
        best = np.sort(ranks.argsort(kind="stable")[:N_TELLING])
        return replace(self, bands=tuple(best.tolist()))

    def _with(self, **changes: Any) -> Self:
        return replace(self, value_range=replace(self.value_range, **changes))

    def sample_classes(self, labels: Labels) -> tuple[np.ndarray, ...]:
        """Return the values, bytes and classes of some pixels, sorted by class."""
        rng, value_range, parts = np.random.RandomState(0), self.value_range, []
        richest = labels.counts.argmax(axis=0).tolist()
        for i in sorted({*richest, *self.images.survey(N_IMAGES)}):
            source = value_range.open(self.images, i, keep=True)
            read_classes = labels.open(i, source)
            rates = N_PER_CLASS / np.maximum(labels.counts[i], 1)
            for band in Region.whole(source.shape).bands():
                classes = read_classes(band)
                at = np.flatnonzero(classes >= 0)
                at = at[rng.random_sample(len(at)) < rates[classes.take(at)]]
                if len(at):
                    pixels = source.read(band)[np.unravel_index(at, band.shape)]
                    is_finite = np.isfinite(as_floats(pixels)).all(axis=1)
                    pixels, at = np.asarray(pixels)[is_finite], at[is_finite]
                    values = value_range.convert(pixels)
                    levels = value_range.to_bytes(pixels)[0]
                    parts.append((values, levels, classes.take(at)))
        values, levels, classes = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(classes, kind="stable")
        return values[order], levels[order], classes[order]


def settle_spacing(images: Images, spacing: Any) -> tuple[float, ...]:
    """Settle the parameter ``spacing``. Only a volume's file has a say in it."""
    n_axes = images.n_axes
    if spacing is None:
        chosen = images.survey(N_IMAGES) if n_axes == 3 else []
        found = [*filter(None, map(images.spacing, chosen))]
        spacing = np.median(found or [(1.0,) * n_axes], axis=0)
    sides = np.asarray(spacing)
    if sides.shape != (n_axes,) or sides.dtype.kind not in "iuf":
        raise ValueError(
            f"Expected a spacing of {n_axes} numbers, ({AXES[n_axes]}); got "
            f"{spacing!r}. Samples are volumes if their label maps have three "
            "axes: wrap a lone volume and its labels in lists."
        )
    if not 0 < sides.max() / MAX_ASPECT <= sides.min() < np.inf:
        raise ValueError(
            f"The sides of a voxel must be positive, and within {MAX_ASPECT} times "
            f"each other; got {(*sides.tolist(),)}. Pass another spacing."
        )
    return tuple(sides.astype(float).tolist())


def _equalize(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return rising knots, with as much weight between any two in a row."""
    shares = np.linspace(0, 1, N_KNOTS)
    distinct = np.unique(
        np.quantile(values, shares, method="inverted_cdf", weights=weights)
    )
    return np.interp(shares, np.linspace(0, 1, len(distinct)), distinct)
