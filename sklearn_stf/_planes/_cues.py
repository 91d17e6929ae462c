"""The planes that a segmenter's trees probe, one value per cell of pixels."""

import math
from dataclasses import dataclass

import numpy as np

from .._parallel import thread_map
from ._boxes import cell_centres, pool
from ._picture import Picture
from ._texture import TEXTURE_NAMES, measure_texture
from ._windows import Window

CUES = ("color", "chroma", "texture", "position")


@dataclass(frozen=True)
class Cues:
    """A recipe for turning bytes (H, W, n_bands) into cell planes (h, w, n_planes)."""

    names: tuple[str, ...]
    n_bands: int
    is_rgb: bool
    stride: int

    def __post_init__(self) -> None:
        if (
            not self.names
            or not set(self.names) <= set(CUES)
            or min(self.n_bands, self.stride) < 1
            or (self.is_rgb and self.n_bands != 3)
        ):
            raise ValueError(f"Invalid planes: {self}.")

    @property
    def scales(self) -> tuple[int, ...]:
        """The distances, in pixels, over which texture is measured."""
        finest = max(1, self.stride // 4)
        return (finest, 2 * finest, 4 * finest) if "texture" in self.names else ()

    @property
    def halo(self) -> int:
        """How many cells away a pixel can still affect a cell."""
        return math.ceil(2 * max(self.scales, default=0) / self.stride)

    @property
    def plane_names(self) -> list[str]:
        bands = ["L", "a", "b"] if self.is_rgb else range(self.n_bands)
        names = {
            "color": [f"color {band}" for band in bands],
            "chroma": ["red-blue", "green-magenta", "saturation"]
            if self.is_rgb
            else [],
            "texture": [f"{n} at {s} px" for s in self.scales for n in TEXTURE_NAMES],
            "position": ["row", "column"],
        }
        return [name for cue in CUES if cue in self.names for name in names[cue]]

    def compute(self, picture: Picture, n_jobs: int | None) -> np.ndarray:
        """Return the planes of a picture's cells, which start at its corner."""
        stride, whole = self.stride, Window.whole(picture.window.shape)
        cells = np.empty((*whole.cells(stride).shape, len(self.plane_names)), np.uint8)

        def fill(band: Window) -> None:
            outer = band.grow(self.halo * stride, whole.shape, 2 * stride)
            inner = band.within(outer).cells(stride).slices
            parts = [part[inner] for part in self._planes(picture.part(outer))]
            np.concatenate(parts, axis=-1, out=cells[band.cells(stride).slices])

        thread_map(fill, whole.bands(2 * stride, n_jobs), n_jobs)
        return cells

    def _planes(self, picture: Picture) -> list[np.ndarray]:
        pixels, color, _, window, shape = picture
        planes = []
        if "color" in self.names:
            planes.append(pool(color, self.stride, self.stride))
        if "chroma" in self.names and self.is_rgb:
            planes.append(_chroma(pool(pixels, self.stride, self.stride)))
        if "texture" in self.names:
            three = color if self.is_rgb else three_planes(color)
            planes += [self._texture(three, scale) for scale in self.scales]
        if "position" in self.names:
            planes.append(self._position(window, shape))
        return planes

    def _texture(self, color: np.ndarray, scale: int) -> np.ndarray:
        spacing = math.gcd(scale, self.stride)
        step, cell = scale // spacing, self.stride // spacing
        smooth = pool(color, spacing, 1.5 * scale if scale > 1 else 1)
        padded = _pad_planes(smooth.transpose(2, 0, 1), step)
        return pool(measure_texture(padded, step), cell, cell)

    def _position(self, window: Window, shape: tuple[int, int]) -> np.ndarray:
        rows, cols = (
            np.minimum((start + cell_centres(size, self.stride)) * 256 / whole, 255)
            for start, size, whole in zip(window[:2], window.shape, shape, strict=True)
        )
        position = np.empty((len(rows), len(cols), 2), np.uint8)
        position[..., 0], position[..., 1] = rows[:, None], cols
        return position


def three_planes(bands: np.ndarray) -> np.ndarray:
    """Stand in for L, a and b: the mean band, and the first and the last."""
    mean = bands.sum(axis=-1, dtype=np.uint32) // bands.shape[-1]
    return np.dstack([mean.astype(np.uint8), bands[..., 0], bands[..., -1]])


def _pad_planes(planes: np.ndarray, margin: int) -> np.ndarray:
    """Repeat the borders of (n, H, W) planes, in a tenth of the time of `np.pad`."""
    n, height, width = planes.shape
    padded = np.empty((n, height + 2 * margin, width + 2 * margin), np.uint8)
    inner = padded[:, margin:-margin]
    inner[..., margin:-margin] = planes
    inner[..., :margin], inner[..., -margin:] = planes[..., :1], planes[..., -1:]
    padded[:, :margin], padded[:, -margin:] = inner[:, :1], inner[:, -1:]
    return padded


def _chroma(rgb: np.ndarray) -> np.ndarray:
    """Measure colour as ratios, which shade and exposure leave alone."""
    r, g, b = np.add(rgb.transpose(2, 0, 1), 8, dtype=np.float32, order="C")
    total, top = r + g + b, np.maximum(np.maximum(r, g), b)
    ratios = [
        128 + 400 * (r - b) / total,
        128 + 300 * (2 * g - r - b) / total,
        255 - 255 * np.minimum(np.minimum(r, g), b) / top,
    ]
    return np.dstack(ratios).clip(0, 255).astype(np.uint8)
