"""The slopes of edges, which tell a wall's side: its level lines converge one way."""

import numpy as np

# Degrees from the level. Narrow bins near it tell a frontal wall from a slanted one.
# The first bin wraps round, and holds the upright edges.
BIN_EDGES = np.array([-75, -50, -30, -17, -9, -3, 3, 9, 17, 30, 50, 75])
N_SLOPES = len(BIN_EDGES)
MIRRORED = -np.arange(N_SLOPES) % N_SLOPES  # the bin that each becomes in a mirror
NOISE = 200  # the strength at which an edge counts half: a step of about five levels

_BIN_OF_DEGREE = np.searchsorted(BIN_EDGES, np.arange(-89.5, 91)) % N_SLOPES


def slope_histograms(lightness: np.ndarray, stride: int) -> np.ndarray:
    """Return uint8 (H / stride, W / stride, N_SLOPES); ``stride`` is even."""
    padded = np.pad(lightness, 2, mode="edge").astype(np.float32)
    down, right = _derivative(padded), _derivative(padded.T).T
    # With its angle doubled, a gradient adds to its opposite across a thin line.
    cosine, sine = _halve(down * down - right * right), _halve(2 * down * right)
    degrees = np.arctan2(sine, cosine) * np.float32(90 / np.pi) + 90
    strength = np.sqrt(np.sqrt(cosine * cosine + sine * sine))

    height, width = (size // stride for size in lightness.shape)
    rows, cols = (np.arange(size) // (stride // 2) for size in degrees.shape)
    bins = (rows[:, None] * width + cols) * N_SLOPES
    bins += _BIN_OF_DEGREE.take(degrees.astype(np.intp))
    votes = strength / (strength + NOISE)
    sums = np.bincount(bins.ravel(), votes.ravel(), height * width * N_SLOPES)
    return (
        (sums * (255 / (stride // 2) ** 2)).astype(np.uint8).reshape(height, width, -1)
    )


def _derivative(image: np.ndarray) -> np.ndarray:
    """Apply Scharr's filter, which favours no direction, down the columns."""
    change = image[2:] - image[:-2]
    return 3 * (change[:, 2:] + change[:, :-2]) + 10 * change[:, 1:-1]


def _halve(image: np.ndarray) -> np.ndarray:
    """Sum over windows of 4 x 4 pixels, two apart."""
    for _ in range(2):
        pairs = image[::2] + image[1::2]
        image = (pairs[1:] + pairs[:-1]).T
    return image
