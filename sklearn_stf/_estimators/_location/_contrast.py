"""What sets a frame apart, freed of its lighting and of what all frames share."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..._features import box_mean
from ..._utils import Record

BACKGROUND = 0.6  # share removed of the average frame, which few photos estimate badly
N_COMPARED = 32  # images that tell how smooth a channel is
MAX_REPEATS = 16  # draws of the most detailed channel, for one of the smoothest


class ContrastNormalizer(Record):
    """Turns planes (n_sizes, n_images, H, W, C) into standardised local contrast."""

    # The share of each channel's differences between images that a cell's neighbours
    # explain. Splits on a smooth map survive every shift, so trees would choose little
    # else, yet it holds few independent values and a snowfall changes them all. Such a
    # map is sharpened to its outlines, and drawn less often.
    smoothness: np.ndarray
    background: np.ndarray  # the contrast that frames share: sky, road, a car's bonnet
    # Half-widths of a cell's surroundings, in frames: of its lighting, and of a box.
    wide: float = 0.37
    narrow: float = 0.08
    spread: float = 32  # standard deviation of the result, four of which fit in a byte

    def _is_valid(self) -> bool:
        return bool(
            (self.background.dtype, self.background.ndim) == (np.int16, 5)
            and self.smoothness.shape == self.background.shape[-1:]
            and ((self.smoothness >= 0) & (self.smoothness <= 1)).all()
        )

    @classmethod
    def learn(cls, planes: np.ndarray) -> Self:
        some = planes[:, :: max(1, planes.shape[1] // N_COMPARED)]
        wide, narrow = (
            _contrast(some, share).var(axis=1).sum(axis=(0, 1, 2))
            for share in (cls.wide, cls.narrow)
        )
        smoothness = (1 - narrow / np.maximum(wide, 1)).clip(0, 1)
        average = planes.mean(axis=1, keepdims=True).round().astype(np.uint8)
        blank = cls(smoothness, np.zeros_like(average, np.int16))
        background = np.rint(BACKGROUND * blank._sharpen(average))
        return replace(blank, background=background.astype(np.int16))

    @property
    def channels(self) -> np.ndarray:
        """Each channel's number, repeated as often as it should be drawn."""
        detail = np.maximum(1 - self.smoothness, 1e-3) ** 2
        repeats = np.ceil(MAX_REPEATS * detail / detail.max()).astype(int)
        return np.arange(len(detail)).repeat(repeats)

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        contrast = self._sharpen(planes) - self.background
        # Integer sums are the same in any order, hence on any processor.
        squares = np.einsum("snhwc,snhwc->snc", contrast, contrast)[:, :, None, None]
        # Half the scale is common to all channels, so that a flat one stays quiet.
        squares = (squares + squares.mean(axis=-1, keepdims=True)) / 2
        deviation = np.sqrt(squares / (planes.shape[2] * planes.shape[3]))
        levels = np.multiply(contrast, self.spread / (deviation + 1), dtype=np.float32)
        levels += 128.5
        return levels.clip(0, 255, out=levels).astype(np.uint8)

    def _sharpen(self, planes: np.ndarray) -> np.ndarray:
        """Return the contrast with surroundings that are narrower if smoother."""
        wide, narrow = _contrast(planes, self.wide), _contrast(planes, self.narrow)
        weights = np.rint(256 * self.smoothness**2).astype(np.int32)
        return wide + ((narrow - wide) * weights + 128) // 256


def _contrast(planes: np.ndarray, share: float) -> np.ndarray:
    """Subtract from each cell the mean of its surroundings, at least 3 x 3 cells."""
    height, width = planes.shape[2:4]
    half_widths = max(share * height, 1.5), max(share * width, 1.5)
    return np.subtract(planes, box_mean(planes, (1, 1), half_widths), dtype=np.int32)
