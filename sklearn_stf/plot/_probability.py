"""The probability of each class, and how unsure the model is, pixel by pixel."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import entr

from ._canvas import PLAIN_TEXT, make_panels, show
from ._classes import ByClass, name_classes


class ProbabilityDisplay:
    """Show one map of probabilities per class, and one of uncertainty.

    Uncertainty is a pixel's entropy as a share of the largest possible: 0 where one
    class is certain, and 1 where all are equally likely. Make a display with
    :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    proba : array-like of shape (height, width, n_classes)
        The probabilities of one image.
    classes : array-like of shape (n_classes,), default=None
        The id of each map, usually ``classes_``. None counts from 0.
    class_names : list or dict, default=None
        The name of each class, indexed by id. None shows the ids.

    Attributes
    ----------
    images_ : list of matplotlib AxesImage
        The maps, with that of uncertainty last.
    axes_ : ndarray of matplotlib Axes
        Their axes.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from sklearn_stf.plot import ProbabilityDisplay
    >>> display = ProbabilityDisplay.from_predictions([[[1, 0], [0.5, 0.5]]])
    >>> [ax.get_title() for ax in display.axes_]
    ['0', '1', 'uncertainty']
    >>> display.images_[-1].get_array().tolist()
    [[0.0, 1.0]]
    """

    def __init__(
        self, proba: Any, *, classes: Any = None, class_names: ByClass = None
    ) -> None:
        self.proba = proba
        self.classes = classes
        self.class_names = class_names

    def plot(
        self,
        ax: Any = None,
        *,
        only: Sequence[int] | None = None,
        uncertainty: bool = True,
        cmap: Any = "magma",
        colorbar: bool = True,
    ) -> Self:
        """Draw the maps, and return this display.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of them, default=None
            One per map, or a single one to replace by a grid. None makes a figure.
        only : list of int, default=None
            The ids of the classes to show. None shows all, and ``[]`` leaves only the
            uncertainty.
        uncertainty : bool, default=True
            Whether to show the uncertainty.
        cmap : str or matplotlib Colormap, default="magma"
            The colours from 0 to 1.
        colorbar : bool, default=True
            Whether to add the scale.
        """
        proba = np.asarray(self.proba)
        n_classes = proba.shape[-1]
        ids = np.arange(n_classes) if self.classes is None else np.asarray(self.classes)
        if proba.ndim != 3 or len(ids) != n_classes:
            raise ValueError(
                "Expected the probabilities of one image, of shape (height, width, "
                f"{len(ids)}), got {proba.shape}."
            )
        by_id = dict(zip(ids.tolist(), np.moveaxis(proba, -1, 0), strict=True))
        shown = list(by_id if only is None else only)
        if not by_id.keys() >= set(shown) or not (shown or uncertainty):
            raise ValueError(f"only must be some of {list(by_id)}, got {shown}.")
        maps, titles = [by_id[i] for i in shown], name_classes(shown, self.class_names)
        if uncertainty:
            maps.append(entr(proba).sum(axis=-1) / np.log(max(n_classes, 2)))
            titles.append("uncertainty")

        self.axes_ = make_panels(ax, len(maps), proba.shape)
        self.figure_ = self.axes_[0].figure
        self.images_ = []
        for panel, values, title in zip(self.axes_, maps, titles, strict=True):
            self.images_.append(show(panel, values, cmap=cmap, vmin=0, vmax=1))
            panel.set_title(title, **PLAIN_TEXT)
        if colorbar:
            self.figure_.colorbar(self.images_[0], ax=self.axes_, shrink=0.7, pad=0.02)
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
        """Draw a segmenter's probabilities for one image.

        Parameters
        ----------
        estimator : segmenter
            A fitted segmenter, or a Pipeline or search that ends in one.
        image : array-like or path
            One image.
        class_names : list or dict, default=None
            The name of each class, indexed by id.
        ax : matplotlib Axes or array-like of them, default=None
            Where to draw, as in :meth:`plot`.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        proba = estimator.predict_proba([image])[0]
        display = cls(proba, classes=estimator.classes_, class_names=class_names)
        return display.plot(ax, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        proba: Any,
        *,
        classes: Any = None,
        class_names: ByClass = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the probabilities of one image.

        Parameters
        ----------
        proba : array-like of shape (height, width, n_classes)
            The probabilities.
        classes : array-like of shape (n_classes,), default=None
            The id of each map. None counts from 0.
        class_names : list or dict, default=None
            The name of each class, indexed by id.
        ax : matplotlib Axes or array-like of them, default=None
            Where to draw, as in :meth:`plot`.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        return cls(proba, classes=classes, class_names=class_names).plot(ax, **kwargs)
