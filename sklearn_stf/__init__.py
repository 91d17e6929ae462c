"""Randomized trees that label pixels, estimate layout and recognise places."""

from ._location import LocationForestClassifier
from ._pixel_classifier import PixelClassifier
from ._pixel_pairs import RandomPixelPairFeatures
from ._surface_layout import SurfaceLayoutClassifier

__version__ = "0.1.0"

__all__ = [
    "LocationForestClassifier",
    "PixelClassifier",
    "RandomPixelPairFeatures",
    "SurfaceLayoutClassifier",
]
