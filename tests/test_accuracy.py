"""What the default models score, so that no change to them passes unnoticed.

A tolerance is about the spread between seeds. Judge a deliberate change on the
benchmarks, and then update the figure here.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_sample_image

import sklearn_stf as stf
from sklearn_stf.datasets import make_scenes
from sklearn_stf.metrics import mean_iou, pixel_accuracy

CHINA = """
................................
.........Lo.....................
.....CLLCCCCRRR.................
....CCCCCCCCCRoo.............ppp
ppp..CCCCCCooooo...........ppppp
gggoooooooooooooogggg.......pppp
ggggooooooooooooooggggggggggpppp
ggggggggggggggggggggoooppggppppp
gpgggggggggggggooooooooopppppppp
"""


def default_segmenter():
    return stf.CSSRelabeler(stf.SemanticTextonForestClassifier(random_state=0))


def assert_scores(model, images, truth, accuracy, iou, confidence):
    proba = model.predict_proba(images)
    predicted = model.classes_[proba.argmax(axis=-1)]
    assert pixel_accuracy(truth, predicted) == pytest.approx(accuracy, abs=0.01)
    assert mean_iou(truth, predicted) == pytest.approx(iou, abs=0.015)
    assert proba.max(axis=-1).mean() == pytest.approx(confidence, abs=0.006)


def test_segmenter_on_dense_labels():
    scenes = make_scenes(40, shape=(48, 64), random_state=0)
    model = default_segmenter().fit(scenes.data[:16], scenes.target[:16])
    new = scenes.data[16:], scenes.target[16:]
    assert_scores(model.estimator_, *new, 0.885, 0.494, 0.898)
    assert_scores(model, *new, 0.891, 0.499, 0.902)


def test_segmenter_on_scribbles():
    scene = make_scenes(1, random_state=0)
    grey, truth = scene.data[..., 1], scene.target
    strokes = np.where(np.arange(120)[:, None] % 12 == 5, truth, -1)
    model = default_segmenter().fit(grey, strokes)
    assert_scores(model.estimator_, grey, truth, 0.893, 0.458, 0.913)
    assert_scores(model, grey, truth, 0.892, 0.446, 0.932)


def test_location_forest_on_noisy_queries():
    scenes = make_scenes(90, n_places=30, shape=(60, 80), random_state=0)
    noise = np.random.default_rng(0).normal(0, 60, scenes.data[30:].shape)
    queries = (
        np.roll(scenes.data[30:] + noise, (6, 6), (1, 2)).clip(0, 255).astype("u1")
    )
    model = stf.LocationForestClassifier(random_state=0)
    model.fit(scenes.data[:30], scenes.places[:30])
    assert model.score(queries, scenes.places[30:]) == pytest.approx(0.88, abs=0.08)
    confidence = model.predict_proba(queries).max(axis=1).mean()
    assert confidence == pytest.approx(0.86, abs=0.02)


def test_packaged_model_on_a_photo():
    context = stf.GeometricContextTransformer(gradients=True)
    (maps,) = context.fit_transform([load_sample_image("china.jpg")])
    surfaces = [0.1815, 0.0266, 0.0568, 0.0256, 0.1167, 0.1609, 0.4318]
    gradients = [0.1299, 0.1091, 0.1264, 0.1736, 0.2421, 0.1664, 0.1289, 0.1083]
    # JPEG decoders differ in the last level.
    assert_allclose(maps.mean(axis=(0, 1)), surfaces + gradients, atol=0.002)
    found = np.array([*"gLCRpo."])[maps[25::50, 10::20, :7].argmax(axis=-1)]
    assert (found == [[*row] for row in CHINA.split()]).mean() > 0.98


def test_location_forest_on_images_too_small_to_align():
    digits = load_digits()
    model = stf.LocationForestClassifier(1000, random_state=0)
    model.fit(digits.images[::2], digits.target[::2])
    assert model.score(digits.images[1::2], digits.target[1::2]) > 0.915
