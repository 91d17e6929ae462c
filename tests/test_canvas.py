"""Unpainted canvas is refused as a class, and a true background is not."""

import numpy as np
import pytest

from sklearn_stf._data import check_images, check_labels
from sklearn_stf.datasets import make_scenes

SCENES = make_scenes(4, random_state=0)
ROWS, COLS = np.indices(SCENES.target.shape[1:])


def check(X, y, ignore_label="auto"):
    return check_labels(y, check_images(X), ignore_label).classes.tolist()


def spots(radius, seed):
    rng, labels = np.random.default_rng(seed), np.zeros(ROWS.shape, int)
    for k, (row, col) in enumerate(rng.integers(120, size=(80 // radius, 2))):
        labels[np.hypot(ROWS - row, COLS - col) <= radius] = 1 + k % 2
    return labels, rng.normal(size=labels.shape)


@pytest.mark.parametrize("n_images", [1, 4])
@pytest.mark.parametrize("width", [1, 3, 13])
@pytest.mark.parametrize(("canvas", "step"), [(0, 1), (255, 25)])
def test_strokes_on_a_canvas(n_images, width, canvas, step):
    ids = step * (SCENES.target[:n_images].astype(int) + 1)
    X, y = SCENES.data[:n_images], np.where(width > ROWS % 24, ids, canvas)
    with pytest.raises(ValueError, match=f"ignore_label={canvas} if it is unpainted"):
        check(X, y)
    assert canvas not in check(X, y, canvas)
    assert canvas in check(X, y, -1)


def test_gaps_and_many_bands_do_not_hide_a_canvas():
    image = np.ma.masked_where(
        np.dstack([COLS < 40] * 30), SCENES.data[0].repeat(10, 2)
    )
    with pytest.raises(ValueError, match="unpainted"):
        check([image], [np.where(ROWS % 12 < 3, SCENES.target[0] + 1, 0)])


def test_a_few_classes_of_a_scene_on_a_background_of_all_the_others():
    rarest = np.argsort(np.bincount(SCENES.target.ravel()))[:4]
    y = np.where(np.isin(SCENES.target, rarest), SCENES.target + 1, 0)
    assert np.mean(y == 0) > 0.8
    assert len(check(SCENES.data, y)) == 5


@pytest.mark.parametrize("radius", [2, 5, 10])
@pytest.mark.parametrize(
    "look",
    [
        pytest.param(lambda y, noise: y + 0 * noise, id="flat"),
        pytest.param(lambda y, noise: y + noise, id="faint"),
        pytest.param(lambda y, noise: 2**y * noise, id="texture"),
        pytest.param(lambda y, noise: noise, id="unrelated"),
    ],
)
def test_objects_on_a_large_background(radius, look):
    for seed in range(3):
        y, noise = spots(radius, seed)
        assert check([look(y, noise)], [y]) == [0, 1, 2]
