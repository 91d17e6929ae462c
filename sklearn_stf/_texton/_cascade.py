"""A fitted segmenter: from the pixels of any window to its class probabilities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from .._input import ValueRange
from .._parallel import thread_map
from .._planes._boxes import pool
from .._planes._cues import Cues
from .._planes._field import Field
from .._planes._picture import Picture
from .._planes._pyramid import Pyramid
from .._planes._stack import PlaneStack
from .._planes._windows import Window, plan_tiles
from .._trees import Samples
from .._trees._leaves import softmax
from ._blocks import find_textons, map_blocks
from ._prior import ImagePrior, second_moments
from ._stage import Stage

FOLD_BLOCK = 24  # side, in cells, of the blocks held out when images are few
SUMMARY_SIDE = 256  # cells; the prior sees nine windows of an image larger than this
TRUST = 0.6  # the share of a boosted stage's scores that the next starts from

BY_BLOCK = -1  # in place of a fold: each block of cells has its own


class Crop(NamedTuple):
    """The planes of a window, in pixels, of an image of some shape."""

    cells: np.ndarray
    window: Window
    shape: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages of trees, each of which also probes what the one before predicts."""

    value_range: ValueRange
    cues: Cues
    pyramid: Pyramid
    n_classes: int
    context_classes: np.ndarray
    prior: ImagePrior | None
    stages: tuple[Stage, ...]

    def __post_init__(self) -> None:
        if (
            self.cues.stride != self.pyramid.stride
            or self.cues.n_bands != self.value_range.n_channels
            or self.context_classes.dtype.kind != "i"
            or not all(0 <= c < self.n_classes for c in self.context_classes.tolist())
            or any(stage.votes.shape[1] < self.n_classes for stage in self.stages)
            or (self.prior and self.prior.presence.shape != (self.n_classes,))
            # The planes of context are unfilled during the first stage.
            or any(
                stage.forest.farthest[side]["channel"] >= len(self.cues.plane_names)
                for stage, side in product(self.stages[:1], "ab")
            )
        ):
            raise ValueError("The parts of the segmenter do not fit together.")

    def halo(self, shape: tuple[int, int], n_stages: int | None = None) -> int:
        """Return how many pixels away the image can affect a pixel's result."""
        n_stages = len(self.stages) if n_stages is None else n_stages
        cells = 2 + self.cues.halo + n_stages * self.pyramid.halo(shape)
        return cells * self.cues.stride

    def bytes_per_cell(self, shape: tuple[int, int]) -> float:
        """Estimate the memory of a cell's planes, boxes and scores."""
        n_planes = len(self.cues.plane_names) + len(self.context_classes)
        return n_planes * (1 + self.pyramid.size(shape)) + 4 * self.n_classes + 16

    def bytes_per_pixel(self, shape: tuple[int, int]) -> float:
        """Estimate the peak memory of `fields`."""
        per_cell = self.bytes_per_cell(shape) + 8 * self.n_classes
        return per_cell / self.cues.stride**2 + 3 * self.cues.n_bands

    def surround(self, window: Window, halo: int, shape: tuple[int, int]) -> Window:
        """Add a halo to a window, and put it on the grids of the whole image."""
        return window.grow(
            halo, shape, self.cues.stride * max(self.pyramid.alignment(shape), 2)
        )

    def read(
        self, image: np.ndarray, window: Window, halo: int, n_jobs: int | None = None
    ) -> Picture:
        window = self.surround(window, halo, image.shape[:2])
        return Picture.read(image, window, self.value_range, n_jobs)

    def crop(self, picture: Picture, n_jobs: int | None = None) -> Crop:
        return Crop(self.cues.compute(picture, n_jobs), picture.window, picture.shape)

    def is_sampled(self, shape: tuple[int, int]) -> bool:
        """Tell whether the prior sees only some windows of an image."""
        return shape[0] * shape[1] > (SUMMARY_SIDE * self.cues.stride) ** 2

    def summarize(self, image: np.ndarray, crop: Crop) -> np.ndarray:
        """Return what the prior needs of an image, reusing a ``crop`` of all of it."""
        whole = Window.whole(image.shape)
        if self.is_sampled(whole.shape):
            side = SUMMARY_SIDE * self.cues.stride // 4
            tiles = whole.split(side, side)
            windows = [tiles[int(i)] for i in (np.arange(9) + 0.5) * len(tiles) / 9]
            crops = [self.crop(self.read(image, window, 0)) for window in windows]
        elif crop.window == Window.whole(crop.shape):
            crops = [crop]
        else:
            crops = [self.crop(self.read(image, whole, 0))]
        smooth = [pool(crop.cells, 2, 3) for crop in crops]
        return second_moments(np.vstack([s.reshape(-1, s.shape[2]) for s in smooth]))

    def fields(
        self,
        image: np.ndarray,
        windows: Iterable[Window],
        n_jobs: int | None = None,
        fold: int | None = None,
        bias: np.ndarray | None = None,
    ) -> Iterator[tuple[Field, Picture]]:
        """Predict each window, the same whatever the others are, with what was read.

        A training image's ``fold`` and prior ``bias`` predict it as if it were new.
        """
        for window in windows:
            picture = self.read(image, window, self.halo(image.shape[:2]), n_jobs)
            crop = self.crop(picture, n_jobs)
            if self.prior and bias is None:
                bias = self.prior.predict(self.summarize(image, crop))
            yield self._field(crop, window, bias, fold, n_jobs), picture
            del crop, picture  # before the next are made

    def _field(
        self,
        crop: Crop,
        window: Window,
        bias: np.ndarray | None,
        fold: int | None,
        n_jobs: int | None,
    ) -> Field:
        shape, stride = crop.shape, self.cues.stride
        # One more cell all round, to interpolate from.
        target = window.grow(stride if stride > 1 else 0, shape, stride)
        stack = self.stack([crop], n_jobs)
        planes, scores = stack.address(), None
        for number, stage in enumerate(self.stages, 1):
            if scores is not None:
                self.add_context(stack, 0, scores, n_jobs)
            margin = (len(self.stages) - number) * self.pyramid.halo(shape) * stride
            needed = target.grow(margin, shape).within(crop.window).cells(stride)
            scores = self.run_stage(
                stage, planes, crop, scores, bias, needed, fold, n_jobs
            )
        assert scores is not None
        values = np.ascontiguousarray(self.to_proba(scores[needed.slices]))
        return Field(values, stride, target.top, target.left)

    def leaves(
        self, image: np.ndarray, n_jobs: int | None = None
    ) -> Iterator[tuple[Window, np.ndarray]]:
        """Yield each tile with its cells' first-stage leaves, (h, w, n_trees)."""
        shape, stride, forest = image.shape[:2], self.cues.stride, self.stages[0].forest
        cost = self.bytes_per_pixel(shape) + 4 * len(forest.roots) / stride**2
        for window in plan_tiles(shape, cost, self.halo(shape, 1), stride):
            crop = self.crop(
                self.read(image, window, self.halo(shape, 1), n_jobs), n_jobs
            )
            planes = self.stack([crop], n_jobs).address()
            cells = window.within(crop.window).cells(stride)
            yield window, find_textons(forest, planes, cells, n_jobs)

    def run_stage(
        self,
        stage: Stage,
        planes: Samples,
        crop: Crop,
        previous: np.ndarray | None,
        bias: np.ndarray | None,
        needed: Window,
        fold: int | None = None,
        n_jobs: int | None = None,
    ) -> np.ndarray:
        """Return a stage's scores for a crop; only the ``needed`` cells are right."""
        grid, step = crop.cells.shape[:2], stage.step
        boosted = stage.learning_rate is not None
        if boosted and previous is not None:
            scores = TRUST * previous[::step, ::step]
        else:
            visited = Window.whole(grid).cells(step).shape
            scores = np.zeros((*visited, self.n_classes), np.float32)
        folds = self.block_folds(crop)[::step, ::step] if fold == BY_BLOCK else None

        def vote(block: Window, samples: Samples) -> None:
            part = np.ascontiguousarray(scores[block.slices])
            part = part.reshape(-1, self.n_classes)
            if folds is None:
                stage.vote(samples, part, fold)
            else:
                for each in np.unique(folds[block.slices]):
                    own = folds[block.slices].ravel() == each
                    part[own] = stage.vote(samples.take(own), part[own], each)
            if not np.may_share_memory(part, scores):
                scores[block.slices] = part.reshape(*block.shape, -1)

        map_blocks(vote, planes, needed.grow(step - 1, grid).cells(step), step, n_jobs)
        if bias is not None and not boosted:
            scores *= softmax(bias[None])
            scores /= np.maximum(scores.sum(axis=-1, keepdims=True), 1e-30)
        elif bias is not None and previous is None:
            scores += bias
        return scores if step == 1 else _fill_between(scores, grid)

    def stack(self, crops: Sequence[Crop], n_jobs: int | None) -> PlaneStack:
        """Make the boxes of the crops' cues, and leave room for `add_context`."""
        stack = PlaneStack(
            self.pyramid,
            [crop.cells.shape[:2] for crop in crops],
            [crop.shape for crop in crops],
            crops[0].cells.shape[2] + len(self.context_classes),
        )
        thread_map(
            lambda i: stack.fill(i, crops[i].cells, 0, n_jobs),
            range(len(crops)),
            n_jobs,
        )
        return stack

    def add_context(
        self, stack: PlaneStack, i: int, scores: np.ndarray, n_jobs: int | None = None
    ) -> None:
        """Let the next stage probe what one stage predicts for image ``i``."""
        context = self.to_proba(scores)[..., self.context_classes]
        levels = (np.sqrt(context, out=context) * 255).astype(np.uint8)
        stack.fill(i, levels, stack.n_planes - levels.shape[2], n_jobs)

    def to_proba(self, scores: np.ndarray) -> np.ndarray:
        if self.stages[0].learning_rate is None:
            return scores
        return softmax(
            np.ascontiguousarray(scores).reshape(-1, self.n_classes)
        ).reshape(scores.shape)

    def block_folds(self, crop: Crop) -> np.ndarray:
        """Number the cells of a crop 0 to 3, in a chequer of blocks."""
        top, left, bottom, right = crop.window.cells(self.cues.stride)
        rows, cols = np.ogrid[top:bottom, left:right]
        return (rows // FOLD_BLOCK % 2 * 2 + cols // FOLD_BLOCK % 2).astype(np.int8)


def _fill_between(scores: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """Interpolate from every other row and column to all of a grid."""
    full = np.empty((2 * len(scores), 2 * scores.shape[1], scores.shape[2]), np.float32)
    full[::2, ::2] = scores
    for lines in full[::2].swapaxes(0, 1), full:
        lines[1:-1:2] = (lines[:-2:2] + lines[2::2]) / 2
        lines[-1] = lines[-2]
    return full[: grid[0], : grid[1]]
