"""Labels are read onto, and written with, the grid of a georeferenced image."""

import json
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sklearn_stf import PixelClassifier
from sklearn_stf.io import read_labels, write_labels

pyogrio, rasterio, shapely, warp = map(
    pytest.importorskip, ["pyogrio", "rasterio", "shapely", "rasterio.warp"]
)

UTM, WEST, NORTH = "EPSG:32617", 500_000, 4_000_000
GRID = rasterio.Affine(30, 0, WEST, 0, -30, NORTH)
EXPECTED = np.full((20, 30), -1)
EXPECTED[2:12, 3:15], EXPECTED[8:10, 10:20], EXPECTED[18, 25] = 7, 300, 7


def write_raster(path, pixels=EXPECTED * 0, transform=GRID, crs=UTM, **options):
    shape = dict(zip(["height", "width"], pixels.shape, strict=True))
    options |= {"count": 1, "dtype": "int16", "transform": transform, "crs": crs}
    with rasterio.open(path, "w", "GTiff", **shape, **options) as file:
        file.write(pixels, 1)
    return path


def write_shapes(path, crs=UTM, declared=None, **columns):
    boxes = shapely.box([3, 10, 25], [2, 8, 18], [15, 20, 26], [12, 10, 19])

    def place(points):
        x, y = WEST + 30 * points[:, 0], NORTH - 30 * points[:, 1]
        return np.transpose(warp.transform(UTM, crs, x, y))

    columns = columns or {"id": [7, 300, 7], "name": ["wood", "town", "wood"]}
    outlines = shapely.to_wkb(shapely.transform(boxes, place))
    values = [
        np.array(v, object if isinstance(v[0], str) else None) for v in columns.values()
    ]
    pyogrio.raw.write(
        path,
        outlines,
        values,
        [*columns],
        crs=declared or crs,
        geometry_type="Polygon",
        driver="GeoJSON" if path.suffix == ".json" else None,
    )
    return path


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "scene.tif")


@pytest.mark.parametrize("suffix", ["shp", "geojson", "json", "gpkg"])
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
def test_shapes_are_burned_in_order(suffix, crs, scene, tmp_path):
    path = write_shapes(tmp_path / f"a.{suffix}", crs)
    assert_array_equal(read_labels(path, like=scene, column="id"), EXPECTED)


def test_names_points_and_a_lone_column(scene, tmp_path):
    path = write_shapes(tmp_path / "a.shp", name=["wood", "town", "wood"])
    path.with_suffix(".prj").unlink()
    assert read_labels(path, like=scene)[8, [0, 3, 10]].tolist() == [-1, 1, 0]
    labels = read_labels(path, like=scene, target_names=["lake", "wood", "town"])
    assert labels[8, [0, 3, 10]].tolist() == [-1, 1, 2]
    (x,), (y,) = warp.transform(UTM, "EPSG:4326", [WEST + 70], [NORTH - 40])
    point = {"type": "Point", "coordinates": [x, y]}
    feature = {"type": "Feature", "geometry": point, "properties": {"id": 0}}
    (path := tmp_path / "a.geojson").write_text(json.dumps(feature))
    assert np.argwhere(read_labels(path, like=scene) == 0).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("written", "options", "message"),
    [
        ({}, {"like": None}, "like="),
        ({}, {}, r"columns \['id', 'name'\].*column="),
        ({}, {"column": "kind"}, "no column 'kind'"),
        ({"id": [1, np.nan, 2]}, {}, "1 of its shapes have no value"),
        ({"id": [1, 0.5, 2]}, {}, "whole numbers"),
        ({"declared": "EPSG:32618"}, {"column": "id"}, "none of its labels lies on"),
        ({"declared": "EPSG:4326"}, {"column": "id"}, "do not fit its EPSG:4326"),
    ],
)
def test_bad_shapes_are_explained(written, options, message, scene, tmp_path):
    path = write_shapes(tmp_path / "a.shp", **written)
    with pytest.raises(ValueError, match=rf"a\.shp' as labels: .*{message}"):
        read_labels(path, **{"like": scene} | options)


@pytest.mark.parametrize("suffix", [".shp", ".dbf", ".shx"])
def test_a_truncated_shapefile_is_refused(suffix, scene, tmp_path):
    part = (path := write_shapes(tmp_path / "a.shp")).with_suffix(suffix)
    part.write_bytes(part.read_bytes()[:-10])
    with pytest.raises(ValueError, match=r"a\.shp' as labels"):
        read_labels(path, like=scene, column="id")


def test_shapes_need_an_image_that_is_on_a_map(tmp_path):
    Image.new("L", (30, 20)).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match="has no grid on a map"):
        read_labels(write_shapes(tmp_path / "a.shp"), like=tmp_path / "a.png")


def test_a_mask_on_another_grid(scene, tmp_path):
    moved = rasterio.Affine(30, 0, WEST + 60, 0, -30, NORTH)
    path = write_raster(tmp_path / "a.tif", np.roll(EXPECTED, -2, 1), moved, nodata=-1)
    assert_array_equal(read_labels(path, like=scene), EXPECTED)
    with pytest.raises(ValueError, match=r"different places.*like="):
        PixelClassifier().fit([scene], [path])


@pytest.mark.parametrize("crs", [UTM, "+proj=eqearth +lon_0=11 +datum=WGS84"])
def test_a_written_map_lies_where_its_image_does(crs, tmp_path):
    sheared = rasterio.Affine(30, 2, WEST, 1, -30, NORTH)
    scene = write_raster(tmp_path / "scene.tif", transform=sheared, crs=crs)
    write_labels(tmp_path / "a.tif", EXPECTED, like=scene)
    with rasterio.open(tmp_path / "a.tif") as file, rasterio.open(scene) as image:
        assert (file.transform, file.crs) == (sheared, image.crs)
        assert_array_equal(file.read(1, masked=True).astype(int).filled(-1), EXPECTED)
    assert_array_equal(read_labels(tmp_path / "a.tif"), EXPECTED)


def test_a_world_file_and_control_points_are_georeferences(tmp_path):
    Image.new("L", (30, 20)).save(tmp_path / "a.jpg")
    (tmp_path / "a.jgw").write_text(f"30\n0\n0\n-30\n{WEST + 15}\n{NORTH - 15}\n")
    write_labels(path := tmp_path / "labels.tif", EXPECTED, like=tmp_path / "a.jpg")
    with rasterio.open(path) as file:
        assert file.transform == GRID
    points = [
        rasterio.control.GroundControlPoint(i, i % 2, WEST + i, NORTH) for i in range(3)
    ]
    write_labels(
        path, EXPECTED, write_raster(tmp_path / "b.tif", transform=None, gcps=points)
    )
    with rasterio.open(path) as file:
        assert [point.x - WEST for point in file.gcps[0]] == [0, 1, 2]


def test_a_georeference_is_never_dropped(scene, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"Write a \.tif"):
        write_labels(tmp_path / "a.png", EXPECTED, like=scene)
    with pytest.raises(ValueError, match="same height and width"):
        write_labels(tmp_path / "a.tif", EXPECTED[1:], like=scene)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ImportError, match="the extra 'geo'"):
        write_labels(tmp_path / "a.tif", EXPECTED, like=scene)
    assert [path.name for path in tmp_path.iterdir()] == ["scene.tif"]


@pytest.mark.parametrize("suffix", ["shp", "geojson", "gpkg"])
def test_a_column_of_text_may_hold_ids_but_no_blank(suffix, scene, tmp_path):
    path = write_shapes(tmp_path / f"a.{suffix}", code=["7", "300", "7"])
    assert_array_equal(read_labels(path, like=scene), EXPECTED)
    assert read_labels(path, like=scene, target_names=["7", "300"]).max() == 1
    path = write_shapes(tmp_path / f"b.{suffix}", code=["wood", "", "wood"])
    with pytest.raises(ValueError, match="1 of its shapes have no value"):
        read_labels(path, like=scene)
