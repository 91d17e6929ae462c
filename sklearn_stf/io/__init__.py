"""Read images and GPS tags, read and write label maps, and save fitted models."""

from .._data import ImageSequence
from .._data._masks import read_labels
from .._data._readers import read_image
from ._gps import read_gps
from ._label_file import write_labels
from ._model_file import load_model, save_model

__all__ = [
    "ImageSequence",
    "load_model",
    "read_gps",
    "read_image",
    "read_labels",
    "save_model",
    "write_labels",
]
