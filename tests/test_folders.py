import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sklearn_stf import PixelClassifier
from sklearn_stf._data._pairing import check_pairs
from sklearn_stf.datasets import load_place_folder, load_segmentation_folder
from sklearn_stf.metrics import pixel_accuracy

STRAYS = [".DS_Store", "Thumbs.db", "._a.png", "notes.txt", ".cache/a.png", "a.AAE"]
STRAYS += ["a.pgw", "a.jpgw", "a.prj", "a.png.ovr", "a.png.aux.xml", "a.json"]


def fill(folder, names):
    """Write one-pixel PNGs, whatever the suffix, that hold their place in the list."""
    folder.mkdir(exist_ok=True)
    for value, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (1, 1), value).save(folder / name, "PNG")
    return folder


def values(sequence):
    return [image.item() for image in sequence]


def test_files_pair_by_name(tmp_path):
    pairs = {
        "1.JPG": "1_mask.png",
        "10.jpeg": "10.PNG",
        "1_9_s.bmp": "1_9_s_GT.bmp",
        "a.jpg": "a.jpg.png",
        "a_left.jpg": "a_left-gt_fine.tif",
        "caf\u00e9.png": "cafe\u0301_mask.png",
        "d_img.png": "d_mask.png",
        "e.png": "GT-e.png",
        "img_3.png": "mask_3.png",
        "photo_3.png": "photo_3.png",
        "town/1.png": "town/1.png",
        "town/image04.png": "town/labels04.png",
        "牛.png": "牛_标签.png",
    }
    images = fill(tmp_path / "images", [*pairs, *STRAYS])
    labels = fill(tmp_path / "labels", [*pairs.values(), *STRAYS])
    bunch = pickle.loads(pickle.dumps(load_segmentation_folder(images, labels)))
    assert values(bunch.data) == values(bunch.target) == list(range(len(pairs)))
    check_pairs(bunch.filenames, [str(labels / name) for name in pairs.values()])
    assert bunch.filenames.tolist() == [str(images / name) for name in pairs]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("{}_sat.jpg", "{}_mask.png"),
        ("{}.ome.tif", "{}_mask.ome.tif"),
        ("a_{}_0000.png", "a_{}.png"),
        ("a_{}_0000.png", "a_{}_0000.png"),
        ("{}_leftImg8bit.png", "{}_gtFine_labelIds.png"),
    ],
)
def test_images_may_share_a_suffix_of_their_own(image, label, tmp_path):
    images = fill(tmp_path / "x", map(image.format, [1, 2]))
    labels = fill(tmp_path / "y", map(label.format, [2, 1]))
    assert values(load_segmentation_folder(images, labels).target) == [1, 0]


def test_a_place_may_be_named_like_a_note(tmp_path):
    bunch = load_place_folder(fill(tmp_path, ["Chisinau.MD/a.png", "License/a.png"]))
    assert bunch.target.tolist() == ["Chisinau.MD", "License"]


def test_masks_that_each_number_their_own_colours_need_a_palette(tmp_path):
    images, labels = (fill(tmp_path / name, ["a.png", "b.png"]) for name in "xy")
    for name, color in ("a.png", "red"), ("b.png", "blue"):
        Image.new("RGB", (1, 1), color).quantize().save(labels / name)
    message = r"b\.png.*index 0 has the colour \(0, 0, 255\).*a\.png.*palette="
    with pytest.raises(ValueError, match=message):
        list(load_segmentation_folder(images, labels).target)
    with pytest.raises(ValueError, match=message):
        pixel_accuracy(sorted(labels.iterdir()), np.zeros((2, 1, 1), int))
    bunch = load_segmentation_folder(images, labels, [(255, 0, 0), (0, 0, 255)])
    assert values(bunch.target) == [0, 1]


def test_palette_and_void_reach_the_reader(tmp_path):
    folders = [fill(tmp_path / name, ["a.png", "b.png"]) for name in "xy"]
    bunch = load_segmentation_folder(*folders, palette={7: (1, 1, 1)}, void=(0, 0, 0))
    assert values(bunch.target) == [-1, 7]


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (["a.jpg", "b.jpg"], ["a.png"], r"no partner for '\S*b\.jpg'\.$"),
        (["a.jpg"], ["a.png", "c_GT.png"], r"no partner for '\S*c_GT\.png'\.$"),
        (["day_1.jpg"], ["night_1.png"], r"day_1\.jpg', '\S*night_1\.png"),
        (["img_1.jpg"], ["gt_1.png", "mask_1.png"], r"img_1.*gt_1.*mask_1"),
        (["1_left.jpg", "2_left.jpg"], ["1_right.png", "2_right.png"], "1_right"),
        (["a_1.jpg"], ["a_1_2.png"], r"a_1\.jpg', '\S*a_1_2\.png"),
        ([f"{i}.jpg" for i in range(12)], ["z.png"], r"0\.jpg.*3 more.*z\.png"),
        (["a.jpg"], ["a.png", "a_GT.png"], r"one file for 'a'.*a\.png.*a_GT\.png"),
        (["a.jpg", "a.png"], ["a.png"], r"one file for 'a'.*a\.jpg.*a\.png"),
        (["a.jpg", "b.heic"], ["a.png"], r"Convert or move '\S*b\.heic"),
        (STRAYS, ["a.png"], "no image in"),
    ],
)
def test_no_file_is_skipped(images, labels, message, tmp_path):
    folders = fill(tmp_path / "x", images), fill(tmp_path / "y", labels)
    with pytest.raises(ValueError, match=message):
        load_segmentation_folder(*folders)


def test_images_are_not_their_own_labels(tmp_path):
    with pytest.raises(ValueError, match="two separate folders"):
        load_segmentation_folder(fill(tmp_path, ["a.png"]), tmp_path)


def test_places(tmp_path):
    names = ["bridge/june.jpg", "bridge/may.JPG", "gate/north/june.png"]
    bunch = load_place_folder(fill(tmp_path, [*names, *STRAYS, "gate/Thumbs.db"]))
    assert values(bunch.data) == [0, 1, 2]
    assert bunch.target.tolist() == ["bridge", "bridge", "gate"]
    assert [Path(name).stem for name in bunch.filenames] == ["june", "may", "june"]


@pytest.mark.parametrize(
    "names",
    [
        ["2.png", "9.jpg", "010.png", "11.png", "a.png"],
        ["run2_9.png", "Run2_10.png", "run10_1.png"],
        ["9.9.png", "12.png", "12.25.png", "12.5.png"],
    ],
)
def test_a_flat_folder_is_a_route_in_natural_order(names, tmp_path):
    bunch = load_place_folder(fill(tmp_path, [*names, *STRAYS]))
    assert values(bunch.data) == bunch.target.tolist() == [*range(len(names))]
    assert [Path(name).name for name in bunch.filenames] == names


def test_an_unreadable_photo_is_named_when_it_is_read(tmp_path):
    (fill(tmp_path, ["gate/a.png"]) / "gate/b.png").write_text("<html>")
    data = load_place_folder(tmp_path).data
    with pytest.raises(ValueError, match=r"b\.png': it is not a JPEG"):
        list(data)


def test_a_photo_outside_every_place_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"no place for '\S*b\.png"):
        load_place_folder(fill(tmp_path, ["gate/a.png", "b.png"]))


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("{}.bmp", "{}_mask.png"),
        ("x/img_{:03}.jpg", "y2/truth{}.png"),
        ("case_{}/raw.tif", "case_{}/cells.png"),
        ("set/{}/photos/a_0000.png", "set/{}/masks/a.png"),
    ],
)
def test_lists_of_paths_must_be_in_one_order(image, label):
    images, labels = ([*map(each.format, range(1, 13))] for each in (image, label))
    check_pairs(images, labels)
    swapped = [labels[1], labels[0], *labels[2:]]
    for pairs in (images, swapped), (images[:3] + images[4:], labels[:4] + labels[5:]):
        with pytest.raises(ValueError, match="paired wrongly"):
            check_pairs(*pairs)


def test_names_that_do_not_correspond_or_are_reused_prove_nothing(tmp_path):
    images = fill(tmp_path / "x", names := ["1.png", "2.png", "3.png", "4.png"])
    labels = fill(tmp_path / "y", [*names, *"abcd"])
    X, model = sorted(images.iterdir()), PixelClassifier(patch_size=1)
    for y, n_classes in ("dcba", 4), (["2.png", "2.png", "1.png", "1.png"], 2):
        assert len(model.fit(X, [labels / name for name in y]).classes_) == n_classes
    y = [labels / name for name in reversed(names)]
    for use in model.fit, model.score, pixel_accuracy:
        with pytest.raises(ValueError, match=r"paired wrongly: '\S*[14]\.png'"):
            use(X, y)


@pytest.mark.parametrize("odd", ["2_mask_v2.png", "2_mask (1).png", "2_fixed.png"])
def test_a_corrected_mask_may_have_a_longer_name(odd, tmp_path):
    images = fill(tmp_path / "x", [f"{i}.png" for i in range(4)])
    labels = fill(tmp_path / "y", ["0_mask.png", "1_mask.png", odd, "3_mask.png"])
    folder = load_segmentation_folder(images, labels)
    model = PixelClassifier(patch_size=1).fit(folder.data, folder.target)
    assert model.classes_.tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="paired wrongly"):
        model.fit(folder.data[[0, 1, 3]], folder.target[[1, 0, 3]])
