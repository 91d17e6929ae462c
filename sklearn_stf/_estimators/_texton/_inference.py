"""A fitted texton forest at work on one image."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._data import Region, best_cut, plan_tiles
from ..._features import TileReader
from ..._trees import Samples
from ..._utils import checkpoint
from .._prediction import Predictor, Scores, on_cells
from ._auto_context import AutoContext
from ._folds import HeldOut, cell_folds
from ._footprint import Footprint
from ._head import Patches
from ._runner import StageRunner

NEW_IMAGE = HeldOut()


def class_predictor(
    model: AutoContext, reader: TileReader, held_out: HeldOut = NEW_IMAGE
) -> Predictor:
    """Return what makes the `Scores` of any region."""
    return Inference(model, reader, held_out).predictor()


class Inference:
    """The stages of a model on one image. A ``target`` consists of whole cells."""

    def __init__(
        self, model: AutoContext, reader: TileReader, held_out: HeldOut
    ) -> None:
        self._model, self._reader, self._held_out = model, reader, held_out
        self._footprint, self._prior = Footprint(model, reader.shape), held_out.prior
        n, probed = len(model.stages), self._footprint.probed
        # A pixel's values, bytes and colours; a cell's probabilities, twice over.
        scores = 8 * model.n_classes / model.stride**2
        cost = self._footprint.bytes_per_pixel + 3 * reader.source.n_channels + scores
        # What tiles are planned by: bytes a pixel, and a halo.
        self._together, self._one_stage = (cost, probed(n)), (cost, probed(1))
        self._apart = 2 * scores, probed(n - 1)  # twice, since planes come on top

    def predictor(self) -> Predictor:
        model, reader, is_apart = self._model, self._reader, self._is_faster_apart()
        stride, every = model.stride, range(len(model.stages))

        def predict(region: Region) -> Scores:
            # One more cell all round, to interpolate from.
            target = region.grow(stride if stride > 1 else 0, reader.shape, stride)
            proba = (
                self._score_apart(target) if is_apart else self._score(target, every)
            )
            return on_cells(proba, stride, target.start)

        return Predictor(
            reader, predict, *(self._apart if is_apart else self._together)
        )

    def _is_faster_apart(self) -> bool:
        """Tell whether the stages' halos together cost more than planes made anew."""
        if not (n_earlier := len(self._model.stages) - 1):
            return False
        together, one_stage, apart = (
            best_cut(self._reader.shape, *plan)[1]
            for plan in (self._together, self._one_stage, self._apart)
        )
        return one_stage * (1 + n_earlier * apart) <= together

    def _score(
        self, target: Region, which: range, earlier: Callable | None = None
    ) -> np.ndarray:
        """Return the scores after some stages; after the last, the probabilities.

        ``earlier`` gives a region's scores from the stage before them.
        """
        model, reader, footprint = self._model, self._reader, self._footprint
        shape, stride, stages = reader.shape, model.stride, model.stages
        crop = footprint.compute_probed(reader, target, len(which))
        if model.prior and self._prior is None:
            compute = partial(footprint.compute, reader)
            measured = model.prior.moments.measure(compute, shape, stride, crop)
            self._prior = model.prior.predict(measured)
        pixels = [
            np.arange(*ends, stride) for ends in zip(*crop.region.face, strict=True)
        ]
        folds = cell_folds(self._held_out.fold, pixels, shape, stride)
        runner = StageRunner(model, [crop], reader.n_jobs)
        if earlier:
            runner.scores[0] = earlier(crop.region)
        if model.backbone and model.head:
            middles = [at + stride // 2 for at in pixels]
            patches = Patches.read(model.backbone, reader, crop.region, middles, stride)
            votes = model.head.score(patches, folds)
        for k in which:
            if k:
                runner.add_context(0, stages[k - 1])
            needed = target.grow(footprint.stage_halo * (which[-1] - k), shape)
            cells = needed.within(crop.region).cells(stride)
            runner.run(0, stages[k], self._prior, folds, cells)
            if model.head:
                blend = model.blends[k - len(stages)]
                runner.scores[0] = blend.apply(stages[k], runner.scores[0], votes)
        if which.stop < len(stages):
            return runner.scores[0][cells.slices]
        return runner.proba(0, stages[-1], cells.slices)

    def _score_apart(self, target: Region) -> np.ndarray:
        """Run stage after stage, with planes for just a part of the target at once."""
        model, footprint, stride = self._model, self._footprint, self._model.stride
        n, earlier = len(model.stages), None
        for k in range(n):
            needed = target.grow(footprint.stage_halo * (n - 1 - k), self._reader.shape)
            held = target
            if k < n - 1:  # what the next stage reads, which is rounded outwards
                held = footprint.surround(needed, stride)
            scores = np.zeros((*held.cells(stride).shape, model.n_classes), np.float32)
            view = partial(_cells_of, scores, held, stride)
            for part in plan_tiles(needed.shape, *self._one_stage, stride):
                checkpoint()
                part = part.shift(needed.start)
                view(part)[...] = self._score(part, range(k, k + 1), earlier)
            earlier = view
        return scores


def _cells_of(
    values: np.ndarray, held: Region, stride: int, part: Region
) -> np.ndarray:
    return values[part.within(held).cells(stride).slices]


def texton_predictor(model: AutoContext, reader: TileReader) -> Predictor:
    """Return what finds a region's first-stage leaves, as (*cells, n_trees)."""
    forest, stride = model.stages[0].forest, model.stride
    footprint, n_trees = Footprint(model, reader.shape), len(forest.roots)

    def predict(tile: Region) -> Callable[[Region], np.ndarray]:
        crop = footprint.compute_probed(reader, tile, 1)
        cells = tile.within(crop.region).cells(stride)
        leaves = np.empty((*cells.shape, n_trees), np.int32)

        def descend(block: Region, samples: Samples) -> None:
            found = forest.apply(samples).T
            leaves[block.within(cells).slices] = found.reshape(*block.shape, -1)

        StageRunner(model, [crop], reader.n_jobs).map_blocks(
            descend, 0, cells, 1, forest
        )
        return lambda region: leaves[region.within(tile).cells(stride).slices]

    extra = 3 * reader.source.n_channels + 4 * n_trees / stride**2
    cost = footprint.bytes_per_pixel + extra
    return Predictor(reader, predict, cost, footprint.probed(1), stride)
