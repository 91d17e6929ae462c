"""Images and labels in every form that users pass, read by region."""

from ._cropping import crop_to_labels
from ._formats import NO_VOLUMES, SUFFIXES
from ._ids import IGNORE_LABEL, blank_label
from ._images import Images, check_images
from ._items import as_items, is_path
from ._label_maps import count_axes
from ._labels import Labels, check_labels
from ._masks import LABEL_SUFFIXES
from ._region import (
    Margin,
    Region,
    Shape,
    best_cut,
    central_pixels,
    count_cells,
    enclose,
    in_slices,
    pick,
    plan_tiles,
)
from ._sequence import ImageSequence
from ._sink import ArraySink, Sink
from ._source import Source, as_pixels, spread
from ._survey import Survey
from ._values import ValueRange
