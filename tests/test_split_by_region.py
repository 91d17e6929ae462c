import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.ndimage import label
from sklearn.model_selection import GridSearchCV

from sklearn_stf import SemanticTextonForestClassifier
from sklearn_stf.io import ImageSequence
from sklearn_stf.model_selection import split_by_region

TRUTH = np.where(np.arange(96) < 48, 3, 7) * np.ones((96, 1), int)
# The halves differ in their noise alone, which no single pixel shows.
IMAGE = np.random.default_rng(0).normal(128, np.where(TRUTH == 3, 15, 30)).astype("u1")
STROKES = np.full_like(TRUTH, -1)
for top in range(0, 96, 16):
    for left in 8, 60:
        along = top + np.arange(12), left + np.arange(12)  # diagonal, and thin
        STROKES[along] = TRUTH[along]


@pytest.mark.parametrize("n_splits", [2, 3, 6])
def test_each_stroke_is_whole_in_one_fold(n_splits):
    X, y, cv = split_by_region([IMAGE, IMAGE + 1], [STROKES, None], n_splits, 0)
    assert all(image is IMAGE for image in X)
    assert_array_equal(np.max(y, axis=0), STROKES)
    assert sum((part >= 0).sum() for part in y) == (STROKES >= 0).sum()
    assert len(cv) == n_splits
    for train, test in cv:
        assert sorted([*train, *test]) == list(range(len(X)))
        for id_ in 3, 7:
            regions, n = label(y[test[0]] == id_, np.ones((3, 3)))
            assert (
                np.bincount(regions.ravel())[1:].tolist()
                == [12] * (6 // n_splits)
                == [12] * n
            )


def test_the_seed_decides_the_folds():
    one, again, other = (
        split_by_region([IMAGE], [STROKES], 3, s)[1] for s in (0, 0, 1)
    )
    assert_array_equal(one, again)
    assert not np.array_equal(one, other)


def test_a_search_on_one_scribbled_image():
    X, y, cv = split_by_region([IMAGE], [STROKES], random_state=0)
    forest = SemanticTextonForestClassifier(16, cues="color", random_state=0)
    grid = {"radius": [0, 8], "max_depth": [1, 6], "feature_type": ["value", "abs"]}
    search = GridSearchCV(forest, grid, cv=cv, error_score="raise").fit(X, y)
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0.05
    assert search.score([IMAGE], [TRUTH]) > 0.75


@pytest.mark.parametrize("wrap", [list, ImageSequence])
def test_files_stay_files_and_the_ignored_id_stays(wrap, tmp_path):
    Image.fromarray(IMAGE).save(path := tmp_path / "image.png")
    labels = np.where(STROKES < 0, 0, STROKES).astype(np.uint8)
    X, y, _ = split_by_region(wrap([path]), [labels], ignore_label=0)
    assert (type(X), len(X)) == (wrap, 3)
    assert_array_equal(np.sum(y, axis=0), labels)


def test_too_few_strokes():
    few = np.where(np.arange(96)[:, None] < 16, STROKES, -1)
    with pytest.warns(UserWarning, match=r"classes \[3, 7\] have one region each"):
        split_by_region([IMAGE], [few], 2)
    with pytest.raises(ValueError, match="13 folds need as many separate regions"):
        split_by_region([IMAGE], [STROKES], 13)


@pytest.mark.parametrize("wrap", [list, np.array])
def test_a_fit_on_all_folds_is_the_fit_on_the_images(wrap):
    images = wrap([IMAGE, IMAGE.T, IMAGE[::-1], IMAGE + 1])
    labels = [STROKES, STROKES.T, STROKES[::-1], STROKES]
    X, y, _ = split_by_region(images, labels, random_state=0)
    forest = SemanticTextonForestClassifier(8, random_state=0)
    expected = np.stack(forest.fit_transform(images, labels)).repeat(3, axis=0)
    assert_array_equal(np.stack(forest.fit_transform(X, y)), expected)
