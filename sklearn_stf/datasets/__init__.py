"""Load folders of images, or render labelled scenes."""

from ._folders import load_place_folder, load_segmentation_folder
from ._scenes import make_scenes

__all__ = ["load_place_folder", "load_segmentation_folder", "make_scenes"]
