"""Predictions by chunk are those of the whole image, and stream to files."""

import tracemalloc

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from dask.distributed import Client
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from sklearn_stf import (
    CSSRelabeler,
    GeometricContextTransformer,
    PixelClassifier,
    SemanticTextonForestClassifier,
    SurfaceLayoutClassifier,
    predict_lazily,
)
from sklearn_stf._data import crop_to_labels
from sklearn_stf._data._readers import open_image
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import read_image, read_labels, write_labels
from sklearn_stf.metrics import pixel_accuracy

SCENES = make_scenes(4, shape=(60, 80), random_state=0)
X, Y = SCENES.data, SCENES.target
IMAGE = np.tile(np.vstack([np.hstack(X), np.hstack(X[::-1])]), (5, 2, 1))[3:, 5:]


def forest(**params):
    small = {"radius": 6, "max_samples": 3000, "scale": "pixel", "random_state": 0}
    return SemanticTextonForestClassifier(8, **small | params)


def pixels():
    tree = DecisionTreeClassifier(max_depth=6, random_state=0)
    return PixelClassifier(tree, patch_size=3, max_samples=2000, random_state=0)


MODELS = {
    "forest": forest(),
    "cells": forest(stride=3, radius=0.02, cues=("color", "texture", "position")),
    "classic": CSSRelabeler.classic(forest().classic(n_candidates=20), reach=9),
    "relabeler": CSSRelabeler(forest(rgb=False), patch_size=5),
    "pixels": pixels(),
    "relabelled pixels": CSSRelabeler(pixels()),
    "pipeline": make_pipeline(forest(n_stages=1), forest(n_stages=1)),
    "relabelled pipeline": CSSRelabeler(
        make_pipeline(forest(n_stages=1), forest(n_stages=1, stride=2))
    ),
}


@pytest.fixture(scope="module")
def model():
    return CSSRelabeler(forest(n_stages=1)).fit(X, Y)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("sklearn_stf._estimators._lazy.CHUNK_SIDES", {2: (256, 256)})
    monkeypatch.setattr("sklearn_stf.io._strips.STRIP", 256)


def with_gaps(image):
    gaps = np.zeros(image.shape, bool)
    gaps[200:340, 250:400] = gaps[::97, ::89] = True
    return np.ma.masked_array(image, gaps)


@pytest.mark.parametrize("name", MODELS)
def test_any_chunks_give_the_same_bits(name):
    model, rng = MODELS[name].fit(X, Y), np.random.default_rng(len(name))
    masked = with_gaps(IMAGE)
    for image, proba in (
        (IMAGE, True),
        (masked, False),
        ((masked / 255).filled(np.nan), True),
    ):
        chunks = (*rng.integers(40, 140, 2).tolist(), 2)
        lazy = predict_lazily(model, da.from_array(image, chunks, asarray=False), proba)
        expected = (model.predict_proba if proba else model.predict)([image])[0]
        assert min(lazy.numblocks[:2]) > 1
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(lazy.compute(), expected)


def test_an_image_smaller_than_the_reach_and_a_grey_one(model):
    for image in X[0, :9, :1], IMAGE[..., 1]:
        lazy = predict_lazily(FrozenEstimator(model), da.from_array(image, 200))
        assert_array_equal(lazy.compute(), model.predict([image])[0])


class Counted(CSSRelabeler):
    """Writes a line to a file whenever it is unpickled."""

    def __setstate__(self, state):
        super().__setstate__(state)
        with open(self.log, "a") as file:
            file.write("loaded\n")


def test_a_cluster_gives_the_same_and_does_not_send_the_model_with_each_chunk(tmp_path):
    model = Counted(forest(n_stages=1)).fit(X, Y)
    model.log = tmp_path / "log"
    image = np.vstack([IMAGE] * 4)
    lazy = predict_lazily(model, da.from_array(image, (150, 320, 3)))

    def write():
        write_labels(tmp_path / "a.tif", lazy)
        return read_labels(tmp_path / "a.tif")

    local = dict.fromkeys(
        ["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0"
    )
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", **local):
        for compute in lazy.compute, write:
            model.log.write_text("")
            assert_array_equal(compute(), model.predict([image])[0])
            # The scheduler reads it, and a worker may get it checked and unchecked.
            assert 0 < len(model.log.read_text().split()) <= 5 < lazy.numblocks[0]


def test_the_scale_is_judged_once_for_a_whole_write(small_chunks, tmp_path):
    model = forest(n_stages=1).fit(X / 255, Y)
    computed, written = Watched(IMAGE / 255), Watched(IMAGE / 255)
    expected = predict_lazily(model, computed).compute(scheduler="sync")
    with dask.config.set(scheduler="sync"):
        write_labels(tmp_path / "a.tif", predict_lazily(model, written)[:, ::-1])
    assert_array_equal(read_labels(tmp_path / "a.tif"), expected[:, ::-1])
    assert written.n_read == computed.n_read


@pytest.mark.parametrize("kind", ["npy", "zarr", "tif"])
def test_the_pixels_of_a_file_do_not_travel_with_the_graph(kind, model, tmp_path):
    lazy = predict_lazily(model, save(kind, IMAGE, tmp_path))
    n_bytes = len(cloudpickle.dumps(lazy)) - len(cloudpickle.dumps(model))
    assert n_bytes < IMAGE.nbytes / 10


def save(kind, image, folder):
    if kind == "hdf5":
        h5py = pytest.importorskip("h5py")
        return h5py.File(folder / "a.h5", "w").create_dataset(
            "a", data=image, chunks=True
        )
    path = folder / f"image.{kind.split()[-1]}"
    if kind == "npy":
        np.save(path, image)
    elif kind == "zarr":
        zarr.create_array(path, data=image, chunks=(100, 70, 1))
    elif kind == "planar tif":
        planes = np.moveaxis(image, -1, 0)
        tifffile.imwrite(path, planes, photometric="rgb", planarconfig=2, tile=(64, 32))
    elif kind == "no-data tif":
        tifffile.imwrite(path, image // 8 * 8, extratags=[(42113, "s", 0, "128")])
    elif kind == "turned tif":
        tifffile.imwrite(path, image, extratags=[(274, "H", 1, 6)])
    else:
        tifffile.imwrite(path, image, tile=(64, 64), compression="jpeg")
    return path


@pytest.mark.parametrize(
    "kind", ["hdf5", "npy", "zarr", "planar tif", "no-data tif", "turned tif", "tif"]
)
def test_stores_and_files(kind, model, small_chunks, tmp_path):
    stored = save(kind, IMAGE, tmp_path)
    image = IMAGE if kind == "hdf5" else read_image(stored)
    assert np.ma.is_masked(image) == (kind == "no-data tif")
    lazy = predict_lazily(model, stored)
    assert lazy.npartitions > 1
    assert_array_equal(lazy.compute(), model.predict([image])[0])


def test_only_what_is_asked_for_is_read_of_an_image_past_the_limit(model, tmp_path):
    path, side = tmp_path / "huge.zarr", 10**5
    huge = zarr.create_array(
        path, shape=(side, side, 3), dtype="u1", chunks=(512, 512, 3)
    )
    huge[: len(IMAGE), : IMAGE.shape[1]] = IMAGE
    lazy = predict_lazily(model, da.from_zarr(huge))
    assert_array_equal(lazy[:99, :99].compute(), model.predict([IMAGE])[0][:99, :99])
    assert predict_lazily(model, path).shape == (side, side)
    for image in huge, path:
        with pytest.raises(ValueError, match="limit"):
            model.predict([image])


def test_the_scale_is_judged_on_the_whole_image_and_not_on_a_chunk():
    model = forest(n_stages=1).fit(X.astype(np.uint16) * 250, Y)
    image = IMAGE.astype(np.uint16) * 250
    image[:400, :400] //= 1000
    lazy = predict_lazily(model, da.from_array(image, 150))
    assert_array_equal(lazy.compute(), model.predict([image])[0])
    with pytest.raises(ValueError, match="scale"):
        predict_lazily(model, IMAGE * 1e6).compute()


def test_a_later_fit_does_not_change_a_lazy_result():
    model = forest(n_stages=1).fit(X, Y)
    expected, lazy = model.predict(X[:1])[0], predict_lazily(model, X[0])
    model.fit(X, Y[:, ::-1])
    assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (forest(scale="frame"), "scale='pixel'"),
        (CSSRelabeler(forest(image_prior=True)), "image_prior=False"),
        (make_pipeline(FunctionTransformer(), forest()), "FunctionTransformer"),
        (make_pipeline(GeometricContextTransformer(), forest()), "GeometricContext"),
        (SurfaceLayoutClassifier(), "SurfaceLayoutClassifier has no finite reach"),
    ],
)
def test_a_model_that_needs_the_whole_image_says_why(model, reason):
    with pytest.raises(ValueError, match=reason):
        predict_lazily(model.fit(X, Y), IMAGE)


@pytest.mark.parametrize("shape", [(9,), (9, 9, 4), (3, 9, 9), (2, 9, 9, 3), (0, 9, 3)])
def test_other_shapes_are_refused_at_once(model, shape):
    with pytest.raises(ValueError, match="shape"):
        predict_lazily(model, da.zeros(shape))


@pytest.mark.parametrize("suffix", [".tif", ".zarr", ".png"])
@pytest.mark.parametrize(
    ("dtype", "void"), [("i1", -1), ("u1", 255), ("u1", 0), ("u2", -1), ("?", -1)]
)
def test_lazy_labels_are_computed_once_and_read_back(
    suffix, dtype, void, small_chunks, tmp_path
):
    labels = np.random.default_rng(0).integers(-2, 300, (700, 300)).astype(dtype)
    seen = []

    def note(block):
        seen.append(block.size)
        return block

    lazy = da.from_array(labels, (190, 160)).map_blocks(note, meta=labels[:0, :0])
    for _ in range(2):  # the second replaces the first
        write_labels(tmp_path / f"a{suffix}", lazy, void=void)
    expected = np.where((labels < 0) | (labels == void), -1, labels.astype(int))
    assert_array_equal(read_labels(tmp_path / f"a{suffix}"), expected)
    assert sum(seen) == 2 * labels.size
    assert [path.name for path in tmp_path.iterdir()] == [f"a{suffix}"]


def test_from_a_geotiff_to_a_geotiff(model, small_chunks, tmp_path):
    place = {"crs": "EPSG:32617", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
    size = {"height": len(IMAGE), "width": IMAGE.shape[1], "count": 3, "dtype": "uint8"}
    with rasterio.open(tmp_path / "in.tif", "w", nodata=0, **place, **size) as file:
        file.write(np.moveaxis(with_gaps(IMAGE.clip(1)).filled(0), -1, 0))
    lazy = predict_lazily(model, tmp_path / "in.tif")
    write_labels(tmp_path / "out.tif", lazy, like=tmp_path / "in.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert {"crs": file.crs, "transform": file.transform} == place
        found = file.read(1, masked=True).astype(int).filled(-1)
    assert_array_equal(found, model.predict([with_gaps(IMAGE.clip(1))])[0])


@pytest.mark.parametrize("suffix", [".tif", ".zarr"])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_what_was_there(suffix, error, small_chunks, tmp_path):
    def fail_late(block, block_id=None):
        if block_id[0] == 2:
            raise error
        return block

    lazy = da.ones((900, 50), dtype="u1", chunks=300).map_blocks(
        fail_late, dtype="u1", meta=np.empty((0, 0), "u1")
    )
    write_labels(tmp_path / f"old{suffix}", [[3, 4]])
    for name in "old", "new":
        with dask.config.set(scheduler="sync"), pytest.raises(error):
            write_labels(tmp_path / f"{name}{suffix}", lazy)
    assert [path.name for path in tmp_path.iterdir()] == [f"old{suffix}"]
    assert read_labels(tmp_path / f"old{suffix}").tolist() == [[3, 4]]


def test_a_group_of_arrays_is_not_replaced(tmp_path):
    zarr.create_group(tmp_path / "a.zarr").create_array("image", data=X[0])
    with pytest.raises(IsADirectoryError):
        write_labels(tmp_path / "a.zarr", Y[0])
    assert_array_equal(zarr.open(tmp_path / "a.zarr")["image"][:], X[0])


class Watched:
    """A chunked array that counts the pixels read."""

    chunks, n_read = (64, 64), 0

    def __init__(self, array):
        self._array, self.shape, self.dtype = array, array.shape, array.dtype
        self.ndim, self.size = array.ndim, array.size

    def __getitem__(self, key):
        self.n_read += np.prod(self._array[key].shape[:2])
        return self._array[key]


@pytest.fixture
def scribbled(monkeypatch):
    """An image that counts as too large to read, its truth, and strokes on a part."""
    for name, value in (
        ("MAX_WHOLE", 10**4),
        ("SCANNED", {2: (256, 256)}),
        ("TILE", {2: (64, 64)}),
        ("MARGIN", {2: 16}),
    ):
        monkeypatch.setattr(f"sklearn_stf._data._cropping.{name}", value)
    rng = np.random.default_rng(0)
    truth = np.indices((1500, 1500)).sum(axis=0) // 40 % 3
    strokes = np.full(truth.shape, -1, np.int8)
    for at in np.s_[0, :130], np.s_[700:830, 1499], np.s_[255:257, 200:300]:
        strokes[at] = truth[at]
    return rng.normal(100 + 30 * truth, 5).astype(np.uint8), truth, strokes


@pytest.mark.parametrize("model", [forest(), CSSRelabeler(forest()), pixels()])
@pytest.mark.parametrize("void", [-1, 9])
def test_fit_reads_only_around_the_labels(model, void, scribbled):
    image, truth, strokes = scribbled
    stored, strokes = Watched(image), np.where(strokes < 0, void, strokes)
    inner = model.estimator if isinstance(model, CSSRelabeler) else model
    inner.set_params(ignore_label=void)
    model.fit([stored], [da.from_array(strokes, 400)])
    assert stored.n_read < image.size / 20
    assert model.score([image[:300, :300]], [truth[:300, :300]]) > 0.9


def test_crops_hold_each_label_once_from_files_too(scribbled, tmp_path):
    image, _, strokes = scribbled
    tifffile.imwrite(tmp_path / "image.tif", image, tile=(64, 64))
    write_labels(tmp_path / "strokes.tif", strokes)
    X = [tmp_path / "image.tif", image[:9, :9], Watched(image)]
    y = [tmp_path / "strokes.tif", strokes[:9, :9], None]
    images, maps = crop_to_labels(X, y, "auto")
    found = [
        pair
        for a, b in zip(images, maps, strict=True)
        for pair in zip(a.ravel(), b.ravel(), strict=True)
        if pair[1] >= 0
    ]
    expected = [*zip(image[strokes >= 0], strokes[strokes >= 0], strict=True)]
    assert sorted(found) == sorted([*expected, *expected[:9]])
    with pytest.raises(ValueError, match="same height and width"):
        forest().fit(X[:1], [strokes[1:]])


def test_a_forest_that_sees_the_frame_gets_it_whole(scribbled):
    image, _, strokes = scribbled
    stored, whole = (
        forest(radius=0.004).fit([each], [strokes]) for each in (Watched(image), image)
    )
    assert_array_equal(stored.predict([image[:99]])[0], whole.predict([image[:99]])[0])


@pytest.mark.parametrize("n_axes", [2, 3])
def test_an_unpainted_canvas_is_noticed_between_the_margins_of_crops(
    n_axes, monkeypatch
):
    monkeypatch.setattr("sklearn_stf._data._cropping.MAX_WHOLE", 1000)
    monkeypatch.setattr(
        "sklearn_stf._data._cropping.TILE", {2: (64, 64), 3: (2, 64, 64)}
    )
    monkeypatch.setattr("sklearn_stf._data._cropping.MARGIN", {n_axes: 48})
    shape = (2, 320, 320)[-n_axes:]
    truth = np.indices(shape)[-1] // 32 % 2
    image = np.random.default_rng(0).normal(100 + 50 * truth, 5)
    strokes = np.zeros(shape, np.uint8)
    strokes[..., 8::16, :] = truth[..., 8::16, :] + 1
    with pytest.raises(ValueError, match="ignore_label=0"):
        forest().fit([da.from_array(image)], [strokes])


@pytest.mark.parametrize("n_bands", [1, 3])
def test_a_large_map_may_have_equal_bands_as_a_small_one_may(n_bands, scribbled):
    image, _, strokes = scribbled
    bands = da.from_array(np.dstack([strokes] * n_bands))
    found, expected = (
        crop_to_labels([Watched(image)], [y], -1)[1] for y in (bands, strokes)
    )
    for pair in zip(found, expected, strict=True):
        assert_array_equal(*pair)


def test_the_mask_of_a_dask_array_holds_wherever_it_is_read_whole(model):
    hidden = Y.max() == Y
    labels = da.from_array(np.ma.array(Y, mask=hidden), 30, asarray=False)
    for y in labels, list(labels):
        assert Y.max() not in forest(n_stages=1).fit(X, y).classes_
        assert pixel_accuracy(y, np.where(hidden, 0, Y)) == 1
    images = np.ma.array(X, mask=np.stack([hidden] * 3, axis=-1))
    assert_array_equal(model.predict(da.from_array(images, asarray=False)) < 0, hidden)


def unreadable(*shape):
    def refuse(block):
        raise AssertionError("It was read.")

    return da.zeros(shape, dtype="u1", chunks=-1).map_blocks(
        refuse, meta=np.empty((0,) * len(shape), "u1")
    )


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((9, 5000), "lone image, wrap it"),
        ((9, 5000, 3), "lone image: wrap it"),
        ((2, 2**15, 2**15 + 1), "limit is 1,073,741,824 pixels"),
    ],
)
def test_a_bare_store_is_refused_before_it_is_read(shape, message, model):
    with pytest.raises(ValueError, match=message):
        model.predict(unreadable(*shape))
    with pytest.raises(ValueError, match=message):
        forest().fit(unreadable(*shape), unreadable(*shape))


def test_a_map_that_cannot_fit_in_memory_is_not_read(monkeypatch):
    monkeypatch.setattr("sklearn_stf._utils._limits.memory_size", lambda: 10**6)
    with pytest.raises(MemoryError, match="read whole"):
        pixel_accuracy([unreadable(1001, 1000)], [Y[0]])


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1000, 1000), {}),
        ((1000, 1000), {"byteorder": ">", "imagej": True}),
        ((1000, 1000), {"compression": "zlib", "predictor": True, "rowsperstrip": 8}),
        ((500, 500, 3), {"photometric": "rgb"}),
        ((5, 500, 500), {"imagej": True, "metadata": {"axes": "ZYX"}}),
    ],
)
def test_a_part_of_an_untiled_tiff_costs_only_its_own_memory(shape, options, tmp_path):
    image = np.random.default_rng(0).integers(0, 2**16, shape, np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", image, **options)
    stored, part = open_image(tmp_path / "a.tif"), np.s_[1:4, 9:30]
    assert_array_equal(stored[*part, :], image[part], strict=True)
    tracemalloc.start()
    stored[*part, :]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes / 5


def test_dense_labels_stay_dense_between_the_margins_of_crops(monkeypatch):
    monkeypatch.setattr("sklearn_stf._data._cropping.MAX_WHOLE", 1000)
    monkeypatch.setattr("sklearn_stf._data._cropping.TILE", {2: (30, 40)})
    model = forest().fit([da.from_array(np.vstack(X))], [np.vstack(Y)])
    assert len(model.model_.stages) == 2
