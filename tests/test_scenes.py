import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_stf.datasets._render import Camera, Panel, render
from sklearn_stf.datasets._scenes import _labels, make_scenes
from sklearn_stf.datasets._textures import band, plain, rgb, stripes

LEVEL_CAMERA = Camera(x=0, y=0, z=1, yaw=0, pitch=0, roll=0, focal=1)
WHITE = plain(rgb(1, 1, 1))


@pytest.fixture(scope="module")
def scenes():
    return make_scenes(100, shape=(30, 40), random_state=0)


def test_classes_agree_with_surfaces(scenes):
    pairs = np.unique([scenes.target.ravel(), scenes.surfaces.ravel()], axis=1).T
    assert {(scenes.target_names[a], scenes.surface_names[b]) for a, b in pairs} == {
        ("sky", "sky"),
        *(("building", side) for side in ("left", "center", "right")),
        *((kind, "ground") for kind in ("road", "pavement", "grass")),
        ("tree", "porous"),
        *((kind, "solid") for kind in ("car", "person", "pole")),
    }


def test_walls_are_balanced_and_alike_in_colour(scenes):
    walls = [scenes.surfaces == side for side in (1, 2, 3)]
    shares = np.mean(walls, axis=(1, 2, 3))
    assert shares.max() < 1.6 * shares.min()
    left, _, right = (scenes.data[wall].mean(axis=0) for wall in walls)
    assert_allclose(left, right, atol=15)


def test_left_walls_stand_on_the_right(scenes):
    left, right = (np.nonzero(scenes.surfaces == side)[2].mean() for side in (1, 3))
    assert right < 17 < 22 < left


def test_rounds_revisit_the_places():
    scenes = make_scenes(12, n_places=6, shape=(30, 40), random_state=0)
    assert_array_equal(scenes.places, [*range(6), *range(6)])
    assert_array_equal(scenes.weather, 6 * ["sun"] + 6 * ["overcast"])
    overlap = (scenes.surfaces[:6, None] == scenes.surfaces[6:]).mean(axis=(2, 3))
    assert_array_equal(overlap.argmax(axis=1), range(6))
    assert overlap.max() < 1


def test_seed_fixes_the_scenes_at_any_count_and_resolution(scenes):
    assert_array_equal(
        make_scenes(3, shape=(30, 40), random_state=0).data, scenes.data[:3]
    )
    finer = make_scenes(3, shape=(90, 120), random_state=0)
    assert (finer.target[:, 1::3, 1::3] == scenes.target[:3]).mean() > 0.999
    other = make_scenes(3, shape=(30, 40), random_state=1)
    assert (other.target == scenes.target[:3]).mean() < 0.8


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (50, 7)])
def test_odd_shapes(shape):
    scenes = make_scenes(10, shape=shape, random_state=0)
    assert scenes.data.shape == (10, *shape, 3)
    assert scenes.data.dtype == np.uint8
    assert scenes.target.shape == scenes.surfaces.shape == (10, *shape)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_scenes", 0),
        ("n_scenes", 2.5),
        ("n_places", 0),
        ("n_places", 21),
        ("shape", 64),
        ("shape", (8, 0)),
        ("shape", (8, 8, 3)),
    ],
)
def test_bad_parameter(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        make_scenes(**{name: value})


def test_render_projects_and_occludes():
    near = Panel("car", (-1, 10, 0), (2, 0, 0), (0, 0, 2), WHITE)
    far = Panel("building", (0, 20, 1), (8, 0, 0), (0, 0, 6), WHITE)
    view = render([near, far], LEVEL_CAMERA, (20, 20))
    expected = np.full((20, 20), -1)
    expected[4:10, 10:18] = 1
    expected[8:12, 8:12] = 0
    assert_array_equal(view.panel, expected)
    assert_allclose(view.depth[expected == 1], 20, rtol=1e-5)


def test_render_draws_a_panel_that_passes_the_camera():
    ground = Panel("road", (-99, -99, 0), (198, 0, 0), (0, 198, 0), WHITE)
    view = render([ground], LEVEL_CAMERA, (20, 20))
    assert (view.panel[:10] == -1).all()
    assert_allclose(view.depth[10:, 3], 20 / np.arange(0.5, 10), rtol=1e-5)


@pytest.mark.parametrize(
    ("degrees", "surface"), [(-80, 1), (-31, 1), (-29, 2), (29, 2), (31, 3)]
)
def test_side_follows_the_angle_to_the_camera(degrees, surface):
    # Turning right in front of a wall brings its left end nearer, so it faces right.
    camera = LEVEL_CAMERA._replace(yaw=np.radians(degrees))
    wall = Panel("building", (-50, 5, 0), (100, 0, 0), (0, 0, 9), WHITE)
    view = render([wall], camera, (4, 4))
    assert _labels([wall], view.normals, camera)[1, 0] == surface


def test_patterns_equal_their_supersampled_means():
    rng = np.random.default_rng(0)
    x, dx = rng.uniform(-5, 5, 50), rng.uniform(0.1, 4, 50)
    fine = x + dx * np.linspace(-0.5, 0.5, 5000)[:, None]
    striped = abs(fine / 1.5 % 1 - 0.5) < 0.15
    assert_allclose(stripes(x, dx, 1.5, 0.3), striped.mean(axis=0), atol=0.01)
    assert_allclose(band(x, dx, -1, 1), (abs(fine) < 1).mean(axis=0), atol=0.01)
