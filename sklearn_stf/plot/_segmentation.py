"""A label map over its image."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._data import Region, Source, check_images
from .._data._ids import count_ids, is_labelled, resolve_ignored
from .._data._label_maps import check_label_maps, check_same_size
from .._data._survey import settle_spacing
from .._estimators._wrappers import ignored_label, unwrap
from ._canvas import add_legend, as_grey, as_rgb, make_axes, make_panels, pyplot, show
from ._classes import ByClass, color_classes, list_classes, name_classes


class SegmentationDisplay:
    """Tint an image by its labels, with a legend.

    Unlabelled pixels keep their own colours, so this also shows scribbles. A volume is
    shown as three orthogonal slices. Make one with :meth:`from_estimator` or
    :meth:`from_predictions`.

    Parameters
    ----------
    image : array-like or path
        One image or volume. Unless it has three channels, it is drawn in grey.
    labels : array-like of shape (height, width) or (depth, height, width), or path
        Its label map.
    class_names : list or dict, default=None
        The name of each class, indexed by id. None shows the ids.
    ignore_label : int or "auto", default="auto"
        The id of unlabelled pixels, as for a segmenter.
    spacing : tuple of float, default=None
        The size of a voxel, which gives a volume's slices their proportions. None takes
        its file's, or else equal sides.

    Attributes
    ----------
    overlay_ : matplotlib AxesImage
        The tint, as RGBA bytes. A volume has a list, one for each slice.
    legend_ : matplotlib Legend or None
        The legend.
    ax_ : matplotlib Axes
        The axes. A volume has an array of three: across z, y and x.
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
        spacing: Sequence[float] | None = None,
    ) -> None:
        self.image = image
        self.labels = labels
        self.class_names = class_names
        self.ignore_label = ignore_label
        self.spacing = spacing

    def plot(
        self,
        ax: Any = None,
        *,
        alpha: float = 0.6,
        colors: ByClass = None,
        legend: bool = True,
        center: Sequence[int] | None = None,
    ) -> Self:
        """Draw the overlay, and return this display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure. A volume takes one Axes or three.
        alpha : float, default=0.6
            The opacity of the tint, from 0 to 1.
        colors : list or dict, default=None
            A matplotlib colour for each class, indexed by id. By default an id has
            the same colour in every picture.
        legend : bool, default=True
            Whether to list the classes beside the image: all that ``class_names``
            has, or else those in the map.
        center : (z, y, x), default=None
            The voxel in which a volume's slices meet. None takes the slices that have
            the most labelled voxels, and of those the nearest to the middle.
        """
        to_rgba = pyplot().matplotlib.colors.to_rgba_array
        labels = check_label_maps([self.labels], 1)[0]
        if labels is None:
            raise ValueError("Expected a label map, got None.")
        images = check_images([self.image], n_axes=labels.ndim)
        image = images[0]
        shape = *image.shape, image.n_channels
        check_same_size("the image", shape, "the label map", labels.shape)
        ids = count_ids(labels, "the label map")[0]
        ignored = resolve_ignored(ids, self.ignore_label)
        known = list_classes(ids, self.class_names)
        listed = [i for i in known if i >= 0 and i != ignored]
        names = name_classes(listed, self.class_names)
        swatches = to_rgba(color_classes(listed, colors))

        tints = np.zeros((len(listed) + 1, 4), np.uint8)  # the last is transparent
        tints[:-1] = np.rint(255 * swatches)
        is_shown = is_labelled(labels, ignored)

        def draw(ax: Any, photo: np.ndarray, at: Any, aspect: float = 1) -> Any:
            # On grey, a tint looks like its swatch whatever the colour beneath.
            show(ax, np.where(is_shown[at][..., None], as_grey(photo), photo))
            indices = np.where(is_shown[at], np.searchsorted(listed, labels[at]), -1)
            return show(ax, tints[indices], alpha=alpha, aspect=aspect)

        if labels.ndim == 2:
            self.ax_ = ax = make_axes(ax)
            self.overlay_ = draw(ax, as_rgb(image.read()), ...)
        else:
            center = _choose_center(is_shown, center)
            sides = settle_spacing(images, self.spacing)
            self.ax_, self.overlay_ = make_panels(ax, 3, labels.shape[1:]), []
            for axis, photo in enumerate(_cut_slices(image, center)):
                ax, at = self.ax_[axis], (*[slice(None)] * axis, center[axis])
                down, across = np.delete(sides, axis)
                self.overlay_.append(draw(ax, photo, at, down / across))
                ax.set_title(f"{'zyx'[axis]} = {center[axis]}")
        self.figure_ = ax.figure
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
        spacing = getattr(unwrap(estimator)[1], "spacing_", None)
        display = cls(
            image,
            labels,
            class_names=class_names,
            ignore_label=ignored,
            spacing=spacing,
        )
        return display.plot(ax, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        image: Any,
        labels: Any,
        *,
        class_names: ByClass = None,
        ignore_label: int | str = "auto",
        spacing: Sequence[float] | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a label map, be it predicted, true or scribbled.

        Parameters
        ----------
        image : array-like or path
            One image.
        labels : array-like of shape (height, width) or (depth, height, width), or path
            Its label map.
        class_names : list or dict, default=None
            The name of each class, indexed by id.
        ignore_label : int or "auto", default="auto"
            The id of unlabelled pixels, as for a segmenter.
        spacing : tuple of float, default=None
            The size of a volume's voxels. None takes its file's, or else equal sides.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        display = cls(
            image,
            labels,
            class_names=class_names,
            ignore_label=ignore_label,
            spacing=spacing,
        )
        return display.plot(ax, **kwargs)


def _choose_center(is_shown: np.ndarray, center: Sequence[int] | None) -> list[int]:
    if center is not None:
        inside = (at in range(n) for at, n in zip(center, is_shown.shape, strict=True))
        if len(center) != 3 or not all(inside):
            raise ValueError(
                f"center must be a voxel (z, y, x) of {is_shown.shape}, got {center}."
            )
        return list(map(int, center))
    counts = (is_shown.sum(axis=others) for others in [(1, 2), (0, 2), (0, 1)])
    return [
        int(np.lexsort([abs(np.arange(len(each)) - len(each) // 2), -each])[0])
        for each in counts
    ]


def _cut_slices(volume: Source, center: list[int]) -> list[np.ndarray]:
    """Return the three slices through a voxel, as RGB bytes on one scale."""
    slices = []
    for axis, at in enumerate(center):
        key = [*Region.whole(volume.shape).slices]
        key[axis] = slice(at, at + 1)
        slices.append(volume.fetch(tuple(key)).squeeze(axis))
    rows = [each.reshape(1, -1, volume.n_channels) for each in slices]
    ends = np.cumsum([row.shape[1] for row in rows])
    parts = np.split(as_rgb(np.ma.concatenate(rows, axis=1))[0], ends[:-1])
    return [a.reshape(*b.shape[:2], 3) for a, b in zip(parts, slices, strict=True)]
