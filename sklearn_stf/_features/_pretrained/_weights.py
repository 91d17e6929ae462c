"""Finding a network's files, and telling whether they are those of a fit."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Self

from ..._utils import Record
from ._torch import library

# All that is downloaded or read: neither code nor a pickle.
FILES = "config.json", "preprocessor_config.json", "model*.safetensors*"


class Weights(Record):
    """A folder, or a name and a commit at huggingface.co; and its files' SHA-256."""

    name: str
    revision: str | None
    digest: str

    @classmethod
    def find(cls, model: str | os.PathLike) -> Self:
        name = os.fspath(model)
        if isinstance(model, os.PathLike) or os.path.isdir(name):
            return cls(name, None, _digest(Path(name)))
        folder = _download(name, None)
        return cls(name, folder.name, _digest(folder))

    def folder(self) -> Path:
        """Return where the files are, once they are known to be the same."""
        name, revision = self.name, self.revision
        folder = _download(name, revision) if revision else Path(name)
        if (found := _digest(folder)) != self.digest:
            raise ValueError(
                f"This model was fitted on other weights than '{name}' now holds: "
                f"expected the SHA-256 {self.digest:.12}, got {found:.12}. Put those "
                "files back, or fit it again."
            )
        return folder


@cache
def _download(name: str, revision: str | None) -> Path:
    hub = library("huggingface_hub")
    try:
        # One connection will do, as only the weights are large.
        found = hub.snapshot_download(
            name, revision=revision, allow_patterns=[*FILES], max_workers=1
        )
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot get the network '{name}': it is not a folder, nor in the local "
            "cache, and huggingface.co did not give it. Check the name and the "
            "connection. To work offline, use it once online, or pass a folder that "
            "holds its config.json and model.safetensors."
        ) from error
    return Path(found)


def _digest(folder: Path) -> str:
    paths = sorted(path for pattern in FILES for path in folder.glob(pattern))
    if not {".json", ".safetensors"} <= {path.suffix for path in paths}:
        raise FileNotFoundError(
            f"Expected a network's config.json and model.safetensors in '{folder}', "
            f"found {[path.name for path in paths]}. Pickled weights are never loaded."
        )
    stats = [path.stat() for path in paths]
    return _hash_files(tuple(paths), tuple((s.st_ino, s.st_ctime_ns) for s in stats))


@cache
def _hash_files(paths: tuple[Path, ...], versions: tuple) -> str:
    """Read the files again only if ``versions`` tells that they have changed."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
