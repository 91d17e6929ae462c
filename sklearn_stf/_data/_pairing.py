"""Which label file belongs to which image, by their names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from math import inf
from pathlib import Path

from ._formats import read_geotags

# The separator before a suffix such as "_GT". Before a digit it is part of the name.
_SUFFIX_START = re.compile(r"[-_. ]+(?=[^\W\d_])")
# Only words for a file's role may differ otherwise: "day_1" is not "night_1".
_ROLE = (
    "(?:im|img|image|photo|raw|gt|label|lbl|manual|mask|seg|segmentation|annotation)s?"
)
_ROLE_AFFIX = re.compile(
    rf"(?<![^/])(?:{_ROLE}(?:[-_. ]+|(?=\d)))+|[-_. ]+{_ROLE}$", re.IGNORECASE
)
_ROLE_ENDING = re.compile(rf"[-_. ]+{_ROLE}[^/]*", re.IGNORECASE)
_CHANNEL = "_0000"  # with which nnU-Net ends an image of one channel
_TOKEN = re.compile(r"\d+|[^\W\d_]+")


def find_owners(images: Sequence[str], labels: Iterable[str]) -> list[str | None]:
    """Return the name of each label file's image, or None if no one image is."""
    names, ending = set(images), _shared_ending(images)
    owners = {
        label: next((stem for stem, _ in _splits(label) if stem in names), None)
        for label in labels
    }
    by_role = defaultdict(list)
    for name in (spare := names - set(owners.values())):
        by_role[_ROLE_AFFIX.sub("", name)].append(name)

    def find_in_another_role(label: str) -> str | None:
        matches = by_role[_ROLE_AFFIX.sub("", label)] or [
            stem + ending
            for stem, rest in _splits(label)
            if stem + ending in spare and (not rest or _ROLE_ENDING.fullmatch(rest))
        ]
        return matches[0] if len(matches) == 1 else None

    return [owner or find_in_another_role(label) for label, owner in owners.items()]


def _splits(name: str) -> list[tuple[str, str]]:
    """Return each way to take a suffix off a name, the shortest first."""
    cuts = [*(match.start() for match in _SUFFIX_START.finditer(name)), len(name)]
    return [(name[:cut], name[cut:]) for cut in reversed(cuts)]


def _shared_ending(names: Sequence[str]) -> str:
    """Return the longest suffix that all names have, as ``1_sat`` and ``2_sat``."""
    endings = ["", _CHANNEL, *(rest for _, rest in _splits(names[0])[1:])]
    return max((e for e in endings if all(n.endswith(e) for n in names)), key=len)


def check_pairs(images: Sequence[str | None], labels: Sequence[str | None]) -> None:
    """Refuse two lists of files whose names, or places on a map, pair otherwise."""
    uses = Counter(labels)  # a mask that serves several images is named after none
    pairs = [(a, b) for a, b in zip(images, labels, strict=True) if a and b]
    for image, label in pairs:
        _check_place(image, label)
    if len(pairs := [pair for pair in pairs if uses[pair[1]] == 1]) < 2:
        return
    own, theirs = map(_distinguish, zip(*pairs, strict=True))
    known = set(own)
    if 2 * sum(key in known for key in theirs) < len(pairs):
        return  # the names do not correspond
    for (image, label), key, other in zip(pairs, own, theirs, strict=True):
        # One name may have a further number, as a corrected "5_mask_v2" does.
        shorter, longer = sorted([_numbers(key), _numbers(other)], key=len)
        if key != other and (other in known or shorter != longer[: len(shorter)]):
            raise ValueError(
                f"The files look paired wrongly: '{image}' has the labels '{label}'. "
                "Sorting two lists can put them in different orders: pair them with "
                "load_segmentation_folder. If they are right, pass arrays of labels."
            )


def _distinguish(paths: Sequence[str]) -> list[tuple[str | int, ...]]:
    """Return the words and numbers of each path that tell it from the others."""
    names = [
        [int(t) if t.isdecimal() else t for t in _TOKEN.findall(stem.lower())]
        for stem, _ in map(os.path.splitext, paths)
    ]
    for _ in "start", "end":  # each pass strips what all begin with, and reverses them
        shared = takewhile(lambda t: len(set(t)) == 1, zip(*names, strict=False))
        n_shared = len([*shared])
        names = [name[n_shared:][::-1] for name in names]
    words = {t for t in set.intersection(*map(set, names)) if isinstance(t, str)}
    return [tuple(t for t in name if t not in words) for name in names]


def _numbers(key: tuple[str | int, ...]) -> list[int]:
    return [token for token in key if isinstance(token, int)]


def _check_place(image: str, label: str) -> None:
    if not all(Path(p).suffix.lower() in (".tif", ".tiff") for p in (image, label)):
        return
    own, theirs = read_geotags(image), read_geotags(label)
    match own.get("ModelTiepointTag"), theirs.get("ModelTiepointTag"):
        case (0, 0, _, x, y, _), (0, 0, _, u, v, _):  # the top left corners
            if max(abs(x - u), abs(y - v)) > own.get("ModelPixelScaleTag", [inf])[0]:
                raise ValueError(
                    f"'{image}' and its labels '{label}' lie in different places. If "
                    "they belong together, use read_labels(labels, like=image)."
                )
