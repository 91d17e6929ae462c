"""Data sets from folders of files, listed at once and read on access."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from .._data import SUFFIXES, ImageSequence
from .._data._labelme import collect_names, is_labelme
from .._data._masks import MaskReader, Void
from .._data._pairing import find_owners
from .._data._palettes import Palette

# What systems, editors and authors leave beside images. Anything else may be a
# picture in a format that we lack, and must not vanish from the data.
_HIDDEN = re.compile(r"\..*|__MACOSX|@eaDir")
_NOT_DATA = re.compile(
    r"LICEN[CS]E|README|Icon\r|.*:Zone\.Identifier"
    r"|.*\.(aae|csv|db|ini|json|md|txt|xml|xmp|ya?ml)"
    r"|.*\.(aux|cpg|dbf|msk|ovr|prj|qmd|qml|rpb|rrd|wld|[bgjpt].w|(bmp|gif|jpe?g|png|tiff?)w)",
    re.IGNORECASE,
)


def load_segmentation_folder(
    images: str | os.PathLike,
    labels: str | os.PathLike | None = None,
    palette: Palette | None = None,
    void: Void | None = None,
    *,
    target_names: Sequence[str] | None = None,
) -> Bunch:
    """Pair a folder of images with their masks or labelme files, by file name.

    The map of ``cow.jpg`` is ``cow.png`` or has a suffix, such as ``cow_GT.bmp`` or
    ``cow-mask.tif``. Words for the role may also differ, as in ``img_1`` and
    ``mask_1``. Sub-folders must match too. Hidden files, notes such as ``.txt`` and
    sidecars such as ``.prj`` are ignored. Any other unpaired file is an error, except
    for an image that labelme has saved nothing for, which has no labels.

    Parameters
    ----------
    images : str or path-like
        The folder of images.
    labels : str or path-like, default=None
        The folder of masks, or of labelme's JSON files. None means that the latter lie
        beside the images.
    palette : array-like of shape (n_classes, 3) or dict, default=None
        The colour of each class, as in :func:`~sklearn_stf.io.read_labels`.
    void : int or (r, g, b), default=None
        The id or colour of unlabelled pixels, which become -1.
    target_names : list of str, default=None
        The name of each id in labelme files. None means ``"_background_"`` and then
        their sorted names. For a test set, pass those of the training set.

    Returns
    -------
    Bunch
        ``data`` and ``target`` are each an :class:`~sklearn_stf.io.ImageSequence`,
        sorted by image name. ``filenames`` is an array of the images' paths. For
        labelme files, ``target_names[i]`` is the name of id ``i``.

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
    root, other = Path(images).resolve(), Path(labels or images).resolve()
    image_of = _index(_list_images(root), root)
    is_nested = root.is_relative_to(other) or other.is_relative_to(root)
    # Masks may have the files that they were drawn from beside them.
    has_masks = not is_nested and any(map(_is_data, _walk(other)))
    drawings = [] if has_masks else [*filter(is_labelme, _walk(other))]
    if is_nested and not drawings:
        raise ValueError(
            f"Expected two separate folders, or labelme files in '{other}'. For images "
            "and masks that share a folder, pass two lists of paths to the estimator."
        )
    if drawings and target_names is None:
        target_names = collect_names(drawings)
    label_of = _index(drawings or _list_images(other), other)
    partners = _pair(image_of, label_of, is_partial=bool(drawings))
    maps = ImageSequence(partners, MaskReader(palette, void, target_names=target_names))
    return make_bunch([*image_of.values()], maps, target_names)


def load_place_folder(root: str | os.PathLike) -> Bunch:
    """List photos that are sorted into one sub-folder per place, or a route's frames.

    Hidden files, ``Thumbs.db`` and notes such as ``.txt`` or ``.csv`` are ignored.

    Parameters
    ----------
    root : str or path-like
        The folder that holds the places' folders, or else the frames themselves.

    Returns
    -------
    Bunch
        ``data`` is an :class:`~sklearn_stf.io.ImageSequence`, sorted by path.
        ``target`` is an array of the sub-folders' names, and ``filenames`` one of the
        photos' paths, from which to make the groups of a cross-validation. Frames are
        in natural order, ``9.jpg`` before ``10.jpg``, and ``target`` counts from 0.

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
    loose = [path for path in paths if path.parent == root]
    if loose == paths:
        return make_bunch(sorted(paths, key=_natural_key), np.arange(len(paths)))
    if loose:
        raise ValueError(
            f"Expected a sub-folder per place. Found no place for {list_paths(loose)}."
        )
    places = [_name(path, root).split("/")[0] for path in paths]
    return make_bunch(paths, np.array(places))


def make_bunch(
    paths: list[Path],
    target: ImageSequence | np.ndarray,
    target_names: Sequence[str] | None = None,
) -> Bunch:
    filenames = np.array([str(path) for path in paths])
    bunch = Bunch(data=ImageSequence(paths), target=target, filenames=filenames)
    if target_names is not None:
        bunch.target_names = list(target_names)
    return bunch


def _walk(folder: Path) -> Iterable[Path]:
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if not _HIDDEN.fullmatch(path.name):
            yield from _walk(path) if path.is_dir() else [path]


def _is_data(path: Path) -> bool:
    return not _NOT_DATA.fullmatch(path.name)


def _list_images(folder: Path) -> list[Path]:
    paths = [*filter(_is_data, _walk(folder))]
    if not paths:
        raise ValueError(f"Found no image in '{folder}'.")
    if others := [path for path in paths if path.suffix.lower() not in SUFFIXES]:
        raise ValueError(
            f"Expected images ({', '.join(sorted(SUFFIXES))}). Convert or move "
            f"{list_paths(others)}."
        )
    return paths


def _name(path: Path, folder: Path) -> str:
    """Name a file within its folder. macOS spells accents in decomposed form."""
    return unicodedata.normalize("NFC", path.relative_to(folder).as_posix())


def _natural_key(path: Path) -> list[str | Decimal]:
    """Compare numbers by value, and time stamps such as ``12.25`` and ``12.5`` too."""
    parts = re.split(r"(\d+(?:\.\d+)?)", path.stem.casefold())
    return [Decimal(part) if i % 2 else part for i, part in enumerate(parts)]


def _index(paths: list[Path], folder: Path) -> dict[str, Path]:
    """Key files by their names, without the suffix of their format."""
    return _key([_name(path.with_suffix(""), folder) for path in paths], paths)


def _key(names: Iterable[str], paths: Iterable[Path]) -> dict[str, Path]:
    index: dict[str, Path] = {}
    for name, path in zip(names, paths, strict=True):
        if index.setdefault(name, path) != path:
            raise ValueError(
                f"Expected one file for {name!r}, got '{index[name]}' and '{path}'."
            )
    return index


def _pair(
    image_of: dict[str, Path], label_of: dict[str, Path], is_partial: bool
) -> list[Path | None]:
    """Return each image's label file, which it may lack if labels are partial."""
    found = find_owners([*image_of], label_of)
    owners = dict(zip(label_of.values(), found, strict=True))
    owned = {path: name for path, name in owners.items() if name is not None}
    partners = _key(owned.values(), owned)
    lone = [] if is_partial else [image_of[n] for n in image_of if n not in partners]
    if lone := lone + [path for path in owners if path not in owned]:
        raise ValueError(
            "Expected one label map per image, with the same name but for a word such "
            f"as 'mask'. Found no partner for {list_paths(lone)}."
        )
    return [partners.get(name) for name in image_of]


def list_paths(paths: list[Path]) -> str:
    # From both ends, so that a list of images and then label maps shows both kinds.
    names = [f"'{path}'" for path in paths]
    if len(names) > 10:
        names[5:-5] = [f"({len(names) - 10} more)"]
    return ", ".join(names)
