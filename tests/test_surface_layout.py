import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from skimage import segmentation
from skimage.draw import line
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from threadpoolctl import threadpool_limits

from sklearn_stf import SurfaceLayoutClassifier
from sklearn_stf._data import Source, ValueRange
from sklearn_stf._estimators._surface_layout import _classifier
from sklearn_stf._estimators._surface_layout._merge import merge_regions
from sklearn_stf._estimators._surface_layout._perspective import (
    _crossing_histograms,
    analyse_lines,
    detect_lines,
)
from sklearn_stf._estimators._surface_layout._segments import (
    grow_segments,
    segment_cues,
)
from sklearn_stf._estimators._surface_layout._settings import SuperpixelSettings
from sklearn_stf._estimators._surface_layout._superpixels import (
    felzenszwalb,
    measure,
    shrink,
)
from sklearn_stf._features import TileReader
from sklearn_stf.datasets._scenes import make_scenes

SETTINGS = SuperpixelSettings(30 * 40)


def quick(**parameters):
    trees = ExtraTreesClassifier(10, max_features=0.5)
    return SurfaceLayoutClassifier(trees, random_state=0, **parameters)


def two_tones(n_images=3, n_channels=3):
    """Return noisy images that are bright, and labelled 1000, right of some column."""
    rng = np.random.default_rng(0)
    bright = np.arange(40) > rng.integers(10, 30, (n_images, 1, 1)) + np.zeros((30, 1))
    noise = rng.normal(0, 0.02, (*bright.shape, n_channels))
    return 0.2 + 0.6 * bright[..., None] + noise, np.where(bright, 1000, 7)


@pytest.fixture(scope="module")
def model():
    return quick().fit(*two_tones())


def test_default_model_learns_the_main_classes():
    scenes = make_scenes(30, shape=(45, 60), random_state=0)
    X, y = scenes.data, np.array([0, 1, 1, 1, 1, 1, 2])[scenes.surfaces]
    model = SurfaceLayoutClassifier(n_segments=(5, 15, 40), random_state=0)
    model.fit(X[:20], y[:20])
    assert model.score(X[20:], y[20:]) > 0.8
    proba = model.predict_proba(X[20:])
    assert proba.dtype == np.float32
    assert_allclose(proba.sum(axis=-1), 1, rtol=1e-5)
    assert_array_equal(proba.argmax(axis=-1), model.predict(X[20:]))


@pytest.mark.parametrize("n_channels", [1, 2, 3, 8])
def test_any_bands_and_ids(n_channels):
    X, y = two_tones(5, n_channels)
    model = quick().fit(X[:3], y[:3])
    assert_array_equal(model.classes_, [7, 1000])
    assert model.score(X[3:], y[3:]) > 0.97


def test_result_depends_on_the_seed_alone(model):
    X, y = two_tones()
    expected = model.predict_proba(X)
    threaded = clone(model).set_params(n_jobs=2).fit(X, y)
    assert_array_equal(threaded.predict_proba(X), expected)
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.predict_proba([X[2]])[0], expected[2])


def test_scribbles_and_ignored_label():
    X, y = two_tones()
    scribbles = np.full_like(y, 255)
    scribbles[:2, 15] = y[:2, 15]
    model = quick(ignore_label=255).fit(X, scribbles)
    assert model.ignore_label_ == 255
    assert_array_equal(model.classes_, [7, 1000])
    assert model.score(X, y) > 0.95


def test_nan_pixels_are_unlabelled_and_do_not_spread():
    X, y = two_tones()
    X[:, 5:12, 32:38, 1] = np.nan
    holes = np.isnan(X).any(axis=-1)
    model = quick().fit(X, np.where(holes, 7, y))
    assert_array_equal(model.predict(X) == -1, holes)
    assert (model.predict(X) == y)[~holes].mean() > 0.98
    assert_array_equal(np.isnan(model.predict_proba(X)).any(axis=-1), holes)
    assert (model.predict([np.full((4, 5, 3), np.nan)])[0] == -1).all()
    with pytest.raises(ValueError, match="no labelled pixel"):
        quick().fit(X, np.where(holes, 7, -1))


@pytest.mark.parametrize("n_channels", [3, 5])
def test_tiny_ragged_images(n_channels):
    shapes = [(1, 1), (1, 7), (6, 1), (2, 2)]
    X = [np.full((*shape, n_channels), i % 2 * 1.0) for i, shape in enumerate(shapes)]
    y = [np.full(shape, i % 2) for i, shape in enumerate(shapes)]
    for found, expected in zip(quick().fit(X, y).predict(X), y, strict=True):
        assert_array_equal(found, expected.astype(found.dtype), strict=True)


def test_one_class():
    X, y = two_tones()
    assert (quick().fit(X, 0 * y + 3).predict(X) == 3).all()


def test_large_images_are_worked_at_a_bounded_size(monkeypatch):
    X, y = two_tones()
    monkeypatch.setattr(_classifier, "WORKING_PIXELS", y[0].size)
    monkeypatch.setattr("sklearn_stf._data._region.BAND_PIXELS", 1000)
    expected = quick().fit(X, y).predict(X)

    def enlarge(array):
        return array.repeat(5, axis=1).repeat(5, axis=2)

    found = quick().fit(enlarge(X), enlarge(y)).predict(enlarge(X))
    assert (found == enlarge(expected)).mean() > 0.99
    photo = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
    means = photo.reshape(30, 2, 40, 2, 3).mean(axis=(1, 3)) / 255
    reader = TileReader(Source.of(photo), ValueRange.photos())
    assert_allclose(shrink(reader, SETTINGS), means, rtol=1e-6)


def test_grid_search_on_paths_with_an_unweighted_estimator(tmp_path):
    X, y = two_tones(4)
    paths = [str(tmp_path / f"{i}.png") for i in range(4)]
    for path, image in zip(paths, X, strict=True):
        Image.fromarray(np.uint8(255 * image)).save(path)
    model = SurfaceLayoutClassifier(KNeighborsClassifier(1), random_state=0)
    search = GridSearchCV(model, {"n_segments": [1, (10, 20)]}, cv=2).fit(paths, y)
    assert search.best_params_ == {"n_segments": (10, 20)}


@pytest.mark.parametrize("n_segments", [0, (), (3, 0), (2.5,), [[3]]])
def test_bad_n_segments(n_segments):
    with pytest.raises(ValueError, match="n_segments"):
        quick(n_segments=n_segments).fit(*two_tones())


def test_tables_and_unfitted_models_are_refused(model):
    with pytest.raises(ValueError, match="2-D table"):
        quick().fit(np.eye(3), [0, 1, 1])
    with pytest.raises(ValueError, match="2-D table"):
        model.predict(np.eye(3))
    with pytest.raises(NotFittedError):
        quick().predict(two_tones()[0])


@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize("min_size", [1, 12])
def test_superpixels_are_scikit_image_s(n_channels, min_size):
    scene = make_scenes(1, shape=(45, 60), random_state=0).data[0] / 255
    blocks = np.random.default_rng(0).integers(0, 3, (5, 6, 3)) / 2  # with equal costs
    for image in scene, blocks.repeat(7, 0).repeat(5, 1), scene[:1], scene[:1, :1]:
        arguments = image[..., :n_channels], 100, 0.8, min_size
        expected = segmentation.felzenszwalb(*arguments)
        assert_array_equal(felzenszwalb(*arguments), expected)


@pytest.mark.parametrize("edge", [(0, 2), (-1, 0)])
def test_an_edge_must_join_two_nodes(edge):
    with pytest.raises(ValueError, match="do not fit"):
        merge_regions(2, np.array([edge], np.int32), np.ones(1), 1, 1)


def test_segments_stop_at_the_unlikely_link():
    graph = measure(np.zeros((1, 6, 1)), np.arange(6)[None], SETTINGS)
    same = np.array([0.9, 0.01, 0.9, 0.9, 0.9])
    segments = grow_segments(graph, same, np.full(30, 2), seed=0).toarray()
    assert_array_equal(segments.reshape(30, 2, 6).sum(axis=1), 1)
    first_sizes = segments[segments[:, 0] == 1].sum(axis=1)
    assert np.bincount(first_sizes.astype(int)).argmax() == 2


def test_cues_of_a_union_equal_those_of_one_superpixel():
    image = make_scenes(1, random_state=0).data[0] / 255
    quarters = 2 * (np.arange(120)[:, None] // 60) + np.arange(160) // 80
    halves = sparse.csr_array(np.kron(np.eye(2), [1, 1]))
    merged = segment_cues(measure(image, quarters, SETTINGS), halves)
    whole = segment_cues(
        measure(image, quarters // 2, SETTINGS), sparse.eye_array(2).tocsr()
    )
    differs = ~np.isclose(merged, whole, atol=1e-4).all(axis=0)
    assert_array_equal(merged[:, differs], [[2], [2]])  # the count of superpixels
    assert_allclose(merged[0, :3], image[:60].mean(axis=(0, 1)), rtol=1e-5)


def test_detected_lines_follow_the_drawn_one():
    grey = np.zeros((80, 120))
    grey[line(20, 10, 60, 110)] = 1
    x, y = detect_lines(grey, SETTINGS).reshape(-1, 2).T
    assert np.ptp(x) > 80
    assert_allclose(y, 20 + 0.4 * (x - 10), atol=3)


def test_converging_lines_give_the_vanishing_point_and_horizon():
    point = np.array([0.4, 0.1])
    starts = np.column_stack([np.full(5, -0.5), np.linspace(-0.3, 0.4, 5)])
    lines = analyse_lines(np.stack([starts, (starts + point) / 2], axis=1), SETTINGS)
    assert_allclose(lines.vanishing[1], point)
    assert_array_equal(lines.members.sum(axis=0), [0, 5, 0])
    assert lines.horizon == pytest.approx(0.1, abs=0.01)

    # Seen from the left, all ten crossings are far away at bearing 0.
    shares, centre = np.full((1, 5), 0.2), np.array([[-0.3, 0.1]])
    histogram = _crossing_histograms(lines, shares, centre)[0]
    assert_array_equal(np.flatnonzero(histogram), [SETTINGS.n_bearings])
    assert histogram.sum() == pytest.approx(0.8)


class CountsThreads(DummyClassifier):
    def fit(self, X, y):
        self.seen_ = {_openmp_effective_n_threads()}
        return super().fit(X, y)

    def predict_proba(self, X):
        self.seen_.add(_openmp_effective_n_threads())
        return super().predict_proba(X)


def test_no_openmp_threads_start_that_would_hang_a_forked_process(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    scenes = make_scenes(2, shape=(24, 32), random_state=0)
    with threadpool_limits(2, "openmp"):
        model = SurfaceLayoutClassifier(CountsThreads(), n_segments=10, random_state=0)
        model.fit(scenes.data, scenes.surfaces).predict(scenes.data)
    assert model.estimator_.seen_ == {1}
