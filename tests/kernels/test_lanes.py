import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_stf._estimators._whole_images import grid_lanes, grid_samples
from sklearn_stf._features import GridBoxes, ImageGrid
from sklearn_stf._trees import N_LANES, Forest, Lanes, Splitter, grow_trees

GRID = ImageGrid(5, 7, GridBoxes.plan(1))
SHIFTS = np.array([(0, 0), (0.3, -0.2), (-1, 1)])


def draw_planes(n_images, n_channels=3):
    shape = GRID.planes_shape(n_images, n_channels)
    return np.random.default_rng(n_images).integers(256, size=shape, dtype=np.uint8)


def grow(depths):
    splitter = Splitter(
        grid_samples(GRID, draw_planes(100)),
        np.arange(100, dtype=np.int32) // 5,
        slot_ranges=GRID.slot_ranges(GRID.side),
        channels=np.arange(3, dtype=np.uint16),
        feature_types=np.arange(4, dtype=np.uint16),
        n_candidates=8,
        n_thresholds=2,
        min_samples_leaf=1,
        seed=0,
    )
    return Forest.join([grow_trees(splitter, depth, 1)[0][0] for depth in depths])


@pytest.mark.parametrize("trees", [slice(None), slice(1, None, 2)])
@pytest.mark.parametrize("depths", [(0, 0), (3, 0, 1, 30)])
@pytest.mark.parametrize("n_images", [1, 13, N_LANES])
def test_lanes_descend_as_walkers_do(n_images, depths, trees):
    forest, planes = grow(depths), draw_planes(n_images)
    assert_array_equal(
        forest.apply_with_margins(grid_lanes(GRID, planes, SHIFTS), trees),
        forest.apply_with_margins(grid_samples(GRID, planes, shifts=SHIFTS), trees),
    )


def test_a_missing_channel_is_refused():
    with pytest.raises(ValueError, match="damaged"):
        grow([8]).apply_with_margins(grid_lanes(GRID, draw_planes(4, 2), SHIFTS))


@pytest.mark.parametrize(("rows", "cols"), [([-1], [1]), ([4], [4]), ([0], [0, 0])])
def test_addresses_outside_the_images_are_refused(rows, cols):
    tables = np.array([rows], np.intp), np.array([cols], np.intp)
    with pytest.raises(ValueError, match="do not fit"):
        Lanes(np.zeros((2, 9), np.uint8), *tables, 2)
