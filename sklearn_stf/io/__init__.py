"""Read images and label maps, and save fitted models."""

from .._input import read_image, read_labels
from .._input._sequence import ImageSequence
from ._model_file import load_model, save_model

__all__ = ["ImageSequence", "load_model", "read_image", "read_labels", "save_model"]
