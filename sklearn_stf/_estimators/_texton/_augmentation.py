"""Altered copies of training tiles."""

import numpy as np

from ..._data import Region, central_pixels, count_cells
from ..._features import Tile, TileReader, pool

ZOOM = 0.3  # the largest logarithm of a copy's scale: a third nearer or further
# Deviations of the logarithms of gamma, of gain and of each band's own gain. The light
# changes more between photos than its colour does.
EXPOSURE = 0.2 * np.array([1, 0.7, 0.2, 0.2, 0.2])


def alter(
    tile: Tile, reader: TileReader, stride: int, rng: np.random.Generator
) -> tuple[Tile, np.ndarray, np.ndarray]:
    """Mirror a tile. A photo is also taken from elsewhere, in another light.

    Also returns the row and the column of the tile that each of the copy's shows.
    """
    height, width = tile.region.face.shape
    *depth, tall, wide = tile.image_shape
    *first, top, _ = tile.region.start
    left = wide - tile.region.stop[-1]
    pixels, step = np.ascontiguousarray(tile.pixels[..., ::-1, :]), 1.0
    if reader.value_range.is_rgb:  # an instrument's scale and values mean something
        if stride > 1:  # single pixels would not keep their labels
            step = round(np.exp(rng.uniform(-ZOOM, ZOOM)), 3)
        pixels = np.array(pool(pixels, step, 1))  # a copy even at a step of 1
        gamma, gain, *tint = EXPOSURE * rng.normal(size=len(EXPOSURE))
        curve = 255 * np.linspace(0, 1, 256) ** np.exp(gamma)
        curves = np.rint(curve * np.exp(gain + np.c_[tint])).clip(0, 255)
        for band, levels in enumerate(curves.astype(np.uint8)):
            pixels[..., band] = levels.take(pixels[..., band])
    top, left, tall, wide = (count_cells(n, step) for n in (top, left, tall, wide))
    region = Region.whole(pixels.shape[:-1]).shift([*first, top, left])
    copy = Tile(pixels, reader.to_colors(pixels), None, region, (*depth, tall, wide))
    return copy, central_pixels(height, step), width - 1 - central_pixels(width, step)
