"""The model file: a ZIP archive of ``model.json`` and the ``.npy`` arrays it names."""

import json
import os
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from sklearn.base import BaseEstimator

from ._schema import decode, encode

# Raise it whenever a released estimator's parameters or fitted state change.
FORMAT_VERSION = 1

_DOCUMENT = "model.json"
_MAX_DOCUMENT_BYTES = 2**26
_MAX_TOTAL_BYTES = 2**34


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
    names: dict[bytes, str] = {}  # By content: wrappers hold copies of whole forests.

    def store(array: np.ndarray) -> str:
        stream = BytesIO()
        npy.write_array(stream, array, version=(1, 0), allow_pickle=False)
        return names.setdefault(stream.getvalue(), f"{len(names)}.npy")

    document = {"format_version": FORMAT_VERSION, "model": encode(model, store)}
    members = {json.dumps(document, allow_nan=False).encode(): _DOCUMENT, **names}
    with TemporaryDirectory(dir=Path(path).parent) as folder:
        draft = Path(folder, "draft")
        with open(draft, "wb") as file:
            with ZipFile(file, "w") as archive:
                for content, name in members.items():
                    # A bare ZipInfo has a fixed date, so equal models give equal files.
                    archive.writestr(
                        ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1
                    )
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def load_model(path: str | os.PathLike) -> BaseEstimator:
    """Read a model written by `save_model`.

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
    with open(path, "rb") as file:
        try:
            with ZipFile(file) as archive:
                version, tree = _read_document(archive)
                if version == FORMAT_VERSION:
                    return _read_model(archive, tree)
        except Exception as error:  # Damage can surface as nearly any exception.
            raise ValueError(
                f"Cannot load '{path}': it is truncated, damaged or not a file written "
                f"by save_model ({type(error).__name__}: {error})."
            ) from error
    advice = (
        "It comes from a newer sklearn-stf: upgrade the package."
        if version > FORMAT_VERSION
        else "Fit and save the model again."
    )
    raise ValueError(
        f"Cannot load '{path}': expected format version {FORMAT_VERSION}, got "
        f"{version}. {advice}"
    )


def _read_document(archive: ZipFile) -> tuple[int, object]:
    total = sum(member.file_size for member in archive.infolist())
    size = archive.getinfo(_DOCUMENT).file_size
    if size > _MAX_DOCUMENT_BYTES or total > _MAX_TOTAL_BYTES:
        raise ValueError(
            f"it announces {total:,} bytes, {size:,} of them JSON, over the limits of "
            f"{_MAX_TOTAL_BYTES:,} and {_MAX_DOCUMENT_BYTES:,}"
        )
    document = json.loads(archive.read(_DOCUMENT))
    return int(document["format_version"]), document.get("model")


def _read_model(archive: ZipFile, tree: object) -> BaseEstimator:
    model = decode(tree, lambda name: _parse_array(archive.read(name)))
    if not isinstance(model, BaseEstimator):
        raise ValueError("it holds no estimator")
    return model


def _parse_array(content: bytes) -> np.ndarray:
    """Read ``.npy`` bytes. Unlike ``np.load``, allocate what is there, not claimed."""
    stream = BytesIO(content)
    npy.read_magic(stream)
    shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    array = np.frombuffer(bytearray(memoryview(content)[stream.tell() :]), dtype)
    array = array.reshape(shape, order="F" if is_fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
