"""Label ids: counting them, and telling what they mean."""

from collections.abc import Collection, Iterable, Sequence
from numbers import Integral

import numpy as np

from .._utils import MAX_CLASSES, Interval, StrOptions
from ._tally import count_pairs

VOID_CODES = 255, 65535  # which unsigned masks have in place of a negative id
APART = 4  # a void code lies this many times further off than other ids lie apart
CODE_DTYPES = {*map(np.dtype, ["u1", "u2", "i2", "i4", "i8"])}  # that kernels take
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


def unlabel(values: np.ndarray, where: np.ndarray | np.bool_) -> np.ndarray:
    """Return ``values`` with -1 at ``where``, in a dtype that has room for it."""
    return np.where(where, -1, as_signed(values)) if where.any() else values


def as_signed(values: np.ndarray) -> np.ndarray:
    dtype = np.int64 if values.dtype == np.uint64 else np.result_type(values, np.int8)
    return values.astype(dtype, copy=False)


def as_ids(values: np.ndarray, name: str) -> np.ndarray:
    """Return plain integers, with -1 for what is masked or NaN."""
    if isinstance(values, np.ma.MaskedArray):
        values = unlabel(values.data, values.mask)
    if values.dtype.kind == "f":  # whose no-data code may be beyond any integer
        return as_integers(np.where(values >= 0, values, -1), name)
    return values


def number_names(
    found: Iterable[str], names: Sequence[str], unlabelled: Collection[str] = ()
) -> list[int]:
    """Return the position in ``names`` of each name found."""
    ids = {name: i for i, name in enumerate(names)} | dict.fromkeys(unlabelled, -1)
    if unknown := set(found := list(found)) - ids.keys():
        raise ValueError(f"target_names lacks its classes {sorted(unknown)}.")
    return [ids[name] for name in found]


def factorize(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Return sorted ``ids``, flat ``codes`` and their ``origin``.

    The values are ``ids[codes - origin]``. Not every id need occur: close ids are their
    own codes, which spares a sort and a copy.
    """
    if values.dtype.kind in "uf" and not np.can_cast(values.dtype, np.int64):
        values = as_integers(values, name)
    values = values.ravel()
    if values.dtype.kind in "bui":
        low = int(values.min(initial=0)) if values.dtype.kind == "i" else 0
        high = int(values.max(initial=0))
        if high - low <= MAX_CLASSES:
            is_code = values.dtype in CODE_DTYPES and values.flags.aligned
            codes = values if is_code else values.astype(np.int16)
            return np.arange(low, high + 1), codes, low
    ids = np.unique(values)
    check_class_count(len(ids) - 1, name)  # one may be the ignored id
    return ids, np.searchsorted(ids, values).astype(np.uint16), 0


def count_ids(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids that occur, sorted, and their counts."""
    ids, codes, origin = factorize(values, name)
    counts = np.zeros(len(ids), np.int64)
    count_pairs(codes, codes, 0, origin, counts)
    return ids[counts > 0], counts[counts > 0]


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
    if ids.dtype.kind in "iuf" and len(ids) and ids[-1] in VOID_CODES:
        *steps, last = np.diff(np.union1d(0, ids[ids > 0]))
        if steps and last > APART * min(steps):
            code = int(ids[-1])
            raise ValueError(
                f"The label {code} is ambiguous beside the ids {list_ids(ids[:-1])}. "
                f"Pass ignore_label={code} if it marks unlabelled pixels, or "
                "ignore_label=-1 if it is a class."
            )
    return -1


def is_labelled(ids: np.ndarray, ignored: int) -> np.ndarray:
    """Tell classes from the ignored id, and from negative ones, which never are."""
    return (ids != ignored) & (ids >= 0) if ids.dtype.kind in "if" else ids != ignored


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


def list_ids(ids: np.ndarray) -> str:
    return ", ".join(map(str, ids[:6])) + (" and more" if len(ids) > 6 else "")
