"""Written label maps keep their ids, void and spacing, and harm no earlier file."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from sklearn_stf.io import read_labels, write_labels

LABELS = np.array([[0, 1, -1], [2, 2, 0]])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(
    ("ids", "stored"),
    [
        ([0, 255], np.uint8([0, 255])),
        ([False, True], np.uint8([0, 1])),
        ([0, 254, -1, -100], np.uint8([0, 254, 255, 255])),
        ([0, 255, -1], np.uint16([0, 255, 65535])),
        ([-1, -1], np.uint8([255, 255])),
        ([3.0, 65535.0], np.uint16([3, 65535])),
    ],
)
def test_ids_and_void_come_back(suffix, ids, stored, tmp_path):
    write_labels(path := tmp_path / f"a.{suffix}", [ids])
    assert_array_equal(read_labels(path), np.maximum([ids], -1))
    with Image.open(path) as image:
        assert_array_equal(np.asarray(image)[0], stored, strict=True)


def test_masked_pixels_and_any_id_may_be_void(tmp_path):
    write_labels(tmp_path / "a.png", np.ma.masked_equal(LABELS, 1), void=0)
    assert_array_equal(read_labels(tmp_path / "a.png"), np.where(LABELS == 2, 2, -1))


@pytest.mark.parametrize("highest", [65535, 2**40])
def test_high_ids_need_a_tiff(highest, tmp_path):
    write_labels(tmp_path / "a.tif", [[highest, -1]])
    assert read_labels(tmp_path / "a.tif").tolist() == [[highest, -1]]
    with pytest.raises(ValueError, match=r"Write a \.tif"):
        write_labels(tmp_path / "a.png", [[highest, -1]])


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}},
        {"resolution": (4e4, 2e4), "resolutionunit": "centimeter"},
    ],
)
def test_the_spacing_is_kept(options, tmp_path):
    tifffile.imwrite(like := tmp_path / "image.tif", np.zeros((2, 3), "u2"), **options)
    write_labels(tmp_path / "a.tif", LABELS, like)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        is_in_um = (tiff.imagej_metadata or {}).get("unit") == "um"
        assert tiff.pages[0].get_resolution(None if is_in_um else "micrometer") == (
            4,
            2,
        )
    assert_array_equal(read_labels(tmp_path / "a.tif"), LABELS)
    write_labels(tmp_path / "a.png", LABELS, like)
    with Image.open(tmp_path / "a.png") as image:
        assert image.info["dpi"] == pytest.approx((4 * 25_400, 2 * 25_400))


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("a.jpg", LABELS, r"ends in \.png or \.tif"),
        ("a.png", LABELS / 2, "whole numbers"),
        ("a.png", LABELS[None], r"shape \(1, 2, 3\)"),
        ("a.png", LABELS.T, "same height and width"),
    ],
)
def test_refused(name, labels, message, tmp_path):
    Image.new("L", (3, 2)).save(like := tmp_path / "image.png")
    with pytest.raises(ValueError, match=message):
        write_labels(tmp_path / name, labels, like)
    assert [*tmp_path.iterdir()] == [like]


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fail(path, *args, **kwargs):
        path.write_bytes(b"II")
        raise KeyboardInterrupt

    write_labels(path := tmp_path / "a.tif", LABELS)
    monkeypatch.setattr(tifffile, "imwrite", fail)
    with pytest.raises(KeyboardInterrupt):
        write_labels(path, LABELS + 1)
    assert [*tmp_path.iterdir()] == [path]
    assert_array_equal(read_labels(path), LABELS)


def test_the_mask_of_an_earlier_file_does_not_outlive_it(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif.msk", np.zeros((2, 3), np.uint8))
    write_labels(tmp_path / "a.tif", LABELS)
    assert_array_equal(read_labels(tmp_path / "a.tif"), LABELS)


def test_labels_never_replace_their_image(tmp_path):
    tifffile.imwrite(image := tmp_path / "a.tif", np.full((2, 3), 9.5))
    for path in image, tmp_path / ".." / tmp_path.name / "a.tif":
        with pytest.raises(ValueError, match="overwrite their image"):
            write_labels(path, LABELS, like=image)
    assert_array_equal(tifffile.imread(image), np.full((2, 3), 9.5))


def test_an_atomic_spacing_needs_a_tiff(tmp_path):
    options = {"imagej": True, "resolution": (20, 20), "metadata": {"unit": "nm"}}
    tifffile.imwrite(image := tmp_path / "a.tif", np.zeros((2, 3), "u1"), **options)
    with pytest.raises(ValueError, match="so fine a spacing"):
        write_labels(tmp_path / "b.png", LABELS, like=image)
    write_labels(tmp_path / "b.tif", LABELS, like=image)
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert file.pages[0].resolution == (20, 20)
