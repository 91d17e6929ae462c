"""Images and labels in every form that users pass, read by region."""

from ._cropping import crop_to_labels
from ._formats import SUFFIXES
from ._ids import IGNORE_LABEL, blank_label
from ._images import Images, check_images
from ._items import as_items, is_path
from ._labels import Labels, check_labels
from ._masks import LABEL_SUFFIXES
from ._region import Region, Shape, central_pixels, count_cells, plan_tiles
from ._sequence import ImageSequence
from ._sink import ArraySink, Sink
from ._source import Source, as_pixels, spread
from ._survey import Survey
from ._values import ValueRange
