"""The constants with which an image is analysed."""

import math

from ..._utils import Record

WORKING_PIXELS = 2**17  # about the size of the photos that the method was made for


class SuperpixelSettings(Record):
    working_pixels: int
    supersampling: int = 4  # stops aliasing, without converting a whole large photo
    # These three give a photo several hundred superpixels.
    max_superpixels: int = 2000
    merge_scale: float = 100
    merge_sigma: float = 0.8
    texture_sigma: float = 1.0  # the finest that a Gaussian can be sampled at
    bar_gain: float = 1.5  # lets bars compete with edges to be the strongest
    n_positions: int = 32  # bins of the histograms that percentiles are read from
    tail: float = 0.1  # of a segment, left out of its extent on each side
    # Canny's thresholds pass the outlines of windows, and little foliage.
    edge_sigma: float = 1.2
    weak_edge: float = 0.06
    strong_edge: float = 0.15
    # A shorter line's direction is too coarse to point anywhere.
    shortest_line: int = 8
    lines_across: int = 18
    max_lines: int = 100  # their intersections grow with the square of this
    # Bins of lines and of their crossings, coarse enough for a segment's few lines.
    n_orientations: int = 12
    n_bearings: int = 8
    far: float = 0.5
    very_far: float = 2.0
    parallel: float = math.pi / 8
    convergent: float = math.radians(2)  # by how much a line may miss a vanishing point

    def _is_valid(self) -> bool:
        return self.working_pixels > 0
