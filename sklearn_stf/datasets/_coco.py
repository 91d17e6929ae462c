"""Data sets in COCO's format, listed at once and drawn on access."""

import json
import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._data import ImageSequence
from .._data._formats import check_size
from .._data._ids import compact
from .._data._labelme import BACKGROUND
from .._utils import check_result_size
from ._folders import list_paths, make_bunch


def load_coco(
    annotations: str | os.PathLike, images: str | os.PathLike | None = None
) -> Bunch:
    """Pair the images of a COCO file with label maps of its polygons and masks.

    A pixel has the category id of the smallest annotation that covers it, be that an
    object or a crowd. Other pixels are ``"_background_"``. Its id is 0 or, if a
    category of another name has that, one above the highest.

    Parameters
    ----------
    annotations : str or path-like
        The JSON file. Every annotation needs polygons or a run-length encoded mask.
    images : str or path-like, default=None
        The folder that its file names start from. None means its own.

    Returns
    -------
    Bunch
        ``data`` and ``target`` are each an :class:`~sklearn_stf.io.ImageSequence`, in
        the file's order. ``filenames`` is an array of the images' paths.
        ``target_names[i]`` is the name of id ``i``, or empty if no category has it.

    Examples
    --------
    >>> import json
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sklearn_stf.datasets import load_coco
    >>> square = [[1, 0, 3, 0, 3, 2, 1, 2]]
    >>> content = {
    ...     "images": [{"id": 7, "file_name": "a.jpg", "height": 2, "width": 4}],
    ...     "categories": [{"id": 1, "name": "cow"}],
    ...     "annotations": [{"image_id": 7, "category_id": 1, "segmentation": square}],
    ... }
    >>> with TemporaryDirectory() as folder:
    ...     Image.new("RGB", (4, 2)).save(Path(folder, "a.jpg"))
    ...     _ = Path(folder, "coco.json").write_text(json.dumps(content))
    ...     coco = load_coco(Path(folder, "coco.json"))
    >>> coco.target_names, coco.target[0].tolist()
    (['_background_', 'cow'], [[0, 1, 1, 0], [0, 1, 1, 0]])
    """
    try:
        document = json.loads(Path(annotations).read_bytes())
        painter, entries = Painter.of(document["categories"]), _group(document)
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it lacks {error}." if isinstance(error, KeyError) else error
        raise ValueError(f"Cannot read '{annotations}' as COCO: {cause}") from None
    folder = Path(images or Path(annotations).parent).resolve()
    paths = [folder / PureWindowsPath(e["file_name"]).as_posix() for e in entries]
    if absent := [path for path in paths if not path.is_file()]:
        raise FileNotFoundError(
            f"Found no {list_paths(absent)}. Pass the folder that the file names of "
            f"'{annotations}' start from as images=."
        )
    return make_bunch(paths, ImageSequence(entries, painter), painter.names)


def _group(document: dict) -> list[dict]:
    """Return the images, each with the categories and outlines of its annotations."""
    keys = "file_name", "height", "width"
    entries: dict[Any, dict] = {
        image["id"]: {key: image[key] for key in keys} | {"shapes": []}
        for image in document["images"]
    }
    if len(entries) < len(document["images"]):
        raise ValueError("two of its images have one id.")
    categories = {category["id"] for category in document["categories"]}
    for each in document["annotations"]:
        name = f"its annotation {each.get('id', '')}"
        if each["image_id"] not in entries or each["category_id"] not in categories:
            raise ValueError(f"{name} is of an image or a category that it lacks.")
        if not each.get("segmentation"):
            raise ValueError(f"{name} has no segmentation. A box labels no pixel.")
        shapes = entries[each["image_id"]]["shapes"]
        shapes.append((each["category_id"], each["segmentation"]))
    return [*entries.values()]


@dataclass(frozen=True)
class Painter:
    """Draws the annotations of an image, in one set of ids."""

    names: list[str]
    background: int

    @classmethod
    def of(cls, categories: list[dict]) -> Painter:
        named = {category["id"]: category["name"] for category in categories}
        if min(named, default=0) < 0:
            raise ValueError("a category has a negative id.")
        is_free = named.get(0, BACKGROUND).strip("_").lower() == "background"
        background = 0 if is_free else max(named) + 1
        named = {background: BACKGROUND} | named
        check_result_size(max(named), object, "a name for every id of a category")
        return cls([named.get(i, "") for i in range(max(named) + 1)], background)

    def __call__(self, entry: dict) -> np.ndarray:
        height, width = int(entry["height"]), int(entry["width"])
        try:
            check_size(height, width)
            shapes = [(i, _as_runs(each, height, width)) for i, each in entry["shapes"]]
        except Exception as error:  # pycocotools raises the base class itself
            raise ValueError(
                f"Cannot draw the annotations of '{entry['file_name']}': {error}"
            ) from error
        dtype = compact(np.array([len(self.names) - 1])).dtype
        labels = np.full(height * width, self.background, dtype)
        for category, runs in sorted(shapes, key=lambda shape: -shape[1][1::2].sum()):
            labels[(np.arange(len(runs)) % 2 == 1).repeat(runs)] = category
        return np.ascontiguousarray(labels.reshape(width, height).T)


def _as_runs(segmentation: Any, height: int, width: int) -> np.ndarray:
    """Return the lengths of the runs outside and inside, in turn, down the columns."""
    from pycocotools import mask

    if isinstance(segmentation, list):
        # pycocotools would take two points for a box.
        polygons = [points for points in segmentation if len(points) >= 6]
        if not polygons:
            return np.array([height * width])
        segmentation = mask.merge(mask.frPyObjects(polygons, height, width))
    counts = segmentation["counts"]
    if not isinstance(counts, list):
        counts = _unpack(counts.encode() if isinstance(counts, str) else counts)
    runs = np.array(counts)
    has_size = [*segmentation["size"]] == [height, width]
    if not has_size or runs.sum() != height * width or runs.min() < 0:
        raise ValueError(f"a mask is damaged, or not of its {height} x {width} pixels.")
    return runs


def _unpack(text: bytes) -> list[int]:
    """Read compressed runs. ``mask.decode`` gives stale memory where they fall short.

    Each is a signed number in groups of five bits, to add to the run before the last.
    """
    runs: list[int] = []
    value = shift = 0
    for code in text:
        bits = code - ord("0")
        value, shift = value | (bits & 0x1F) << shift, shift + 5
        if not bits & 0x20:  # the last group
            value -= (bits & 0x10) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
