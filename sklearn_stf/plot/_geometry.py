"""The seven maps of geometric context, beside their photo."""

from typing import Any, Self

import numpy as np
from skimage.transform import resize

from .._estimators._geometry._model import SURFACES
from ._canvas import as_rgb, make_panels, pyplot, show
from ._probability import ProbabilityDisplay
from ._segmentation import SegmentationDisplay

COLORS = "#a6761d", "#e7298a", "#ffd92f", "#6a3dd9", "#1fa84f", "#f03b20", "#56b4e9"
WALLS = slice(1, 4)


class GeometricContextDisplay:
    """Show a photo, its likeliest surfaces and the likelihood of each of the seven.

    Each map has the colour that its surface has in the overlay. There, left, center and
    right first count together, as one wall. Make a display with :meth:`from_estimator`
    or :meth:`from_predictions`.

    Parameters
    ----------
    image : array-like or path
        One photo.
    maps : array-like of shape (map_height, map_width, n_maps)
        Its geometric context, at any resolution. Maps after the seventh, which are
        gradients, are not drawn.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (9,)
        The axes of the photo, of the overlay and of the seven maps.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_stf.datasets import make_scenes
    >>> from sklearn_stf.plot import GeometricContextDisplay
    >>> scenes = make_scenes(1, random_state=0)
    >>> maps = np.eye(7)[scenes.surfaces[0]]
    >>> display = GeometricContextDisplay.from_predictions(scenes.data[0], maps)
    >>> [ax.get_title() for ax in display.axes_[2:]]
    ['ground', 'left', 'center', 'right', 'porous', 'solid', 'sky']
    """

    def __init__(self, image: Any, maps: Any) -> None:
        self.image = image
        self.maps = maps

    def plot(self, ax: Any = None) -> Self:
        """Draw the nine panels, and return this display.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of 9, default=None
            One per panel, or a single one to replace by a grid. None makes a figure.
        """
        ramp = pyplot().matplotlib.colors.LinearSegmentedColormap.from_list
        photo, maps = as_rgb(self.image), np.asarray(self.maps, np.float32)
        if maps.ndim != 3 or maps.shape[2] < len(COLORS):
            raise ValueError(
                "Expected the maps of one photo, of shape (height, width, 7 or more), "
                f"got {maps.shape}."
            )
        maps = resize(maps[..., : len(COLORS)], photo.shape[:2], order=1, mode="edge")

        self.axes_ = make_panels(ax, 2 + len(COLORS), photo.shape)
        first, second, *others = self.axes_
        self.figure_ = first.figure
        show(first, photo)
        first.set_title("photo")
        overlay = SegmentationDisplay(photo, _likeliest_surfaces(maps))
        overlay.plot(second, colors=COLORS, legend=False)
        second.set_title("likeliest surface")
        likelihoods = ProbabilityDisplay(maps, class_names=SURFACES)
        likelihoods.plot(others, uncertainty=False, colorbar=False)
        for artist, color in zip(likelihoods.images_, COLORS, strict=True):
            artist.set_cmap(ramp(color, ["white", color]))
        return self

    @classmethod
    def from_estimator(cls, estimator: Any, image: Any, *, ax: Any = None) -> Self:
        """Draw the geometric context that a transformer finds in one photo.

        Parameters
        ----------
        estimator : GeometricContextTransformer
            The fitted transformer.
        image : array-like or path
            One photo.
        ax : matplotlib Axes or array-like of 9, default=None
            Where to draw, as in :meth:`plot`.
        """
        return cls(image, estimator.transform([image])[0]).plot(ax)

    @classmethod
    def from_predictions(cls, image: Any, maps: Any, *, ax: Any = None) -> Self:
        """Draw maps that are already computed.

        Parameters
        ----------
        image : array-like or path
            One photo.
        maps : array-like of shape (map_height, map_width, n_maps)
            Its geometric context.
        ax : matplotlib Axes or array-like of 9, default=None
            Where to draw, as in :meth:`plot`.
        """
        return cls(image, maps).plot(ax)


def _likeliest_surfaces(maps: np.ndarray) -> np.ndarray:
    """Label each pixel, or -1 for NaN. Doubt about its side does not unmake a wall."""
    walls, scores = maps[..., WALLS], maps.copy()
    is_best = walls == walls.max(axis=-1, keepdims=True)
    scores[..., WALLS] = is_best * walls.sum(axis=-1, keepdims=True)
    return np.where(np.isnan(maps[..., 0]), -1, scores.argmax(axis=-1))
