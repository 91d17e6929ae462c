"""Label maps are counted and encoded exactly, or refused with the likely cause."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sklearn_stf._data import blank_label, check_images, check_labels
from sklearn_stf.metrics import mean_iou


def check(maps, ignore_label="auto"):
    images = check_images([np.zeros(np.shape(values)[:2]) for values in maps])
    return check_labels(maps, images, ignore_label)


@pytest.mark.parametrize(
    ("ids", "dtype", "ignore_label", "class_dtype"),
    [
        ([0, 1], bool, "auto", bool),
        ([0, 255], np.uint8, "auto", np.uint8),
        ([0, 128, 255], np.uint8, "auto", np.uint8),
        ([0, 1, 2, 255], np.uint8, 255, np.uint8),
        ([0, 1, 2, 255], np.uint8, -1, np.uint8),
        ([0, 1, 2], np.uint64, 0, np.uint8),
        ([-128, -1, 0, 127], np.int8, "auto", np.uint8),
        ([-100, -1, 0, 1, 255], np.int64, 255, np.uint8),
        ([0, 65535], np.uint16, "auto", np.uint16),
        ([-1, 7, 1000], ">i4", "auto", np.uint16),
        ([-1, 0, 3], np.float32, "auto", np.uint8),
        ([0, 1, 65535], np.uint16, 65535, np.uint8),
        ([-(2**62), 2**62, 2**62 + 1], np.int64, "auto", np.int64),
    ],
)
def test_counts_and_codes_equal_numpy(ids, dtype, ignore_label, class_dtype):
    rng = np.random.default_rng(0)
    noisy = rng.choice(np.array(ids, dtype), (9, 11)).astype(dtype)
    maps = [noisy, noisy.repeat(50, axis=1), noisy[:1, :1]]
    labels = check(maps, ignore_label)
    ignored = -1 if ignore_label == "auto" else ignore_label
    classes = np.array([i for i in ids if 0 <= i != ignored], class_dtype)
    assert labels.ignored == ignored
    assert_array_equal(labels.classes, classes, strict=True)
    assert_array_equal(labels.counts, [[np.sum(m == c) for c in classes] for m in maps])
    assert labels.shapes.tolist() == [[9, 11], [9, 550], [1, 1]]
    for view in [labels[0], labels[0].T, labels[1][::-2, 3::7], labels[0][:0]]:
        indices = labels.encode(view)
        assert indices.dtype == np.int16
        assert_array_equal(indices == -1, (view == ignored) | (view < 0))
        assert_array_equal(classes[indices[indices >= 0]], view[indices >= 0])


def test_the_blank_label_has_a_dtype_that_holds_the_classes_too():
    for classes, dtype in ([0, 255], np.int16), ([0, 5], np.int8):
        blank = blank_label(np.array(classes, np.uint8), -1)
        assert (blank, blank.dtype) == (-1, dtype)


def test_paths_and_images_without_labels(tmp_path):
    Image.fromarray(np.eye(3, 5, dtype=np.uint8)).save(tmp_path / "mask.png")
    images = check_images(np.zeros((2, 3, 5)))
    labels = check_labels([None, tmp_path / "mask.png"], images, "auto", n_jobs=2)
    assert labels.counts.tolist() == [[0, 0], [12, 3]]
    assert_array_equal(labels.encode(labels[0]), np.full((3, 5), -1))


def test_size_mismatch_names_both_files(tmp_path):
    Image.new("L", (4, 3)).save(tmp_path / "photo.png")
    Image.new("L", (3, 4)).save(tmp_path / "mask.png")
    images = check_images([tmp_path / "photo.png"])
    labels = check_labels([tmp_path / "mask.png"], images, "auto")
    with pytest.raises(ValueError, match=r"photo.png.*\(3, 4\).*mask.png.*rotated"):
        labels.open(0, images[0])


def test_table_takes_any_labels():
    images = check_images(np.zeros((3, 2)))
    labels = check_labels(["sky", "road", "sky"], images, "auto")
    assert labels.classes.tolist() == ["road", "sky"]
    assert labels.encode(labels[0]).ravel().tolist() == [1, 0, 1]
    assert check_labels([4, -1, 2], images, "auto").counts.tolist() == [[1, 1]]
    with pytest.raises(ValueError, match="lone image, wrap it in a list"):
        check_labels(np.zeros((3, 2)), images, "auto")


GRID = np.arange(48 * 48).reshape(48, 48)


def smeared_mask(*levels):
    file = io.BytesIO()
    Image.fromarray(np.uint8(levels)[np.tri(48, dtype=int)]).save(file, "JPEG")
    return np.asarray(Image.open(file))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        ("mask.png", "lone path"),
        (GRID % 2, r"1 image\(s\) and 48 label map\(s\).*wrap it in a list"),
        ([3], "not for each image"),
        ([GRID[1:] % 2], r"image 0 has size \(48, 48\) and label map 0 .* \(47, 48\)"),
        ([np.dstack([GRID % 2, GRID % 3, GRID % 2])], "label map 0 .* palette"),
        ([GRID / 7], "whole numbers .* label map 0 holds 0.14"),
        ([GRID * np.nan], "no labelled pixel"),
        ([GRID % 2 * 2 - 1], "one class, 1, and nothing to tell it from"),
        ([GRID[None] % 2], r"rasterio's read\(1\)"),
        ([GRID * 0 - 1], "no labelled pixel"),
        ([None], "no labelled pixel"),
        ([GRID], "1024 classes, but label map 0 .* instance mask"),
        ([np.array([0, 1, 2, 255])[GRID % 4]], "ignore_label=255 .* ignore_label=-1"),
        ([smeared_mask(0, 255)], "JPEG"),
        ([smeared_mask(40, 120)], "JPEG"),
    ],
)
def test_refused(y, message):
    with pytest.raises(ValueError, match=message):
        check_labels(y, check_images([GRID]), "auto")


def test_many_thin_classes_are_not_taken_for_a_smear():
    rng = np.random.default_rng(0)
    clicks = np.where(GRID % 37 == 0, GRID % 20, -1)
    noise = np.where(rng.random(GRID.shape) < 0.3, GRID % 20, 0)
    layers = np.clip(GRID % 48 - 14, 0, 19)
    for labels in clicks, noise, layers, GRID % 20:
        assert len(check([labels]).classes) == 20
    assert len(check([smeared_mask(40, 120)], -1).classes) > 8


def test_255_within_a_run_of_ids_is_a_class():
    assert len(check([GRID % 300]).classes) == 300


@pytest.mark.parametrize("ids", [(0, 3, 6), (0, 255), (10, 20, 30)])
@pytest.mark.parametrize("method", ["BICUBIC", "BILINEAR", "LANCZOS"])
def test_a_resized_mask_is_refused(ids, method):
    rings = np.uint8(ids)[
        (np.hypot(*np.ogrid[-40:88, -60:100]) // 14).astype(int) % len(ids)
    ]
    resized = Image.fromarray(rings).resize((80, 64), Image.Resampling[method])
    with pytest.raises(ValueError, match=r"label map 1 .* resizing"):
        check([rings, np.asarray(resized)])


def test_a_smeared_mask_of_thin_lines_is_refused():
    file, lines = io.BytesIO(), np.add(*np.indices((96, 96))) % 80 == 0
    Image.fromarray(lines * np.uint8(255)).save(file, "JPEG")
    with pytest.raises(ValueError, match="JPEG"):
        check([np.asarray(Image.open(file))])


def test_an_outline_may_be_a_class():
    radii = np.hypot(*np.ogrid[-24:24, -24:24]).astype(int)
    assert len(check([np.clip(22 - radii, 0, 3)]).classes) == 4


@pytest.mark.parametrize(
    "ids", [(0, 1, 255), (1, 255), (0, 2, 4, 255), (10, 20, 30, 255), (0, 1, 65535)]
)
def test_a_void_code_beside_any_small_ids_is_ambiguous(ids):
    labels = np.array(ids)[GRID % len(ids)]
    for use in check, lambda y: mean_iou(y, y):
        with pytest.raises(ValueError, match=f"{ids[-1]} is ambiguous"):
            use([labels])


@pytest.mark.parametrize("dtype", ["u1", "u8", "i2", "f4"])
def test_masked_labels_are_unlabelled(dtype):
    labels = np.ma.masked_equal((GRID % 3).astype(dtype), 1)
    for y in (
        [labels],
        labels[None],
        [labels[..., None]],
        [labels.astype(float).filled(np.nan)],
    ):
        assert check(y).counts.tolist() == [[768, 768]]
        assert mean_iou(y, [GRID % 3 // 2 * 2]) == 1


def test_a_grey_mask_may_have_three_channels_as_its_file_may():
    assert check([np.dstack([GRID % 2] * 3)]).counts.tolist() == [[1152, 1152]]


def test_a_class_that_lies_only_in_a_gap_of_one_image_is_none():
    images, y = np.zeros((100, 2, 2, 1)), np.tile([[0, 1], [0, 1]], (100, 1, 1))
    images[1, 0], y[1, 0] = np.nan, 7
    assert check_labels(y, check_images(images), "auto").counts[1].tolist() == [1, 1]
