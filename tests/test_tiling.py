"""Neither tiles nor threads change a single bit of a result."""

import numpy as np
import pytest
from models import X, Y, assert_same, classic, forest, make, output
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.frozen import FrozenEstimator

from sklearn_stf import BagOfSemanticTextons, CSSRelabeler, css_relabel
from sklearn_stf._data import Margin, Region, Source, plan_tiles
from sklearn_stf._estimators._texton._inference import NEW_IMAGE, Inference
from sklearn_stf._features import FeatureSet, TileReader

# Odd sizes, so that the last cells and patches are cut short.
MOSAIC = np.block([[[X[(i + 5 * j) % 12]] for i in range(5)] for j in range(5)])
MOSAIC = MOSAIC[:115, :157] / 255
HOLED = MOSAIC.copy()
HOLED[30:70, 60:100] = HOLED[::17, ::13, 0] = np.nan

FORESTS = {
    "classic": classic(),
    "stride 1": forest(stride=1, image_prior=False),
    "stride 3": forest(stride=3, image_prior=False),
    "stride 4": forest(stride=4, image_prior=False, radius=2),
    "coarse boxes": forest(stride=1, radius=13, n_stages=1),
    "relative radius": forest(stride=2, radius=0.04),
    "free": forest(stride=2, max_depth=None, radius=6),
    "prior": forest(stride=2, image_prior=True),
    "averaged": forest(stride=2, image_prior=True, learning_rate=None, n_stages=3),
}
with_and_without_nan = pytest.mark.parametrize(
    "image", [MOSAIC, HOLED], ids=["finite", "nan"]
)


@pytest.fixture(scope="module", params=FORESTS)
def model(request):
    return FORESTS[request.param].set_params(scale="pixel").fit(X, Y)


@pytest.fixture
def assert_tiles_agree(monkeypatch):
    """Compare one piece with tiles, and make sure that some tile saw only a part."""
    crops, crop = [], FeatureSet.compute

    def spy(*args, **kwargs):
        crops.append(crop(*args, **kwargs))
        return crops[-1]

    def check(function, image):
        expected = function([image])
        monkeypatch.setattr(FeatureSet, "compute", spy)
        with config_context(working_memory=0.2):
            assert_same(function([image]), expected)
        assert any(each.region != Region.whole(each.image_shape) for each in crops)
        crops.clear()

    return check


@with_and_without_nan
def test_forest(model, image, assert_tiles_agree):
    assert_tiles_agree(model.predict_proba, image)


@pytest.mark.parametrize("n_stages", [2, 3])
@pytest.mark.parametrize("name", ["stride 1", "stride 3", "prior", "free", "averaged"])
def test_stages_run_apart_or_together(name, n_stages, monkeypatch):
    model = clone(FORESTS[name]).set_params(scale="pixel", n_stages=n_stages).fit(X, Y)
    expected, targets, score = model.predict_proba([HOLED]), [], Inference._score_apart

    def spy(self, target):
        targets.append(target)
        return score(self, target)

    monkeypatch.setattr(Inference, "_score_apart", spy)
    for is_apart in False, True:
        monkeypatch.setattr(Inference, "_is_faster_apart", lambda _, a=is_apart: a)
        with config_context(working_memory=0.1 / model.stride_**2):
            assert_same(model.predict_proba([HOLED]), expected)
    assert len(targets) > 1


@pytest.mark.parametrize(("side", "is_apart"), [(100, False), (400, True)])
def test_stages_are_run_one_at_a_time_where_halos_would_fill_the_tiles(side, is_apart):
    volume, labels = np.tile(X[..., 0], (9, 1, 1)), np.tile(Y, (9, 1, 1))
    model = forest(radius="auto", stride=1, n_stages=2).fit([volume], [labels])
    blank = Source.of(np.broadcast_to(np.uint8(0), (side,) * 3), 3)
    reader = TileReader(blank, model.value_range_)
    assert Inference(model.model_, reader, NEW_IMAGE)._is_faster_apart() == is_apart


def test_labels_leaves_and_bags(model, assert_tiles_agree):
    bag = BagOfSemanticTextons(FrozenEstimator(model)).fit(X)
    for function in model.predict, model.apply, bag.transform:
        assert_tiles_agree(function, HOLED)


@with_and_without_nan
@pytest.mark.parametrize("stride", [1, 3, 4])
@pytest.mark.parametrize(
    "params",
    [
        {"patch_size": 4, "reach": 5},
        {"patch_size": 5, "reach": 4, "voting": "hard", "refine": False},
    ],
    ids=["default", "classic"],
)
def test_relabeler(params, stride, image, assert_tiles_agree):
    model = CSSRelabeler(forest(stride=stride, radius=0, scale="pixel"), **params).fit(
        X, Y
    )
    assert_tiles_agree(model.predict_proba, image)


@with_and_without_nan
@pytest.mark.parametrize("zoom", [0.6, 3.3])
def test_an_image_worked_at_another_size(image, zoom, assert_tiles_agree):
    rows, cols = ((np.arange(int(n / zoom)) * zoom).astype(int) for n in (115, 157))
    cols, image = np.tile(cols, 2), np.hstack([image, image])  # to hold several tiles
    truth = (MOSAIC[rows][:, cols, 2] > 0.5).astype(int)
    model = CSSRelabeler(
        forest(scale="frame", radius=0, cues="color", n_stages=1), reach=2
    )
    model.set_params(patch_size=2).fit([MOSAIC[rows][:, cols]], [truth])
    assert_tiles_agree(model.predict_proba, image)


@with_and_without_nan
@pytest.mark.parametrize(("patch_size", "reach"), [(1, 6), (3, 0), (8, 7.5)])
def test_css_relabel(image, patch_size, reach):
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], image.shape[:2])
    params = {"patch_size": patch_size, "reach": reach}
    expected = css_relabel([image], [proba], **params)
    with config_context(working_memory=0.05):
        assert_same(css_relabel([image], [proba], n_jobs=2, **params), expected)


def test_threads_share_one_large_image():
    image = np.tile(MOSAIC, (6, 4, 1))
    model = CSSRelabeler(forest(stride=2, scale="pixel")).fit(X, Y)
    expected = model.predict_proba([image])
    assert_same(model.set_params(n_jobs=3).predict_proba([image]), expected)


@pytest.mark.parametrize("shape", [(20, 513), (40, 1025), (8001, 1)])
def test_blocks_of_one_column_or_row(shape):
    image = np.resize(X, (*shape, 3))
    pointwise = classic(patch_size=1).fit(X, Y)
    expected = pointwise.predict_proba(image.reshape(-1, 3))
    assert_array_equal(pointwise.predict_proba([image])[0].reshape(-1, 3), expected)
    assert forest().fit(X, Y).predict([image])[0].shape == shape


@pytest.mark.parametrize("n_images", [1, 12])
def test_threads_grow_the_same_trees(n_images):
    one, three = forest(n_jobs=1), forest(n_jobs=3)
    expected = one.fit_transform(X[:n_images], Y[:n_images])
    with config_context(working_memory=0.001):
        assert_same(three.fit_transform(X[:n_images], Y[:n_images]), expected)
    assert one.describe_splits().equals(three.describe_splits())


@pytest.mark.parametrize("shape", [(1, 10**5), (30_000, 7), (700, 901), (30, 200, 301)])
def test_tiles_cover_the_image_once_within_the_budget(shape):
    covered = np.zeros(shape, int)
    with config_context(working_memory=1):
        tiles = plan_tiles(shape, bytes_per_pixel=20, halo=Margin(10))
    assert len(tiles) > 1
    for tile in tiles:
        covered[tile.slices] += 1
        assert np.prod(tile.grow(10, shape).shape) * 20 <= 1.02 * 2**20
    assert_array_equal(covered, 1)


@with_and_without_nan
def test_bands_change_nothing(model, image, eager_threads, monkeypatch):
    relabeler = CSSRelabeler(FrozenEstimator(model), patch_size=4, reach=6).fit(X)
    expected = relabeler.predict_proba([image])
    monkeypatch.setattr("sklearn_stf._data._region.BAND_PIXELS", 1)
    monkeypatch.setattr("sklearn_stf._data._region.MIN_BAND", 3)
    assert_same(relabeler.set_params(n_jobs=2).predict_proba([image]), expected)


class ChunkedArray:
    """Stands for a zarr or HDF5 array, and remembers the most pixels read at once."""

    chunks, largest_read = (16, 16), 0

    def __init__(self, array):
        self._array, self.shape, self.dtype = array, array.shape, array.dtype
        self.ndim, self.size = array.ndim, array.size

    def __getitem__(self, key):
        self.largest_read = max(self.largest_read, np.prod(self._array[key].shape[:2]))
        return self._array[key].copy()


@pytest.mark.parametrize("bands", [slice(None), 1])
@pytest.mark.parametrize("name", ["forest", "relabeler", "pixel_classifier", "bag"])
def test_a_large_chunked_array_is_read_by_region(name, bands, monkeypatch):
    monkeypatch.setattr("sklearn_stf._data._region.BAND_PIXELS", 2**12)
    model = make(name).fit(X[:4, ..., bands], Y[:4])
    image = np.tile(MOSAIC, (3, 3, 1))[..., bands]
    stored, expected = ChunkedArray(image), output(model, [image])
    with config_context(working_memory=2):
        assert_same(output(model, [stored]), expected)
    assert 0 < stored.largest_read < image.shape[0] * image.shape[1] / 2


def test_regions_have_any_number_of_axes():
    region, shape = Region((1, 5, 9), (3, 9, 20)), (4, 30, 21)
    assert region.grow(Margin(2, 1), shape, 4) == ((0, 0, 4), (4, 12, 21))
    assert region.cells(4) == ((1, 1, 2), (3, 3, 5))
    assert region.within(region.grow(1, shape)) == ((0, 1, 1), (2, 5, 12))
    assert Region.whole(shape).contains(region)
    assert not region.contains(region.shift((0, 0, 1)))
    volume = np.arange(np.prod(shape)).reshape(shape)
    assert_array_equal(
        Source.of(volume, 3).read(region)[..., 0], volume[1:3, 5:9, 9:20]
    )
