"""Writing a file whole, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """Yield the path of a draft, which takes the place of ``path`` if all goes well.

    As if the file were written in place, a link is followed and permissions stay.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write '{path}': there is no such folder.")
    with TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        if draft.is_file():
            with open(draft, "r+b") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        earlier = draft.with_name(f"{draft.name}.old")
        try:
            if draft.is_dir() and target.exists():  # no rename replaces a full folder
                target.rename(earlier)
            draft.replace(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
