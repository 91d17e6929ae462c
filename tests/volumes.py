"""A volume whose classes no slice tells apart."""

import numpy as np


def balls_and_rods(seed, shape=(36, 48, 48), radius=4):
    """Return noisy bytes and their labels: 1 in balls, and 2 in rods along z."""
    rng = np.random.default_rng(seed)
    labels, (z, y, x) = np.zeros(shape, np.uint8), np.indices(shape, sparse=True)
    gap = 3 * radius
    centres = np.argwhere(np.ones(np.floor_divide(shape[1:], gap))) * gap + gap / 2
    for k, (row, col) in enumerate(rng.permutation(centres)):
        squares = (y - row) ** 2 + (x - col) ** 2
        if k % 2:  # as wide as some section of a ball
            labels[:, squares[0] <= radius**2 * (1 - rng.uniform(0, 0.9) ** 2)] = 2
            continue
        for depth in np.arange(rng.uniform(-gap, 0), shape[0] + gap, gap):
            labels[squares + (z - depth) ** 2 <= radius**2] = 1
    noise = rng.normal(0, 20, shape)
    return (60 + 100 * (labels > 0) + noise).clip(0, 255).astype(np.uint8), labels
