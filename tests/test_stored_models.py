"""Models that a release stored give the outputs that it gave."""

import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from store_models import outputs, read_input

import sklearn_stf
from sklearn_stf._utils import RECORDS
from sklearn_stf.io import load_model, save_model

FILES = sorted(Path(__file__).with_name("stored").glob("v*/*.stf"))
# What these stand for cannot be tuned.
FIXED = {"BY_BLOCK", "EDGE_UNIT", "N_LANES", "ROOTS", "UNSHIFTED"}
every_file = pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, marks=[pytest.mark.download] * ("backbone" in path.stem))
        for path in FILES
    ],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)


def assert_gives_stored_outputs(model, path):
    with np.load(path.with_suffix(".npz")) as stored:
        found = outputs(model, read_input(stored))
        names = [n for n in stored if not n.startswith(("image", "table", "columns"))]
        assert sorted(found) == sorted(names)
        for name, values in found.items():
            expected = stored[name]
            assert (values.shape, values.dtype) == (expected.shape, expected.dtype)
            if "backbone" in path.stem and values.dtype.kind in "fiu":
                # A network's last bits vary with the processor, and may tip a split.
                is_close = np.isclose(values, expected, 0, 0.01, equal_nan=True)
                assert is_close.mean() > 0.99, name
            elif values.dtype.kind != "f":
                assert_array_equal(values, expected, name)
            elif "geometry" in path.stem:
                # NumPy's arctangent varies with the processor, so a slope may move bin.
                assert_array_equal(np.isnan(values), np.isnan(expected), name)
                assert np.nanmean(abs(values - expected)) < 1e-4, name
            else:
                assert_allclose(values, expected, rtol=0, atol=1e-6, err_msg=name)


def test_the_models_are_there():
    assert Counter(path.parent.name for path in FILES) == {"v1": 19, "v2": 29}


@every_file
def test_a_stored_model_gives_its_outputs(path, tmp_path):
    assert_gives_stored_outputs(model := load_model(path), path)
    save_model(model, tmp_path / "again")
    assert_gives_stored_outputs(load_model(tmp_path / "again"), path)


def nudge(value):
    if type(value) is tuple:
        return tuple(map(nudge, value))
    if type(value) is float or (isinstance(value, np.ndarray) and value.dtype == float):
        return 0.8 * value
    return value + 2 if type(value) is int else value


@pytest.fixture
def retuned(monkeypatch):
    """Change every constant, and every default of a record or of an estimator."""
    for name, module in list(sys.modules.items()):
        if name.startswith("sklearn_stf._") and "_storage" not in name:
            for key, value in list(vars(module).items()):
                if key.isupper() and key not in FIXED:
                    monkeypatch.setattr(module, key, nudge(value))
    public = [getattr(sklearn_stf, name) for name in sklearn_stf.__all__]
    for cls in [*RECORDS.values(), *filter(lambda c: isinstance(c, type), public)]:
        init = cls.__init__
        monkeypatch.setattr(init, "__defaults__", nudge(init.__defaults__))
        keywords = {key: nudge(v) for key, v in (init.__kwdefaults__ or {}).items()}
        monkeypatch.setattr(init, "__kwdefaults__", keywords)
    for cls in RECORDS.values():
        for field in fields(cls):
            if field.name in vars(cls):
                monkeypatch.setattr(cls, field.name, nudge(field.default))


@every_file
def test_retuning_changes_no_stored_model(path, tmp_path, request):
    save_model(load_model(path), tmp_path / "current")
    request.getfixturevalue("retuned")
    assert RECORDS["Texture"](1, (1,), True).line_gain != 400
    for each in path, tmp_path / "current":
        assert_gives_stored_outputs(load_model(each), path)
