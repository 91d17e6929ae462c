import numpy as np
import pytest
from models import X, Y, assert_same, forest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_stf import CSSRelabeler, css_relabel

# A slanted edge, which no grid of patches follows.
TRUTH = (np.add.outer(np.arange(48), 2 * np.arange(64)) > 83) * 1
PICTURE = np.array([[40, 160, 60], [90, 120, 230]], np.uint8)[TRUTH]


def leaning(labels, confidence=0.7):
    return np.where(labels[..., None] == [0, 1], confidence, 1 - confidence)


@pytest.mark.parametrize("bands", [[0, 1, 2], [2], [0, 2], [2, 0, 1, 0, 2]])
def test_scattered_mistakes_are_corrected_up_to_the_edge(bands):
    wrong = np.random.default_rng(0).random(TRUTH.shape) < 0.2
    (proba,) = css_relabel([PICTURE[..., bands]], [leaning(TRUTH ^ wrong, 0.6)])
    assert (proba.argmax(axis=-1) == TRUTH).mean() > 0.99


def test_a_thin_structure_of_its_own_colour_survives():
    truth = np.zeros((48, 64), int)
    truth[:, 30:32] = 1
    image = np.array([[40, 160, 60], [230, 30, 30]], np.uint8)[truth]
    (proba,) = css_relabel([image], [leaning(truth, 0.8)])
    assert_array_equal(proba.argmax(axis=-1), truth)


def lines_and_a_speck():
    """Faint lines that a model sees, and a doubtful speck of a thick class."""
    truth = np.zeros((96, 128), int)
    truth[:, 96:], truth[8::16, :90] = 1, 2
    proba = np.where(truth[..., None] == [0, 1, 2], 0.9, 0.05)
    proba[30:34, 30:34] = 0.4, 0.55, 0.05
    image = np.random.default_rng(0).normal(np.take([100, 180, 97], truth), 4)
    return image.astype(np.uint8), proba, truth


def test_thin_classes_are_spared_while_others_are_corrected():
    image, proba, truth = lines_and_a_speck()
    (result,) = css_relabel([image], [proba])
    assert_array_equal(result.argmax(axis=-1), truth)
    assert_allclose(result[..., 2], proba[..., 2], rtol=1e-5)


def test_the_estimator_finds_the_thin_classes():
    image, _, truth = lines_and_a_speck()
    image[truth == 2] = 40
    model = CSSRelabeler(forest(n_estimators=32)).fit([image], [truth])
    assert model.structure_.protection.tolist() == [0, 0, 1]


def test_reach_follows_the_size_of_the_regions():
    def reach(side):
        rng = np.random.default_rng(0)
        truth = rng.integers(2, size=(256 // side,) * 2).repeat(side, 0).repeat(side, 1)
        image = rng.normal(60 + 100 * truth, 5).astype(np.uint8)
        model = CSSRelabeler(forest(n_estimators=32, stride=1, n_stages=1))
        return model.fit([image], [truth]).structure_.reach

    assert 8 <= reach(16) < reach(64) / 2 <= 40


def test_without_refining_each_patch_takes_one_label():
    (proba,) = css_relabel([PICTURE], [leaning(TRUTH)], refine=False)
    assert_array_equal(proba, proba[::8, ::8].repeat(8, axis=0).repeat(8, axis=1))
    assert 0.9 < (proba.argmax(axis=-1) == TRUTH).mean() < 1


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_patch_votes_follow_the_formula(voting):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (12, 16), dtype=np.uint8)
    proba = rng.dirichlet([1, 1, 1], (3, 4))
    patches = image.reshape(3, 4, 4, 4).swapaxes(1, 2).reshape(12, 16)
    histograms = (patches[..., None] // 64 == np.arange(4)).mean(axis=1)
    centres = 4 * np.indices((3, 4)).reshape(2, -1).T
    # Grey stands in for each of the three histograms.
    unlike = 3 * ((histograms[:, None] - histograms) ** 2).sum(axis=-1)
    apart = ((centres[:, None] - centres) ** 2).sum(axis=-1)
    weights = np.exp(-unlike / 0.5 - apart / (2 * 5**2)) * (apart <= 10**2)
    ballots = proba.reshape(12, 3)
    if voting == "hard":
        ballots = ballots * (ballots == ballots.max(axis=1, keepdims=True))
    votes = weights @ ballots

    params = {"patch_size": 4, "n_bins": 4, "reach": 5, "bandwidth": 0.5}
    maps = [proba.repeat(4, axis=0).repeat(4, axis=1)]
    (result,) = css_relabel([image], maps, voting=voting, refine=False, **params)
    expected = votes / votes.sum(axis=1, keepdims=True)
    assert_allclose(result[::4, ::4].reshape(12, 3), expected, atol=1e-3)


def test_nan_pixels_cast_no_vote():
    image = PICTURE / 255
    image[10:30, 5:25] = np.nan
    missing = np.isnan(image[..., 0])
    honest, lying = leaning(TRUTH), leaning(TRUTH ^ missing)
    assert_same(css_relabel([image], [honest]), css_relabel([image], [lying]))


@pytest.mark.parametrize("stride", [1, 4])
def test_the_estimator_equals_the_function(stride):
    frozen = FrozenEstimator(forest(stride=stride, rgb=True).fit(X, Y))
    model = CSSRelabeler(frozen).fit(X[:1])
    expected = css_relabel(X[:1], frozen.predict_proba(X[:1]), rgb=True)
    assert_allclose(model.predict_proba(X[:1]), expected, atol=0.02)
    assert_same(model.transform(X), model.predict_proba(X))


def test_a_frozen_pipeline_is_relabelled_by_the_colours_of_the_photo():
    first = FunctionTransformer(lambda images: [image[..., 1] for image in images])
    inner = make_pipeline(first, "passthrough", forest(ignore_label=7)).fit(X, Y)
    model = CSSRelabeler(FrozenEstimator(inner)).fit(X[:1])
    assert (model.classes_.tolist(), model.ignore_label_) == ([3, 1000], 7)
    expected = css_relabel(X[:1], inner.predict_proba(X[:1]))
    assert_allclose(model.predict_proba(X[:1]), expected, atol=0.02)


@pytest.mark.parametrize(
    "params",
    [
        {"patch_size": 1, "n_bins": 256},
        {"patch_size": 2**16, "n_bins": 1},
        {"reach": 0},
        {"reach": 2**30},
        {"bandwidth": 1e-6},
        {"bandwidth": 1e300},
    ],
    ids=str,
)
def test_extreme_parameters_keep_a_clear_answer(params):
    (proba,) = css_relabel([PICTURE], [leaning(0 * TRUTH, 1.0)], **params)
    assert_allclose(proba.sum(axis=-1), 1, atol=1e-5)
    assert proba[..., 0].min() > 0.9


@pytest.mark.parametrize(
    ("images", "proba", "message"),
    [
        (PICTURE, [leaning(TRUTH)], "wrap it in a list"),
        (PICTURE[..., 0], [leaning(TRUTH)], "wrap it in a list"),
        ([PICTURE], leaning(TRUTH), "one probability map per image"),
        ([PICTURE], [leaning(TRUTH.T)], r"image 0 needs a map of shape \(48, 64"),
        ([PICTURE], [TRUTH], "image 0 needs a map"),
        ([PICTURE], [np.log(leaning(TRUTH))], "image 0 must lie between 0 and 1"),
    ],
)
def test_errors_name_their_cause(images, proba, message):
    with pytest.raises(ValueError, match=message):
        css_relabel(images, proba)
