"""Validate and read images and labels, for every estimator."""

from ._ids import IGNORE_LABEL_CONSTRAINT
from ._images import Images, check_images, check_pictures, missing_pixels
from ._labels import Labels, check_labels, decode_labels
from ._limits import check_result_size
from ._masks import read_labels
from ._readers import read_image
from ._sequence import ImageSequence, LazyMap
from ._values import ValueRange

__all__ = [
    "IGNORE_LABEL_CONSTRAINT",
    "ImageSequence",
    "Images",
    "Labels",
    "LazyMap",
    "ValueRange",
    "check_images",
    "check_labels",
    "check_pictures",
    "check_result_size",
    "decode_labels",
    "missing_pixels",
    "read_image",
    "read_labels",
]
