"""Load folders of images and their annotations, or render labelled scenes."""

from ._coco import load_coco
from ._folders import load_place_folder, load_segmentation_folder
from ._scenes import make_scenes

__all__ = ["load_coco", "load_place_folder", "load_segmentation_folder", "make_scenes"]
