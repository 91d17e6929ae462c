"""Planes of bytes made from images, their box means, and the tables to address them."""

from ._aspect import SQUARE, Aspect, cell_sides, is_aspect
from ._components import Components
from ._context import PROBABILITY, Context
from ._feature_set import (
    FeatureMaps,
    FeatureSet,
    channels_to_draw,
    plane_shares,
    share_grids,
)
from ._grid import UNSHIFTED, GridBoxes, ImageGrid
from ._group import BRIGHTNESS, CUES, FeatureGroup
from ._neighborhood import Neighborhood, radius_in_pixels
from ._padded import PaddedStack
from ._pyramid import Pyramid, PyramidStack
from ._resampling import box_mean, interpolate, pool, stretch
from ._rescaling import rescale
from ._stack import PlaneStack
from ._tile import Tile, TileReader, fill_gaps, three_planes

# isort: off
# Importing a cue adds it to CUES. Its planes follow those of the lines above.
from ._color import Color
from ._chroma import Chroma
from ._texture import Texture
from ._filters import Filters
from ._position import Position
