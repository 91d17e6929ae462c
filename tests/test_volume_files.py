"""Volumes in files, in chunks and in pictures."""

from functools import cache, partial

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from volumes import balls_and_rods

from sklearn_stf import CSSRelabeler, SemanticTextonForestClassifier, predict_lazily
from sklearn_stf._data._readers import open_image
from sklearn_stf.datasets import load_segmentation_folder
from sklearn_stf.io import ImageSequence, read_image, read_labels, write_labels
from sklearn_stf.plot import SegmentationDisplay

X, Y = balls_and_rods(0, (9, 24, 36))
BANDS = np.stack([X, ~X], axis=-1)
IMAGEJ = {"imagej": True, "resolution": (1 / 0.5, 1 / 0.25)}
OME = {"PhysicalSizeZ": 2000, "PhysicalSizeZUnit": "nm"}
OME |= {"PhysicalSizeY": 0.25, "PhysicalSizeX": 0.5}
SPACING = 2, 0.25, 0.5


def forest(**params):
    return SemanticTextonForestClassifier(4, max_samples=2000, random_state=0, **params)


def save(path, pixels, axes="ZYX", kind="imagej", **options):
    if kind == "imagej":
        options |= IMAGEJ | {"metadata": {"axes": axes, "spacing": 2, "unit": "um"}}
    elif kind == "ome":
        options |= {"ome": True, "metadata": {"axes": axes, **OME}}
    tifffile.imwrite(path, pixels, **options)
    return path


@pytest.mark.parametrize(
    ("expected", "stored", "options"),
    [
        (X, X, {}),
        (X, X, {"truncate": True}),
        (X, X, {"kind": "ome", "tile": (16, 16), "compression": "zlib"}),
        (X, X, {"kind": None}),
        (X, X, {"kind": None, "metadata": None}),
        (BANDS, BANDS, {"kind": None, "photometric": "minisblack"}),
        (BANDS, np.moveaxis(BANDS, -1, 1), {"axes": "ZCYX"}),
        (BANDS, np.moveaxis(BANDS, -1, 0), {"axes": "CZYX", "kind": "ome"}),
        (BANDS[..., [0, 1, 0]], BANDS[..., [0, 1, 0]], {"axes": "ZYXS"}),
    ],
)
def test_a_stack_is_read_slices_first_and_bands_last(
    expected, stored, options, tmp_path
):
    path = save(tmp_path / "a.tif", stored, **options)
    assert_array_equal(read_image(path), expected, strict=True)
    model = forest().fit([path], [Y])
    assert_allclose(model.spacing_, SPACING if options.get("kind", True) else 1)
    assert_array_equal(model.predict([path])[0], model.predict([expected])[0])
    part = slice(2, 5), slice(3, 20), slice(17, 30)
    assert_array_equal(open_image(path)[part], expected[part], strict=True)


@pytest.mark.parametrize("suffix", [".npy", ".tif"])
def test_a_narrow_volume_is_one_if_its_labels_say_so(suffix, tmp_path):
    volume, labels = X.transpose(2, 1, 0), Y.transpose(2, 1, 0)
    paths = tmp_path / f"x{suffix}", tmp_path / f"y{suffix}"
    for path, values in zip(paths, (volume, labels), strict=True):
        (np.save if suffix == ".npy" else tifffile.imwrite)(path, values)
    expected = forest().fit([volume], [labels]).predict([volume])[0]
    model = forest().fit(paths[:1], paths[1:])
    assert_array_equal(model.predict(paths[:1])[0], expected)


def test_the_parameter_overrules_the_file(tmp_path):
    model = forest(spacing=(1, 1, 1)).fit([save(tmp_path / "a.tif", X)], [Y])
    assert model.spacing_ == (1, 1, 1)


def store(kind, folder):
    """Return the volume in some form that declares its spacing."""
    if kind == "zarr":
        return zarr.create_array({}, data=X, attributes={"spacing": SPACING})
    if kind == "hdf5":  # without chunks, as by default
        h5py = pytest.importorskip("h5py")
        dataset = h5py.File(folder / "a.h5", "w").create_dataset("a", data=X)
        dataset.attrs["spacing"] = SPACING
        return dataset
    return save(folder / "a.tif", X)


@pytest.mark.parametrize("kind", ["path", "sequence", "zarr", "hdf5"])
def test_the_spacing_reaches_every_step(kind, tmp_path):
    volumes = (ImageSequence if kind == "sequence" else list)([store(kind, tmp_path)])
    model = CSSRelabeler(make_pipeline(forest(), forest())).fit(volumes, [Y])
    assert_allclose([s.spacing_ for s in (*model.estimator_, model)], [SPACING] * 3)
    expected = make_pipeline(*[forest(spacing=SPACING) for _ in "ab"]).fit([X], [Y])
    found = model.estimator_.predict_proba(volumes)
    assert_array_equal(found[0], expected.predict_proba([X])[0])


def test_a_small_file_keeps_its_spacing_beside_a_cropped_one(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_stf._data._cropping.MAX_WHOLE", X.size)
    volumes = [save(tmp_path / "a.tif", X), da.from_array(np.vstack([X, X]))]
    assert_allclose(forest().fit(volumes, [Y, np.vstack([Y, Y])]).spacing_, SPACING)


def test_a_folder_may_hold_volumes(tmp_path):
    for name, values in ("images", X), ("labels", Y):
        (tmp_path / name).mkdir()
        save(tmp_path / name / "a.tif", values)
    folder = load_segmentation_folder(tmp_path / "images", tmp_path / "labels")
    model = forest().fit(folder.data, folder.target)
    assert_allclose(model.spacing_, SPACING)
    assert model.score(folder.data, folder.target) > 0.8


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize(
    "display",
    [{"photometric": "miniswhite"}, {"colormap": np.ones((3, 256), np.uint16)}],
)
def test_a_lookup_table_does_not_stop_reading_by_region(kind, display, tmp_path):
    path = save(tmp_path / "a.tif", X, kind=kind, **display)
    assert_array_equal(open_image(path)[2:5, 3:9, :], X[2:5, 3:9], strict=True)


@pytest.mark.parametrize("suffix", [".npy", ".zarr"])
def test_stored_arrays_may_be_one_slice_thick(suffix, tmp_path):
    paths = tmp_path / f"x{suffix}", tmp_path / f"y{suffix}"
    for path, values in zip(paths, (X[:1], Y[:1]), strict=True):
        (np.save if suffix == ".npy" else zarr.save)(path, values)
    expected = forest().fit([X[:1]], [Y[:1]]).predict([X[:1]])[0]
    found = forest().fit(paths[:1], paths[1:]).predict(paths[:1])[0]
    assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("n_axes", [2, 3])
def test_every_route_obeys_the_axes_that_a_file_names(n_axes, tmp_path, monkeypatch):
    """As an array, either file would pass for the other kind."""
    if n_axes == 2:
        path, labels, message = save(tmp_path / "a.tif", X), Y[..., 0], "are bands"
    else:
        path = save(tmp_path / "a.tif", np.moveaxis(X, -1, 0), axes="CYX")
        labels, message = Y, "36 band.*are slices"
    model = forest().fit([X], [labels])
    monkeypatch.setattr("sklearn_stf._data._cropping.MAX_WHOLE", 10)
    monkeypatch.setattr("sklearn_stf._data._formats._raster.MAX_PIXELS", 10)
    for call in (
        lambda: forest().fit([path], [labels]),
        lambda: model.predict([path]),
        lambda: predict_lazily(model, path),
        lambda: write_labels(tmp_path / "b.tif", labels, like=path),
    ):
        with pytest.raises(ValueError, match=f"a.tif.*{message}"):
            call()


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}])
def test_labels_that_tifffile_took_for_channels_say_so(options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", Y, **options)
    with pytest.raises(ValueError, match=r"9 bands.*'axes': 'ZYX'"):
        read_labels(tmp_path / "a.tif")


@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_group_names_its_arrays(version, tmp_path):
    zarr.create_group(path := tmp_path / "a.zarr", zarr_format=version)["raw"] = X
    for read in read_image, partial(predict_lazily, fitted("forest")):
        with pytest.raises(ValueError, match=r"group of \['raw'\]"):
            read(path)


def test_a_file_must_have_the_axes_of_its_labels(tmp_path):
    with pytest.raises(ValueError, match=r"a.tif.*multi-page volume.*take volumes"):
        forest().fit([save(tmp_path / "a.tif", X)], [Y[0]])
    with pytest.raises(ValueError, match=r"b.tif.*one image"):
        forest().fit([save(tmp_path / "b.tif", X, axes="CYX")], [Y])
    with pytest.raises(ValueError, match=r"c.tif.*axes 'TYX'"):
        read_image(save(tmp_path / "c.tif", X, axes="TYX"))


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.zarr"])
@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize("chunks", [None, (4, 10, 36)])
def test_labels_and_spacing_make_the_round_trip(name, kind, chunks, tmp_path):
    labels = np.where(X > 200, -1, Y.astype(np.int16) * 150)
    given = da.from_array(labels, chunks) if chunks else labels
    write_labels(path := tmp_path / name, given, save(tmp_path / "x.tif", X, kind=kind))
    assert_array_equal(read_labels(path), labels)
    assert_allclose(forest().fit([path], [Y]).spacing_, SPACING)
    if name != "a.zarr":
        with tifffile.TiffFile(path) as file:
            assert (file.is_ome, file.is_imagej) == ("ome" in name, "ome" not in name)
            assert file.series[0].axes == "ZYX"


def test_what_cannot_be_written_leaves_nothing(tmp_path):
    like = save(tmp_path / "x.tif", X[1:])
    with pytest.raises(ValueError, match="PNG cannot hold a volume"):
        write_labels(tmp_path / "a.png", Y)
    with pytest.raises(ValueError, match="same depth"):
        write_labels(tmp_path / "a.tif", Y, like=like)
    for n_bands in 1, 3:  # which would be read back as the colours of an image
        with pytest.raises(ValueError, match="Expected a label map"):
            write_labels(tmp_path / "a.zarr", da.from_array(Y[..., :n_bands]))
    save(like, X, kind=None, extratags=[(33550, "d", 3, (30, 30, 0))])
    with pytest.raises(ValueError, match="can lie where"):
        write_labels(tmp_path / "a.tif", Y, like=like)
    assert [*tmp_path.iterdir()] == [like]


@cache
def fitted(name):
    near = {"radius": 3, "n_stages": 1, "spacing": (2, 1, 1)}
    models = {
        "forest": forest(**near | {"n_stages": 2}),
        "relabeler": CSSRelabeler(forest(**near, cues="color", stride=2), reach=4),
        "pipeline": make_pipeline(*[forest(**near, cues="color") for _ in "ab"]),
    }
    return models[name].fit([X / 255], [Y])


@pytest.mark.parametrize("name", ["forest", "relabeler", "pipeline"])
@pytest.mark.parametrize("chunks", [(7, 30, 70), (33, 200, 19)])
@pytest.mark.parametrize("proba", [False, True])
def test_lazy_predictions_are_those_in_memory(name, chunks, proba):
    volume = np.tile(X / 255, (6, 1, 5))
    volume[20:24, 5:9, 60:90] = np.nan
    model = fitted(name)
    expected = (model.predict_proba if proba else model.predict)([volume])[0]
    lazy = predict_lazily(model, da.from_array(volume, chunks), proba)
    assert lazy.npartitions > 1
    assert_array_equal(lazy.compute(), expected, strict=True)


def test_a_stack_goes_from_disk_to_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_stf._estimators._lazy.CHUNK_SIDES", {3: (20, 24, 24)})
    path = save(tmp_path / "x.tif", volume := np.tile(X, (6, 1, 1)))
    write_labels(
        tmp_path / "y.tif", predict_lazily(fitted("relabeler"), path), like=path
    )
    expected = fitted("relabeler").predict([volume])[0]
    assert_array_equal(read_labels(tmp_path / "y.tif"), expected)


def test_a_volume_is_shown_as_three_slices_in_proportion(tmp_path):
    path = save(tmp_path / "x.tif", X)
    display = SegmentationDisplay.from_predictions(path, Y, center=(2, 5, 7))
    assert [ax.get_title() for ax in display.ax_] == ["z = 2", "y = 5", "x = 7"]
    assert [ax.get_aspect() for ax in display.ax_] == [0.5, 4, 8]
    for ax, at in zip(display.ax_, np.s_[2, np.s_[:, 5], np.s_[..., 7]], strict=True):
        grey, tint = (each.get_array() for each in ax.images)
        assert_array_equal(grey[..., 0], X[at])
        assert_array_equal((tint != tint[Y[at] == 0][0]).any(axis=2), Y[at] > 0)
    with pytest.raises(ValueError, match="center must be a voxel"):
        display.plot(center=(9, 0, 0))


def test_the_slices_shown_have_the_strokes():
    strokes = np.full(Y.shape, -1)
    strokes[1, 3, 4:30] = 0
    display = SegmentationDisplay.from_predictions(X, strokes)
    assert [ax.get_title() for ax in display.ax_] == ["z = 1", "y = 3", "x = 18"]
    display = SegmentationDisplay.from_estimator(fitted("relabeler"), X)
    assert [ax.get_aspect() for ax in display.ax_] == [1, 2, 2]


@pytest.mark.parametrize(
    ("spacing", "message"), [((1, 2), "spacing of 3 numbers"), ((1, 0, 0), "positive")]
)
def test_the_display_checks_a_spacing_as_the_forest_does(spacing, message):
    with pytest.raises(ValueError, match=message):
        SegmentationDisplay.from_predictions(X, Y, spacing=spacing)


@pytest.mark.parametrize(
    ("unit", "microns"), [("m", 1e6), ("in", 25400), ("Å", 1e-4), ("pm", 1e-6)]
)
def test_each_axis_of_an_ome_file_may_have_its_own_unit(unit, microns, tmp_path):
    notes = OME | {"PhysicalSizeZ": 2 / microns, "PhysicalSizeZUnit": unit}
    tifffile.imwrite(
        path := tmp_path / "a.ome.tif", X, metadata={"axes": "ZYX"} | notes
    )
    assert_allclose(open_image(path).spacing.sides, SPACING)
