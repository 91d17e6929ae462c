"""The features of a pretrained network. Only their use imports the extra."""

from ._backbone import MAX_ZOOM, Backbone
from ._network import PRECISIONS, Network
from ._torch import torch_threads
