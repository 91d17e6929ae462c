"""A ZIP archive of ``model.json`` and the ``.npy`` arrays that it names."""

import json
import os
from collections.abc import Sequence
from functools import partial
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from sklearn.base import BaseEstimator

from .._utils import replacing
from ._codec import decode, encode
from ._migrations import MIGRATIONS

FORMAT_VERSION = max(MIGRATIONS) + 1

_DOCUMENT = "model.json"
_MAX_DOCUMENT_BYTES = 2**26
_MAX_TOTAL_BYTES = 2**34
_MAX_HEADER_BYTES = 2**14  # of an array; NumPy refuses more
_MAX_RATIO = 1032  # that deflate can reach


def write_model(
    model: BaseEstimator, path: str | os.PathLike, classes: Sequence[type]
) -> None:
    names: dict[bytes, str] = {}  # By content: wrappers hold copies of whole forests.

    def store(array: np.ndarray) -> str:
        stream = BytesIO()
        npy.write_array(stream, array, version=(1, 0), allow_pickle=False)
        return names.setdefault(stream.getvalue(), f"{len(names)}.npy")

    tree = encode(model, classes, store)
    document = {"format_version": FORMAT_VERSION, "model": tree}
    members = {json.dumps(document, allow_nan=False).encode(): _DOCUMENT, **names}
    with replacing(path) as draft:
        with ZipFile(draft, "w") as archive:
            for content, name in members.items():
                # A bare ZipInfo has a fixed date, so equal models give equal files.
                archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, 1)
        try:
            read_model(draft, classes)
        except ValueError as error:  # such as a parameter made invalid since the fit
            cause = error.__cause__
            raise ValueError(
                f"Cannot save a model that would not load: {cause}"
            ) from cause


def read_model(path: str | os.PathLike, classes: Sequence[type]) -> BaseEstimator:
    with open(path, "rb") as file:
        try:
            with ZipFile(file) as archive:
                version, tree = _read_document(archive)
                if version <= FORMAT_VERSION:
                    for older in range(version, FORMAT_VERSION):
                        tree = MIGRATIONS[older](tree)
                    return decode(tree, classes, partial(_read_array, archive))
        except Exception as error:  # Damage can surface as nearly any exception.
            raise ValueError(
                f"Cannot load '{path}': it is truncated, damaged or not a file written "
                f"by save_model ({type(error).__name__}: {error})."
            ) from error
    raise ValueError(
        f"Cannot load '{path}': expected format version {FORMAT_VERSION} at most, got "
        f"{version}. It comes from a newer sklearn-stf: upgrade the package."
    )


def _read_document(archive: ZipFile) -> tuple[int, object]:
    total = sum(member.file_size for member in archive.infolist())
    size = archive.getinfo(_DOCUMENT).file_size
    if size > _MAX_DOCUMENT_BYTES or total > _MAX_TOTAL_BYTES:
        raise ValueError(
            f"it announces {total:,} bytes, {size:,} of them JSON, over the limits of "
            f"{_MAX_TOTAL_BYTES:,} and {_MAX_DOCUMENT_BYTES:,}"
        )
    document = json.loads(archive.read(_DOCUMENT))
    if (version := int(document["format_version"])) < 1:
        raise ValueError(f"there is no format version {version}")
    return version, document.get("model")


def _read_array(archive: ZipFile, name: str) -> np.ndarray:
    """Read ``.npy`` bytes. Unlike ``np.load``, allocate what is there, not claimed."""
    content = _inflate(archive, archive.getinfo(name))
    stream = BytesIO(content[:_MAX_HEADER_BYTES])
    npy.read_magic(stream)
    shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
    array = np.frombuffer(content, dtype, offset=stream.tell())
    array = array.reshape(shape, order="F" if is_fortran else "C")
    return np.require(array, dtype.newbyteorder("="), "A")


def _inflate(archive: ZipFile, member: ZipInfo) -> bytearray:
    """Read a member by libdeflate, which takes a third of the time of zlib."""
    from imagecodecs import deflate_crc32, deflate_decode

    if member.compress_type != ZIP_DEFLATED:
        return bytearray(archive.read(member))
    # A bare ZipInfo stands for stored bytes, and has no checksum.
    stored = ZipInfo(member.filename)
    stored.header_offset = member.header_offset
    stored.file_size = stored.compress_size = member.compress_size
    packed = archive.read(stored)
    room = bytearray(min(member.file_size, _MAX_RATIO * len(packed)))
    content = deflate_decode(packed, raw=True, out=room)
    if (len(content), deflate_crc32(content)) != (member.file_size, member.CRC):
        raise ValueError(f"{member.filename} has a wrong size or checksum")
    return room
