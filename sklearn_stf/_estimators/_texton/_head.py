"""A linear classifier on a pretrained network's features, which votes beside trees."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from ..._data import Region
from ..._features import TileReader, interpolate
from ..._features._pretrained import Backbone, torch_threads
from ..._utils import Record, checkpoint
from ._folds import N_FOLDS, Folds

SIDE = 3  # parts across a patch; more cost time, and find no finer borders
BATCH_SIZE, N_EPOCHS, MIN_STEPS = 256, 3, 100
LEARNING_RATE, DECAY = 1e-3, 1
N_STANDARDIZING, LEAST_DEVIATION = 4096, 0.01  # patches; of a layer's whole deviation


class Patches(NamedTuple):
    """The features under some cells, and where those cells' rows and columns lie."""

    features: np.ndarray
    rows: np.ndarray
    cols: np.ndarray

    @classmethod
    def read(
        cls,
        backbone: Backbone,
        reader: TileReader,
        region: Region,
        pixels: Sequence[np.ndarray],
        stride: int,
    ) -> Self:
        """Read those of the cells of a region, which lie around ``pixels``."""
        source = backbone.open(reader)
        scales = np.divide(source.shape, reader.shape)[-2:]
        rows, cols = (
            (at + stride % 2 / 2) * scale
            for at, scale in zip(pixels, scales, strict=True)
        )
        # Interpolation reaches half a part further.
        top, left = (max(int(at.min() - 0.5), 0) for at in (rows, cols))
        end = np.minimum([rows.max() + 1.5, cols.max() + 1.5], source.shape[-2:])
        start, stop = (*region.start[:-2], top, left), (*region.stop[:-2], *end)
        features = source.read(Region(start, tuple(map(int, stop))))
        return cls(features, rows - top, cols - left)

    def parts(self, side: int) -> tuple[np.ndarray, ...]:
        """Return the row and the column of each cell, in ``side`` parts of a patch."""
        axes = zip((self.rows, self.cols), self.features.shape[-3:-1], strict=True)
        return tuple(np.minimum(at * side, n * side - 1).astype(int) for at, n in axes)

    def folds(self, cell_folds: Any) -> np.ndarray:
        """Give each patch the fold of one of its cells."""
        folds = np.zeros(self.features.shape[:-1], np.int8)
        rows, cols = self.parts(1)
        folds[..., rows[:, None], cols] = cell_folds
        return folds

    def tally(self, classes: np.ndarray, weights: np.ndarray, n: int) -> np.ndarray:
        """Sum the weights of ``n`` classes, as (n_patches, SIDE, SIDE, n)."""
        *depth, height, width, _ = self.features.shape
        shape = math.prod(depth), height, width, SIDE, SIDE, n
        (rows, down), (cols, across) = (np.divmod(at, SIDE) for at in self.parts(SIDE))
        slices = np.arange(shape[0]).reshape(*depth, 1, 1)
        bins = slices, rows[:, None], cols, down[:, None], across, classes
        sums = np.bincount(
            np.ravel_multi_index(bins, shape).ravel(), weights.ravel(), math.prod(shape)
        )
        return sums.astype(np.float32).reshape(-1, *shape[3:])


class Head(Record):
    """Logistic regressions from a patch's features to the class of each part of it.

    A network knows where in a patch a border runs, which one answer would lose. As with
    the trees, each regression never saw one fold, and a new image gets their mean.
    """

    weights: np.ndarray  # (n_features, n_folds, side, side, n_classes)
    biases: np.ndarray

    def _is_valid(self) -> bool:
        shape = self.biases.shape
        return (
            self.weights.shape[1:] == shape
            and len(shape) == 4
            and min(shape) > 0
            and shape[1] == shape[2]
            and bool(np.isfinite(self.weights).all() & np.isfinite(self.biases).all())
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        mean = self.weights.mean(axis=1, dtype=float), self.biases.mean(axis=0)
        object.__setattr__(self, "_mean", mean)

    @classmethod
    def fit(
        cls, features: np.ndarray, votes: np.ndarray, folds: np.ndarray, rng: Generator
    ) -> Self:
        """Fit patches, given the votes for each class in each of their parts."""
        some = features[:: len(features) // N_STANDARDIZING + 1].astype(np.float32)
        mean, deviation = some.mean(axis=0), some.std(axis=0).clip(LEAST_DEVIATION)
        is_seen = folds[:, None] != np.arange(N_FOLDS)
        is_seen[:, ~is_seen.any(axis=0)] = True
        votes = votes / votes.sum(axis=-1).mean()
        with torch_threads(1) as torch:  # so that n_jobs cannot change the sums
            arrays = features, votes, is_seen, mean, deviation
            weights, biases = _descend(torch, rng, *map(torch.from_numpy, arrays))
        weights = (weights.T / deviation).T.astype(np.float16)
        return cls(weights, biases - np.einsum("i,i...", mean, weights.astype("f4")))

    def score(self, patches: Patches, folds: Folds = None) -> np.ndarray:
        """Return the cells' probabilities, by the regression blind to each."""
        rows = patches.features.reshape(-1, len(self.weights))
        *depth, height, width, _ = patches.features.shape
        if folds is None:
            scores = _regress(rows, *vars(self)["_mean"])
        else:
            own = patches.folds(folds).ravel()
            scores = np.empty((len(rows), *self.biases.shape[1:]), np.float32)
            for k in np.unique(own):
                model = self.weights[:, k], self.biases[k]
                scores[own == k] = _regress(rows[own == k], *model)
        side, n_classes = scores.shape[-2:]
        scores = scores.reshape(*depth, height, width, side, side, -1).swapaxes(-4, -3)
        scores = scores.reshape(*depth, height * side, width * side, n_classes)
        return interpolate(scores, patches.rows * side, patches.cols * side)


def _regress(rows: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    with torch_threads(1) as torch:
        # In doubles, whose rounding hides that the order of a sum depends on the tile.
        x, w, b = (torch.tensor(each).double() for each in (rows, weights, biases))
        return (torch.tensordot(x, w, 1) + b).softmax(-1).float().numpy()


def _descend(torch: Any, rng: Generator, *data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Minimise each fold's log loss with AdamW. Stopping early is the main penalty."""
    features, votes, is_seen, mean, deviation = data
    (n, n_features), n_classes = features.shape, votes.shape[-1]
    shape = N_FOLDS, SIDE, SIDE, n_classes
    # What the parts have in common is learned from all of them.
    shared = torch.zeros(n_features, N_FOLDS, 1, 1, n_classes, requires_grad=True)
    own = torch.zeros(n_features, *shape, requires_grad=True)
    biases = torch.zeros(shape, requires_grad=True)
    n_steps = max(N_EPOCHS * n // BATCH_SIZE, MIN_STEPS)
    optimizer = torch.optim.AdamW(
        [shared, own, biases], LEARNING_RATE, weight_decay=DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, n_steps)
    with torch.enable_grad():
        for batch in np.resize(rng.permutation(n), (n_steps, min(BATCH_SIZE, n))):
            checkpoint()
            rows = features[batch].float().sub_(mean).div_(deviation)
            scores = torch.tensordot(rows, shared + own, 1) + biases
            losses = (scores.log_softmax(-1) * votes[batch, None]).sum((2, 3, 4))
            optimizer.zero_grad()
            (-losses * is_seen[batch]).mean().backward()
            optimizer.step()
            schedule.step()
    return (shared + own).detach().numpy(), biases.detach().numpy()
