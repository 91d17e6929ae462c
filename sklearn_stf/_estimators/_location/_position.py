"""From the probabilities of places to a position between them."""

from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from ..._utils import Record
from .._base import atomic_fit
from ._wrapper import PlaceWrapper

N_NEIGHBORS = 8  # the places around one on a lattice
REACH = 1.5  # of the gap to the second nearest place, which on a road is the other side


class Interpolator(Record):
    """Averages the likeliest place with those around it.

    A distant place that looks alike is left out: the camera is not halfway there.
    """

    neighbors: np.ndarray  # of each place, with itself; -1 fills the row
    power: float = 0.25  # of the probabilities, which are too sure to be weights

    def _is_valid(self) -> bool:
        neighbors = self.neighbors
        return bool(
            (neighbors.dtype, neighbors.ndim) == (np.int32, 2)
            and np.array_equal(neighbors[:, 0], np.arange(len(neighbors)))
            and -1 <= neighbors.min() <= neighbors.max() < len(neighbors)
        )

    @classmethod
    def learn(cls, positions: np.ndarray) -> Self:
        points = positions.reshape(len(positions), -1)
        ranks = np.arange(min(N_NEIGHBORS + 1, len(points))) + 1
        distances, neighbors = KDTree(points).query(points, ranks)
        # The median keeps a place that is far from all others on its own.
        reach = REACH * np.median(distances[:, :3].max(axis=1))
        return cls(np.where(distances <= reach, neighbors, -1).astype(np.int32))

    def __call__(self, proba: np.ndarray, positions: np.ndarray) -> np.ndarray:
        around = self.neighbors[proba.argmax(axis=1)]
        weights = np.take_along_axis(proba, around, axis=1) ** self.power
        weights[around < 0] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        return np.einsum("nk,nk...->n...", weights, positions[around])


class PositionRegressor(MultiOutputMixin, RegressorMixin, PlaceWrapper):
    """Estimate the coordinates at which a photo was taken.

    Each distinct position in the training set is a place for ``estimator``. The answer
    is a mean of the likeliest place and its neighbours, weighted by the fourth roots of
    their probabilities. It can thus lie between training photos, but not beyond them.

    Parameters
    ----------
    estimator : classifier
        Recognises places, with ``predict_proba``. It is usually a Pipeline that ends in
        a `LocationForestClassifier`.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of ``estimator``. Its classes are the rows of ``positions_``.
    positions_ : ndarray of shape (n_places,) or (n_places, n_coordinates)
        The distinct training positions, sorted.
    n_features_in_ : int
        The number of channels.

    See Also
    --------
    sklearn_stf.io.read_gps : Reads a photo's latitude and longitude.

    Notes
    -----
    Neighbours are found by Euclidean distance, within one and a half times the usual
    gap between places. Latitude and longitude will do along a road; for photos all
    over an area far from the equator, project them to metres.

    Examples
    --------
    >>> from sklearn_stf import LocationForestClassifier, PositionRegressor
    >>> from sklearn_stf.datasets import make_scenes
    >>> photos = make_scenes(6, n_places=3, random_state=0).data
    >>> model = PositionRegressor(LocationForestClassifier(200, random_state=0))
    >>> model.fit(photos[:3], [[0, 0], [10, 0], [20, 5]]).predict(photos[3:]).shape
    (3, 2)
    """

    positions_: np.ndarray
    _interpolator: Interpolator

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Learn what is seen from each position.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos.
        y : array-like of shape (n_images,) or (n_images, n_coordinates)
            Their positions, such as metres along a road, or latitude and longitude.

        Returns
        -------
        self
            The fitted estimator.
        """
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        self.positions_, places = np.unique(y, axis=0, return_inverse=True)
        self._fit_places(X, places.ravel())
        self._interpolator = Interpolator.learn(self.positions_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the position of each photo.

        Parameters
        ----------
        X : array-like, list of arrays or paths, or ImageSequence
            The photos. Each is answered alone.

        Returns
        -------
        ndarray of shape (n_images,) or (n_images, n_coordinates)
            In the units of ``y``.
        """
        proba = self._predict_places(X)
        return self._interpolator(proba, self.positions_)

    def _check_fitted_state(self) -> None:
        self._check_n_places(n_places := len(self._interpolator.neighbors))
        if self.positions_.dtype != float or self.positions_.shape[:1] != (n_places,):
            raise ValueError("The positions do not fit the places.")
