"""What may be passed as X, and what is refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sklearn_stf import (
    GeometricContextTransformer,
    PixelClassifier,
    RandomPixelPairFeatures,
)
from sklearn_stf._data import ImageSequence, check_images
from sklearn_stf._utils import check_result_size

STACK = np.arange(2 * 5 * 6 * 3, dtype=np.uint8).reshape(2, 5, 6, 3)


def first_row(images, i):
    return images[i].read()[0]


@pytest.mark.parametrize("container", [np.asarray, list, tuple, ImageSequence])
def test_images_are_not_copied(container):
    args = (np.asarray,) if container is ImageSequence else ()
    images = check_images(container(STACK, *args))
    assert len(images) == 2
    assert_array_equal(images[1].read(), STACK[1])
    assert np.shares_memory(images[1].read(), STACK)
    assert (images.stack is not None) == (container is np.asarray)
    assert images.is_lazy == (container is ImageSequence)
    assert check_images(images) is images


@pytest.mark.parametrize(
    "container", [list, np.array, lambda paths: pd.Series(paths, index=[1, 0])]
)
def test_paths_are_read_on_access_and_named(tmp_path, container):
    paths = [str(tmp_path / "a.png"), str(tmp_path / "b.png")]
    images = check_images(container(paths))
    Image.fromarray(STACK[1, ..., 0]).save(paths[1])
    assert images.is_lazy
    assert images.name(1) == f"image 1 ('{paths[1]}')"
    assert_array_equal(images[1].read(), STACK[1, ..., :1])


@pytest.mark.parametrize("container", [list, np.array, pd.DataFrame])
def test_table_is_one_pixel_images(container):
    images = check_images(container([[1, 2, 3], [4, 5, 6]]))
    assert images.is_table
    assert images[1].read().tolist() == [[[4, 5, 6]]]
    assert images.pack([images[i].read()[..., 0] for i in (0, 1)]).tolist() == [1, 4]


def test_only_a_numeric_array_gives_a_stacked_result():
    results = list(STACK[..., 0])
    assert_array_equal(check_images(STACK).pack(results), STACK[..., 0], strict=True)
    packed = check_images(list(STACK)).pack(results)
    assert packed.shape == (2,)
    assert packed[1] is results[1]


def test_lazy_map_pickles_and_copies_no_memory_map(tmp_path):
    np.save(tmp_path / "stack.npy", STACK)
    stack = np.load(tmp_path / "stack.npy", mmap_mode="r")
    rows = check_images(stack).map_lazily(first_row)
    assert np.shares_memory(rows[1], stack)
    assert_array_equal(pickle.loads(pickle.dumps(rows[[1]]))[0], STACK[1, 0])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (STACK[0], "lone image: wrap it in a list"),
        ("a.jpg", "lone path 'a.jpg': wrap it in a list"),
        ([], "at least one image"),
        (STACK[:0], "at least one image"),
        (STACK[None], "volume"),
        (iter(STACK), "got iterator"),
        ({"a": STACK[0]}, "got dict"),
        (STACK * 1j, "image 0 .* complex"),
        ([STACK[0], None], "image 1 is a NoneType"),
        ([STACK[0], STACK], r"image 1 has shape \(2, 5, 6, 3\)"),
        ([STACK[0], STACK[1, :0]], "non-empty .* image 1"),
        (np.ma.masked_less(STACK[0, 0], 9), "X contains NaN"),
        ([np.zeros((2, 2, 4097))], "4096 channels, but image 0 has 4097"),
        ([np.broadcast_to(0, (40_000, 40_000))], "pixels per image, but image 0"),
    ],
)
def test_refused(X, message):
    with pytest.raises(ValueError, match=message):
        check_images(X)


@pytest.mark.parametrize("shape", [(3, 32, 32), (13, 48, 64), (40, 64, 64)])
def test_channel_first_is_told_by_the_shape_or_by_the_labels(shape):
    X, y = (
        np.zeros((2, *shape)),
        np.ones((2, 1, 1), int) * np.eye(*shape[1:], dtype=int),
    )
    for model in RandomPixelPairFeatures(), PixelClassifier():
        with pytest.raises(ValueError, match=r"image 0.*channel-first"):
            model.fit(X, y)


def test_labels_vouch_for_a_strip_with_many_bands():
    model = PixelClassifier(patch_size=1).fit([np.zeros((8, 40, 60))], [np.eye(8, 40)])
    assert model.n_features_in_ == 60


def test_a_lone_channel_first_photo_is_not_three_grey_ones():
    with pytest.raises(ValueError, match=r"X may be one image.*channel-first"):
        GeometricContextTransformer().fit_transform(np.zeros((3, 48, 64)))


@pytest.mark.parametrize("shape", [(1, 1, 30), (3, 3, 200), (2, 500, 3), (64, 80, 224)])
def test_small_or_many_band_images_are_not_taken_for_channel_first(shape):
    model = RandomPixelPairFeatures(2).fit([np.zeros(shape, bool)])
    assert model.n_features_in_ == shape[2]


def test_result_too_large_for_memory(monkeypatch):
    monkeypatch.setattr("sklearn_stf._utils._limits.memory_size", lambda: 8e9)
    check_result_size(10**9, np.float32, "the map")
    with pytest.raises(MemoryError, match=r"the map: it would take 30\.0 GB"):
        check_result_size((5000, 10_000, 150), np.float32, "the map")
