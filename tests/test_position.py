import numpy as np
import pytest
from models import LOCATION, Echo
from numpy.testing import assert_allclose
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_stf import PositionRegressor
from sklearn_stf.io import read_gps

SYDNEY = {1: "S", 2: (33, 51, 36), 3: "E", 4: (151, 12, 54)}


@parametrize_with_checks([PositionRegressor(LOCATION)])
def test_sklearn_checks(estimator, check):
    check(estimator)


def test_a_photo_between_two_references_is_placed_between_them():
    wall = gaussian_filter(np.random.default_rng(0).random((24, 400)), 4)
    starts = np.arange(0, 360, 3)
    views = np.array([wall[:, start : start + 40] for start in starts])
    locator = clone(LOCATION).set_params(n_estimators=200, augment=False)
    model = PositionRegressor(locator).fit(views[::2], starts[::2])
    # Any one reference is at least 3 away.
    assert np.median(abs(model.predict(views[1::2]) - starts[1::2])) < 2


def test_only_neighbours_are_averaged():
    positions = [[0, 0], [10, 0], [20, 0], [30, 0], [40, 0], [900, 70]]
    model = PositionRegressor(Echo()).fit(np.eye(6), positions)
    proba = [[0.405, 0.08, 0, 0, 0.315, 0.2], [0, 0, 0, 0, 0.4, 0.6]]
    assert_allclose(model.predict(proba), [[4, 0], [900, 70]])


@pytest.mark.parametrize("y", [[5, 5, 5], [[5], [5], [5]], [[5, 5, 5]] * 3])
def test_photos_from_one_position_are_one_place(y):
    model = PositionRegressor(Echo()).fit(np.eye(3), y)
    assert_allclose(model.predict(np.ones((3, 1))), np.array(y, float), strict=True)


def test_a_missing_coordinate_is_refused():
    with pytest.raises(ValueError, match="y contains NaN"):
        PositionRegressor(Echo()).fit(np.eye(2), [[0, 0], [1, np.nan]])


def write_photo(path, tags):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = tags
    try:
        Image.new("RGB", (4, 3)).save(path, exif=exif.tobytes() if tags else b"")
    except ZeroDivisionError:
        pytest.skip("this Pillow cannot write a blank fraction")
    return path


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png", "webp"])
def test_read_gps(suffix, tmp_path):
    path = write_photo(tmp_path / f"a.{suffix}", SYDNEY)
    assert read_gps(path) == pytest.approx((-33.86, 151.215), abs=1e-9)


@pytest.mark.parametrize(
    "tags",
    [
        pytest.param({}, id="none"),
        pytest.param({2: SYDNEY[2], 4: SYDNEY[4]}, id="no hemisphere"),
        pytest.param(SYDNEY | {2: (91, 0, 0)}, id="past the pole"),
        pytest.param(SYDNEY | {4: (IFDRational(0, 0),) * 3}, id="blank"),
        pytest.param(SYDNEY | {9: "V"}, id="void"),
    ],
)
def test_a_photo_without_a_position_is_named(tags, tmp_path):
    with pytest.raises(ValueError, match=r"no valid GPS position in '.*a\.jpg'"):
        read_gps(write_photo(tmp_path / "a.jpg", tags))


def test_read_gps_refuses_what_is_no_photo(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_gps(path := tmp_path / "a.jpg")
    path.write_text("<html>")
    with pytest.raises(ValueError, match=r"a\.jpg': it is not a JPEG"):
        read_gps(path)
