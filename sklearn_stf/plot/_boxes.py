"""The boxes that a location forest compares."""

from numbers import Integral
from typing import Any, Self

import pandas as pd

from .._data import check_images
from .._estimators import LocationForestClassifier
from .._estimators._wrappers import unwrap
from .._trees import FEATURE_TYPES
from ._canvas import add_legend, as_rgb, make_axes, pyplot, show

COLORS = dict(
    zip(FEATURE_TYPES, ["#ff5fbf", "#ffc400", "#00d5ff", "#7be02b"], strict=True)
)


class LocationBoxesDisplay:
    """Draw the most informative splits of a location forest over a photo.

    A split is one box, or two joined by a line, in the colour of its feature type.
    The boxes belong to the forest and are the same for every photo. Make a display
    with :meth:`from_estimator`.

    Parameters
    ----------
    image : array-like or path
        One photo.
    splits : DataFrame
        Rows of :meth:`~sklearn_stf.LocationForestClassifier.describe_splits`, with
        radii as shares of the shorter side.

    Attributes
    ----------
    boxes_ : list of matplotlib Rectangle
        Two for each split, which coincide in a ``"value"``.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from sklearn_stf import LocationForestClassifier
    >>> from sklearn_stf.datasets import make_scenes
    >>> from sklearn_stf.plot import LocationBoxesDisplay
    >>> scenes = make_scenes(4, random_state=0)
    >>> forest = LocationForestClassifier(20).fit(scenes.data, scenes.places)
    >>> len(LocationBoxesDisplay.from_estimator(forest, scenes.data[0]).boxes_)
    24
    """

    def __init__(self, image: Any, splits: pd.DataFrame) -> None:
        self.image = image
        self.splits = splits

    def plot(self, ax: Any = None, *, n_splits: int = 12, legend: bool = True) -> Self:
        """Draw the boxes, and return this display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        n_splits : int, default=12
            How many splits to draw, by falling importance.
        legend : bool, default=True
            Whether to list the feature types beside the photo.
        """
        photo = as_rgb(self.image)
        height, width = photo.shape[:2]
        splits = self.splits.nlargest(n_splits, "importance")
        self.ax_ = ax = make_axes(ax)
        self.figure_ = ax.figure
        show(ax, photo, extent=(0, width, height, 0))
        ax.autoscale(False)
        self.boxes_ = []
        for split in splits.to_dict("records"):
            color = COLORS[split["feature_type"]]
            xs = [split[f"x_{probe}"] * width for probe in "ab"]
            ys = [split[f"y_{probe}"] * height for probe in "ab"]
            ax.plot(xs, ys, ".-", color=color, linewidth=1, markersize=4)
            for probe, x, y in zip("ab", xs, ys, strict=True):
                half = split[f"radius_{probe}"] * min(height, width) + 0.5
                box = pyplot().Rectangle((x - half, y - half), 2 * half, 2 * half)
                box.set(fill=False, edgecolor=color, linewidth=1.5)
                self.boxes_.append(ax.add_patch(box))
        if legend and len(splits):
            names = [name for name in COLORS if name in set(splits["feature_type"])]
            add_legend(ax, [COLORS[name] for name in names], names)
        return self

    @classmethod
    def from_estimator(
        cls, estimator: Any, image: Any, *, ax: Any = None, **kwargs: Any
    ) -> Self:
        """Draw a fitted forest's boxes.

        Parameters
        ----------
        estimator : LocationForestClassifier or Pipeline
            The forest, or a Pipeline that ends in it.
        image : array-like or path
            One photo, as ``estimator`` takes it.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        steps, forest = unwrap(estimator)
        if not isinstance(forest, LocationForestClassifier):
            raise ValueError(
                "Expected a LocationForestClassifier or a Pipeline that ends in one, "
                f"got {type(forest).__name__}."
            )
        splits = forest.describe_splits()
        if isinstance(forest.radius, Integral):
            # It counts pixels of the maps, which may be smaller than the photo.
            seen = steps.transform([image]) if steps else [image]
            splits[["radius_a", "radius_b"]] /= min(check_images(seen)[0].shape)
        return cls(image, splits).plot(ax, **kwargs)
