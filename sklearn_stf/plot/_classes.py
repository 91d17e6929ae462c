"""The name and the colour of a class id."""

import colorsys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

type ByClass = Mapping[int, Any] | Sequence[Any] | None

PALETTE = (
    *("#56b4e9", "#d55e00", "#6a51a3", "#f0e442", "#a6e05a", "#00804e", "#1437d6"),
    *("#ff5fbf", "#ffb000", "#00e0cf", "#8c510a", "#c9b3ff", "#a50f3c", "#ffd2b0"),
    *("#808000", "#08506b", "#c400ff", "#b8ffdc", "#ff2a2a", "#20d020", "#f5f5f5"),
)
GOLDEN_RATIO = (5**0.5 - 1) / 2


def list_classes(ids: Iterable[int], class_names: ByClass) -> list[int]:
    """Return the ids that occur or have a name, sorted: one legend serves many maps."""
    return sorted({*ids, *_as_dict(() if class_names is None else class_names)})


def name_classes(ids: Iterable[Any], class_names: ByClass) -> list[str]:
    """Return the name of each id: by default the id itself."""
    names = ids if class_names is None else _look_up(ids, class_names, "class_names")
    return [str(name) for name in names]


def color_classes(ids: Iterable[int], colors: ByClass) -> list[Any]:
    """Return the colour of each id: by default one that is the same in any picture."""
    if colors is not None:
        return _look_up(ids, colors, "colors")
    return [
        PALETTE[i]
        if 0 <= i < len(PALETTE)
        else colorsys.hsv_to_rgb(i * GOLDEN_RATIO % 1, 0.8, 1 - i % 3 / 5)
        for i in map(int, ids)
    ]


def _as_dict(values: Any) -> dict:
    return dict(values.items() if hasattr(values, "items") else enumerate(values))


def _look_up(ids: Iterable[Any], values: Any, name: str) -> list[Any]:
    table = _as_dict(values)
    try:
        return [table[i] for i in ids]
    except KeyError as error:
        raise ValueError(
            f"{name} has no entry for the class {error.args[0]}. Pass a list that is "
            "indexed by id, or a dict from id to entry."
        ) from None
