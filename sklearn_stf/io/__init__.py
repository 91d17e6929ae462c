"""Read images, read and write label maps, and save fitted models."""

from .._data import ImageSequence
from .._data._masks import read_labels
from .._data._readers import read_image
from ._label_file import write_labels
from ._model_file import load_model, save_model

__all__ = [
    "ImageSequence",
    "load_model",
    "read_image",
    "read_labels",
    "save_model",
    "write_labels",
]
