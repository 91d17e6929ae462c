"""A fitted texton forest at work on one image."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._data import Region
from ..._features import TileReader
from ..._trees import Samples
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
    shape, stride, stages = reader.shape, model.stride, model.stages
    footprint, prior = Footprint(model, shape), held_out.prior
    compute, halo = partial(footprint.compute, reader), footprint.halo(len(stages))

    def predict(region: Region) -> Scores:
        nonlocal prior
        crop = compute(region, halo)
        if model.prior and prior is None:
            measured = model.prior.moments.measure(compute, shape, stride, crop)
            prior = model.prior.predict(measured)
        pixels = [
            np.arange(*ends, stride) for ends in zip(*crop.region.face, strict=True)
        ]
        folds = cell_folds(held_out.fold, pixels, shape, stride)
        # One more cell all round, to interpolate from.
        target = region.grow(stride if stride > 1 else 0, shape, stride)
        runner = StageRunner(model, [crop], reader.n_jobs)
        if model.backbone and model.head:
            middles = [at + stride // 2 for at in pixels]
            patches = Patches.read(model.backbone, reader, crop.region, middles, stride)
            votes = model.head.score(patches, folds)
        for n_later, stage in zip(reversed(range(len(stages))), stages, strict=True):
            needed = target.grow(footprint.stage_halo * n_later, shape)
            cells = needed.within(crop.region).cells(stride)
            runner.run(0, stage, prior, folds, cells)
            if model.head:
                blend = model.blends[-1 - n_later]
                runner.scores[0] = blend.apply(stage, runner.scores[0], votes)
            if n_later:
                runner.add_context(0, stage)
        values = runner.proba(0, stages[-1], cells.slices)
        return on_cells(values, stride, target.start)

    # A pixel's values, bytes and colours; a cell's probabilities, twice over.
    extra = 3 * reader.source.n_channels + 8 * model.n_classes / stride**2
    return Predictor(reader, predict, footprint.bytes_per_pixel + extra, halo)


def texton_predictor(model: AutoContext, reader: TileReader) -> Predictor:
    """Return what finds a region's first-stage leaves, as (*cells, n_trees)."""
    forest, stride = model.stages[0].forest, model.stride
    footprint, n_trees = Footprint(model, reader.shape), len(forest.roots)

    def predict(tile: Region) -> Callable[[Region], np.ndarray]:
        crop = footprint.compute(reader, tile, footprint.halo(1))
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
    return Predictor(reader, predict, cost, footprint.halo(1), stride)
