"""Libraries that only an extra of the package installs."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, user: str) -> Any:
    """Import a module, or tell what ``user`` needs and how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{user} needs {module.partition('.')[0]}, from the extra {extra!r}: in "
            f'a clone of sklearn-stf, run `python -m pip install ".[{extra}]"`.'
        ) from error
