"""Models that a release stored give the outputs that it gave."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from store_models import outputs, read_input

from sklearn_stf.io import load_model, save_model

FILES = sorted(Path(__file__).with_name("stored").glob("v*/*.stf"))
every_file = pytest.mark.parametrize(
    "path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}"
)


def assert_gives_stored_outputs(model, path):
    with np.load(path.with_suffix(".npz")) as stored:
        found = outputs(model, read_input(stored))
        names = [n for n in stored if not n.startswith(("image", "table", "columns"))]
        assert sorted(found) == sorted(names)
        for name, values in found.items():
            expected = stored[name]
            assert (values.shape, values.dtype) == (expected.shape, expected.dtype)
            if values.dtype.kind != "f":
                assert_array_equal(values, expected, name)
            elif "geometry" in path.stem:
                # NumPy's arctangent varies with the processor, so a slope may move bin.
                assert_array_equal(np.isnan(values), np.isnan(expected), name)
                assert np.nanmean(abs(values - expected)) < 1e-4, name
            else:
                assert_allclose(values, expected, rtol=0, atol=1e-6, err_msg=name)


def test_the_models_are_there():
    assert sum(path.parent.name == "v1" for path in FILES) == 19


@every_file
def test_a_stored_model_gives_its_outputs(path, tmp_path):
    assert_gives_stored_outputs(model := load_model(path), path)
    save_model(model, tmp_path / "again")
    assert_gives_stored_outputs(load_model(tmp_path / "again"), path)
