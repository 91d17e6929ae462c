"""The shapes of a labelme file, drawn as labelme itself exports them."""

import json
import math
import os
from base64 import b64decode
from collections.abc import Iterable, Sequence
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np

from ._formats import check_size
from ._ids import number_names

BACKGROUND, IGNORE = "_background_", "__ignore__"
LINE_WIDTH, POINT_RADIUS = 10, 5  # pixels


def load_labelme(path: str | os.PathLike) -> dict | None:
    """Return the content of a JSON file, or None if it is not labelme's."""
    document = json.loads(Path(path).read_bytes())
    return document if isinstance(document, dict) and "shapes" in document else None


def is_labelme(path: Path) -> bool:
    """Tell labelme's files, even if they are damaged, from other JSON."""
    return path.suffix.lower() == ".json" and _find_names(path) is not None


def collect_names(paths: Iterable[Path]) -> list[str]:
    """Return the background, then the sorted classes of any labelme files."""
    found = {name for path in paths for name in _find_names(path) or ()}
    return [BACKGROUND, *sorted(found - {BACKGROUND, IGNORE})]


def _find_names(path: Path) -> set[str] | None:
    status = path.stat()
    return _read_names(path.absolute(), (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=2**16)  # every file of a folder asks for those of all the others
def _read_names(path: Path, version: object) -> set[str] | None:
    try:
        if (document := load_labelme(path)) is None:
            return None
        return {str(shape["label"]) for shape in document["shapes"]}
    except ValueError, KeyError, TypeError:  # reported when that file is drawn
        return set()


def draw_labelme(document: dict, names: Sequence[str]) -> np.ndarray:
    """Return the id of each pixel's last shape."""
    from PIL import Image, ImageDraw

    height, width = document["imageHeight"], document["imageWidth"]
    check_size(height, width)
    shapes = document["shapes"]
    labels = [str(shape["label"]) for shape in shapes]
    ids = number_names(labels, names, unlabelled=[IGNORE])
    undrawn = list(names).index(BACKGROUND) if BACKGROUND in names else -1
    canvas = Image.new("I", (width, height), undrawn)
    draw = ImageDraw.Draw(canvas)
    for shape, fill in zip(shapes, ids, strict=True):
        points = [tuple(point) for point in shape["points"]]
        match shape.get("shape_type") or "polygon", points:
            case "polygon" | "oriented_rectangle", [_, _, _, *_]:
                draw.polygon(points, fill, outline=fill)
            case "rectangle", [_, _, *_]:
                draw.rectangle([*np.min(points, 0), *np.max(points, 0)], fill)
            case "circle", [centre, edge]:
                draw.circle(centre, math.dist(centre, edge), fill, outline=fill)
            case "line" | "linestrip", [_, *_]:
                draw.line(points, fill, LINE_WIDTH)
            case "point" | "points", [_, *_]:
                for point in points:
                    draw.circle(point, POINT_RADIUS, fill, outline=fill)
            case "mask", [(left, top), _]:
                stencil = np.asarray(Image.open(BytesIO(b64decode(shape["mask"])))) > 0
                canvas.paste(fill, (int(left), int(top)), Image.fromarray(stencil))
            case kind, _:
                raise ValueError(
                    f"its shape {shape['label']!r} cannot be drawn: it is a {kind!r} "
                    f"of {len(points)} point(s)."
                )
    return np.array(canvas)
