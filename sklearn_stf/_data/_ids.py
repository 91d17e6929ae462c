"""Label ids: counting them, and telling what they mean."""

import warnings
from numbers import Integral

import numpy as np

from .._utils import MAX_CLASSES, Interval, StrOptions
from ._tally import count_pairs

MIN_SPECK_IDS = 8  # fewer stray ids may be rare classes; a smear leaves dozens
MOSTLY = 0.6  # of a smear's ids are specks; with more of its pixels, it is just noise
CLUSTERING = 1 / 4  # of the way from chance to always, that its specks touch each other
NEAR_WHITE = 240  # a smeared 255 leaves values above this, and lists of classes do not
CANVAS_SHARE = 0.8  # of the pixels, that scribbles leave unpainted at least
IGNORE_LABEL = [
    StrOptions({"auto"}),
    Interval(Integral, -(2**63), 2**63, closed="left"),
]


def as_integers(values: np.ndarray, name: str) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    if np.any(wrong := integers != values):
        raise ValueError(
            f"Expected whole numbers as labels, but {name} holds "
            f"{values[wrong][0]}. Resize label maps with nearest-neighbour "
            "interpolation, and mark unlabelled pixels with -1."
        )
    return integers


def factorize(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return sorted ``ids`` and small ``codes``, with ``ids[codes]`` the values.

    The codes are flat. Not every id need occur: close ids are merely shifted, which
    spares a sort.
    """
    if values.dtype.kind in "uf" and not np.can_cast(values.dtype, np.int64):
        values = as_integers(values, name)
    values = values.ravel()
    if values.dtype == np.uint8:
        return np.arange(int(values.max(initial=0)) + 1), values
    if values.dtype.kind in "bui":
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        if high - low <= MAX_CLASSES:
            codes = values.astype(np.uint16)
            codes += -low  # wraps around for negative ids
            return np.arange(low, high + 1), codes
    ids = np.unique(values)
    check_class_count(len(ids) - 1, name)  # one may be the ignored id
    return ids, np.searchsorted(ids, values).astype(np.uint16)


def count_ids(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids that occur, sorted, and their counts."""
    ids, codes = factorize(values, name)
    counts = np.zeros(len(ids), np.int64)
    count_pairs(codes, codes, 0, counts)
    return ids[counts > 0], counts[counts > 0]


def check_unsmeared(values: np.ndarray, name: str) -> None:
    """Refuse a map that is speckled both across and down, as JPEG leaves borders."""
    if len(specks := _find_specks(values, name)) and len(_find_specks(values.T, name)):
        raise ValueError(
            f"Expected regions of equal ids, but {len(specks)} of the ids of {name} "
            f"({_list(specks)}) are specks along borders. It looks smeared by JPEG "
            "compression or by resizing. Use the original, saved as PNG, or pass "
            "ignore_label=-1 if they are all classes."
        )


def _find_specks(values: np.ndarray, name: str) -> np.ndarray:
    """Return the ids that are specks along rows, if most are, and beside each other.

    Thin or single-pixel labels lie beside the background, and labels in no order
    beside anything.
    """
    ids, codes = factorize(values, name)
    if len(ids) > 256:
        return ids[:0]
    pairs = np.zeros((len(ids), len(ids)), np.int64)
    count_pairs(codes[:-1], codes[1:], len(ids), pairs.reshape(-1))
    counts, repeats = pairs.sum(axis=1), pairs.diagonal()
    specks = np.flatnonzero(2 * repeats < counts)
    if len(specks) < max(MIN_SPECK_IDS, MOSTLY * len(counts.nonzero()[0])):
        return ids[:0]
    n_specks = counts[specks].sum()
    by_chance = n_specks / len(codes)
    together = (pairs[np.ix_(specks, specks)].sum() - repeats[specks].sum()) / n_specks
    excess = (together - by_chance) / max(1 - by_chance, 1e-9)
    is_smear = by_chance < MOSTLY and excess > CLUSTERING
    return ids[specks] if is_smear else ids[:0]


def check_class_count(n_classes: int, name: str) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The limit is {MAX_CLASSES} classes, but {name} has more, about "
            f"{n_classes}. It looks like an instance mask, with one id per object, or "
            "like an image. Give all objects of a kind one id, such as mask > 0."
        )


def resolve_ignored(ids: np.ndarray, ignore_label: int | str) -> int:
    """Return the id of unlabelled pixels, given the sorted ids that occur."""
    if ignore_label != "auto":
        return int(ignore_label)
    if ids.dtype.kind in "iuf" and 255 in ids and 254 not in ids:
        small = ids[(ids >= 0) & (ids < 255)]
        if np.any(np.diff(small) == 1):
            raise ValueError(
                f"The label 255 is ambiguous beside the ids {_list(small)}. Pass "
                "ignore_label=255 if it marks unlabelled pixels, or ignore_label=-1 "
                "if it is a class."
            )
    return -1


def check_plausible(
    ids: np.ndarray, counts: np.ndarray, ignore_label: int | str
) -> None:
    """Object to training maps whose ids probably do not mean what they say."""
    commonest = set(ids[np.argsort(counts)[-2:]])
    between = ids[(ids > 0) & (ids < 255)]
    if (
        commonest == {0, 255}
        and ignore_label not in (0, 255)
        and len(between) >= MIN_SPECK_IDS
        and between[-1] >= NEAR_WHITE
    ):
        raise ValueError(
            f"The label maps are mostly 0 and 255, with {len(between)} rarer values "
            f"between them ({_list(between)}). They look like binary masks smeared by "
            "JPEG compression or by resizing. Use the originals, or mask > 127."
        )
    share = counts[0] / counts.sum()
    if ignore_label == "auto" and ids[0] == 0 and len(ids) > 2 and share > CANVAS_SHARE:
        warnings.warn(
            f"The label 0 covers {share:.0%} of the pixels and is learned as a class. "
            "Pass ignore_label=0 if it is unpainted canvas, or ignore_label=-1 if it "
            "is a class.",
            stacklevel=2,
        )
    if ignore_label == 255 and ids[0] == -1 and 255 not in ids:
        warnings.warn(
            "No pixel has ignore_label=255, and -1 is learned as a class. Pass "
            "ignore_label=-1 if void pixels were read as -1.",
            stacklevel=2,
        )


def compact(ids: np.ndarray) -> np.ndarray:
    """Return integer ids in the smallest dtype that holds them."""
    low, high = int(ids.min()), int(ids.max())
    for dtype in (np.uint8, np.int8, np.uint16, np.int16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return ids.astype(dtype)
    return ids


def blank_label(classes: np.ndarray, ignored: int) -> np.ndarray:
    """Return ``ignored`` in the smallest dtype that also holds any integer classes."""
    ids = classes.astype(np.int64) if classes.dtype.kind in "buif" else [0]
    return compact(np.append(ids, ignored))[-1]


def _list(ids: np.ndarray) -> str:
    return ", ".join(map(str, ids[:6])) + (" and more" if len(ids) > 6 else "")
