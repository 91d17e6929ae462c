"""The one loop that predicts an image: tile by tile, from a source to a sink."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._data import ArraySink, Margin, Region, Shape, Sink, plan_tiles
from .._features import TileReader
from .._utils import checkpoint, thread_map
from ._probability_map import ProbabilityMap


class Scores(NamedTuple):
    """What a segmenter makes of a tile: a `ProbabilityMap`, or these two functions.

    For any region of it they give each pixel's class index, and its probabilities.
    """

    labels: Callable[[Region], np.ndarray]
    proba: Callable[[Region], np.ndarray]


class SliceScores(NamedTuple):
    """The `Scores` of a volume's region: a map for each slice, from ``first`` on."""

    maps: list[ProbabilityMap]
    first: int

    def within(self, region: Region) -> list[ProbabilityMap]:
        return self.maps[region.start[0] - self.first : region.stop[0] - self.first]

    def labels(self, region: Region) -> np.ndarray:
        return np.array([each.labels(region.face) for each in self.within(region)])

    def proba(self, region: Region) -> np.ndarray:
        return np.array([each.proba(region.face) for each in self.within(region)])


def on_cells(values: np.ndarray, stride: int, start: Shape) -> Any:
    """Return the `Scores` that interpolate probabilities, given for cells."""
    if len(start) == 2:
        return ProbabilityMap(values, stride, start)
    return SliceScores([on_cells(each, stride, start[1:]) for each in values], start[0])


class Predictor(NamedTuple):
    """A model at work on one image.

    ``predict`` takes a region that starts at a multiple of ``align``, and reads
    a ``halo`` around it. Its result does not depend on the other regions.
    """

    reader: TileReader
    predict: Callable[[Region], Any]
    cost: float = 0  # peak bytes a pixel; 0 if tiles would save nothing
    halo: Margin = Margin(0)
    align: int = 1
    part: Region | None = None  # that is wanted, if not the whole image

    @property
    def region(self) -> Region:
        return self.part or Region.whole(self.reader.shape)

    def write(self, paint: Callable[[Any, Region], np.ndarray], sink: Sink) -> None:
        """Write ``paint(result, band)`` for the bands of each tile, in threads."""
        source, n_jobs, cost = self.reader.source, self.reader.n_jobs, self.cost

        def write_band(result: Any, band: Region) -> None:
            sink.write(band, paint(result, band), source.missing(band))

        for tile in plan_tiles(self.region.shape, cost, self.halo, self.align):
            checkpoint()
            tile = tile.shift(self.region.start)
            bands = tile.bands(self.align, n_jobs)
            thread_map(partial(write_band, self.predict(tile)), bands, n_jobs)

    def gather(self, paint: Any, like: np.ndarray, blank: Any, name: str) -> np.ndarray:
        """Collect what `write` paints. ``like`` is a pixel's shape and dtype."""
        sink = ArraySink(self.region, like, blank, name)
        self.write(paint, sink)
        return sink.close()

    def labels(self, classes: np.ndarray, blank: Any, name: str) -> np.ndarray:
        """Return a map of ``classes``, which is ``blank`` where the image is NaN."""

        def paint(scores: Any, band: Region) -> np.ndarray:
            return classes.take(scores.labels(band))

        return self.gather(paint, np.empty((), classes.dtype), blank, name)

    def proba(self, n_classes: int, name: str) -> np.ndarray:
        """Return a float32 probability map, NaN where the image is."""
        like, blank = np.empty(n_classes, np.float32), np.float32(np.nan)
        return self.gather(lambda scores, at: scores.proba(at), like, blank, name)
