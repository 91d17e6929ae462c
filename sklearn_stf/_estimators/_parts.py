"""Segmenters, and Pipelines of them, at work on a known part of a larger image."""

from typing import Any

from .._data import Images, Margin, Region, Shape, Source
from ._prediction import Predictor
from ._wrappers import unwrap


class WholeImageError(ValueError):
    """A model's result at a pixel may depend on any other pixel."""

    def __init__(self, estimator: Any, reason: str) -> None:
        super().__init__(f"{type(estimator).__name__} has no finite reach: {reason}.")


def list_steps(estimator: Any) -> list:
    """Return the estimators that an image passes through, out of their wrappers."""
    steps, last = unwrap(estimator)
    before = [] if steps is None else [step for _, step in steps.steps[:-1]]
    return [*(each for step in before for each in list_steps(step)), last]


def measure_reach(estimator: Any, shape: Shape) -> Margin:
    """Return how far beyond a region of an image of ``shape`` a model may read."""
    steps = list_steps(estimator)
    for step in steps:
        if not hasattr(step, "_reach"):
            raise WholeImageError(step, "it may look at the whole image at once")
    return sum((step._reach(shape) for step in steps), Margin(0))


def transform_part(steps: list, source: Source) -> Source:
    """Pass a part through segmenters. Each knows its probabilities in a smaller one."""
    for step in steps:
        assert source.known is not None
        region = source.known.shrink(step._reach(source.shape), source.shape)
        predictor = open_part(step, source, region)
        proba = predictor.proba(len(step.classes_), "a chunk")
        source = Source.of(proba, proba.ndim - 1).placed(region.start, source.shape)
    return source


def open_part(segmenter: Any, source: Source, region: Region) -> Predictor:
    images = Images([source], None, n_axes=len(source.shape))
    return segmenter._predictor(images, 0)._replace(part=region)
