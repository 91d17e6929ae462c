"""Long straight lines, and what they say about the orientation of a region.

Positions are (x, y) from the image's centre, in units of its longer side.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..._utils import batches
from ._settings import SuperpixelSettings

BATCH = 256  # crossings whose distances from all lines stay in cache


class Lines(NamedTuple):
    """An image's lines, with their intersections and vanishing points."""

    angles: np.ndarray  # (n_lines,) in [0, pi)
    pairs: np.ndarray  # (2, n_pairs) every two lines
    crossings: np.ndarray  # (n_pairs, 2)
    vanishing: np.ndarray  # (3, 2) one for upright lines, then two for level ones
    members: np.ndarray  # (n_lines, 3) whether a line runs to each of those
    horizon: float
    settings: SuperpixelSettings


def detect_lines(grey: np.ndarray, settings: SuperpixelSettings) -> np.ndarray:
    """Return the longest lines' ends in pixels, as (n_lines, 2 ends, x and y)."""
    from skimage.feature import canny
    from skimage.transform import probabilistic_hough_line

    thresholds = settings.weak_edge, settings.strong_edge
    found = probabilistic_hough_line(
        canny(grey, settings.edge_sigma, *thresholds, mode="nearest"),
        line_length=max(
            settings.shortest_line, max(grey.shape) // settings.lines_across
        ),
        line_gap=1,
        rng=0,
    )
    ends = np.array(found, dtype=float).reshape(-1, 2, 2)
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    return ends[np.argsort(-lengths, kind="stable")[: settings.max_lines]]


def line_coverage(ends: np.ndarray, superpixels: np.ndarray) -> np.ndarray:
    """Return each line's length in each superpixel, as (n_superpixels, n_lines)."""
    steps = np.linspace(0, 1, 32)[:, None, None]
    x, y = np.moveaxis(ends[:, 0] + steps * (ends[:, 1] - ends[:, 0]), -1, 0)
    crossed = ndimage.map_coordinates(superpixels, [y, x], order=0, mode="nearest")
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) / max(superpixels.shape)
    coverage = np.zeros((superpixels.max() + 1, len(ends)), np.float32)
    np.add.at(coverage, (crossed, np.arange(len(ends))), lengths / len(steps))
    return coverage


def analyse_lines(ends: np.ndarray, settings: SuperpixelSettings) -> Lines:
    """Intersect the lines, and elect vanishing points among the crossings."""
    middles, spans = ends.mean(axis=1), ends[:, 1] - ends[:, 0]
    lengths = np.linalg.norm(spans, axis=1)
    angles = np.arctan2(spans[:, 1], spans[:, 0]) % np.pi
    points = np.dstack([ends, np.ones((len(ends), 2))])
    equations = np.cross(points[:, 0], points[:, 1]) / lengths[:, None]
    pairs = np.array(np.triu_indices(len(ends), 1))
    meets = np.cross(*equations[pairs])
    # Parallel lines meet very far away, rather than at infinity.
    crossings = meets[:, :2] / np.where(abs(meets[:, 2:]) < 1e-6, 1e-6, meets[:, 2:])

    converges = np.empty((len(crossings), len(ends)), bool)
    for some in batches(len(crossings), BATCH):
        x, y = crossings[some].T[..., None]
        misses = x * equations[:, 0] + y * equations[:, 1] + equations[:, 2]
        distances = (x - middles[:, 0]) ** 2 + (y - middles[:, 1]) ** 2
        converges[some] = misses**2 < np.sin(settings.convergent) ** 2 * distances
        # No line passes its vanishing point.
        converges[some] &= distances > lengths**2 / 4

    upright = abs(angles - np.pi / 2) < settings.parallel
    vanishing, members = np.zeros((3, 2)), np.zeros((len(ends), 3), bool)
    for i, voters in enumerate([upright, ~upright, ~upright]):
        votes = converges & (voters & ~members.any(axis=1))
        support = (votes @ lengths) * (votes.sum(axis=1) > 2)  # any two lines meet
        if support.any():
            best = support.argmax()
            vanishing[i], members[:, i] = crossings[best], votes[best]

    # A remote point's height is ill determined. With no near one, guess the centre.
    trust = (lengths @ members[:, 1:]) * (abs(vanishing[1:]) < (2, 0.5)).all(axis=1)
    horizon = trust @ vanishing[1:, 1] / (trust.sum() + 0.1)
    return Lines(angles, pairs, crossings, vanishing, members, horizon, settings)


def perspective_cues(
    lines: Lines, coverage: np.ndarray, centres: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Describe regions by their lines, given the length of each line in each."""
    total, n = coverage.sum(axis=1), lines.settings.n_orientations
    shares = coverage / np.maximum(total, 1e-9)[:, None]
    bins = np.rint(lines.angles * n / np.pi).astype(int) % n
    orientations = shares @ np.eye(n)[bins]
    sines = abs(np.sin(lines.angles[:, None] - lines.angles))
    parallel = sines < np.sin(lines.settings.parallel)
    offsets = lines.vanishing - centres[:, None]
    found = lines.members.any(axis=0, keepdims=True).T
    return np.column_stack(
        [
            total / np.sqrt(areas),
            orientations,
            -(orientations * np.log(orientations + 1e-9)).sum(axis=1),
            (shares @ parallel * shares).sum(axis=1),
            _crossing_histograms(lines, shares, centres),
            shares @ lines.members,
            np.hstack(np.moveaxis(np.arctan(offsets) * found, 1, 0)),
        ]
    )


def _crossing_histograms(
    lines: Lines, shares: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """Bin where each region's lines cross, by bearing and distance from its centre."""
    present, n = shares > 0, lines.settings.n_bearings
    first, second = (present.take(each, axis=1) for each in lines.pairs)
    region, pair = np.divmod(np.flatnonzero(first & second), lines.pairs.shape[1])
    x, y = (lines.crossings[pair] - centres[region]).T
    bearing = np.rint(np.arctan2(y, x) * n / (2 * np.pi)).astype(int)
    ring = np.digitize(np.hypot(x, y), [lines.settings.far, lines.settings.very_far])
    histograms = np.zeros((len(shares), 3, n))
    weights = 2 * shares[region, lines.pairs[:, pair]].prod(axis=0)
    np.add.at(histograms, (region, ring, bearing % n), weights)
    return histograms.reshape(len(shares), -1)
