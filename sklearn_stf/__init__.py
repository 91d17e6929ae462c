"""Randomized trees that label pixels, estimate layout and recognise places."""

from ._pixel_classifier import PixelClassifier
from ._surface_layout import SurfaceLayoutClassifier

__version__ = "0.1.0"

__all__ = [
    "PixelClassifier",
    "SurfaceLayoutClassifier",
]
