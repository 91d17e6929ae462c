"""Telling the unpainted canvas of scribbles from the background of a dense mask.

Either may fill most of a map. But an object ends where its mask does, and what is under
a stroke goes on beyond it. So painted pixels are paired with their mirror images across
the edge of the paint, and both are predicted from the pairs of another fold.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from ._gaps import as_floats
from ._region import Region, in_slices
from ._source import Source

N_IMAGES, N_RAYS = 8, 512  # that are sampled; a ray runs from paint towards canvas
MAX_RATE = 2  # rays from one pixel
DEPTH = 32  # pixels within which a ray seeks the edge
RADIUS, MAX_BANDS = 1, 6  # of the patch that describes a pixel
BLOCK = 12  # pixels across the squares of the two folds
N_NEIGHBORS = 15
MIN_SHARE = 1 / 3  # of all pixels
MIN_SKILL = 3  # standard errors above chance: classes that look alike prove nothing
# Of that skill. Scribbles on photos and micrographs stay below, and dense masks above.
MAX_CONTRAST = 0.45
NOISE = 0.6  # of the contrast, from one pair

_DIRECTIONS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])

Opener = Callable[[int], tuple[Source, Callable[[Region], np.ndarray]]]


def check_painted(
    classes: np.ndarray, counts: np.ndarray, areas: np.ndarray, open_pair: Opener
) -> None:
    """Refuse a commonest id, if 0 or the highest, that looks like the others beside it.

    ``open_pair(i)`` returns an image, and what reads the class indices of its regions.
    """
    totals = counts.sum(axis=0)
    k = int(totals.argmax())
    canvas, share = classes[k], totals[k] / areas[counts.any(axis=1)].sum()
    if len(classes) < 3 or share < MIN_SHARE or canvas not in (0, classes[-1]):
        return
    pairs = [*_sample_pairs(np.delete(counts, k, axis=1), k, open_pair)]
    if pairs and _goes_on(*map(np.concatenate, zip(*pairs, strict=True))):
        raise ValueError(
            f"The label {canvas} covers {share:.0%} of the pixels, and looks like "
            f"the class beside it. Pass ignore_label={canvas} if it is "
            "unpainted canvas, or ignore_label=-1 if it is a class."
        )


def _sample_pairs(painted: np.ndarray, k: int, open_pair: Opener) -> Iterator[tuple]:
    """Yield the classes and folds of pairs, and the features of both their pixels."""
    rng = np.random.default_rng(0)
    chosen = np.argsort(-np.count_nonzero(painted, axis=1), kind="stable")[:N_IMAGES]
    rate = min(N_RAYS / painted[chosen].sum(), MAX_RATE)
    for i in chosen[painted[chosen].any(axis=1)].tolist():
        image, read_classes = open_pair(i)
        whole = Region.whole(image.shape)
        one_slice = in_slices(max(image.shape), 3)
        for band in whole.split(one_slice) if len(image.shape) == 3 else whole.bands():
            classes = read_classes(band).reshape(band.face.shape)
            if (pairs := _mirror(classes, k, rate, rng)).size:
                pixels = image.read(band).reshape(*classes.shape, -1)
                features = _describe(pixels, pairs)
                is_known = np.isfinite(features).all(axis=(0, 2))
                points = pairs[0, is_known]
                folds = (points // BLOCK).sum(axis=1) % 2
                yield classes[*points.T], folds, *features[:, is_known]


def _mirror(classes: np.ndarray, k: int, rate: float, rng: Generator) -> np.ndarray:
    """Return some painted pixels and their images in class ``k``, as (2, n, 2)."""
    at = np.flatnonzero((classes >= 0) & (classes != k))
    drawn = rng.choice(len(_DIRECTIONS) * len(at), int(rate * len(at)), replace=False)
    which, direction = np.divmod(drawn, len(_DIRECTIONS))
    points = np.column_stack(np.unravel_index(at[which], classes.shape))
    steps = _DIRECTIONS[direction]
    rays = points.T[..., None] + steps.T[..., None] * np.arange(2 * DEPTH)
    on_rays = np.ravel_multi_index(tuple(rays), classes.shape, mode="clip")
    is_canvas = classes.take(on_rays) == k
    depths = is_canvas[:, :DEPTH].argmax(axis=1)
    distances = depths - 1 + depths.clip(2)  # the very edge may be blurred
    mirrored = points + steps * distances[:, None]
    is_found = (depths > 0) & is_canvas[np.arange(len(points)), distances]
    is_found &= ((mirrored >= 0) & (mirrored < classes.shape)).all(axis=1)
    return np.array([points, mirrored])[:, is_found]


def _describe(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return each point's values, their means in a patch, and its roughness."""
    offsets = np.arange(-RADIUS, RADIUS + 1)
    rows, cols = (
        (points[..., i, None] + offsets).clip(0, pixels.shape[i] - 1) for i in (0, 1)
    )
    bands = slice(None, None, (pixels.shape[2] - 1) // MAX_BANDS + 1)
    patches = as_floats(pixels[..., bands][rows[..., None], cols[..., None, :]])
    with np.errstate(invalid="ignore"):  # of infinities, which are gaps
        slopes = [np.abs(np.diff(patches, axis=a)).mean(axis=(2, 3, 4)) for a in (2, 3)]
        return np.dstack(
            [patches[:, :, RADIUS, RADIUS], patches.mean(axis=(2, 3)), *slopes]
        )


def _goes_on(
    classes: np.ndarray, folds: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> bool:
    """Tell whether the classes differ from each other far more than from the canvas."""
    if len({*classes}) < 2 or np.bincount(folds, minlength=2).min() < N_NEIGHBORS:
        return False
    features = np.array([inside, outside])
    features /= features.std(axis=(0, 1)) + 1e-300
    hits, seems_paint = np.zeros((2, 2))  # inside and outside
    for fold in 0, 1:
        own, others = features[:, folds == fold], features[:, folds != fold]
        distances = cdist(np.concatenate(own), np.concatenate(others), "sqeuclidean")
        distances, n = distances.reshape(2, own.shape[1], -1), others.shape[1]
        seems_paint += (_nearest(distances) < n).sum(axis=(1, 2))
        votes = classes[folds != fold][_nearest(distances[..., :n])]
        hits += (votes == classes[folds == fold, None]).sum(axis=(1, 2))
    n_votes = N_NEIGHBORS * len(classes)
    chance = np.sum((np.bincount(classes) / len(classes)) ** 2)
    skill, skill_beyond = (hits / n_votes - chance) / (1 - chance)
    contrast = (seems_paint[0] - seems_paint[1]) / n_votes + (skill - skill_beyond) / 2
    is_skilled = skill > MIN_SKILL * np.sqrt(chance / (1 - chance) / len(classes))
    doubt = NOISE / np.sqrt(len(classes))
    return bool(is_skilled and contrast + doubt < MAX_CONTRAST * skill)


def _nearest(distances: np.ndarray) -> np.ndarray:
    return distances.argpartition(N_NEIGHBORS - 1)[..., :N_NEIGHBORS]
