"""Pretrained networks: tiny random ones, and under the mark "download" real ones."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from models import X, Y, assert_same, classic, forest
from networks import HAS_EXTRA, network
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import load_sample_image
from sklearn.model_selection import GridSearchCV

from sklearn_stf import (
    CSSRelabeler,
    GeometricContextTransformer,
    PretrainedFeatures,
    SemanticTextonForestClassifier,
    predict_lazily,
)
from sklearn_stf._data import Region, Source, ValueRange
from sklearn_stf._estimators._texton._blend import Blend
from sklearn_stf._estimators._texton._head import SIDE, Head, Patches
from sklearn_stf._features import TileReader
from sklearn_stf._features._pretrained import Network
from sklearn_stf._features._pretrained._network import recent_features
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import load_model, save_model
from sklearn_stf.metrics import mean_iou

pytestmark = pytest.mark.skipif(not HAS_EXTRA, reason="needs the extra 'backbone'")

MOSAIC = np.vstack([np.hstack(np.roll(X, k, axis=0)) for k in range(15)])  # 360 x 384


def features(kind="dinov2", **params):
    return PretrainedFeatures(network(kind), **{"n_components": None} | params)


@pytest.fixture
def passes(monkeypatch):
    """List the pictures that go through a network from now on."""
    seen, compute = [], Network._compute

    def spy(self, folder, picture, n_jobs):
        seen.append(picture)
        return compute(self, folder, picture, n_jobs)

    monkeypatch.setattr(Network, "_compute", spy)
    recent_features().cache_clear()
    return seen


def test_features_are_the_library_s_own():
    import torch
    from transformers import AutoModel

    model = features(resolution=1, layer=(2, 3), precision="float32")
    values = (X[:1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    states = AutoModel.from_pretrained(network())(
        torch.tensor(values).float().permute(0, 3, 1, 2), output_hidden_states=True
    ).hidden_states
    expected = [torch.nn.functional.layer_norm(s[0, 1:], [16]) for s in states[2:4]]
    expected = torch.hstack(expected).detach().reshape(3, 4, 32)
    assert_allclose(model.fit_transform(X[:1])[0], expected, atol=5e-3)


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("dinov2", (6, 8, 64)),
        ("vit", (6, 8, 64)),
        ("resnet", (3, 4, 32)),
        ("swin", (3, 4, 32)),
    ],
)
def test_any_kind_of_network_and_precision(kind, shape, precision):
    exact = features(kind, resolution=2, precision="float32").fit_transform(X[:2])
    found = features(kind, resolution=2, precision=precision).fit_transform(X[:2])
    assert (found.shape, found.dtype) == ((2, *shape), np.float32)
    assert np.corrcoef(found.ravel(), exact.ravel())[0, 1] > 0.98


def test_components_are_white_and_every_image_gets_as_many_patches():
    model = features(n_components=5)
    rows = np.concatenate(model.fit_transform(X)).reshape(-1, 5)
    assert_allclose(np.cov(rows.T), np.eye(5), atol=0.05)
    assert_allclose(rows.mean(axis=0), 0, atol=0.05)
    shapes = [each.shape for each in model.transform([X[0, :4, :16], MOSAIC[:, :360]])]
    assert shapes == [(8, 32, 5), (16, 16, 5)]
    assert model.get_feature_names_out()[-1] == "pretrained4"


def test_a_large_image_goes_through_fixed_windows(passes):
    backbone = features(resolution=1).fit(X).backbone_
    source = backbone.open(TileReader(Source.of(MOSAIC), ValueRange.photos()))
    whole, part = source.read(), Region((20, 3), (30, 26))
    assert whole.shape == (45, 48, 64)
    assert len(passes[1:]) == 4
    assert_array_equal(passes[-1], MOSAIC[8 * 20 :, 8 * 22 :])
    assert_array_equal(whole[22:, 24:], backbone.network.run(passes[-1], 1)[2:, 2:])
    assert_array_equal(source.read(part), whole[part.slices])


def test_a_volume_is_seen_slice_by_slice():
    volume, model = X[:5, ..., 0], features(resolution=1)
    (maps,) = model.fit_transform([volume], [Y[:5]])
    assert_array_equal(maps, model.fit_transform(volume))


def test_the_head_places_a_border_within_a_patch():
    rng = np.random.default_rng(0)
    cuts = rng.integers(SIDE + 1, size=(30, 30))  # parts of a patch left of its border
    centres = (np.arange(30 * SIDE) + 0.5) / SIDE
    patches = Patches(
        np.eye(SIDE + 1, dtype="f2").repeat(50, axis=1)[cuts], centres, centres
    )
    classes = np.arange(30 * SIDE) % SIDE < cuts.repeat(SIDE, 0).repeat(SIDE, 1)
    votes = patches.tally(classes.astype(int), np.ones(classes.shape), 2)
    head = Head.fit(patches.features.reshape(900, -1), votes, np.arange(900) % 4, rng)
    assert_array_equal(head.score(patches).argmax(axis=-1), classes)


def test_held_out_patches_are_not_memorised():
    rng, centres = np.random.default_rng(0), np.arange(16) + 0.5
    patches = Patches(rng.normal(size=(16, 16, 1000)).astype("f2"), centres, centres)
    classes, folds = rng.integers(2, size=(16, 16)), rng.integers(4, size=(16, 16))
    votes = patches.tally(classes, np.ones(classes.shape), 2)
    head = Head.fit(patches.features.reshape(256, -1), votes, folds.ravel(), rng)
    assert (head.score(patches).argmax(axis=-1) == classes).mean() > 0.95
    assert (head.score(patches, folds).argmax(axis=-1) == classes).mean() < 0.6


def test_the_blend_trusts_whichever_is_right():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=3000)
    right, wrong = (
        np.where(np.eye(3)[each], 0.8, 0.1) for each in (classes, classes[::-1])
    )
    blend = Blend.fit(np.log(right), wrong, classes, 1000, True)
    assert blend.head < 0.15 < 1 < blend.trees
    blend = Blend.fit(np.log(wrong), right, classes, 1000, True)
    assert blend.trees < 0.15 < 1 < blend.head


SCRIBBLES = np.where(np.arange(32) % 8 == 0, Y, -1)
GAPS = np.where(np.arange(32)[:, None] < 3, np.nan, X / 255)
INPUTS = {
    "grey": (X[..., 2], Y),
    "two bands": (X[..., 1:], Y),
    "many bands": (np.concatenate([X, X[:, ::-1], X // 2], axis=3) * np.uint16(9), Y),
    "gaps": (GAPS, Y),
    "scribbles": (X[:2], SCRIBBLES[:2]),
    "volumes": ([X[:6, ..., 2], X[6:, ..., 2]], [Y[:6], Y[6:]]),
    "scribbled volume": ([X[:4]], [SCRIBBLES[:4]]),
}


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("make", [forest, classic])
def test_every_kind_of_input(make, name, tmp_path):
    images, labels = INPUTS[name]
    model = CSSRelabeler(make(backbone=network()), patch_size=4, reach=4)
    assert model.fit(images, labels).score(images, labels) > 0.75
    save_model(model, tmp_path / "model")
    proba = model.predict_proba(images)
    assert_same(load_model(tmp_path / "model").predict_proba(images), proba)

    trees = model.estimator_
    before = trees.predict_proba(images)[0]
    silent = tuple(replace(blend, head=0) for blend in trees.model_.blends)
    trees.model_ = replace(trees.model_, blends=silent)
    assert np.nanmax(abs(trees.predict_proba(images)[0] - before)) > 0.01


def test_tiles_and_chunks_change_nothing():
    array = pytest.importorskip("dask.array")
    model = forest(backbone=features(resolution=4), scale="pixel", image_prior=False)
    image = MOSAIC[:200, :330]
    expected = model.fit(X, Y).predict_proba([image])[0]
    with config_context(working_memory=1):
        assert_array_equal(model.predict_proba([image])[0], expected)
    lazy = predict_lazily(model, array.from_array(image, (100, 110, 3)), proba=True)
    assert_array_equal(lazy.compute(), expected)


def test_a_search_reaches_the_settings_and_computes_features_once(passes):
    grid = {"backbone__resolution": [1, 2], "max_depth": [3, 4]}
    search = GridSearchCV(forest(backbone=features()), grid, cv=3).fit(X, Y)
    assert len(passes) == 1 + 2 * len(X)  # the first tells the number of features
    zoom = search.best_estimator_.model_.backbone.zoom
    assert zoom == search.best_params_["backbone__resolution"]


def test_other_weights_are_refused(tmp_path):
    folder = shutil.copytree(network(), tmp_path / "network")
    save_model(forest(backbone=folder).fit(X, Y), tmp_path / "model")
    model = load_model(tmp_path / "model")
    expected = model.predict_proba(X[:1])
    shutil.copy(Path(network(seed=1), "model.safetensors"), folder)
    with pytest.raises(ValueError, match="fitted on other weights"):
        model.predict(X[:1])
    shutil.copy(Path(network(), "model.safetensors"), folder)
    assert_array_equal(model.predict_proba(X[:1]), expected)


def test_pickled_weights_are_not_read(tmp_path):
    shutil.copy(Path(network(), "config.json"), tmp_path)
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(FileNotFoundError, match="Pickled weights are never loaded"):
        PretrainedFeatures(tmp_path).fit(X)


def test_a_network_s_own_code_is_not_run(tmp_path):
    shutil.copy(Path(network(), "model.safetensors"), tmp_path)
    config = '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}'
    (tmp_path / "config.json").write_text(config)
    (tmp_path / "own.py").write_text("raise SystemExit")
    with pytest.raises(ValueError, match="custom code"):
        PretrainedFeatures(tmp_path).fit(X)


def test_weights_that_the_file_lacks_are_not_made_up(tmp_path):
    shutil.copy(Path(network(), "config.json"), tmp_path)
    shutil.copy(Path(network("resnet"), "model.safetensors"), tmp_path)
    with pytest.raises(ValueError, match="lacks weights"):
        PretrainedFeatures(tmp_path).fit(X)


def test_being_offline_is_explained(tmp_path):
    code = "import sklearn_stf as s; s.PretrainedFeatures().fit([[[0, 1], [2, 3]]])"
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True)
    assert b"Cannot get the network 'facebook/dinov2-small'" in run.stderr


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"layer": 5}, "from 0 to 4"),
        ({"layer": ()}, "from 0 to 4"),
        ({"layer": (1, 2.5)}, "whole numbers"),
        ({"n_components": 65}, "at most the 64 features"),
        ({"kind": "bert"}, "is a 'bert'"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        features(**params).fit(X)


def test_a_table_is_refused():
    with pytest.raises(ValueError, match="A backbone needs images"):
        forest(backbone=network()).fit(X[0].reshape(-1, 3), Y[0].ravel())


@pytest.mark.download
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-18"])
def test_a_real_network_helps(name, tmp_path):
    scenes = make_scenes(24, shape=(120, 160), random_state=0)
    train, images = (scenes.data[:16], scenes.target[:16]), scenes.data[16:]
    alone, model = (
        CSSRelabeler(SemanticTextonForestClassifier(backbone=each, random_state=0))
        for each in (None, PretrainedFeatures(name, resolution=2))
    )
    save_model(model.fit(*train), tmp_path / "model")
    labels = load_model(tmp_path / "model").predict(images)
    before = mean_iou(scenes.target[16:], alone.fit(*train).predict(images))
    assert mean_iou(scenes.target[16:], labels) > before + 0.02
    recent_features().cache_clear()
    expected = model.predict_proba(images[:1])
    recent_features().cache_clear()
    assert_array_equal(model.set_params(n_jobs=2).predict_proba(images[:1]), expected)


@pytest.mark.download
def test_the_second_layout_model_tells_a_lake_from_the_sky():
    context = GeometricContextTransformer(backbone=True)
    (maps,) = context.fit_transform([load_sample_image("china.jpg")])
    surfaces = context.get_feature_names_out()[maps.argmax(axis=-1)]
    assert_allclose(maps.sum(axis=-1), 1, atol=1e-4)
    assert (surfaces[:150, 400:] == "sky").mean() > 0.95
    assert (surfaces[250:280, 380:480] == "ground").mean() > 0.8
