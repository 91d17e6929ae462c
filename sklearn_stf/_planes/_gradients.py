"""Oriented gradients, which keep the outlines of a place from season to season."""

from functools import cache

import numpy as np

from ._boxes import pool

N_ORIENTATIONS = 8
STEEPEST = 63  # difference of lightness beyond which edges count alike
COMPRESSION = 0.5  # power of the magnitude, lest a few strong edges drown the rest
TUNING = 1.2  # distance, in orientations, at which a response fades out
MEAN_LEVEL = 40  # of the result: leaves room for edges six times the average
# Lightness is lifted, so that edges in shade count too.
ROOTS = np.rint(np.sqrt(255 * np.arange(256))).astype(np.uint8)


@cache
def _responses() -> np.ndarray:
    """Tabulate each orientation's response to each (vertical, horizontal) slope."""
    down, right = np.mgrid[-STEEPEST : STEEPEST + 1, -STEEPEST : STEEPEST + 1]
    angle = np.arctan2(down, right)[..., None] * (N_ORIENTATIONS / np.pi)
    half = N_ORIENTATIONS / 2
    distance = np.abs(
        (angle - np.arange(N_ORIENTATIONS) + half) % N_ORIENTATIONS - half
    )
    magnitude = np.hypot(down, right)[..., None] ** COMPRESSION
    responses = magnitude * np.maximum(0, 1 - distance / TUNING)
    responses = np.rint(responses * (255 / responses.max())).astype(np.uint8)
    return responses.reshape(-1, N_ORIENTATIONS)


def oriented_gradients(lightness: np.ndarray, stride: int) -> np.ndarray:
    """Measure the edges of a uint8 image (H, W) in cells of ``stride`` pixels.

    Returns uint8 (ceil(H / stride), ceil(W / stride), N_ORIENTATIONS). Channel ``k``
    answers to gradients, of either sign, at ``k / N_ORIENTATIONS`` of a half turn
    clockwise from the horizontal. The image's contrast is divided out.
    """
    # Finer detail is foliage and noise, which no later visit repeats.
    smooth = pool(ROOTS.take(lightness)[..., None], 2, 3)[..., 0]
    smooth = np.pad(smooth, 1, mode="edge").astype(np.int16)
    down = (smooth[2:, 1:-1] - smooth[:-2, 1:-1]).clip(-STEEPEST, STEEPEST)
    right = (smooth[1:-1, 2:] - smooth[1:-1, :-2]).clip(-STEEPEST, STEEPEST)
    slopes = (down + STEEPEST) * (2 * STEEPEST + 1) + right + STEEPEST
    height, width = (-(size // -stride) for size in lightness.shape)
    cells = pool(_responses().take(slopes, axis=0), stride / 2, stride / 2)
    cells = cells[:height, :width]
    levels = np.arange(256) * (MEAN_LEVEL / max(cells.mean(), 1))
    return np.rint(levels).clip(max=255).astype(np.uint8).take(cells)
