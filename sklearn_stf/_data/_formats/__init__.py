"""A module for each family of raster files. They decode, and interpret nothing.

The libraries are imported on first use, to keep the package's own import short.
"""

from ._decode import SUFFIXES, declared_spacing, decode, open_stored, peek_shape
from ._gdal import SIDECARS, open_dataset
from ._raster import (
    INCHES,
    MAX_COLORS,
    NAME_SLICES,
    NO_VOLUMES,
    Raster,
    Spacing,
    check_size,
    is_alpha,
    is_grey,
    opaque_value,
)
from ._tiff import NO_DATA_TAG, RESOLUTION_UNITS, open_tiff, read_geotags
