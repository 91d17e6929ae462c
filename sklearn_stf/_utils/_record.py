"""The base of all fitted parts."""

from dataclasses import dataclass, field, fields
from typing import dataclass_transform

MAX_TUNED = 2**12  # keeps a damaged file from asking for absurd amounts of work

RECORDS: dict[str, type[Record]] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record:
    """A frozen dataclass that checks itself, and that a model file holds whole.

    A constant that a prediction depends on is the default of a field. The file then
    keeps the value that its model was fitted with, whatever the default has become.
    The names of the class and of its fields are part of the file's format.
    """

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)
        RECORDS[cls.__name__] = cls

    def __post_init__(self) -> None:
        own = fields(self)  # type: ignore[arg-type]
        tuned = [getattr(self, f.name) for f in own if type(f.default) in (int, float)]
        if not (all(0 < value <= MAX_TUNED for value in tuned) and self._is_valid()):
            raise ValueError(f"The parts of a {type(self).__name__} do not fit.")

    def _is_valid(self) -> bool:
        """Check what the fields' types do not: kernels rely on it."""
        return True
