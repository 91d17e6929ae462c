"""Which labelled pixels to learn from, so that every class has some."""

import numpy as np

from ._params import count_samples

MIN_PER_CLASS = 5  # enough for a classifier that cross-validates inside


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
