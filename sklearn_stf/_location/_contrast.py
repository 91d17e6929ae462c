"""What sets a frame apart, freed of its lighting and of what all frames share."""

import numpy as np

from .._planes._boxes import box_mean

SURROUND = 0.37  # half-width of the box whose mean is removed, as a share of the frame
BACKGROUND = 0.8  # share removed of the average frame, which few photos estimate badly
SPREAD = 32  # standard deviation of the result


def _local_contrast(planes: np.ndarray) -> np.ndarray:
    height, width = planes.shape[2:4]
    rows, cols = np.arange(height) + 0.5, np.arange(width) + 0.5
    surround = box_mean(planes, rows, cols, (SURROUND * height, SURROUND * width))
    return np.subtract(planes, surround, dtype=np.int32)


def learn_background(planes: np.ndarray) -> np.ndarray:
    """Return the local contrast that frames share: sky above, road below, a bonnet."""
    average = planes.mean(axis=1, keepdims=True).round().astype(np.uint8)
    return np.rint(BACKGROUND * _local_contrast(average)).astype(np.int16)


def normalize_planes(planes: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Standardise each image's own contrast, in planes (n_sizes, n, H, W, C)."""
    contrast = _local_contrast(planes)
    contrast -= background
    # Integer sums are the same in any order, hence on any processor.
    squares = np.einsum("snhwc,snhwc->snc", contrast, contrast)[:, :, None, None]
    # Half the scale is common to all channels, so that a flat one stays quiet.
    squares = (squares + squares.mean(axis=-1, keepdims=True)) / 2
    deviation = np.sqrt(squares / (planes.shape[2] * planes.shape[3]))
    levels = np.multiply(contrast, SPREAD / (deviation + 1), dtype=np.float32)
    levels += 128.5
    return levels.clip(0, 255, out=levels).astype(np.uint8)
