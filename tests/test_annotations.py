"""Files of labelme and COCO, as label maps."""

import json
import pickle
from base64 import b64encode

import imagecodecs
import numpy as np
import pytest
from models import forest
from numpy.testing import assert_array_equal
from PIL import Image
from pycocotools import mask as coco

from sklearn_stf import PixelClassifier
from sklearn_stf.datasets import load_coco, load_segmentation_folder
from sklearn_stf.io import load_model, read_labels, save_model

SHAPE = 40, 50
ROWS, COLS = np.indices(SHAPE)
STENCIL = b64encode(imagecodecs.png_encode(np.eye(4, dtype=np.uint8))).decode()


def box(left, top, right, bottom):
    return (left <= COLS) & (right > COLS) & (top <= ROWS) & (bottom > ROWS)


def shape(label, kind="rectangle", points=((5, 5), (20, 20)), **others):
    return {"label": label, "shape_type": kind, "points": points, **others}


def write_labelme(path, *shapes):
    path.parent.mkdir(exist_ok=True)
    Image.new("L", SHAPE[::-1]).save(path.with_suffix(".jpg"))
    path.write_text(json.dumps({"shapes": shapes, "imageHeight": 40, "imageWidth": 50}))
    return path


@pytest.mark.parametrize(
    ("kind", "points", "expected", "slack"),
    [
        ("polygon", [(5, 8), (20, 8), (20, 30), (5, 30)], box(5, 8, 21, 31), 0),
        (None, [(0, 0), (30, 0), (0, 30)], ROWS + COLS <= 30, 0),
        ("rectangle", [(20.4, 8), (-5, 90)], box(0, 8, 21, 40), 0),
        (
            "oriented_rectangle",
            [(9, 0), (18, 9), (9, 18), (0, 9)],
            abs(ROWS - 9) + abs(COLS - 9) <= 9,
            0,
        ),
        ("circle", [(25, 20), (31, 28)], np.hypot(ROWS - 20, COLS - 25) < 10.5, 8),
        ("line", [(10, 20), (30, 20)], box(10, 16, 31, 26), 0),
        ("linestrip", [(10, 20), (30, 20), (40, 20)], box(10, 16, 41, 26), 0),
        ("point", [(25, 20)], np.hypot(ROWS - 20, COLS - 25) < 5.5, 8),
        ("mask", [(48, 3), (51, 6)], (COLS - ROWS == 45) & (ROWS >= 3), 0),
    ],
)
def test_labelme_shapes(kind, points, expected, slack, tmp_path):
    path = write_labelme(tmp_path / "a.json", shape("cow", kind, points, mask=STENCIL))
    assert np.sum(read_labels(path) != expected) <= slack


def test_later_shapes_cover_earlier_ones_and_names_give_ids(tmp_path):
    names = "sky", "cow", "__ignore__", "_background_"
    shapes = [
        shape(name, points=[(10 * i, 0), (50, 40)]) for i, name in enumerate(names)
    ]
    path = write_labelme(tmp_path / "a.json", *shapes)
    assert read_labels(path)[0, ::10].tolist() == [2, 1, -1, 0, 0]
    assert read_labels(path, void=0)[0, ::10].tolist() == [2, 1, -1, -1, -1]
    path = write_labelme(path, shape("cow"))
    assert np.unique(read_labels(path, target_names=["cow", "sky"])).tolist() == [-1, 0]


@pytest.mark.parametrize("is_apart", [False, True])
def test_all_files_of_a_folder_share_their_ids(is_apart, tmp_path):
    paths = [
        write_labelme(tmp_path / "x" / f"{n}.json", shape(n)) for n in ("ox", "牛")
    ]
    Image.new("L", SHAPE[::-1]).save(tmp_path / "x/zebra.jpg")
    (tmp_path / "x/settings.json").write_text("[]")
    if is_apart:
        (tmp_path / "y").mkdir()
        paths = [path.rename(tmp_path / "y" / path.name) for path in paths]
    folder = load_segmentation_folder(
        tmp_path / "x", tmp_path / "y" if is_apart else None
    )
    ox, nothing, cattle = pickle.loads(pickle.dumps(folder.target))
    assert folder.target_names == ["_background_", "ox", "牛"]
    assert (ox.max(), nothing, cattle.max()) == (1, None, 2)
    assert_array_equal(read_labels(paths[1]), cattle)
    model = PixelClassifier(patch_size=1, max_samples=99).fit(
        folder.data, folder.target
    )
    assert model.classes_.tolist() == [0, 1, 2]


def test_folders_that_number_their_names_otherwise_are_not_mixed(tmp_path):
    both = write_labelme(tmp_path / "train/a.json", shape("cow"), shape("ox", "point"))
    one = write_labelme(tmp_path / "test/b.json", shape("ox"))
    train, test = (load_segmentation_folder(path.parent) for path in (both, one))
    model = PixelClassifier(patch_size=1, max_samples=99).fit(train.data, train.target)
    for y in test.target, [one]:
        with pytest.raises(ValueError, match="1 is 'ox' in y, but was 'cow'"):
            model.score(test.data, y)
    with pytest.raises(ValueError, match="Pass target_names="):
        model.fit([*train.data, *test.data], [both, one])
    test = load_segmentation_folder(one.parent, target_names=train.target_names)
    assert model.score(test.data, test.target) == np.mean(test.target[0] == 0)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (shape("cow", "spline"), {}, "'cow' cannot be drawn: it is a 'spline'"),
        (shape("cow", "polygon"), {}, r"'polygon' of 2 point\(s\)"),
        ({"label": "cow"}, {}, "it lacks 'points'"),
        (shape("cow"), {"target_names": ["ox"]}, r"target_names lacks .*'cow'"),
        (shape("cow"), {"palette": [(0, 0, 0)]}, "no colours"),
        ('{"shapes": [', {}, "Expecting value"),
        ('{"annotations": []}', {}, "load_coco"),
    ],
)
def test_bad_labelme_files_are_explained(content, options, message, tmp_path):
    path = write_labelme(tmp_path / "a.json", content)
    if isinstance(content, str):
        path.write_text(content)
    with pytest.raises(ValueError, match=rf"a\.json' as labels: .*{message}"):
        read_labels(path, **options)


def write_coco(folder, shapes, categories=((1, "cow"), (3, "ox")), **changes):
    for name in "ab":
        Image.new("L", SHAPE[::-1]).save(folder / f"{name}.jpg")
    content = {
        "images": [
            {"id": n, "file_name": f".\\{n}.jpg", "height": 40, "width": 50}
            for n in "ab"
        ],
        "categories": [{"id": i, "name": name} for i, name in categories],
        "annotations": [
            {
                "image_id": "a",
                "category_id": i,
                "segmentation": each,
                "iscrowd": int(isinstance(each, dict)),
            }
            for i, each in shapes
        ],
    }
    (folder / "coco.json").write_text(json.dumps(content | changes))
    return folder / "coco.json"


def compressed(mask):
    runs = coco.encode(np.asfortranarray(mask, np.uint8))
    return {"size": SHAPE, "counts": runs["counts"].decode()}


def uncompressed(mask):
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {"size": SHAPE, "counts": np.diff([0, *edges, mask.size]).tolist()}


@pytest.mark.parametrize("encode", [compressed, uncompressed])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99, 1])
def test_run_lengths(encode, share, tmp_path):
    mask = np.random.default_rng(0).random(SHAPE) < share
    assert_array_equal(
        load_coco(write_coco(tmp_path, [(3, encode(mask))])).target[0], 3 * mask
    )


@pytest.mark.parametrize("order", [1, -1])
def test_smaller_annotations_cover_larger_ones(order, tmp_path):
    parts = [[2, 3, 9, 3, 9, 8, 2, 8], [40, 0, 45, 0, 45, 5, 40, 5], [1, 1, 30, 30]]
    path = write_coco(tmp_path, [(1, parts), (3, compressed(COLS < 25))][::order])
    found = pickle.loads(pickle.dumps(load_coco(path)))
    is_cow = box(2, 3, 9, 8) | box(40, 0, 45, 5)
    assert_array_equal(found.target[0], np.where(is_cow, 1, 3 * (COLS < 25)))
    assert not found.target[1].any()
    assert found.target_names == ["_background_", "cow", "", "ox"]
    assert found.data[1].shape == SHAPE


@pytest.mark.parametrize(("name", "undrawn"), [("sky", 2), ("__background__", 0)])
def test_a_category_may_have_the_id_zero(name, undrawn, tmp_path):
    path = write_coco(tmp_path, [(1, compressed(COLS < 5))], [(0, name), (1, "cow")])
    found = load_coco(path)
    assert found.target[0][0, [0, -1]].tolist() == [1, undrawn]
    assert "background" in found.target_names[undrawn]


@pytest.mark.parametrize(
    ("shapes", "changes", "message"),
    [
        ([(1, [])], {}, "no segmentation"),
        ([(2, [[0] * 6])], {}, "a category that it lacks"),
        ([(1, {"size": SHAPE, "counts": [5, 5]})], {}, r"a\.jpg': a mask is damaged"),
        ([(1, {"size": SHAPE, "counts": "55"})], {}, "damaged"),
        ([(1, {"size": SHAPE[::-1], "counts": [2000]})], {}, "not of its 40 x 50"),
        ([], {"images": [{"id": 1}]}, "it lacks 'file_name'"),
    ],
)
def test_bad_coco_files_are_explained(shapes, changes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load_coco(write_coco(tmp_path, shapes, **changes)).target[0]


def test_coco_images_in_another_folder(tmp_path):
    (tmp_path / "notes").mkdir()
    path = write_coco(tmp_path, []).rename(tmp_path / "notes/coco.json")
    with pytest.raises(FileNotFoundError, match=r"a\.jpg.*images="):
        load_coco(path)
    assert len(load_coco(path, tmp_path).data) == 2


def test_a_saved_model_keeps_the_names_of_its_classes(tmp_path):
    found = load_coco(write_coco(tmp_path, [(3, compressed(COLS < 5))]))
    save_model(forest().fit(found.data, found.target), tmp_path / "model")
    assert (
        load_model(tmp_path / "model").target_names_in_.tolist() == found.target_names
    )
