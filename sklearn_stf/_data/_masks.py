"""What a decoded file means as a label map."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ._decoders import Raster, decode, is_grey
from ._ids import as_integers, count_ids
from ._readers import as_picture

Palette: TypeAlias = Mapping | Sequence[Sequence[int]] | np.ndarray
Void: TypeAlias = int | Sequence[int]

_NO_ID = np.iinfo(np.int32).min
_LOSSY = (
    "Lossy compression, such as JPEG's, smears a mask's colours: export the original "
    "as PNG."
)
_PASS_PALETTE = (
    "Pass palette= to read_labels or load_segmentation_folder to say which class each "
    "colour is."
)
_UNKNOWN = (
    "Add them to palette or give one as void. Many rare colours mean that the mask "
    "was once saved as JPEG, anti-aliased or resized with interpolation."
)


def read_labels(
    path: str | os.PathLike, palette: Palette | None = None, void: Void | None = None
) -> np.ndarray:
    """Read a label map, upright by its own EXIF tag, as `read_image` reads photos.

    Parameters
    ----------
    path : str or path-like
        A lossless file of ids, palette indices or, given ``palette``, colours.
    palette : array-like of shape (n_classes, 3) or dict, default=None
        The RGB colour of each class in the order of their ids, or a dict
        ``{(r, g, b): id}`` or ``{id: (r, g, b)}``. Any other colour is an error.
    void : int or (r, g, b), default=None
        The id, palette index or colour of unlabelled pixels.

    Returns
    -------
    ndarray of shape (height, width)
        Integer ids, with -1 for ``void``. It may be read-only.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from PIL import Image
    >>> from sklearn_stf.io import read_labels
    >>> red, green, black = (128, 0, 0), (0, 128, 0), (0, 0, 0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.fromarray(np.uint8([[green, red, black]])).save(f"{folder}/mask.png")
    ...     read_labels(f"{folder}/mask.png", palette=[red, green], void=black).tolist()
    [[1, 0, -1]]
    """
    return MaskReader(palette, void)(path)


class MaskReader:
    """`read_labels` for a set of files, whose own palettes must agree."""

    def __init__(self, palette: Palette | None = None, void: Void | None = None):
        self.palette, self.void = palette, void
        self._seen: dict[int, tuple[list[int], str | os.PathLike]] = {}

    def __reduce__(self) -> tuple:
        return MaskReader, (self.palette, self.void)  # what it has read is no state

    def __call__(self, path: str | os.PathLike) -> np.ndarray:
        raster = decode(path)
        try:
            _check_transparency(raster)
            if self.palette is None and raster.colormap is not None:
                self._compare(raster.pixels, raster.colormap, path)
            return _as_labels(raster, self.palette, self.void)
        except ValueError as error:
            raise ValueError(f"Cannot read '{path}' as labels: {error}") from None

    def _compare(
        self, indices: np.ndarray, colormap: np.ndarray, path: str | os.PathLike
    ) -> None:
        for index in count_ids(indices, "it")[0].tolist():
            color = colormap[index].tolist()
            known, other = self._seen.setdefault(index, (color, path))
            if known != color:
                raise ValueError(
                    f"its index {index} has the colour {tuple(color)}, and that of "
                    f"'{other}' {tuple(known)}. Each file numbers its own colours. "
                    f"{_PASS_PALETTE}"
                )


def _check_transparency(raster: Raster) -> None:
    """Refuse a mask that only its alpha channel tells from its background."""
    if raster.alpha is None or (painted := raster.alpha > 0).all():
        return
    values = raster.pixels if raster.pixels.ndim == 2 else _pack(raster.pixels[..., :3])
    if np.isin(np.unique(values[~painted]), values[painted]).any():
        raise ValueError(
            "its transparent pixels have the same colour as some painted ones. Flatten "
            "it onto a colour that no class has, and give that as void."
        )


def _as_labels(
    raster: Raster, palette: Palette | None, void: Void | None
) -> np.ndarray:
    is_color = void is not None and np.ndim(void) == 1
    if not (is_color or isinstance(void, int | np.integer | None)):
        raise ValueError(f"void must be an integer or one RGB colour, got {void!r}.")
    if palette is None:
        ids = _stored_ids(raster)
        if void is None:
            return ids
        ids = ids.astype(np.result_type(ids, np.int8) if ids.itemsize < 8 else np.int64)
    else:
        ids = _look_up(raster, palette)

    if is_color:
        ids[_pack(_as_colors(raster)) == _pack(_check_colors([void], "void"))] = -1
    elif void is not None:
        ids[ids == void] = -1
        if palette is not None and raster.pixels.ndim == 2:
            # A file's void index, usually 255, has a colour that is no class's.
            ids[(ids == _NO_ID) & (raster.pixels == void)] = -1
    if palette is not None and (unknown := ids == _NO_ID).any():
        raise ValueError(
            f"it holds {_list_colors(_as_colors(raster)[unknown])} that the palette "
            f"lacks. {_LOSSY if raster.lossy else _UNKNOWN}"
        )
    return ids


def _stored_ids(raster: Raster) -> np.ndarray:
    ids = raster.pixels
    if raster.lossy:
        raise ValueError(f"it holds {_list_colors(_as_colors(raster))}. {_LOSSY}")
    if ids.ndim == 3:
        if not is_grey(ids):
            colors = _list_colors(_as_colors(raster))
            raise ValueError(f"it holds {colors} instead of ids. {_PASS_PALETTE}")
        ids = ids[..., 0]
    if ids.dtype.kind == "f":
        return as_integers(ids, "it")
    return ids.astype(np.uint8) if ids.dtype == bool else ids


def _look_up(raster: Raster, palette: Palette) -> np.ndarray:
    """Turn colours into ids. Those that the palette lacks get `_NO_ID`."""
    if not isinstance(palette, Mapping):
        palette = dict(enumerate(palette))
    ids, known = list(palette.keys()), list(palette.values())
    if ids and isinstance(ids[0], tuple):
        ids, known = known, ids
    codes, first = np.unique(_pack(_check_colors(known, "palette")), return_index=True)
    if len(codes) < len(ids) or np.asarray(ids).dtype.kind not in "iu":
        raise ValueError("palette must give each colour once, with an integer id.")

    packed = _pack(_as_colors(raster))
    positions = np.searchsorted(codes[:-1], packed)
    found = np.asarray(ids, np.int32)[first].take(positions)
    return np.where(codes.take(positions) == packed, found, _NO_ID)


def _as_colors(raster: Raster) -> np.ndarray:
    picture = as_picture(raster)
    if picture.dtype != np.uint8 or picture.shape[2:] not in [(), (3,)]:
        raise ValueError(
            "expected one channel of ids and no palette, or 8-bit RGB colours, got "
            f"{picture.dtype} of shape {picture.shape}."
        )
    return np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3))


def _check_colors(colors: list, name: str) -> np.ndarray:
    array = np.asarray(colors)
    if array.shape[1:] != (3,) or not np.isin(array, range(256)).all():
        raise ValueError(f"{name} takes (r, g, b) integers up to 255, got {colors}.")
    return array.astype(np.uint8)


def _pack(colors: np.ndarray) -> np.ndarray:
    """Make one integer of each RGB triple."""
    red, green, blue = np.moveaxis(colors, -1, 0)
    return (red.astype(np.int32) << 8 | green) << 8 | blue


def _list_colors(colors: np.ndarray) -> str:
    """Name the commonest colours, for an error message."""
    codes, counts = np.unique(_pack(colors), return_counts=True)
    commonest = codes[np.argsort(-counts, kind="stable")[:6]].tolist()
    listed = ", ".join(str(tuple(code.to_bytes(3))) for code in commonest)
    return f"{len(codes)} colour(s) [{listed}{', ...' if len(codes) > 6 else ''}]"
