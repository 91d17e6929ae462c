import os
import pickle
import struct
from typing import ClassVar
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_stf._data import ValueRange
from sklearn_stf._utils import Record
from sklearn_stf.io import _model_file, load_model, save_model

NODE = np.dtype([("probe", "u1", (3,)), ("child", "i4")], align=True)


class Table(Record):
    values: np.ndarray
    size: int
    gain: float = 0.5

    def __post_init__(self):
        if self.values.shape != (self.size,):
            raise ValueError("the table has the wrong size")


class Lookup(BaseEstimator):
    _parameter_constraints: ClassVar[dict] = {"mode": [str], "option": "no_validation"}
    table_: Table
    last_: int

    def __init__(self, mode="plain", option=None):
        self.mode = mode
        self.option = option

    def fit(self, X, y=None):
        self.table_, self.last_ = Table(np.array(X), len(X)), len(X) - 1
        return self

    def transform(self, X):
        return self.table_.values[X]

    def _check_fitted_state(self):
        if self.last_ != self.table_.size - 1:
            raise ValueError("last_ is outside the table")


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A saved model, of stand-ins that count as the package's own classes."""
    monkeypatch.setattr(_model_file, "CLASSES", [*_model_file.CLASSES, Lookup])
    frozen = FrozenEstimator(Lookup().fit([2, 0, 1]))
    last = Lookup(option=np.random.RandomState(0)).fit([10, 20, 30])
    model = make_pipeline(frozen, "passthrough", last, memory="cache")
    save_model(model, tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, old, new):
    """Change the members' content, leaving the archive and its checksums valid."""
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in members.values())
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))


def test_a_pipeline_comes_back(path):
    model = load_model(path)
    assert model.transform([0, 1, 2]).tolist() == [30, 10, 20]
    assert type(model[0]) is FrozenEstimator
    assert model[-1].option.rand() == np.random.RandomState(0).rand()
    assert model.memory is None


def test_the_file_is_plain_and_reproducible(path):
    with np.load(path, allow_pickle=False) as archive:
        assert archive["0"].tolist() == [2, 0, 1]
        assert b"sklearn" not in archive.zip.read("model.json")
    content = path.read_bytes()
    save_model(load_model(path), path)
    assert path.read_bytes() == content
    assert os.listdir(path.parent) == ["model"]


@pytest.mark.parametrize(
    "value",
    [
        ("sum", [1, 2.0, None, True], ()),
        {0: 1.5, -1: {"tuple": (1,)}, (1, 2): 2**70, np.int64(3): "牛"},
        [float("inf"), float("nan"), np.float32(0.1), np.float64("-inf")],
        [np.uint64(2**64 - 1), np.True_, np.str_("cow")],
        ValueRange.photos(),
    ],
)
def test_values_keep_their_types(value, path):
    save_model(Lookup(option=value), path)
    assert repr(load_model(path).option) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        np.array(["cow", "牛"]),
        np.array([["cow", 1], [None, 2.5]], dtype=object),
        np.fromiter([("gate", 90), ("gate", 180)], dtype=object),
        np.array([([1, 2, 3], -4)], NODE),
        np.arange(6, dtype="f2").reshape(2, 3).T,
        np.arange(9)[::-2],
        np.empty((0, 3)),
        np.array(True),
    ],
)
def test_arrays_come_back_exact_and_writable(array, path):
    save_model(Lookup(option=array), path)
    loaded = load_model(path).option
    assert_array_equal(loaded, array, strict=True)
    assert type(loaded) is type(array)
    assert loaded.flags.writeable
    assert loaded.flags.aligned


def test_public_attributes_are_kept_and_caches_are_not(path):
    model = Lookup().fit([1])
    model.class_names, model._cache = ["cow"], object()
    save_model(model, path)
    assert vars(load_model(path)).keys() == vars(model).keys() - {"_cache"}


def test_equal_arrays_are_stored_once(path):
    save_model(Lookup(option=[np.arange(5), np.arange(5)]), path)
    with ZipFile(path) as archive:
        assert archive.namelist() == ["model.json", "0.npy"]
    assert_equal(load_model(path).option, [np.arange(5)] * 2)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (make_pipeline(StandardScaler(), Lookup()), "StandardScaler"),
        (type("Lookup", (Lookup,), {})(), "Lookup"),
        (Lookup(option=lambda: 0), "function"),
        (Lookup(option=np.random.RandomState(np.random.PCG64(0))), "RandomState"),
    ],
)
def test_foreign_objects_are_refused(model, name, path):
    with pytest.raises(ValueError, match=f"holds a {name}.*skops.*joblib"):
        save_model(model, path)


def test_swapped_arguments_are_refused(path):
    with pytest.raises(ValueError, match="must be an estimator, got str"):
        save_model("model.stf", Lookup())


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError("disk full")

    content = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        save_model(Lookup(), path)
    assert path.read_bytes() == content
    assert os.listdir(path.parent) == ["model"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 2', b'"format_version": 3', "got 3.*newer.*upgrade"),
        (b'"format_version": 2', b'"format_version": 0', "no format version 0"),
        (b', "gain": 0.5', b"", "gain is missing"),
        (b'"mode": "plain", ', b"", "lacks a parameter"),
        (b', "last_": 2', b"", "last_ is missing"),
        (b'"last_": 2', b'"last_": 2, "transform": 2', "transform is missing, unknown"),
        (b'"last_": 2}, {', b'"last_": 2}, {"transform": 2', "hide a method"),
        (b'"model"', b'"other"', "holds no estimator"),
        (b'"Lookup"', b'"io"', "unknown entry"),
        (b'"Table"', b'"Chair"', "unknown entry"),
        (b'"mode": "plain"', b'"mode": 3', "'mode' parameter"),
        (b'{"array": "0.npy"}', b"[2, 0, 1]", "values .* wrong type"),
        (b'"size": 3', b'"size": 4', "wrong size"),
        (b'"last_": 2', b'"last_": 3', "outside the table"),
        (b', "passthrough"]', b", 3]", "must hold estimators"),
        (b'"pos", 624', b'"pos", 99999', "position (is out of range|must be between)"),
        (b'"0.npy"', b'"9.npy"', "no item named"),
        (b"(3,), }" + b" " * 12, b"(3000000000000,), }", "cannot reshape"),
        (b"'<i8'", b"'|O' ", "OBJECT array"),
    ],
)
def test_inconsistent_files_are_refused(old, new, message, path):
    rewrite(path, old, new)
    with pytest.raises(ValueError, match=f"Cannot load '.*model': .*{message}"):
        load_model(path)


def test_an_oversized_document_is_refused_unread(path):
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, 2**31)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="over the limits"):
        load_model(path)


@pytest.mark.parametrize("offset", [16, 24], ids=["checksum", "size"])
def test_an_array_must_be_what_the_directory_says(offset, path):
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + offset, 2**31)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="wrong size or checksum"):
        load_model(path)


def test_truncated_files_and_pickles_are_refused(path):
    content = path.read_bytes()
    for damaged in b"", content[:500], content[:-1], pickle.dumps(StandardScaler()):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated, damaged or not a file"):
            load_model(path)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_damage_is_refused_or_harmless(path, data):
    content = bytearray(path.read_bytes())
    positions = st.integers(0, len(content) - 1)
    for position in data.draw(st.lists(positions, min_size=1, max_size=3)):
        content[position] ^= data.draw(st.integers(1, 255))
    damaged = path.with_name("damaged")
    damaged.write_bytes(content)
    try:
        save_model(load_model(damaged), damaged)
    except ValueError as error:
        assert "Cannot load" in str(error)  # noqa: PT017
    else:
        assert damaged.read_bytes() == path.read_bytes()


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions and links")
def test_saving_keeps_permissions_and_follows_a_link(path):
    path.chmod(0o600)
    (link := path.with_name("link.stf")).symlink_to(path)
    save_model(Lookup(option=5), link)
    assert link.is_symlink()
    assert (load_model(path).option, path.stat().st_mode & 0o777) == (5, 0o600)
