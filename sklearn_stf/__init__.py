"""Randomized trees that label pixels, estimate layout and recognise places."""

from ._geometry import GeometricContextTransformer
from ._location import LocationForestClassifier
from ._parallel import show_progress
from ._pixel_classifier import PixelClassifier
from ._pixel_pairs import RandomPixelPairFeatures
from ._relabel import CSSRelabeler, css_relabel
from ._surface_layout import SurfaceLayoutClassifier
from ._texton import BagOfSemanticTextons, SemanticTextonForestClassifier

__version__ = "0.1.0"

__all__ = [
    "BagOfSemanticTextons",
    "CSSRelabeler",
    "GeometricContextTransformer",
    "LocationForestClassifier",
    "PixelClassifier",
    "RandomPixelPairFeatures",
    "SemanticTextonForestClassifier",
    "SurfaceLayoutClassifier",
    "css_relabel",
    "show_progress",
]
