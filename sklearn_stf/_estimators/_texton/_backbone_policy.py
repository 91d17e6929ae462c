"""How a forest shows its images to a pretrained network."""

import math
from typing import Any

import numpy as np

from ..._data import Labels, Survey
from ..._features import Components
from ..._features._pretrained import Backbone, Network
from .._pretrained import PretrainedFeatures
from ._auto_context import AutoContext

ZOOM = 0.75  # takes half the time, and the head still finds the borders
# Trees on single pixels have thin structures to find, and the network must see them.
FINE_ZOOM, FINE_PATCHES = 2, 6000  # as far as so many patches of an image allow


def plan_backbone(
    params: Any, survey: Survey, labels: Labels, model: AutoContext
) -> Backbone | None:
    if (features := params.backbone) is None:
        return None
    if labels.images.is_table:
        raise ValueError(
            "A backbone needs images, but X is a 2-D table of single pixels. If it is "
            "a lone grey image, wrap it in a list."
        )
    if not isinstance(features, PretrainedFeatures):
        features = PretrainedFeatures(features)
    features._validate_params()
    network, bands = (
        Network.find(features.model, features.layer, features.precision),
        None,
    )
    if survey.value_range.n_channels > 3:
        _, pixels, classes = survey.sample_classes(labels)
        bands = Components.discriminate(pixels, classes, 3)
    if features.resolution != "auto":
        return Backbone(network, float(features.resolution), bands)
    side = math.sqrt(np.median(labels.shapes.prod(axis=1))) / network.step  # in patches
    zoom = ZOOM
    if model.stride == 1:
        zoom = min(max(math.sqrt(FINE_PATCHES) / side, ZOOM), FINE_ZOOM)
    if params.are_scenes or params.scale == "frame":  # which one window should hold
        longer = np.median(labels.shapes.max(axis=1)) / network.step
        zoom = min(zoom, Backbone.window / longer)
    return Backbone(network, round(float(zoom), 3), bands)
