"""Saving and loading models."""

import os

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .. import _estimators
from .._storage import read_model, write_model

CLASSES = [each for each in vars(_estimators).values() if isinstance(each, type)]
CLASSES += [Pipeline, FrozenEstimator]


def save_model(model: BaseEstimator, path: str | os.PathLike) -> None:
    """Write a model as plain arrays and JSON, in one compressed file.

    Unlike a pickle, the file holds no code and does not depend on the versions of
    Python, NumPy or scikit-learn. A failed save leaves an existing file as it was.

    Parameters
    ----------
    model : estimator
        An estimator of this package, or a ``Pipeline`` or ``FrozenEstimator`` of
        them. Use skops or joblib for anything that holds another estimator, or a
        subclass. A Pipeline's ``memory`` is not saved.
    path : str or path-like
        Used exactly as given. The usual suffix is ``.stf``.

    Examples
    --------
    >>> import os
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn_stf.io import save_model
    >>> with TemporaryDirectory() as folder:
    ...     save_model(Pipeline([("step", "passthrough")]), f"{folder}/model.stf")
    ...     os.listdir(folder)
    ['model.stf']
    """
    if not isinstance(model, BaseEstimator):
        raise ValueError(f"model must be an estimator, got {type(model).__name__}.")
    write_model(model, path, CLASSES)


def load_model(path: str | os.PathLike) -> BaseEstimator:
    """Read a model written by `save_model`, in this release or an earlier one.

    No code from the file is run, and every estimator in it is checked. A damaged or
    inconsistent file, or one in a newer format, raises a ValueError.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    estimator
        The model as it was saved.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn_stf.io import load_model, save_model
    >>> with TemporaryDirectory() as folder:
    ...     save_model(Pipeline([("step", "passthrough")]), f"{folder}/model.stf")
    ...     load_model(f"{folder}/model.stf")
    Pipeline(steps=[('step', 'passthrough')])
    """
    return read_model(path, CLASSES)
