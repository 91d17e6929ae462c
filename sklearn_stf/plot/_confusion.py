"""Which classes' pixels are taken for which."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._estimators._scoring import Confusion, compare_labels, compare_with_truth
from ._canvas import PLAIN_TEXT, make_axes
from ._classes import ByClass, name_classes

MAX_ANNOTATED = 30  # classes, beyond which figures would not fit their cells


class PixelConfusionMatrixDisplay:
    """Show what share of each true class's pixels went to each predicted class.

    Make a display with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    counts : DataFrame
        Pixels by true class (rows) and predicted class (columns), as from
        :func:`~sklearn_stf.metrics.pixel_confusion_matrix`. Its labels are drawn.

    Attributes
    ----------
    image_ : matplotlib AxesImage
        The matrix, in percent of each row.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from sklearn_stf.plot import PixelConfusionMatrixDisplay
    >>> y_true, y_pred = [[0, 0, 0], [1, 1, -1]], [[0, 0, 0], [0, 1, 1]]
    >>> display = PixelConfusionMatrixDisplay.from_predictions(y_true, y_pred)
    >>> display.image_.get_array().tolist()
    [[100.0, 0.0], [50.0, 50.0]]
    """

    def __init__(self, counts: pd.DataFrame) -> None:
        self.counts = counts

    def plot(
        self, ax: Any = None, *, cmap: Any = "Blues", colorbar: bool = True
    ) -> Self:
        """Draw the matrix, and return this display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        cmap : str or matplotlib Colormap, default="Blues"
            The colours from 0 to 100 percent.
        colorbar : bool, default=True
            Whether to add the scale.
        """
        counts, n = self.counts.to_numpy(), len(self.counts)
        percents = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        self.ax_ = ax = make_axes(ax)
        self.figure_ = ax.figure
        self.image_ = ax.imshow(percents, cmap=cmap, vmin=0, vmax=100)
        text = {"fontsize": min(10, 150 / n), **PLAIN_TEXT}
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(range(n), self.counts.columns, **slanted, **text)
        ax.set_yticks(range(n), self.counts.index, **text)
        ax.set(xlabel="Predicted class", ylabel="True class")
        for row, column in np.argwhere((percents >= 1) & (n <= MAX_ANNOTATED)):
            value = percents[row, column]
            ink = "black" if sum(self.image_.to_rgba(value)[:3]) > 1.5 else "white"
            ax.text(
                column, row, f"{value:.0f}", c=ink, ha="center", va="center", **text
            )
        if colorbar:
            self.figure_.colorbar(self.image_, ax=ax, label="% of the true class")
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        class_names: ByClass = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a segmenter's confusions, reading files a few at a time.

        Parameters
        ----------
        estimator : segmenter
            A fitted segmenter, or a Pipeline or search that ends in one.
        X, y : array-like, list of arrays or paths, or ImageSequence
            The images, and one label map for each.
        class_names : list or dict, default=None
            The name of each class, indexed by id.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        confusion = compare_with_truth(estimator, X, y)
        return cls(_name_counts(confusion, class_names)).plot(ax, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        class_names: ByClass = None,
        ignore_label: int | str = "auto",
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the confusions between true and predicted label maps.

        Parameters
        ----------
        y_true, y_pred : array-like, list of arrays or paths, or ImageSequence
            The true and the predicted label maps, of the same sizes.
        class_names : list or dict, default=None
            The name of each class, indexed by id.
        ignore_label : int or "auto", default="auto"
            The id of unlabelled pixels in ``y_true``, as for a segmenter.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        **kwargs : dict
            Options of :meth:`plot`.
        """
        confusion = compare_labels(y_true, y_pred, ignore_label)
        return cls(_name_counts(confusion, class_names)).plot(ax, **kwargs)


def _name_counts(confusion: Confusion, class_names: ByClass) -> pd.DataFrame:
    ids = confusion.classes.tolist()
    known = dict(zip(ids, name_classes(ids, class_names), strict=True))
    names = [known.get(i, "unlabelled") for i in confusion.labels.tolist()]
    return pd.DataFrame(confusion.matrix, names, names)
