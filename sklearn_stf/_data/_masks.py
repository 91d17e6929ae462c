"""What a file means as a label map."""

import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._formats import MAX_COLORS, NAME_SLICES, SUFFIXES, Raster, decode, is_grey
from ._geodata import VECTOR_SUFFIXES, burn, is_georeferenced, warp_labels
from ._ids import as_ids, as_signed, compact, count_ids, unlabel
from ._labelme import collect_names, draw_labelme, load_labelme
from ._palettes import NO_ID, Palette, find_void, list_colors, look_up_colors
from ._readers import as_displayed

type Void = int | Sequence[int]

LABEL_SUFFIXES = SUFFIXES | VECTOR_SUFFIXES | {".json"}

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
    path: str | os.PathLike,
    palette: Palette | None = None,
    void: Void | None = None,
    *,
    like: str | os.PathLike | None = None,
    column: str | None = None,
    target_names: Sequence[str] | None = None,
) -> np.ndarray:
    """Read a label map from a mask, a labelme file or vector geodata.

    A mask is turned upright by its own EXIF tag, as `read_image` turns photos. Its
    no-data and transparent pixels are unlabelled. The :ref:`user guide <annotations>`
    tells how shapes are drawn.

    Parameters
    ----------
    path : str or path-like
        A lossless image or ``.npy`` file of ids, palette indices or, given ``palette``,
        colours; labelme's JSON; or a shapefile, GeoJSON, GeoPackage or FlatGeobuf.
    palette : array-like of shape (n_classes, 3) or dict, default=None
        The RGB colour of each class in the order of their ids, or a dict
        ``{(r, g, b): id}`` or ``{id: (r, g, b)}``. Any other colour is an error.
    void : int or (r, g, b), default=None
        The id, palette index or colour of unlabelled pixels.
    like : str or path-like, default=None
        The georeferenced image on whose grid to put vector geodata or a georeferenced
        mask, reprojected if need be. It needs the extra ``geo``.
    column : str, default=None
        The attribute of vector geodata that holds the class, as an id or a name. It may
        be left out if there is no other.
    target_names : list of str, default=None
        The name of each id, for files that name their classes. By default they are the
        sorted names in ``column``, or ``"_background_"`` and then the sorted names in
        all labelme files of the folder.

    Returns
    -------
    ndarray of shape (height, width) or (depth, height, width)
        Integer ids, with -1 for unlabelled pixels. It may be read-only.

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
    return MaskReader(palette, void, like, column, target_names)(path)


@dataclass(eq=False)
class MaskReader:
    """`read_labels` for a set of files, whose own palettes and names must agree."""

    palette: Palette | None = None
    void: Void | None = None
    like: str | os.PathLike | None = None
    column: str | None = None
    target_names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self._colors: dict[int, tuple[list[int], str | os.PathLike]] = {}
        self._folders: dict[Path, list[str]] = {}

    def __reduce__(self) -> tuple:
        return MaskReader, astuple(self)  # what it has read is no state

    @property
    def names(self) -> Sequence[str] | None:
        """The names of the ids, if they were given or the files so far had any."""
        found = next(iter(self._folders.values()), None)
        return found if self.target_names is None else self.target_names

    def __call__(self, path: str | os.PathLike | None) -> Any:
        if path is None:  # an image without labels
            return None
        is_drawn = Path(path).suffix.lower() in LABEL_SUFFIXES - SUFFIXES
        raster = None if is_drawn else decode(path)
        if raster and raster.is_bare and raster.pixels.shape[2] > MAX_COLORS:
            raster = raster.as_volume()
        try:
            is_color = _is_color(self.void)
            if not (is_color or isinstance(self.void, int | np.integer | None)):
                raise ValueError(
                    f"void must be an integer or one RGB colour, got {self.void!r}."
                )
            if raster is not None:
                return self._read_mask(path, raster)
            if is_color or self.palette is not None:
                raise ValueError("it holds shapes, which have no colours.")
            ids = self._draw(Path(path))
            return as_signed(unlabel(ids, ids == self.void))
        except (ValueError, KeyError, TypeError) as error:  # the last two of odd JSON
            cause = f"it lacks {error}." if isinstance(error, KeyError) else error
            raise ValueError(f"Cannot read '{path}' as labels: {cause}") from None

    def _draw(self, path: Path) -> np.ndarray:
        path.stat()  # or GDAL would report a missing file in a class of its own
        if path.suffix.lower() == ".json" and (document := load_labelme(path)):
            return compact(draw_labelme(document, self._name_classes(path)))
        if self.like is None:
            raise ValueError(
                "it is no mask or labelme file. For geodata, call read_labels with "
                "like=, the image to put it on. For COCO, see datasets.load_coco."
            )
        return burn(path, self.like, self.column, self.target_names)

    def _name_classes(self, path: Path) -> Sequence[str]:
        if self.target_names is not None:
            return self.target_names
        if (folder := path.parent) not in self._folders:
            self._folders[folder] = collect_names(folder.glob("*.[jJ][sS][oO][nN]"))
        if (names := self._folders[folder]) != self.names:
            raise ValueError(
                f"its folder has the classes {names}, and another {self.names}. Pass "
                "target_names= to read_labels or load_segmentation_folder."
            )
        return names

    def _read_mask(self, path: str | os.PathLike, raster: Raster) -> np.ndarray:
        void, is_void = self.void, _find_blank(raster)
        if self.palette is None:
            ids = _stored_ids(raster, is_void)
            if raster.colormap is not None and not raster.is_measured:
                self._compare(ids, raster.colormap, path)
        else:
            ids = unlabel(look_up_colors(_as_colors(raster), self.palette), is_void)
        if void is not None:  # also in a file that has none, or -1 would wrap in it
            ids = as_signed(ids)
        if _is_color(void):
            ids = unlabel(ids, find_void(_as_colors(raster), void))
        elif void is not None:
            ids = unlabel(ids, ids == void)
            if self.palette is not None and raster.pixels.shape[-1] == 1:
                # A file's void index, usually 255, has a colour that is no class's.
                ids = unlabel(ids, (ids == NO_ID) & (raster.pixels[..., 0] == void))
        if self.palette is not None and (unknown := ids == NO_ID).any():
            raise ValueError(
                f"it holds {list_colors(_as_colors(raster)[unknown])} that the palette "
                f"lacks. {_LOSSY if raster.is_lossy else _UNKNOWN}"
            )
        if self.like is not None and is_georeferenced(path):
            return warp_labels(ids, path, self.like)
        return ids

    def _compare(
        self, indices: np.ndarray, colormap: np.ndarray, path: str | os.PathLike
    ) -> None:
        found = count_ids(indices, "it")[0]
        for index in found[found >= 0].tolist():
            color = colormap[index].tolist()
            known, other = self._colors.setdefault(index, (color, path))
            if known != color:
                raise ValueError(
                    f"its index {index} has the colour {tuple(color)}, and that of "
                    f"'{other}' {tuple(known)}. Each file numbers its own colours. "
                    f"{_PASS_PALETTE}"
                )


def _is_color(void: Any) -> bool:
    return np.ndim(void) == 1


def _find_blank(raster: Raster) -> np.ndarray:
    """Return where the file has no label. Red keeps its meaning if no-data is 0."""
    blanks = [each for each in (raster.gaps, raster.transparent) if each is not None]
    return np.any([each.all(axis=-1) for each in blanks], axis=0)


def _stored_ids(raster: Raster, is_void: np.ndarray) -> np.ndarray:
    if raster.is_lossy:
        raise ValueError(f"it holds {list_colors(_as_colors(raster))}. {_LOSSY}")
    if (n := raster.pixels.shape[-1]) > 1 and not is_grey(raster.pixels[~is_void]):
        if n != 3:
            raise ValueError(f"it has {n} bands, not one channel of ids. {NAME_SLICES}")
        colors = list_colors(_as_colors(raster))
        raise ValueError(f"it holds {colors} instead of ids. {_PASS_PALETTE}")
    ids = as_ids(unlabel(raster.pixels[..., 0], is_void), "it")
    return ids.astype(np.uint8) if ids.dtype == bool else ids


def _as_colors(raster: Raster) -> np.ndarray:
    picture = as_displayed(raster)
    if picture.dtype != np.uint8 or picture.shape[-1] not in (1, 3):
        raise ValueError(
            "expected one channel of ids and no palette, or 8-bit RGB colours, got "
            f"{picture.dtype} of shape {picture.shape}."
        )
    return np.broadcast_to(picture, (*picture.shape[:-1], 3))
