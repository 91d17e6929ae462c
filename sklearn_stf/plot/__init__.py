"""Draw label maps, probabilities and what the trees look at. Needs matplotlib.

Each method that draws returns its display.
"""

from ._boxes import LocationBoxesDisplay
from ._confusion import PixelConfusionMatrixDisplay
from ._geometry import GeometricContextDisplay
from ._probability import ProbabilityDisplay
from ._segmentation import SegmentationDisplay

__all__ = [
    "GeometricContextDisplay",
    "LocationBoxesDisplay",
    "PixelConfusionMatrixDisplay",
    "ProbabilityDisplay",
    "SegmentationDisplay",
]
