"""Data sets from folders of files, listed at once and read on access."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from .._data import SUFFIXES, ImageSequence
from .._data._masks import MaskReader, Palette, Void

# What systems, editors and authors leave beside images. Anything else may be a
# picture in a format that we lack, and must not vanish from the data.
_HIDDEN = re.compile(r"\..*|__MACOSX|@eaDir")
_NOT_DATA = re.compile(
    r"LICEN[CS]E|README|Icon\r|.*:Zone\.Identifier"
    r"|.*\.(aae|csv|db|ini|json|md|tfw|txt|xml|xmp|ya?ml)",
    re.IGNORECASE,
)
# The separator before a suffix such as "_GT". Before a digit it is part of the name.
_SUFFIX_START = re.compile(r"[-_. ]+(?=[^\W\d_])")
# Only words for a file's role may differ otherwise: "day_1" is not "night_1".
_ROLE = r"(?:im|img|image|photo|raw|gt|label|lbl|mask|seg|segmentation|annotation)s?"
_ROLE_AFFIX = re.compile(
    rf"(?<![^/])(?:{_ROLE}(?:[-_. ]+|(?=\d)))+|[-_. ]+{_ROLE}$", re.IGNORECASE
)


def load_segmentation_folder(
    images: str | os.PathLike,
    labels: str | os.PathLike,
    palette: Palette | None = None,
    void: Void | None = None,
) -> Bunch:
    """Pair a folder of images with a folder of label maps, by file name.

    The map of ``cow.jpg`` is ``cow.png`` or has a suffix, such as ``cow_GT.bmp`` or
    ``cow-mask.tif``. Words for the role may also differ, as in ``img_1`` and
    ``mask_1``. Sub-folders must match too. Hidden files, ``Thumbs.db`` and notes such
    as ``.txt`` or ``.csv`` are ignored; any other unpaired file is an error.

    Parameters
    ----------
    images : str or path-like
        The folder of images.
    labels : str or path-like
        The folder of label maps.
    palette : array-like of shape (n_classes, 3) or dict, default=None
        The colour of each class, as in :func:`~sklearn_stf.io.read_labels`.
    void : int or (r, g, b), default=None
        The id or colour of unlabelled pixels, which become -1.

    Returns
    -------
    Bunch
        ``data`` and ``target`` are each an :class:`~sklearn_stf.io.ImageSequence`,
        sorted by image name. ``filenames`` is an array of the images' paths.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sklearn_stf.datasets import load_segmentation_folder
    >>> with TemporaryDirectory() as images, TemporaryDirectory() as labels:
    ...     Image.new("RGB", (3, 1)).save(Path(images, "cow.jpg"))
    ...     Image.new("L", (3, 1), color=7).save(Path(labels, "cow_GT.png"))
    ...     load_segmentation_folder(images, labels).target[0].tolist()
    [[7, 7, 7]]
    """
    images, labels = Path(images).resolve(), Path(labels).resolve()
    if images.is_relative_to(labels) or labels.is_relative_to(images):
        raise ValueError(
            f"Expected two separate folders, got '{images}' and '{labels}'. For files "
            "that share a folder, pass two lists of paths to the estimator."
        )
    image_of = _drop_shared_suffix(_index(_list_images(images), images))
    label_of = _index(_list_images(labels), labels, image_of)
    partners = _pair(image_of, label_of)
    target = ImageSequence(partners, MaskReader(palette, void))
    return _bunch(list(image_of.values()), target)


def load_place_folder(root: str | os.PathLike) -> Bunch:
    """List photos that are sorted into one sub-folder per place.

    Hidden files, ``Thumbs.db`` and notes such as ``.txt`` or ``.csv`` are ignored.

    Parameters
    ----------
    root : str or path-like
        The folder that holds the places' folders.

    Returns
    -------
    Bunch
        ``data`` is an :class:`~sklearn_stf.io.ImageSequence`, sorted by path.
        ``target`` is an array of the sub-folders' names, and ``filenames`` one of the
        photos' paths, from which to make the groups of a cross-validation.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sklearn_stf.datasets import load_place_folder
    >>> with TemporaryDirectory() as root:
    ...     for place in ["bridge", "gate"]:
    ...         Path(root, place).mkdir()
    ...         Image.new("RGB", (4, 3)).save(Path(root, place, "june.jpg"))
    ...     places = load_place_folder(root)
    >>> places.target.tolist()
    ['bridge', 'gate']
    >>> [Path(name).stem for name in places.filenames]
    ['june', 'june']
    """
    root = Path(root).resolve()
    paths = _list_images(root)
    if loose := [path for path in paths if path.parent == root]:
        raise ValueError(
            f"Expected a sub-folder per place. Found no place for {_enumerate(loose)}."
        )
    return _bunch(paths, np.array([_name(path, root).split("/")[0] for path in paths]))


def _bunch(paths: list[Path], target: ImageSequence | np.ndarray) -> Bunch:
    filenames = np.array([str(path) for path in paths])
    return Bunch(data=ImageSequence(paths), target=target, filenames=filenames)


def _walk(folder: Path) -> Iterable[Path]:
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if _HIDDEN.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from _walk(path)
        elif not _NOT_DATA.fullmatch(path.name):
            yield path


def _list_images(folder: Path) -> list[Path]:
    paths = list(_walk(folder))
    if not paths:
        raise ValueError(f"Found no image in '{folder}'.")
    if others := [path for path in paths if path.suffix.lower() not in SUFFIXES]:
        raise ValueError(
            f"Expected images ({', '.join(sorted(SUFFIXES))}). Convert or move "
            f"{_enumerate(others)}."
        )
    return paths


def _name(path: Path, folder: Path) -> str:
    """Name a file within its folder. macOS spells accents in decomposed form."""
    return unicodedata.normalize("NFC", path.relative_to(folder).as_posix())


def _index(
    paths: list[Path], folder: Path, partners: dict[str, Path] | None = None
) -> dict[str, Path]:
    """Key files by name, less the shortest suffix that gives one of ``partners``."""
    index: dict[str, Path] = {}
    for path in paths:
        name = _name(path.with_suffix(""), folder)
        if partners and name not in partners:
            stems = [name[: match.start()] for match in _SUFFIX_START.finditer(name)]
            name = next((stem for stem in reversed(stems) if stem in partners), name)
        if name in index:
            raise ValueError(
                f"Expected one file for {name!r}, got '{index[name]}' and '{path}'."
            )
        index[name] = path
    return index


def _drop_shared_suffix(index: dict[str, Path]) -> dict[str, Path]:
    """Shorten names that all end alike, such as ``1_sat`` and ``2_sat``."""
    first, *others = index
    for match in _SUFFIX_START.finditer(first):
        suffix = first[match.start() :]
        if others and all(name.endswith(suffix) for name in others):
            return {name.removesuffix(suffix): path for name, path in index.items()}
    return index


def _pair(image_of: dict[str, Path], label_of: dict[str, Path]) -> list[Path]:
    """Return each image's label map: of its name, or of its name in another role."""
    spare = defaultdict(list)
    for name, path in label_of.items():
        if name not in image_of:
            spare[_ROLE_AFFIX.sub("", name)].append(path)
    partners, unpaired = [], []
    for name, path in image_of.items():
        if name in label_of:
            partners.append(label_of[name])
        elif len(matches := spare[_ROLE_AFFIX.sub("", name)]) == 1:
            partners.append(matches.pop())
        else:
            unpaired.append(path)
    if unpaired := [*unpaired, *chain(*spare.values())]:
        raise ValueError(
            "Expected one label map per image, with the same name but for a word such "
            f"as 'mask'. Found no partner for {_enumerate(unpaired)}."
        )
    return partners


def _enumerate(paths: list[Path]) -> str:
    # From both ends, so that a list of images and then label maps shows both kinds.
    names = [f"'{path}'" for path in paths]
    if len(names) > 10:
        names[5:-5] = [f"({len(names) - 10} more)"]
    return ", ".join(names)
