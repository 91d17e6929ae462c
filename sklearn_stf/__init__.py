"""Randomized trees that label pixels, estimate layout and recognise places."""

from ._estimators import (
    BagOfSemanticTextons,
    CSSRelabeler,
    GeometricContextTransformer,
    LocationForestClassifier,
    MapUnion,
    PixelClassifier,
    PositionRegressor,
    PretrainedFeatures,
    RandomPixelPairFeatures,
    RouteTracker,
    SemanticTextonForestClassifier,
    SurfaceLayoutClassifier,
    css_relabel,
    make_map_union,
    predict_lazily,
)
from ._utils._parallel import show_progress

__version__ = "0.1.0"

__all__ = [
    "BagOfSemanticTextons",
    "CSSRelabeler",
    "GeometricContextTransformer",
    "LocationForestClassifier",
    "MapUnion",
    "PixelClassifier",
    "PositionRegressor",
    "PretrainedFeatures",
    "RandomPixelPairFeatures",
    "RouteTracker",
    "SemanticTextonForestClassifier",
    "SurfaceLayoutClassifier",
    "css_relabel",
    "make_map_union",
    "predict_lazily",
    "show_progress",
]
