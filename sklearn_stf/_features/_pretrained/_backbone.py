"""A network's features of an image of any size and any bands, by region."""

import math
from itertools import pairwise, product

import numpy as np

from ..._data import Region, Shape, Source
from ..._utils import Record, checkpoint
from .._components import Components
from .._rescaling import rescale
from .._tile import TileReader, three_planes
from ._network import Network

MAX_ZOOM = 16


class Backbone(Record):
    """How images are shown to a network.

    They are resized by ``zoom`` or, without one, to about ``n_patches``. The network
    sees a large image through windows that lie at fixed places in it, so the features
    of a patch do not depend on the region that is asked for.
    """

    network: Network
    zoom: float | None
    bands: Components | None  # the three mixtures that stand in for over three bands
    n_patches: int = 256  # as in the pictures that most networks were trained on
    window: int = 38  # patches across: the cost of each grows with their number
    margin: int = 2  # and around them, so that the seams show less

    def _is_valid(self) -> bool:
        return (self.zoom is None or 0 < self.zoom <= MAX_ZOOM) and (
            self.bands is None or len(self.bands.weights) == 3
        )

    def grid(self, shape: Shape) -> Shape:
        """Return the patches that cover an image, or each slice of a volume."""
        *depth, height, width = shape
        density = math.sqrt(self.n_patches / (height * width))
        if self.zoom:
            density = self.zoom / self.network.step
        return *depth, *(max(round(density * size), 1) for size in (height, width))

    def reach(self, shape: Shape) -> int:
        """Return how many pixels away an image can affect what a patch stands for."""
        side = max(np.divide(shape, self.grid(shape)))
        return math.ceil((self.window + self.margin + 2) * side)

    def bytes_per_pixel(self, shape: Shape) -> float:
        density = math.prod(self.grid(shape)) / math.prod(shape)
        return 2 * self.network.n_features * density

    def open(self, reader: TileReader) -> Source:
        """Return the features of an image, of which each part is computed on demand."""
        grid, n = self.grid(reader.shape), self.network.n_features

        def fetch(key: tuple[slice, ...]) -> np.ndarray:
            wanted = Region.spanning((at.start, at.stop) for at in key)
            out = np.empty((*wanted.shape, n), np.float16)
            depths = map(range, wanted.start[:-2], wanted.stop[:-2], strict=True)
            layers = out.reshape(-1, *out.shape[-3:])
            for depth, into in zip(product(*depths), layers, strict=True):
                self._fill(_slice_of(reader, depth), wanted.face, into)
            return out

        return Source(grid, n, np.dtype(np.float16), fetch)

    def _fill(self, reader: TileReader, wanted: Region, out: np.ndarray) -> None:
        grid, step = self.grid(reader.shape), self.network.step
        resized = rescale(reader, tuple(step * size for size in grid))
        for spans in product(*map(self._spans, grid, *wanted, strict=True)):
            checkpoint()
            core = Region.spanning(spans)
            window = core.grow(self.margin, grid)
            corners = (tuple(step * at for at in corner) for corner in window)
            picture = self._as_rgb(resized.read_bytes(Region(*corners))[0])
            features = self.network.run(picture, reader.n_jobs)
            start = tuple(map(max, core.start, wanted.start, strict=True))
            shared = Region(start, tuple(map(min, core.stop, wanted.stop, strict=True)))
            out[shared.within(wanted).slices] = features[shared.within(window).slices]

    def _spans(self, size: int, start: int, stop: int) -> list[tuple[int, int]]:
        """Return which of the windows along an axis hold the patches of a range."""
        n = math.ceil(size / self.window)
        ends = [k * size // n for k in range(n + 1)]
        return [(a, b) for a, b in pairwise(ends) if a < stop and start < b]

    def _as_rgb(self, pixels: np.ndarray) -> np.ndarray:
        if self.bands:
            return np.stack([*self.bands.project(pixels)], axis=-1)
        return pixels if pixels.shape[2] == 3 else three_planes(pixels)


def _slice_of(reader: TileReader, depth: tuple[int, ...]) -> TileReader:
    """Return a slice of a volume or, without a ``depth``, the image itself."""
    if not depth:
        return reader
    volume, own = reader.source, slice(depth[0], depth[0] + 1)
    image = Source(
        volume.shape[1:],
        volume.n_channels,
        volume.dtype,
        lambda key: volume.fetch((own, *key))[0],
        volume.is_masked,
    )
    return TileReader(image, reader.value_range, reader.n_jobs)
