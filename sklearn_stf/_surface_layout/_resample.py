"""To and from the bounded size at which images are analysed."""

import numpy as np
from scipy import ndimage

from .._input import ValueRange

WORKING_PIXELS = 2**17


def shrink(image: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Return a raw image at the working size, in 0..1, with its NaN holes filled."""
    factor = max(1, np.sqrt(image.shape[0] * image.shape[1] / WORKING_PIXELS))
    height, width = (max(1, round(side / factor)) for side in image.shape[:2])
    # A few samples a pixel stop aliasing, without converting a whole large photo.
    n = min(4, int(np.ceil(factor)))
    pixels, missing = value_range.to_bytes(resample(image, (n * height, n * width)))
    if missing is not None and not missing.all():
        nearest = ndimage.distance_transform_edt(
            missing, return_distances=False, return_indices=True
        )
        pixels = pixels[tuple(nearest)]
    blocks = pixels.reshape(height, n, width, n, -1)
    return blocks.mean(axis=(1, 3), dtype=np.float32) / 255


def resample(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize the first two axes to those of ``shape``, by nearest neighbour."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(array.shape[:2], shape[:2], strict=True)
    )
    return array[np.ix_(rows, columns)]
