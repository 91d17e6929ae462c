"""Offsets to the classes' scores, so that none is predicted too often or too seldom."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..._trees._leaves import softmax
from ._cells import LabelledCells
from ._crops import TrainingCrop
from ._runner import StageRunner
from ._stage import Stage

N_JUDGED, N_CHECKED = 2**15, 2**12  # cells that choose offsets, and that check them
# Of the shift to the images' shares. The first holds unless another gives held-out
# scribbles a clearly better mean IoU, as when they cover the images evenly.
FACTORS, TOLERANCE = (1, 0.7, 0.4, 0), 0.02
VOLUME_TRUST = 0.5  # its few objects span many blocks, so held-out cells seem too easy
STEPS = 1, 1, 0.5, 0.5, 0.25  # of the search for each offset


def offsets_by_share(
    runner: StageRunner,
    stage: Stage,
    crops: list[TrainingCrop],
    cells: LabelledCells,
    rng: Generator,
) -> np.ndarray:
    """Give the classes their shares of the images, which scribbles do not tell."""
    stride, lines = runner.model.stride, []
    step = max(cells.grids.prod(axis=1, dtype=int).sum() // N_JUDGED, 1)
    for k, crop in enumerate(crops):  # whole rows, which trees go down the fastest
        is_seen = np.zeros(tuple(cells.grids[k]), bool)
        height = crop.classes.shape[-2]
        # In a volume, a step that divides the height would meet one row of every slice.
        is_aliased = len(is_seen) > height and math.gcd(step, height) > 1
        own = step + 1 if is_aliased else step
        is_seen[min(own, len(is_seen)) // 2 :: own] = True
        if crop.missing is not None:
            is_seen &= ~crop.missing[..., ::stride, ::stride].reshape(is_seen.shape)
        rows, cols = np.divmod(np.flatnonzero(is_seen), cells.grids[k, 1])
        lines.append((np.full_like(rows, k), rows, cols))
    anywhere = stage.vote(*runner.open(*np.hstack(lines)))
    found = softmax(anywhere).sum(axis=0, dtype=float) + 1
    trained = cells.counts * cells.weights
    ratios = found / found.sum() * trained.sum() / trained.clip(1e-9)
    # Rounding hides the last bits, in which mathematical libraries differ.
    shift = np.array([round(64 * math.log(ratio)) / 64 for ratio in ratios], np.float32)
    shift[trained == 0] = 0

    scores, classes = _score_held_out(runner, stage, cells, N_CHECKED, rng)
    judge = _mean_iou(classes, found)
    gains = [judge((scores + factor * shift).argmax(axis=1)) for factor in FACTORS]
    return FACTORS[np.argmax(np.array(gains) >= max(gains) - TOLERANCE)] * shift


def offsets_by_iou(
    runner: StageRunner, stage: Stage, cells: LabelledCells, rng: Generator
) -> np.ndarray:
    """Search for the best mean IoU, as judged by trees that never saw the cells."""
    scores, classes = _score_held_out(runner, stage, cells, N_JUDGED, rng)
    return search_offsets(scores, classes, cells.counts, runner.model.n_axes)


def search_offsets(
    scores: np.ndarray, classes: np.ndarray, areas: np.ndarray, n_axes: int
) -> np.ndarray:
    """Give the best mean IoU to a sample of classes that have ``areas``."""
    judge, n = _mean_iou(classes, areas), len(areas)
    offsets = np.zeros(n, np.float32)
    for step in STEPS:
        for k in range(n):
            others = scores + np.where(np.arange(n) == k, -np.inf, offsets)
            rival, lead = others.argmax(axis=1), scores[:, k] - others.max(axis=1)
            tried = offsets[k] + np.array([0, -step, step])
            gains = [judge(np.where(lead + each > 0, k, rival)) for each in tried]
            offsets[k] = tried[np.argmax(gains)]
    return offsets * np.float32(1 if n_axes == 2 else VOLUME_TRUST)


def _score_held_out(
    runner: StageRunner, stage: Stage, cells: LabelledCells, n: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    chosen, classes = cells.draw(n, rng)
    samples, scores = runner.open(*cells.locate(chosen))
    stage.vote_by_fold(samples, scores, cells.folds[chosen])
    return np.asfortranarray(scores), classes


def _mean_iou(classes: np.ndarray, areas: np.ndarray) -> Callable[[np.ndarray], float]:
    """Return what scores predictions for a sample of classes that have ``areas``."""
    n = len(areas)
    weights = (areas / np.bincount(classes, minlength=n).clip(1))[classes]

    def judge(predicted: np.ndarray) -> float:
        right = np.bincount(classes, weights * (predicted == classes), n)
        union = np.bincount(predicted, weights, n) + areas - right
        return (right / union.clip(1)).mean()

    return judge
