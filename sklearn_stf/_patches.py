"""Which labelled pixels to learn from, and the patches around them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ._params import count_samples

MIN_PER_CLASS = 5  # enough for a classifier that cross-validates inside


def cut_out(
    image: np.ndarray, rows: np.ndarray, columns: np.ndarray, side: int
) -> np.ndarray:
    """Return the patches around some pixels, as ``(n, side, side, C)``."""
    margins = side // 2, (side - 1) // 2
    padded = np.pad(image, (margins, margins, (0, 0)), mode="edge")
    # NumPy copies a patch's row much faster as one item than as an array.
    lines = sliding_window_view(
        padded.reshape(len(padded), -1), padded[0, :side].size, 1
    )
    lines = lines[:, :: image.shape[2]].view(f"V{lines.shape[2]}")[..., 0]
    patches = sliding_window_view(lines, side, axis=0)[rows, columns]
    return patches.view(image.dtype).reshape(len(rows), side, side, image.shape[2])


def draw_quotas(
    counts: np.ndarray, max_samples: int | float, rng: np.random.Generator
) -> np.ndarray:
    """Draw how many pixels to take from each image (rows) and class (columns)."""
    totals = counts.sum(axis=0)
    n_labelled = int(totals.sum())
    wanted = count_samples(max_samples, n_labelled)
    if wanted >= n_labelled:
        return counts
    sizes = totals.clip(max=np.clip(wanted // len(totals), 1, MIN_PER_CLASS))
    if (rest := wanted - sizes.sum()) > 0:
        spare = np.cumsum(totals - sizes)
        sizes += np.diff(np.rint(spare / spare[-1] * rest), prepend=0).astype(int)
    quotas = np.empty_like(counts)
    for c, size in enumerate(np.minimum(sizes, totals)):
        ranks = rng.choice(totals[c], size, replace=False)
        owners = np.searchsorted(np.cumsum(counts[:, c]), ranks, side="right")
        quotas[:, c] = np.bincount(owners, minlength=len(counts))
    return quotas


def draw_pixels(
    indices: np.ndarray, quotas: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw the positions of up to ``quotas[c]`` pixels of each class ``c``."""
    drawn = []
    for c in np.flatnonzero(quotas):
        pixels = np.flatnonzero(indices == int(c))
        drawn.append(rng.choice(pixels, min(quotas[c], len(pixels)), replace=False))
    return np.sort(np.concatenate(drawn))
