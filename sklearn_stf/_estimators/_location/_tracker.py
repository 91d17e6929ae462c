"""Following a camera along a known route."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from ..._data import check_images
from ..._data._items import as_items, is_path
from .._base import atomic_fit
from ._route_filter import RouteFilter
from ._wrapper import PlaceWrapper


class RouteTracker(PlaceWrapper):
    """Tell each frame's place on a route, from that frame and earlier ones.

    A hidden Markov model weighs what ``estimator`` makes of each frame against where
    the camera was and how fast it went. The camera may start anywhere, stop, go at up
    to three times the pace of the training pass, and be carried elsewhere.

    Parameters
    ----------
    estimator : classifier
        Recognises lone frames, with ``predict_proba``. It is usually a Pipeline that
        ends in a `LocationForestClassifier`, and may be frozen.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of ``estimator``.
    classes_ : ndarray of shape (n_places,)
        The places, sorted.
    route_ : ndarray of shape (n_places,)
        The places, in the order in which they are passed.
    n_features_in_ : int
        The number of channels.

    See Also
    --------
    LocationForestClassifier : Answers each photo alone.

    Notes
    -----
    The route is one line, travelled forwards. A fork or the end of a loop is a jump,
    which may take a few frames to follow. Each call starts afresh.

    Examples
    --------
    >>> from sklearn_stf import LocationForestClassifier, RouteTracker
    >>> from sklearn_stf.datasets import make_scenes
    >>> route = make_scenes(8, random_state=0).data
    >>> tracker = RouteTracker(LocationForestClassifier(200, random_state=0)).fit(route)
    >>> frames = route[2:7].copy()
    >>> frames[3] = 0  # the lens is covered
    >>> tracker.predict(frames).tolist()
    [2, 3, 4, 5, 6]
    """

    route_: np.ndarray
    _filter: RouteFilter

    @property
    def classes_(self) -> np.ndarray:
        """The places, sorted."""
        return self.estimator_.classes_

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn a route from one pass along it.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The frames, in order.
        y : array-like of shape (n_frames,), default=None
            The place of each frame. Places follow each other as they first appear.
            None numbers the frames from 0.

        Returns
        -------
        self
            The fitted tracker.
        """
        places = np.arange(len(check_images(X))) if y is None else y
        places = column_or_1d(places, warn=True)
        self._fit_places(X, places)
        self.route_ = places[~pd.Index(places).duplicated()]
        self._filter = RouteFilter()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each place, given the frames up to each.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The frames of one pass, in order.

        Returns
        -------
        ndarray of shape (n_frames, n_places)
            In the order of ``classes_``.
        """
        return np.array([*self._follow(self._predict_places(X))])

    def predict(self, X: Any) -> np.ndarray:
        """Predict the place of each frame, from it and earlier frames alone.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The frames of one pass, in order.

        Returns
        -------
        ndarray of shape (n_frames,)
            Labels from ``classes_``.
        """
        beliefs = self._follow(self._predict_places(X))
        return self.classes_[[belief.argmax() for belief in beliefs]]

    def track(self, frames: Iterable) -> Iterator:
        """Yield what `predict` would, but each place before taking the next frame.

        Parameters
        ----------
        frames : iterable of arrays or paths
            The frames of one pass. It may be endless, such as a camera's generator.

        Returns
        -------
        iterator
            A label from ``classes_`` for each frame.
        """
        check_is_fitted(self)
        if is_path(frames) or (isinstance(frames, Sized) and len(frames)):
            check_images(frames)  # the rows of a lone image would pass for frames
            frames = as_items(frames, "frames")
        rows = (self._predict_places([frame])[0] for frame in frames)
        return (self.classes_[belief.argmax()] for belief in self._follow(rows))

    def _follow(self, rows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Filter probabilities that are, like the result, in the order of classes."""
        stops = np.argsort(self.route_)
        columns = np.argsort(stops)
        beliefs = self._filter.run((row[columns] for row in rows), len(stops))
        return (belief[stops] for belief in beliefs)

    def _check_fitted_state(self) -> None:
        self._check_n_places(self.route_.size)
        if not np.array_equal(np.sort(self.route_), self.classes_):
            raise ValueError("The route does not fit the estimator.")
