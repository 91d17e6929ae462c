"""Real models through save_model and load_model, whole and damaged."""

import json
import warnings
from functools import cache
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import MODELS, PLACES, X, Y, assert_same, fitted, forest, make, output
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from sklearn_stf import CSSRelabeler
from sklearn_stf.io import load_model, save_model

FOREIGN = ["foreign_relabeler", "pixel_classifier", "surface_layout"]
OURS = [name for name in MODELS if name not in FOREIGN]
ODD_VALUES = [None, True, -1, 0, 1, 2, 255, 70_000, 2**31, 2**64, 0.5, -1e300, "", []]


@pytest.mark.parametrize("name", OURS)
def test_round_trip(name, tmp_path):
    save_model(fitted(name), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert repr(loaded) == repr(fitted(name))
    assert_same(output(loaded, X[:2]), output(fitted(name), X[:2]))
    assert vars(loaded).keys() == vars(fitted(name)).keys()
    save_model(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("name", OURS)
def test_an_unfitted_model_stays_unfitted(name, tmp_path):
    save_model(make(name), tmp_path / "model")
    with pytest.raises(NotFittedError):
        output(load_model(tmp_path / "model"), X[:1])


def test_pipelines_round_trip(tmp_path):
    frozen = FrozenEstimator(fitted("forest"))
    locator = make_pipeline(frozen, make("location")).fit(X, PLACES)
    stacked = CSSRelabeler(make_pipeline(frozen, forest(n_stages=1))).fit(X, Y)
    for model in locator, stacked:
        save_model(model, tmp_path / "model")
        assert_same(output(load_model(tmp_path / "model"), X[:2]), output(model, X[:2]))


@pytest.mark.parametrize("name", FOREIGN)
def test_a_foreign_estimator_inside_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match=r"skops.*joblib"):
        save_model(fitted(name), tmp_path / "model")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@cache
def members_of(name, folder):
    save_model(fitted(name), folder / name)
    with ZipFile(folder / name) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def entries(node):
    """Yield the container and the key of everything in a JSON document."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from entries(node[key])


def damage_document(content, rng):
    document = json.loads(content)
    places = list(entries(document))
    (node, key), (other, other_key) = (places[i] for i in rng.choice(len(places), 2))
    values = [*ODD_VALUES, json.loads(json.dumps(other[other_key]))]
    if rng.random() < 0.1:
        del node[key]
    else:
        node[key] = values[rng.integers(len(values))]
    return json.dumps(document).encode()


def damage_array(content, rng):
    array, stream = np.load(BytesIO(content)), BytesIO()
    if array.size and rng.random() < 0.7:
        array = array.copy()
        raw = array.reshape(-1).view(np.uint8)
        raw[rng.integers(len(raw), size=2)] = rng.choice([0, 1, 127, 128, 255], 2)
    else:
        variants = [array[1:], array[:0], array[..., :1], array.T, array[None]]
        variants += [array.repeat(2, axis=-1), np.zeros(array.shape, "f8")]
        array = variants[rng.integers(len(variants))]
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["relabeler", "bag", "location", "pixel_pairs"])
@settings(max_examples=100)
@given(seed=st.integers(0, 2**32))
def test_a_damaged_model_is_refused_or_runs(name, folder, seed):
    """The archive's checksums stay valid, so only the model's own checks protect."""
    rng, members = np.random.default_rng(seed), dict(members_of(name, folder))
    victim = "model.json" if rng.random() < 0.5 else rng.choice(list(members))
    damage = damage_document if victim == "model.json" else damage_array
    members[victim] = damage(members[victim], rng)
    with ZipFile(folder / "damaged", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # damaged floats overflow
        try:
            model = load_model(folder / "damaged")
            assert len(output(model, X[:1])) == 1
            assert not hasattr(model, "predict") or len(model.predict(X[:1])) == 1
        except ValueError as error:
            assert not isinstance(error.__cause__, MemoryError)  # noqa: PT017
