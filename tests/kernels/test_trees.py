"""Probing, growing and descending trees, each against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy
from strategies import byte_images, rngs

from sklearn_stf._data import Region
from sklearn_stf._features import FeatureMaps, Neighborhood, PaddedStack
from sklearn_stf._features._stack import PlaneStack
from sklearn_stf._trees import NODE_DTYPE, Forest, Samples, Splitter, grow_trees
from sklearn_stf._trees._runs import find_leaves_by_run
from sklearn_stf._trees._traverse import find_leaves

N_SLOTS = 6


class Planes:
    """Two buffers of random bytes and address tables, which NumPy can probe too."""

    def __init__(self, rng, n_samples, n_channels=3):
        self.rng, self.n_channels, self.n_first = rng, n_channels, (n_channels + 1) // 2
        self.data = rng.integers(0, 256, (2, 2000 + n_channels), dtype=np.uint8)
        self.tables = rng.integers(0, 1001, (2, 2, N_SLOTS, 50), dtype=np.intp)
        self.rows, self.cols = rng.integers(0, 50, (2, n_samples), dtype=np.int32)
        sizes = filter(None, [self.n_first, n_channels - self.n_first])
        buffers = [(self.data[k], *self.tables[k], n) for k, n in enumerate(sizes)]
        self.samples = Samples(buffers, self.rows, self.cols)

    def probe(self, probes):
        k, plane = np.divmod(probes["channel"], self.n_first)
        rows = self.tables[k, 0, probes["row_slot"], self.rows[:, None]]
        cols = self.tables[k, 1, probes["col_slot"], self.cols[:, None]]
        return self.data[k, rows + cols + plane].astype(int)

    def features(self, nodes):
        a, b = self.probe(nodes["a"]), self.probe(nodes["b"])
        return np.choose(nodes["feature_type"], [a, a + b, a - b, abs(a - b)])

    def descend(self, nodes, root):
        """Return the samples' leaves and margins."""
        leads = self.features(nodes) - nodes["threshold"]
        at, margins = np.full(len(self.rows), root), np.zeros(len(self.rows), int)
        while len(inside := np.flatnonzero(at >= 0)):
            node, lead = nodes[at[inside]], leads[inside, at[inside]]
            at[inside] = np.where(lead < 0, node["left"], node["right"])
            margins[inside] += abs(2 * lead + 1)
        return ~at, margins

    def draw_classes(self, n_classes):
        return np.sort(self.rng.integers(0, n_classes, len(self.rows), dtype=np.int32))

    def splitter(self, classes, **options):
        defaults = {
            "slot_ranges": np.array([[0, 2], [2, 4]], np.uint16),
            "channels": np.arange(self.n_channels, dtype=np.uint16),
            "feature_types": np.arange(4, dtype=np.uint16),
            "n_candidates": 40,
            "n_thresholds": 2,
            "min_samples_leaf": 1,
            "seed": int(self.rng.integers(2**63)),
        }
        return Splitter(self.samples, classes, **defaults | options)


def grow_tree(splitter, depth):
    """Return the second of two, which must not depend on the first's leftovers."""
    trees, leaves = grow_trees(splitter, depth, 2)
    return trees[1], leaves[1]


def stack_up(boxes, images, shapes):
    """Fill a stack, the first plane apart from the rest."""
    grids = [image.shape[:2] for image in images]
    regions = [Region.whole([boxes.stride * n for n in grid]) for grid in grids]
    crops = [FeatureMaps([], *each) for each in zip(regions, shapes, strict=True)]
    stack = PlaneStack(boxes, crops, boxes.stride, images[0].shape[2])
    for i, image in enumerate(images):
        stack.fill(i, image[..., :1])
        if image.shape[2] > 1:
            stack.fill(i, image[..., 1:], first=1)
    origins = np.cumsum(grids, axis=0) - grids
    return Samples([stack.address()], *np.empty((2, 0), np.int32)), origins


def information_gain(goes_left, classes):
    """Return the gain in bits, times the number of samples, of each column."""

    def entropy(counts):
        total = counts.sum(axis=0)
        return (xlogy(total, total) - xlogy(counts, counts).sum(axis=0)) / np.log(2)

    members = (classes == np.unique(classes)[:, None]) * 1.0
    left, both = members @ goes_left, members.sum(axis=1, keepdims=True)
    return entropy(both) - entropy(left) - entropy(both - left)


@given(rngs, st.integers(0, 100), st.integers(1, 20))
def test_features(rng, n_samples, n_channels):
    planes, nodes = Planes(rng, n_samples, n_channels), np.zeros(30, NODE_DTYPE)
    for probes in nodes["a"], nodes["b"]:
        probes["row_slot"], probes["col_slot"] = rng.integers(0, N_SLOTS, (2, 30))
        probes["channel"] = rng.integers(0, n_channels, 30)
    nodes["feature_type"] = rng.integers(0, 4, 30)
    assert_array_equal(planes.samples.features(nodes), planes.features(nodes))


def pad(boxes, image):
    shape = image.shape[:2]
    maps = FeatureMaps([image], Region.whole(shape), shape)
    stack = PaddedStack(boxes, [maps], 1, image.shape[2])
    stack.fill(0, image)
    return Samples([stack.address()], *np.indices(shape, np.int32).reshape(2, -1))


@given(
    rng=rngs,
    shape=st.tuples(*[st.sampled_from([1, 2, 32, 35, 190])] * 2, st.integers(1, 4)),
    patch_size=st.integers(1, 9),
)
def test_padded_planes_give_the_same_leaves(rng, shape, patch_size):
    image = rng.integers(0, 256, shape, dtype=np.uint8)
    boxes = Neighborhood.plan(1, patch_size, 0, shape[:2])
    rows, cols = np.indices(shape[:2], np.int32).reshape(2, -1)
    stacked = stack_up(boxes, [image] * 2, [shape[:2]] * 2)[0].at(rows, cols)
    alone = pad(boxes, image)
    assert alone.rigid

    nodes = np.zeros(31, NODE_DTYPE)
    children = np.r_[1:31, ~np.arange(32)]
    nodes["left"], nodes["right"] = children[::2], children[1::2]
    for probes in nodes["a"], nodes["b"]:
        slots = rng.integers(0, patch_size + 1, (2, 31))
        probes["row_slot"], probes["col_slot"] = slots
        probes["channel"] = rng.integers(0, shape[2], 31)
    nodes["feature_type"] = rng.integers(0, 4, 31)
    features = stacked.features(nodes)
    nodes["threshold"] = rng.choice(features)
    at = np.zeros(len(rows), int)
    for _ in range(5):
        goes_left = features[np.arange(len(at)), at] < nodes["threshold"][at]
        at = np.where(goes_left, nodes["left"][at], nodes["right"][at])

    assert_array_equal(alone.features(nodes), features)
    for samples in alone, stacked:
        assert_array_equal(Forest.join([nodes]).apply(samples)[0], ~at)


@given(
    rng=rngs,
    n_samples=st.integers(2, 300),  # up to which a split is chosen on all of them
    n_channels=st.integers(1, 20),
    n_classes=st.integers(2, 40),
    n_candidates=st.integers(1, 200),
    min_samples_leaf=st.integers(1, 10),
)
def test_the_split_is_the_best_candidate(
    rng, n_samples, n_channels, n_classes, n_candidates, min_samples_leaf
):
    planes = Planes(rng, n_samples, n_channels)
    classes = planes.draw_classes(n_classes)
    splitter = planes.splitter(
        classes, n_candidates=n_candidates, min_samples_leaf=min_samples_leaf
    )
    nodes, _ = grow_tree(splitter, 1)

    pool, thresholds = np.asarray(splitter.pool), np.asarray(splitter.thresholds)
    batch, lane = np.divmod(np.arange(n_candidates), thresholds.shape[2])
    batches = np.asarray(splitter.batches)[batch]
    candidates = np.zeros(n_candidates, NODE_DTYPE)
    for side in "ab":
        candidates[side] = pool[(batches[f"first_{side}"] + lane) % len(pool)]
    candidates["feature_type"] = batches["feature_type"]
    goes_left = planes.features(candidates)[..., None] < thresholds[batch, :, lane]
    goes_left = goes_left.reshape(n_samples, -1)
    smaller_side = np.minimum(goes_left.sum(axis=0), (~goes_left).sum(axis=0))
    allowed = goes_left[:, smaller_side >= min_samples_leaf]
    best = information_gain(allowed, classes).max(initial=0)

    chosen = planes.features(nodes) < nodes["threshold"]
    assert information_gain(chosen, classes).sum() == pytest.approx(best, abs=0.01)
    assert nodes["gain"].sum() == pytest.approx(best, abs=0.01)
    assert best < 0.01 or (allowed == chosen).all(axis=0).any()


@pytest.mark.parametrize("n_classes", [2, 200])
def test_a_large_node_finds_the_telling_channel(n_classes):
    rng, n = np.random.default_rng(0), 4000
    classes = np.sort(rng.integers(0, n_classes, n, dtype=np.int32))
    image = rng.integers(0, 256, (n, 1, 3), dtype=np.uint8)
    image[:, 0, 1] = 20 + classes * (200 // n_classes)
    planes = Planes(rng, n)
    everywhere, _ = stack_up(Neighborhood(1, (0,), 0, 0), [image], [(n, 1)])
    planes.samples = everywhere.at(*np.indices((n, 1), np.int32)[..., 0])
    one = np.array([[0, 1]], np.uint16)
    splitter = planes.splitter(classes, slot_ranges=one, feature_types=one[0, :1])
    nodes, leaves = grow_tree(splitter, 1)
    assert nodes["a"]["channel"].tolist() == [1]
    assert information_gain(leaves[:, None], classes)[0] > 0.8 * n


@given(rngs, st.integers(1, 1500), st.integers(0, 8), st.integers(1, 5))
def test_growing_and_descending_agree_with_numpy(rng, n_samples, depth, min_leaf):
    planes = Planes(rng, n_samples)
    classes = planes.draw_classes(4)
    grown = [
        grow_tree(planes.splitter(classes, min_samples_leaf=min_leaf), each)
        for each in (depth, 0, depth)
    ]
    forest = Forest.join([nodes for nodes, _ in grown])
    found = forest.apply(planes.samples)
    walked = np.array(forest.apply_with_margins(planes.samples))
    for tree, (nodes, leaves) in enumerate(grown):
        assert len(nodes) < 2**depth
        sizes = np.bincount(leaves, minlength=len(nodes) + 1)
        assert sizes.min() >= min(min_leaf, n_samples)
        assert_array_equal(found[tree], leaves + forest.first_leaves[tree])
        expected = planes.descend(forest.nodes, forest.roots[tree])
        assert_array_equal(found[tree], expected[0])
        assert_array_equal(walked[:, tree], expected)


def test_descent_of_several_blocks_of_samples():
    planes = Planes(np.random.default_rng(0), 20_000)
    nodes, _ = grow_tree(planes.splitter(planes.draw_classes(3)), 4)
    leaves = Forest.join([nodes]).apply(planes.samples)
    assert_array_equal(leaves[0], planes.descend(nodes, 0)[0])


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        (["left"], 0),
        (["left"], 1000),
        (["feature_type"], 4),
        (["a", "row_slot"], N_SLOTS),
        (["b", "col_slot"], N_SLOTS),
        (["b", "channel"], 3),
    ],
)
def test_a_damaged_node_is_refused(fields, value):
    planes = Planes(np.random.default_rng(0), 100)
    nodes, _ = grow_tree(planes.splitter(planes.draw_classes(3)), 2)
    (nodes if len(fields) == 1 else nodes[fields[0]])[fields[-1]][0] = value
    for method in Forest.apply, Forest.apply_with_margins:
        with pytest.raises(ValueError, match=r"damaged|do not form trees"):
            method(Forest(nodes, np.zeros(1, np.int32)), planes.samples)


@pytest.mark.parametrize(("row", "col"), [(-1, 0), (50, 0), (0, -1), (0, 50)])
def test_a_sample_outside_its_planes_is_refused(row, col):
    samples = Planes(np.random.default_rng(0), 1).samples
    with pytest.raises(ValueError, match="outside its planes"):
        samples.at(*np.array([[row], [col]], np.int32))


def test_addresses_past_two_gigabytes():
    data = np.zeros(2**31 + 8, np.uint8)  # never touched, so never resident
    data[-2] = 77
    tables, origin = np.array([[[2**31]], [[6]]], np.intp), np.zeros(1, np.int32)
    samples = Samples([(data, *tables, 1)], origin, origin)
    assert samples.features(np.zeros(1, NODE_DTYPE)).item() == 77


@given(
    st.lists(byte_images(n_channels=2), min_size=1, max_size=3),
    st.integers(1, 4),
    st.integers(1, 9),
    st.sampled_from([0, 1, 4, 15, 0.3]),
    rngs,
)
def test_a_probe_reads_the_box_that_its_slots_describe(
    images, stride, patch_size, radius, rng
):
    shapes = [(stride * len(image), stride * image.shape[1]) for image in images]
    boxes = Neighborhood.plan(stride, patch_size, radius, shapes[0])
    planes, origins = stack_up(boxes, images, shapes)
    for image, shape, origin in zip(images, shapes, origins, strict=True):
        first = 0
        for _, half_width, step, (_, offsets, _), _ in boxes.sizes(shape):
            cell = rng.integers(image.shape[:2])
            slots, channel = rng.integers(len(offsets), size=2), rng.integers(2)
            node = np.zeros(1, NODE_DTYPE)
            node["a"] = (*first + slots, channel)
            first += len(offsets)
            # The box is centred on the coarse cell that the offset falls in.
            target = (cell + offsets[slots]).clip(0, np.subtract(image.shape[:2], 1))
            down, across = (
                np.minimum(centre + half_width, np.arange(n) + 1)
                - np.maximum(centre - half_width, np.arange(n))
                for centre, n in zip(
                    (target // step + 0.5) * step, image.shape[:2], strict=True
                )
            )
            weights = np.outer(down.clip(0), across.clip(0))
            sample = planes.at(*(origin + cell).astype(np.int32)[:, None])
            expected = np.average(image[..., channel], weights=weights)
            assert_allclose(sample.features(node).item(), expected, atol=1.5)


@given(byte_images(), st.sampled_from([1, 4, 1000]), rngs)
def test_runs_reach_the_leaves_that_single_samples_do(image, max_depth, rng):
    image = np.tile(image, (8, 40, 1))[:20, :150]
    image = image ^ rng.integers(4, size=image.shape, dtype=np.uint8)
    shape = image.shape[:2]
    boxes = Neighborhood.plan(1, 3, 0, shape)
    samples = pad(boxes, image)
    order = rng.permutation(samples.size)
    splitter = Splitter(
        samples.take(order),
        np.sort(rng.integers(3, size=samples.size, dtype=np.int32)),
        slot_ranges=boxes.slot_ranges,
        channels=np.arange(image.shape[2], dtype=np.uint16),
        feature_types=np.arange(4, dtype=np.uint16),
        n_candidates=2,
        n_thresholds=1,
        min_samples_leaf=1,
        seed=int(rng.integers(99)),
    )
    forest, trees = Forest.join(grow_trees(splitter, max_depth, 3)[0]), slice(1, None)
    expected = find_leaves(samples, forest, trees)
    assert_array_equal(find_leaves_by_run(samples, forest, trees), expected)
    assert find_leaves_by_run(samples.take(order[::7]), forest, trees) is None
