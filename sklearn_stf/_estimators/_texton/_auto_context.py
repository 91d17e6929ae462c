"""A fitted texton forest: stages of trees, and what they probe."""

import math

import numpy as np

from ..._data import Shape
from ..._features import Color, Context, FeatureSet, Neighborhood
from ..._features._pretrained import Backbone
from ..._utils import MAX_PIXELS, Record
from ._blend import Blend
from ._head import Head
from ._prior import ImagePrior
from ._stage import Stage


class AutoContext(Record):
    """Stages of trees, each of which also probes what the one before predicts."""

    features: FeatureSet
    context: Context
    neighborhood: Neighborhood
    n_classes: int
    prior: ImagePrior | None
    stages: tuple[Stage, ...]
    offsets: np.ndarray | None = None  # added to each class's score at the end
    frame_area: int | None = None  # the pixels that an image is resized to, if any
    max_zoom: float = 1.3  # either way; a smaller one is within what trees have seen
    trust: float = 0.6  # share of a boosted stage's scores that the next must correct
    backbone: Backbone | None = None
    head: Head | None = None  # which reads the backbone's features
    blends: tuple[Blend, ...] = ()  # of the head with each stage

    def _is_valid(self) -> bool:
        first = [s.forest.farthest[side] for s in self.stages[:1] for side in "ab"]
        return (
            self.stride == self.neighborhood.stride == self.context.step
            and (self.n_axes == 2 or not (self.prior or self.frame_area))
            and all(0 <= c < self.n_classes for c in self.context.classes.tolist())
            and all(stage.votes.shape[1] >= self.n_classes for stage in self.stages)
            and (not self.prior or self.prior.presence.shape == (self.n_classes,))
            and (self.offsets is None or self.offsets.shape == (self.n_classes,))
            and (self.frame_area is None or 0 < self.frame_area <= MAX_PIXELS)
            # The planes of context are unfilled during the first stage.
            and all(probe["channel"] < len(self.features.names) for probe in first)
            and self._fits_head()
        )

    def _fits_head(self) -> bool:
        if not (self.backbone and self.head):
            return not (self.head or self.blends)
        n_features, *_, n_classes = self.head.weights.shape
        return (
            (n_features, n_classes)
            == (self.backbone.network.n_features, self.n_classes)
            and len(self.stages) - len(self.blends) in (0, 1)  # the last may be new
            and all(blend.offsets.shape == (n_classes,) for blend in self.blends)
        )

    @property
    def stride(self) -> int:
        return self.features.stride

    @property
    def n_axes(self) -> int:
        return len(self.neighborhood.aspect)

    def working_shape(self, shape: Shape) -> Shape:
        """Return the shape at which an image of ``shape`` is classified."""
        zoom = math.sqrt(self.frame_area / math.prod(shape)) if self.frame_area else 1
        if 1 / self.max_zoom <= zoom <= self.max_zoom:
            return tuple(shape)
        return tuple(max(round(zoom * size), 1) for size in shape)

    @property
    def is_pointwise(self) -> bool:
        """Whether a pixel's result depends on its own values alone."""
        return (
            all(type(group) is Color for group in self.features.groups)
            and self.neighborhood.patch_offsets == (0,)
            and all(self.stride == stage.step == 1 for stage in self.stages)
            and not (self.prior or self.backbone or self.neighborhood.n_boxes)
        )
