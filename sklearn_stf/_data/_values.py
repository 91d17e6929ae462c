"""The range of pixel values that a model was trained on, and bytes within it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import compress
from typing import Self

import numpy as np

from .._utils import MAX_CHANNELS, Record, thread_map
from ._channels import match_channels
from ._formats import opaque_value
from ._gaps import as_floats
from ._images import N_SURVEYED, Images
from ._quantize import quantize
from ._region import Region
from ._source import Source, missing_pixels, spread
from ._statistics import are_bytes, extent, robust_range

# The value of white, by scikit-image's convention. Wider integers hold plain numbers.
WHITE = {"bool": 1, "float": 1, "int8": 127, "uint8": 255, "int16": 32767}
WHITE |= {"uint16": 65535}
KINDS = (*WHITE, "integer", "table")
CONVENTION = (
    "Between dtypes, scikit-image's convention applies: white is 1.0 as float, 255 as "
    "uint8 and 65535 as uint16."
)
IF_DARK = " If it is merely dark, fit and predict on floats scaled to 0 to 1."

UNIT = 1.25  # white as a float, with the overshoot of interpolation
RUN = 128  # pixels converted in one loop
TOLERANCE = 7  # widths of the range by which an image may lie outside it
WIDENING = 1.5  # the least factor by which a range is worth widening
SHADOW = 12  # a range over this many times an image's peak: 12 bits in 16 give 16
DEEP = 1000  # a range that reaches this has room for images of fewer bits
DIM = 4  # an image this much darker than any in training is taken to have fewer bits
PLAIN_FLOATS = 32  # a range that reaches this is not one of images within 0 to 1
MIN_JUDGED = 512  # pixels; a smaller patch may be all shadow
# Enough to learn a range, and to judge an image by, at a cost that does not show.
LEARNED_PIXELS, LEARNED_VALUES, MAX_SURVEYED = 2**16, 2**18, 512
MIN_LEARNED_PIXELS = 1024
JUDGED_VALUES, JUDGED_PIXELS, GLANCED_PIXELS = 2048, 64, 16


class ValueRange(Record):
    """How pixel values become bytes, fixed once per model."""

    low: np.ndarray  # the values of each channel that become 0
    high: np.ndarray  # and 255
    floor: float  # an image with over 1% of its values beyond these is on another scale
    ceiling: float
    kind: str  # the type in whose units the above are; a "table" is taken as it is
    is_rgb: bool = False
    # Channels whose bytes rise evenly from knot to knot, and not from low to high.
    curved: tuple[int, ...] = ()
    knots: np.ndarray | None = None
    dimmest: float | None = None  # the least median of a training image, if DEEP
    fill_reach: int = 48  # pixels within which a NaN borrows a value, so tiles overlap
    fill_level: int = 128  # beyond them: mid-grey, which makes the weakest edge

    def _is_valid(self) -> bool:
        low, high = self.low, self.high
        return bool(
            low.dtype == high.dtype == np.float64
            and low.shape == high.shape == (low.size,)
            and 1 <= low.size <= MAX_CHANNELS
            and np.all((low > -1e300) & (low < high) & (high < 1e300))
            and self.floor < self.ceiling
            and self.kind in KINDS
            and (low.size == 3 or not self.is_rgb)
            and all(0 <= channel < low.size for channel in self.curved)
            and len(self.curved) == len(self._curves)
            and all(k.ndim == 1 and (np.diff(k) >= 0).all() for k in self._curves)
        )

    @classmethod
    def photos(cls) -> Self:
        """Return scikit-image's conventions for RGB and grey photographs."""
        ends = np.zeros(3), np.full(3, 255.0), -64.0, 320.0
        return cls(*ends, "uint8", is_rgb=True)

    @classmethod
    def learn(cls, images: Images, n_jobs: int | None = None) -> Self:
        """Estimate the range from a sample of the pixels."""
        odd: list[int] = []
        if images.is_table:
            kind, samples = "table", [images.as_column()[0].read()[:, 0].astype(float)]
        else:
            kind, samples, odd = _sample_images(images, n_jobs)
        pixels = np.concatenate(samples)
        if len(pixels) == 0:
            raise ValueError(
                "Expected finite pixel values, but nearly all pixels of X have a NaN "
                "or an infinity in some channel."
            )
        low, high = robust_range(pixels, len(samples))
        floor, ceiling = float(low.min()), float(high.max())
        if pixels.min() < floor or pixels.max() > ceiling:
            # A structure that is rare overall may fill one image, which must pass.
            extents = np.array([extent(sample) for sample in samples if len(sample)])
            floor = min(floor, float(extents.min()))
            ceiling = max(ceiling, float(extents.max()))
        slack = TOLERANCE * (ceiling - floor)
        is_rgb = len(low) == 3 and not images.is_table
        dimmest = None
        if high.max() > DEEP and not images.is_table:
            if len(samples) < len(images):  # or fit would refuse a dark one of its own
                glance = partial(_glance, images, kind)
                jobs = n_jobs if images.is_lazy else 1
                samples += thread_map(glance, range(len(images)), jobs)
            dimmest = min(_median(sample) for sample in samples if sample.size)
        # What starts at black has no use for negative values, as of z-scores.
        floor -= slack if low.any() or floor else (UNIT - 1) * ceiling
        ends = low, high, floor, ceiling + slack
        learned = cls(*ends, kind, is_rgb, dimmest=dimmest)
        for i in odd:
            learned.open(images, i, keep=True)  # names one whose channels cannot match
        return learned

    def widen(self, other: Self) -> Self:
        """Take in the range of further images, if it reaches far beyond this one."""
        if (other.kind, other.n_channels) != (self.kind, self.n_channels):
            return self
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        is_on_scale = self.floor <= low.min() and high.max() <= self.ceiling
        if not (is_on_scale or self.kind in ("table", "uint8")):
            return self  # which will refuse them
        if (high - low < WIDENING * (self.high - self.low)).all():
            return self
        floor, ceiling = min(self.floor, other.floor), max(self.ceiling, other.ceiling)
        return replace(self, low=low, high=high, floor=floor, ceiling=ceiling)

    @property
    def n_channels(self) -> int:
        return len(self.low)

    @property
    def _curves(self) -> list[np.ndarray]:
        return [] if self.knots is None else list(self.knots)

    @property
    def keeps_bytes(self) -> bool:
        return bool(not self.low.any() and np.all(self.high == 255) and not self.curved)

    def open(self, images: Images, i: int, keep: bool = False) -> Source:
        """Return image ``i``, once it is known to suit the range."""
        image = images.peek(i) if keep else images[i]
        if image.n_channels == self.n_channels - 1:
            image = images.with_alpha(i)  # which this model has as a band
        return self._check(image, images, images.name(i))

    def convert(self, array: np.ndarray) -> np.ndarray:
        """Return values as floats, in the units of the range."""
        return np.multiply(array, _factor(_kind(array.dtype), self.kind), dtype=float)

    def read_stack(self, images: Images) -> np.ndarray:
        """Return ``images.stack``, checked as a whole and at its extremes."""
        assert images.stack is not None
        stack = self._check(Source.of(images.stack, 3), images, "X").read()
        if stack.itemsize > 1 and stack[0, ..., 0].size >= MIN_JUDGED:
            rows, cols = spread(stack.shape[1:3], GLANCED_PIXELS)
            some = as_floats(stack[:, rows, cols]).reshape(len(stack), -1)
            peaks = np.fmax.reduce(np.abs(some), axis=1)
            lit = np.flatnonzero(peaks > 0)
            for i in lit[peaks[lit].argsort()[[0, -1]]] if len(lit) else ():
                self.open(images, i)
        return stack

    def to_bytes(self, array: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Convert any part of what `open` returned, pixel by pixel.

        Returns C-contiguous bytes of the same shape, which may be ``array`` itself,
        and `missing_pixels`.
        """
        if array.shape[-1] != self.n_channels:
            raise ValueError(f"Expected {self.n_channels} channels, got {array.shape}.")
        if isinstance(array, np.ma.MaskedArray):  # the gaps get filled in, in a copy
            return self.to_bytes(np.asarray(array))[0].copy(), missing_pixels(array)
        low, gain, is_identity = _scaling(self, array.dtype)
        if array.size == 0 or is_identity:
            return np.ascontiguousarray(array, dtype=np.uint8), None

        dtype, width = _kernel_dtype(array.dtype), np.atleast_2d(array).shape[-2]
        rows = np.require(array.reshape(-1, width * self.n_channels), dtype, "A")
        if rows.strides[1] != rows.itemsize:
            rows = np.ascontiguousarray(rows)
        # Loops over a few channels would not vectorise.
        ends = np.array([low, gain], np.promote_types(dtype, np.float32))
        low, gain = np.tile(ends, min(width, RUN))
        out = np.empty(array.shape, np.uint8)
        is_finite = quantize(rows, low, gain, out.reshape(rows.shape))
        for channel, knots in zip(self.curved, self._curves, strict=True):
            values = np.nan_to_num(self.convert(array[..., channel]), copy=False)
            levels = np.linspace(0.5, 255.5, len(knots))
            out[..., channel] = np.interp(values, knots, levels)
        return out, None if is_finite else missing_pixels(array)

    def _check(self, image: Source, images: Images, name: str) -> Source:
        if image.n_channels != self.n_channels:
            image = match_channels(image, self.n_channels, self.is_rgb, images, name)
        kind = _kind(image.dtype)
        are_own_bytes = kind == self.kind and image.dtype.itemsize == 1
        if self.kind == "table" or are_own_bytes or image.known is not None:
            return image
        values = image.sample(max(JUDGED_PIXELS, JUDGED_VALUES // self.n_channels))
        if values.size and not self._is_on_scale(image, values):
            is_dark = self.dimmest and _median(values) < self.dimmest
            raise ValueError(
                f"Expected values on the scale of this model's range, "
                f"{self.low.min():.6g} to {self.high.max():.6g} as {self.kind}, but "
                f"{name} has {image.dtype} values from about {values.min():.6g} to "
                f"{values.max():.6g}, whose scale cannot be known. Convert all images "
                f"to that dtype and scale. {CONVENTION}{IF_DARK if is_dark else ''}"
            )
        return image

    def _is_on_scale(self, image: Source, values: np.ndarray) -> bool:
        """Judge an image by a sample of its values."""
        kind = _kind(image.dtype)
        factor = _factor(kind, self.kind)
        darkest, brightest = extent(values)
        if darkest * factor < self.floor or brightest * factor > self.ceiling:
            return False
        peak = np.abs(values).max()
        if peak == 0:
            return True  # black on any scale
        ends = self.low.min(), self.high.max()
        # Floats convert to and from integers only if they follow the convention.
        if kind == "float" and factor != 1:
            return _fits_convention(darkest, brightest, self.kind)
        if self.kind == "float" and factor != 1 and not _fits_convention(*ends, kind):
            return False

        # What is left is to tell a dark image from one on a smaller scale.
        top = np.abs(ends).max()
        if self.dimmest and kind != "uint8" and SHADOW * peak * factor < top:
            is_dim = DIM * _median(values) * factor < self.dimmest
            if is_dim and not are_bytes(values / top):  # which would lose no detail
                return False
        if kind == "float":
            bands = map(image.read, Region.whole(image.shape).bands())
            return bool(
                top < (2 if are_bytes(values) else PLAIN_FLOATS)
                or peak > UNIT
                or np.all(values == values[0])
                or not np.any(values % 1)
                or any((band > UNIT).any() for band in bands)  # specks that it missed
            )
        if kind == self.kind or (kind == "uint8" and self.kind != "integer"):
            return True
        return peak * factor > top / SHADOW


def _median(values: np.ndarray) -> float:
    some = np.abs(values[:: values.size // JUDGED_VALUES + 1]).ravel()
    return float(np.partition(some, len(some) // 2)[len(some) // 2])


def _glance(images: Images, kind: str, i: int) -> np.ndarray:
    """Return the median of an image in the units of ``kind``, unless it is all gaps."""
    image = images.peek(i)
    values = image.sample(max(JUDGED_PIXELS, JUDGED_VALUES // image.n_channels))
    medians = [_median(values)] if values.size else []
    return np.multiply(medians, _factor(_kind(image.dtype), kind))


@lru_cache(maxsize=32)
def _scaling(
    value_range: ValueRange, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return each channel's offset and gain, and whether values stay as they are."""
    low, high = value_range.low, value_range.high
    factor = _factor(_kind(dtype), value_range.kind)
    low, gain = low / factor, 255 * factor / (high - low)
    is_changed = low.any() or value_range.curved or any(gain != 1)
    return low, gain, dtype == np.uint8 and not is_changed


@cache  # NumPy spells out a dtype's name anew each time
def _kind(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return "float"
    return dtype.name if dtype.itemsize <= 2 else "integer"


def _factor(kind: str, target: str) -> float:
    """Return what converts values of one kind to the units of another."""
    return WHITE[target] / WHITE[kind] if kind in WHITE and target in WHITE else 1.0


def _fits_convention(low: float, high: float, integer_kind: str) -> bool:
    """Tell whether floats can stand for integers."""
    return (1 - UNIT if integer_kind.startswith("u") else -UNIT) <= low and high <= UNIT


def _kernel_dtype(dtype: np.dtype) -> np.dtype:
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def _sample_images(
    images: Images, n_jobs: int | None
) -> tuple[str, list[np.ndarray], list[int]]:
    """Return the first image's kind, and pixels of a few images in its units.

    Also returns which images gave none, as they have other channels.
    """
    first = images.peek(0)
    kind, n_channels = _kind(first.dtype), first.n_channels
    n_pixels = max(LEARNED_VALUES // n_channels, MIN_LEARNED_PIXELS)
    n_pixels = min(n_pixels, LEARNED_PIXELS)
    # Small patches say little each, so it takes more of them.
    n_images = max(n_pixels // math.prod(first.shape), N_SURVEYED)
    chosen = images.survey(min(n_images, MAX_SURVEYED))

    def sample(i: int) -> tuple[str, np.ndarray]:
        image = images.peek(i) if i else first
        pixels = image.sample(n_pixels // len(chosen))
        if image.n_channels == 4 and np.all(pixels[:, 3] == opaque_value(image.dtype)):
            pixels = pixels[:, :3]  # alpha, as in the array of an RGBA file
        own = _kind(image.dtype)
        return own, pixels * _factor(own, kind)

    found = thread_map(sample, chosen, n_jobs if images.is_lazy else 1)
    kinds, samples = zip(*found, strict=True)
    if len(set(kinds)) > 1:
        _check_one_scale(kinds, samples)
    # The first may be grey among colour images, or have lost a band that seemed alpha.
    widths = np.array([pixels.shape[1] for pixels in samples])
    n = widths[widths <= max(n_channels + 1, 3)].max()
    is_kept = (widths == n) | ((widths == 1) & (n == 3))
    kept = [np.broadcast_to(s, (len(s), n)) for s in compress(samples, is_kept)]
    return kind, kept, [*compress(chosen, ~is_kept)]


def _check_one_scale(kinds: Sequence[str], samples: Sequence[np.ndarray]) -> None:
    """Refuse training images whose dtypes, once converted, reach different heights."""
    peaks: dict[str, float] = {}
    for kind, pixels in zip(kinds, samples, strict=True):
        if pixels.any():
            peaks[kind] = max(peaks.get(kind, 0), np.abs(pixels).max())
    if peaks and max(peaks.values()) > SHADOW * min(peaks.values()):
        raise ValueError(
            f"X mixes {' and '.join(peaks)} images, whose scale cannot be known. "
            f"Convert all images to one dtype and scale. {CONVENTION}"
        )
