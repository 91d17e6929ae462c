import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.data import camera

from sklearn_stf._data import check_images
from sklearn_stf._estimators._whole_images import grid_samples
from sklearn_stf._features import GridBoxes, ImageGrid
from sklearn_stf._features._gradients import OrientedGradients
from sklearn_stf._trees import NODE_DTYPE

N_ORIENTATIONS, oriented_gradients = 8, OrientedGradients().compute


@pytest.mark.parametrize(
    ("shapes", "grid"),
    [
        ([(8, 8)], (8, 8)),
        ([(1, 1), (6, 9)], (6, 9)),
        ([(425, 640)], (26, 39)),
        ([(1, 5000)], (1, 1024)),
    ],
)
def test_grid_is_native_or_keeps_the_aspect(shapes, grid):
    images = check_images([np.zeros(shape) for shape in shapes])
    frame = ImageGrid.learn(images, GridBoxes.plan(0.1))
    assert (frame.height, frame.width) == grid


def test_shifts_move_the_probes_and_stop_at_the_border():
    planes = np.arange(2 * 4 * 8, dtype=np.uint8).reshape(1, 2, 4, 8, 1)
    node = np.zeros(1, NODE_DTYPE)
    node["a"] = (2, 3, 0)  # row 1, since 8 positions span 4 rows; column 3
    shifts = np.array([(0, 0), (0.25, 0), (0, -0.25), (-1, 1)])
    grid = ImageGrid(4, 8, GridBoxes.plan(0))
    values = grid_samples(grid, planes, np.array([1]), shifts).features(node)
    assert_array_equal(values[:, 0], planes[0, 1, [1, 2, 1, 0], [3, 3, 1, 7], 0])


@pytest.mark.parametrize("k", range(N_ORIENTATIONS))
def test_stripes_excite_their_own_orientation(k):
    angle = np.pi * k / N_ORIENTATIONS
    y, x = np.mgrid[:96, :96]
    stripes = 128 + 100 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 5)
    energy = oriented_gradients(stripes.astype(np.uint8), 4).mean(axis=(0, 1))
    assert energy[k] > 0.6 * energy.sum()


def test_gradients_change_little_with_sign_and_contrast():
    image = camera()[::2, ::2]
    expected = oriented_gradients(image, 4).astype(int)
    negative = np.rint((255 - np.sqrt(255.0 * image)) ** 2 / 255).astype(np.uint8)
    for other in negative, image // 2:
        difference = oriented_gradients(other, 4) - expected
        assert abs(difference.mean()) < 1
        assert difference.std() < expected.std() / 3


@pytest.mark.parametrize("stride", [1, 3, 4, 16])
@pytest.mark.parametrize("shape", [(1, 1), (13, 7), (240, 361)])
def test_a_flat_image_has_no_gradients(shape, stride):
    expected = np.zeros((*(-(-n // stride) for n in shape), N_ORIENTATIONS), np.uint8)
    found = oriented_gradients(np.full(shape, 99, np.uint8), stride)
    assert_array_equal(found, expected, strict=True)
