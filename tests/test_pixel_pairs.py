import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_stf import PixelClassifier, RandomPixelPairFeatures
from sklearn_stf.io import ImageSequence, load_model, save_model

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 9, 13, 3), dtype=np.uint8)


@parametrize_with_checks([RandomPixelPairFeatures(16)])
def test_sklearn_checks(estimator, check):
    check(estimator)


def naive_box_mean(channel, x, y, radius):
    row, col, r = int(y * 9), int(x * 13), int(radius)
    box = IMAGES[:, max(row - r, 0) : row + r + 1, max(col - r, 0) : col + r + 1]
    return box[..., channel].mean(axis=(1, 2)) / 255


@pytest.mark.parametrize("radius", [0, 2, 4 / 9, 100])
def test_features_are_what_their_description_says(radius):
    model = RandomPixelPairFeatures(60, radius=radius, random_state=0)
    table = model.set_output(transform="pandas").fit_transform(IMAGES)
    features = model.describe_features()
    assert features.radius_a.max() == radius
    assert features.feature_type.nunique() == 4
    pixels = 9 if isinstance(radius, float) else 1
    for name, f in features.iterrows():
        a = naive_box_mean(f.channel_a, f.x_a, f.y_a, round(f.radius_a * pixels))
        b = naive_box_mean(f.channel_b, f.x_b, f.y_b, round(f.radius_b * pixels))
        expected = {"value": a, "sum": a + b, "diff": a - b, "abs": abs(a - b)}
        assert_allclose(table[name], expected[f.feature_type], atol=1.1 / 255)


def test_chunks_lists_and_threads_give_the_same_table():
    patches = np.random.default_rng(0).integers(0, 256, (2100, 5, 5, 2), dtype=np.uint8)
    model = RandomPixelPairFeatures(20, random_state=0)
    table = model.fit_transform(patches)
    assert_array_equal(model.set_params(n_jobs=2).transform(patches), table)
    assert_array_equal(model.transform(list(patches[::300])), table[::300])


@pytest.mark.parametrize("radius", [0, 3, 0.07, 0.4, 1000])
@pytest.mark.parametrize("n_channels", [1, 3, 4])
def test_probed_boxes_are_those_of_whole_planes(radius, n_channels, monkeypatch):
    rng = np.random.default_rng(0)
    shapes = [(75, 131), (75, 131), (1, 1), (9, 200), (300, 2), (75, 131)]
    images = [rng.integers(0, 256, (*shape, n_channels), np.uint8) for shape in shapes]
    model = RandomPixelPairFeatures(radius=radius, random_state=0).fit(images[:1])
    tables = []
    for cost in 0, np.inf:
        monkeypatch.setattr("sklearn_stf._estimators._pixel_pairs.BOX_COST", cost)
        tables.append(model.transform(images))
        tables.append(np.vstack([model.transform([image]) for image in images]))
    assert_array_equal(tables[1:], tables[:-1])


def test_a_reader_may_reuse_its_buffer():
    frame = np.empty_like(IMAGES[0])
    frames = ImageSequence(range(5), lambda i: np.positive(IMAGES[i], out=frame))
    model = RandomPixelPairFeatures(random_state=0).fit(IMAGES)
    assert_array_equal(model.transform(frames), model.transform(IMAGES))


def test_a_damaged_probe_reads_no_pixel():
    images = IMAGES.repeat(9, axis=1).repeat(9, axis=2)
    model = RandomPixelPairFeatures(4, random_state=0).fit(images)
    model._pairs["a"]["row_slot"][0] = 60_000
    with pytest.raises(ValueError, match="does not exist"):
        model.transform(images)


def test_a_float_radius_follows_the_image_size():
    small = IMAGES[0].repeat(10, axis=0).repeat(10, axis=1)
    large = small.repeat(3, axis=0).repeat(3, axis=1)
    table = RandomPixelPairFeatures(random_state=0).fit_transform([small, large])
    assert np.abs(table[0] - table[1]).mean() < table.std() / 10


def test_nan_counts_as_the_mean_of_its_image():
    model = RandomPixelPairFeatures(random_state=0).fit(IMAGES / 255)
    flat = np.full((2, 9, 13, 3), 0.6)
    flat[1, 2:6, 3:9] = np.nan
    assert_array_equal(*model.transform(flat))


def test_it_lets_a_linear_model_see_texture():
    image = np.full((24, 48), 128, np.uint8)
    image[:, 24::2], image[:, 25::2] = 0, 255
    labels = np.indices(image.shape)[1] // 24
    features = RandomPixelPairFeatures(radius=0, feature_type="abs", random_state=0)
    model = PixelClassifier(make_pipeline(features, RidgeClassifier()), random_state=0)
    assert model.fit([image], [labels]).score([image], [labels]) > 0.95


def test_saving_keeps_the_features_and_checks_them(tmp_path):
    model = RandomPixelPairFeatures(random_state=0).fit(IMAGES)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.transform(IMAGES), model.transform(IMAGES))
    model._pairs["b"]["channel"][0] = 3
    with pytest.raises(ValueError, match=r"would not load.*does not exist"):
        save_model(model, tmp_path / "model")
