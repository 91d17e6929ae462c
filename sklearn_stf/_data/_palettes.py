"""Colours to ids."""

from collections.abc import Mapping, Sequence

import numpy as np

type Palette = Mapping | Sequence[Sequence[int]] | np.ndarray

NO_ID = np.iinfo(np.int32).min


def look_up_colors(colors: np.ndarray, palette: Palette) -> np.ndarray:
    """Turn colours into ids. Those that the palette lacks get `NO_ID`."""
    if not isinstance(palette, Mapping):
        palette = dict(enumerate(palette))
    ids, known = list(palette.keys()), list(palette.values())
    if ids and isinstance(ids[0], tuple):
        ids, known = known, ids
    codes, first = np.unique(_pack(_check_colors(known, "palette")), return_index=True)
    if len(codes) < len(ids) or np.asarray(ids).dtype.kind not in "iu":
        raise ValueError("palette must give each colour once, with an integer id.")

    packed = _pack(colors)
    positions = np.searchsorted(codes[:-1], packed)
    found = np.asarray(ids, np.int32)[first].take(positions)
    return np.where(codes.take(positions) == packed, found, NO_ID)


def find_void(colors: np.ndarray, void: object) -> np.ndarray:
    return _pack(colors) == _pack(_check_colors([void], "void"))


def list_colors(colors: np.ndarray) -> str:
    """Name the commonest colours, for an error message."""
    codes, counts = np.unique(_pack(colors), return_counts=True)
    commonest = codes[np.argsort(-counts, kind="stable")[:6]].tolist()
    listed = ", ".join(str(tuple(code.to_bytes(3))) for code in commonest)
    return f"{len(codes)} colour(s) [{listed}{', ...' if len(codes) > 6 else ''}]"


def _check_colors(colors: list, name: str) -> np.ndarray:
    array = np.asarray(colors)
    if array.shape[1:] != (3,) or not np.isin(array, range(256)).all():
        raise ValueError(f"{name} takes (r, g, b) integers up to 255, got {colors}.")
    return array.astype(np.uint8)


def _pack(colors: np.ndarray) -> np.ndarray:
    """Make one integer of each RGB triple."""
    red, green, blue = np.moveaxis(colors, -1, 0)
    return (red.astype(np.int32) << 8 | green) << 8 | blue
