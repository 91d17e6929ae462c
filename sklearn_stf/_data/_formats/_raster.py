"""What a raster file stores and declares, whatever its format."""

import math
from typing import NamedTuple

import numpy as np

from ..._utils import MAX_PIXELS

MAX_BYTES = 2**34  # of one decoded file
ORIENTATION_TAG = 274  # in TIFF and EXIF
INCHES = {"inch": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "nm": 1 / 25.4e6}
INCHES |= {"in": 1.0, "m": 1 / 0.0254, "Å": 1 / 25.4e7, "pm": 1 / 25.4e9}  # of OME
INCHES |= dict.fromkeys(["micron", "microns", "um", "µm", "\\u00B5m"], 1 / 25.4e3)
MAX_COLORS = 4  # a last axis up to this long holds colours, and not a volume's columns
NO_VOLUMES = (
    "Only SemanticTextonForestClassifier and CSSRelabeler take volumes, once fitted on "
    "three-dimensional labels. Otherwise pass the slices as a list of images."
)
NAME_SLICES = (
    "If the bands are slices, pass the array of tifffile.imread, or save it with "
    "imagej=True and metadata={'axes': 'ZYX'}."
)


class Spacing(NamedTuple):
    """The size of a pixel along each axis."""

    sides: tuple[float, ...]
    unit: str


class Raster(NamedTuple):
    """A decoded file."""

    pixels: np.ndarray  # (H, W, C) or (Z, H, W, C), as stored
    bits: int = 0  # of a stored value, if fewer than its dtype has
    colormap: np.ndarray | None = None  # (n, 3) uint8, into which the pixels index
    is_negative: bool = False  # whether 0 is white
    is_measured: bool = False  # whether the two above only concern its display
    has_alpha: bool = False  # as its last band
    gaps: np.ndarray | None = None  # declared as no data; (H, W, C) or (H, W, 1)
    transparent: np.ndarray | None = None  # (H, W, 1)
    is_lossy: bool = False
    orientation: int = 1
    spacing: Spacing | None = None
    is_bare: bool = False  # whether its three axes may as well be those of a volume

    def as_volume(self) -> Raster:
        gaps = None if self.gaps is None else self.gaps[..., None]
        return self._replace(pixels=self.pixels[..., None], gaps=gaps)


def check_size(*shape: int, n_bytes: int = 0) -> None:
    if math.prod(shape) > MAX_PIXELS or n_bytes > MAX_BYTES:
        raise ValueError(
            f"its header announces {' x '.join(map(str, shape))} pixels, over the "
            f"limit of {MAX_PIXELS:,} pixels or {MAX_BYTES >> 30} GiB a file. Cut it "
            "into tiles."
        )


def check_axes(shape: tuple[int, ...], found: int, wanted: int | None) -> None:
    """Refuse a volume's file where an image is ``wanted``, and the other way round."""
    if (found, wanted) == (3, 2):
        raise ValueError(
            f"it is a multi-page volume of shape {shape[:3]}. If its pages are bands, "
            f"pass np.moveaxis(read_image(path), 0, -1). {NO_VOLUMES}"
        )
    if (found, wanted) == (2, 3):
        n_bands = math.prod(shape[2:])
        advice = "A volume of one slice is read_image(path)[None]."
        raise ValueError(
            f"it is one image with {n_bands} band(s), but three-dimensional labels ask "
            f"for volumes. {advice if n_bands == 1 else NAME_SLICES}"
        )


def from_density(across: float, down: float, unit: str | None) -> Spacing | None:
    """Turn pixels per unit into a spacing, if the file gives both."""
    return Spacing((1 / down, 1 / across), unit) if unit and across and down else None


def from_inks(light: np.ndarray) -> np.ndarray:
    """Return RGB, given what each of the four CMYK inks lets through."""
    brightness = light[..., 3:4] / np.float32(opaque_value(light.dtype))
    return np.rint(light[..., :3] * brightness).astype(light.dtype)


def is_grey(colors: np.ndarray) -> bool:
    """Tell whether all bands on the last axis are equal."""
    return bool((colors == colors[..., :1]).all())


def opaque_value(dtype: np.dtype) -> int:
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def is_alpha(band: np.ndarray) -> bool:
    """Tell alpha from data: no more of it is partly transparent than is opaque."""
    n_opaque = np.count_nonzero(band == opaque_value(band.dtype))
    return bool(np.count_nonzero(band) - n_opaque <= n_opaque)
