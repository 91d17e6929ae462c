"""Offsets to the classes' scores, so that none is predicted too often or too seldom."""

import math

import numpy as np
from numpy.random import Generator

from ..._trees._leaves import softmax
from ._cells import LabelledCells
from ._crops import TrainingCrop
from ._runner import StageRunner
from ._stage import Stage

N_JUDGED, N_CHECKED = 2**15, 2**10  # cells that choose offsets, and that check them
# Soft predictions understate how far shares differ, so the first factor exceeds one.
# The others are for when it would overrule the scribbles themselves.
FACTORS = 1.3, 1, 0.7, 0.4, 0.2
MAX_OVERRULED = 0.1  # of any class's labelled cells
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
        is_seen = np.zeros(crop.classes.shape, bool)
        is_seen[min(step, len(is_seen)) // 2 :: step] = True
        if crop.missing is not None:
            is_seen &= ~crop.missing[::stride, ::stride]
        rows, cols = np.divmod(np.flatnonzero(is_seen), cells.grids[k, 1])
        lines.append((np.full_like(rows, k), rows, cols))
    anywhere = stage.vote(*runner.open(*np.hstack(lines)))
    chosen, classes = cells.draw(N_CHECKED, rng)
    labelled = stage.vote(*runner.open(*cells.locate(chosen)))

    sizes = np.bincount(classes, minlength=len(cells.counts))
    found = softmax(anywhere).sum(axis=0, dtype=float) + softmax(labelled).mean(axis=0)
    ratios = np.where(sizes, found / found.sum() * len(classes) / sizes.clip(1), 1)
    # Rounding hides the last bits, in which mathematical libraries differ.
    shift = np.array([round(64 * math.log(ratio)) / 64 for ratio in ratios], np.float32)
    was_right = labelled.argmax(axis=1) == classes
    for factor in FACTORS:
        lost = was_right & ((labelled + factor * shift).argmax(axis=1) != classes)
        if (np.bincount(classes, lost, len(sizes)) <= MAX_OVERRULED * sizes).all():
            return factor * shift
    return 0 * shift


def offsets_by_iou(
    runner: StageRunner, stage: Stage, cells: LabelledCells, rng: Generator
) -> np.ndarray:
    """Search for the best mean IoU, as judged by trees that never saw the cells."""
    chosen, classes = cells.draw(N_JUDGED, rng)
    samples, start = runner.open(*cells.locate(chosen))
    scores = stage.vote_by_fold(samples, start, cells.folds[chosen])
    n, scores = len(cells.counts), np.asfortranarray(scores)
    weights = (cells.counts / np.bincount(classes, minlength=n).clip(1))[classes]

    def mean_iou(predicted: np.ndarray) -> float:
        right = np.bincount(classes, weights * (predicted == classes), n)
        union = np.bincount(predicted, weights, n) + cells.counts - right
        return (right / union.clip(1)).mean()

    offsets = np.zeros(n, np.float32)
    for step in STEPS:
        for k in range(n):
            others = scores + np.where(np.arange(n) == k, -np.inf, offsets)
            rival, lead = others.argmax(axis=1), scores[:, k] - others.max(axis=1)
            tried = offsets[k] + np.array([0, -step, step])
            gains = [mean_iou(np.where(lead + each > 0, k, rival)) for each in tried]
            offsets[k] = tried[np.argmax(gains)]
    return offsets
