"""A label map over its image."""

from typing import Any, Self

import numpy as np

from .._data._ids import count_ids, is_labelled, resolve_ignored
from .._data._label_maps import check_label_maps, check_same_size
from .._estimators._wrappers import ignored_label
from ._canvas import add_legend, as_grey, as_rgb, make_axes, pyplot, show
from ._classes import ByClass, color_classes, list_classes, name_classes


class SegmentationDisplay:
    """Tint an image by its labels, with a legend.

    Unlabelled pixels keep their own colours, so this also shows scribbles. Make one
    with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    image : array-like or path
        One image. Unless it has three channels, it is drawn in grey.
    labels : array-like of shape (height, width) or path
        Its label map.
    class_names : list or dict, default=None
        The name of each class, indexed by id. None shows the ids.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels, as for a segmenter.

    Attributes
    ----------
    overlay_ : matplotlib AxesImage
        The tint, as RGBA bytes.
    legend_ : matplotlib Legend or None
        The legend.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from sklearn_stf.plot import SegmentationDisplay
    >>> image, labels = [[0, 90, 250]], [[0, -1, 1]]
    >>> display = SegmentationDisplay.from_predictions(
    ...     image, labels, class_names=["soil", "snow"]
    ... )
    >>> [text.get_text() for text in display.legend_.get_texts()]
    ['soil', 'snow']
    """

    def __init__(
        self,
        image: Any,
        labels: Any,
        *,
        class_names: ByClass = None,
        ignore_label: int | str = "auto",
    ) -> None:
        self.image = image
        self.labels = labels
        self.class_names = class_names
        self.ignore_label = ignore_label

    def plot(
        self,
        ax: Any = None,
        *,
        alpha: float = 0.6,
        colors: ByClass = None,
        legend: bool = True,
    ) -> Self:
        """Draw the overlay, and return this display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        alpha : float, default=0.6
            The opacity of the tint, from 0 to 1.
        colors : list or dict, default=None
            A matplotlib colour for each class, indexed by id. By default an id has
            the same colour in every picture.
        legend : bool, default=True
            Whether to list the classes beside the image: all that ``class_names``
            has, or else those in the map.
        """
        to_rgba = pyplot().matplotlib.colors.to_rgba_array
        photo, labels = as_rgb(self.image), check_label_maps([self.labels], 1)[0]
        if labels is None:
            raise ValueError("Expected a label map, got None.")
        check_same_size("the image", photo.shape, "the label map", labels.shape)
        ids = count_ids(labels, "the label map")[0]
        ignored = resolve_ignored(ids, self.ignore_label)
        listed = [i for i in list_classes(ids, self.class_names) if 0 <= i != ignored]
        names = name_classes(listed, self.class_names)
        swatches = to_rgba(color_classes(listed, colors))

        tints = np.zeros((len(listed) + 1, 4), np.uint8)  # the last is transparent
        tints[:-1] = np.rint(255 * swatches)
        is_shown = is_labelled(labels, ignored)
        overlay = tints[np.where(is_shown, np.searchsorted(listed, labels), -1)]

        self.ax_ = ax = make_axes(ax)
        self.figure_ = ax.figure
        # On grey, a tint looks like its swatch whatever the colour beneath.
        show(ax, np.where(is_shown[..., None], as_grey(photo), photo))
        self.overlay_ = show(ax, overlay, alpha=alpha)
        self.legend_ = add_legend(ax, swatches, names) if legend and names else None
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        image: Any,
        *,
        class_names: ByClass = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw what a segmenter predicts for one image.

        Parameters
        ----------
        estimator : segmenter
            A fitted segmenter, or a Pipeline or search that ends in one.
        image : array-like or path
            One image.
        class_names : list or dict, default=None
            The name of each class, indexed by id.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        labels, ignored = estimator.predict([image])[0], ignored_label(estimator)
        display = cls(image, labels, class_names=class_names, ignore_label=ignored)
        return display.plot(ax, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        image: Any,
        labels: Any,
        *,
        class_names: ByClass = None,
        ignore_label: int | str = "auto",
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a label map, be it predicted, true or scribbled.

        Parameters
        ----------
        image : array-like or path
            One image.
        labels : array-like of shape (height, width) or path
            Its label map.
        class_names : list or dict, default=None
            The name of each class, indexed by id.
        ignore_label : int or "auto", default="auto"
            The id of unlabelled pixels, as for a segmenter.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        display = cls(image, labels, class_names=class_names, ignore_label=ignore_label)
        return display.plot(ax, **kwargs)
