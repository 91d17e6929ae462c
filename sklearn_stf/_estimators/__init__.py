"""The estimators, each a thin shell around records of what it has learned."""

from ._geometry._transformer import GeometricContextTransformer
from ._lazy import predict_lazily
from ._location._classifier import LocationForestClassifier
from ._location._position import PositionRegressor
from ._location._tracker import RouteTracker
from ._pixel_classifier import PixelClassifier
from ._pixel_pairs import RandomPixelPairFeatures
from ._pretrained import PretrainedFeatures
from ._relabel._relabeler import CSSRelabeler, css_relabel
from ._surface_layout._classifier import SurfaceLayoutClassifier
from ._texton._bag import BagOfSemanticTextons
from ._texton._classifier import SemanticTextonForestClassifier
from ._union import MapUnion, make_map_union
