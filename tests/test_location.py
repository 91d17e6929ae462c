import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_stf import GeometricContextTransformer, LocationForestClassifier
from sklearn_stf.datasets import make_scenes
from sklearn_stf.io import ImageSequence, load_model, save_model

PLACES = np.arange(12)


def make_views(n, seed=0, shape=(24, 40)):
    """Return smooth random textures, one a place, between 0 and 1."""
    noise = np.random.default_rng(seed).normal(size=(n, *shape, 2))
    return (0.5 + gaussian_filter(noise, (0, 1, 1, 0)) / 2).clip(0, 1)


def fit(n_estimators=100, **params):
    forest = LocationForestClassifier(n_estimators, random_state=0, **params)
    return forest.fit(VIEWS, PLACES)


VIEWS = make_views(len(PLACES))


@parametrize_with_checks(
    [LocationForestClassifier(20), LocationForestClassifier.classic()]
)
def test_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("voting", ["margin", "soft"])
def test_probabilities_equal_a_naive_descent(voting):
    forest = fit(
        5, voting=voting, max_depth=2, radius=0, augment=False, normalize=False
    )
    trees = forest._recognizer.votes.voters.forest

    def descend(view):
        image = forest.value_range_.to_bytes(view)[0].astype(int)
        strengths = np.zeros(trees.n_leaves)
        for at in trees.roots:
            margin = 0
            while at >= 0:
                node = trees.nodes[at]
                probes = node["a"], node["b"]
                a, b = (image[int((i + 0.5) / 40 * 24), j, c] for i, j, c in probes)
                feature = [a, a + b, a - b, abs(a - b)][node["feature_type"]]
                margin += abs(feature - (node["threshold"] - 0.5))
                at = node["left" if feature < node["threshold"] else "right"]
            strengths[~at] = margin if voting == "margin" else 1
        return strengths

    queries = make_views(4, seed=1)
    known, asked = (np.array([descend(v) for v in views]) for views in (VIEWS, queries))
    if voting == "margin":
        odds = (
            asked @ known.T / np.linalg.norm(known, axis=1)
        ) ** forest._recognizer.votes.sharpness
    else:
        odds = asked @ (known / known.sum(axis=0)).T
    expected = odds / odds.sum(axis=1, keepdims=True)
    assert_allclose(forest.predict_proba(queries), expected, atol=1e-3)


def test_augment_finds_a_panned_view():
    panned = np.roll(VIEWS, 6, axis=2)
    assert fit().score(panned, PLACES) == 1
    assert fit(augment=False).score(panned, PLACES) < 0.5


def test_normalize_sees_through_lighting():
    dusk = VIEWS / 5 + np.linspace(0, 0.3, 40)[:, None]
    assert fit().score(dusk, PLACES) == 1
    assert fit(normalize=False).score(dusk, PLACES) < 0.5


def test_smooth_maps_that_change_do_not_crowd_out_detail():
    def with_weather(seed):
        blobs = gaussian_filter(make_views(12, seed), (0, 4, 6, 0))
        return np.concatenate([VIEWS, blobs, blobs[..., ::-1, :]], axis=-1)

    forest = LocationForestClassifier(100, random_state=0).fit(with_weather(1), PLACES)
    assert forest.score(with_weather(2), PLACES) == 1
    assert (forest.describe_splits().channel_a < 2).mean() > 1 / 3


def test_photos_may_differ_in_size():
    queries = [
        v.repeat(1 + i, axis=0).repeat(2 + i, axis=1) for i, v in enumerate(VIEWS)
    ]
    assert_array_equal(fit().predict(queries), PLACES)


def test_large_images_are_sampled_alike_in_any_container():
    large = VIEWS.repeat(25, axis=1).repeat(25, axis=2)
    forest = fit()
    expected = forest.predict_proba(large)
    assert_array_equal(expected.argmax(axis=1), PLACES)
    assert_array_equal(forest.predict_proba(list(large)), expected)
    assert_array_equal(forest.predict_proba(ImageSequence(large, np.copy)), expected)


def test_fit_reads_each_lazy_image_once():
    reads = []
    views = ImageSequence(PLACES, lambda i: reads.append(i) or VIEWS[i])
    LocationForestClassifier(3).fit(views, PLACES)
    assert sorted(reads) == PLACES.tolist()


def test_unknown_places_get_low_probabilities():
    forest = fit(500)
    known = forest.predict_proba((VIEWS + make_views(12, seed=1)) / 2).max(axis=1)
    unknown = forest.predict_proba(make_views(12, seed=2)).max(axis=1)
    assert np.median(unknown) < 0.7 < 0.95 < known.min()


@pytest.mark.parametrize("n_places", [12, 600])
def test_one_threshold_tells_known_places_among_few_and_many(n_places):
    views = make_views(n_places)  # the first are VIEWS
    forest = LocationForestClassifier(300, random_state=0).fit(views, range(n_places))
    changed = np.roll(2 * VIEWS + make_views(12, seed=1), 3, axis=2) / 3
    assert forest.score_samples(make_views(12, seed=2)).max() < 0.5
    assert forest.score_samples(changed).min() > 0.5
    assert_allclose(forest.score_samples(VIEWS), 1, atol=0.05)


def test_any_photo_of_a_place_makes_it_familiar():
    forest = LocationForestClassifier(100, random_state=0).fit(VIEWS, PLACES // 4)
    assert forest.score_samples(VIEWS).min() > 0.95


def test_a_score_depends_on_neither_threads_nor_other_queries():
    queries = make_views(40, seed=1)
    expected = fit().score_samples(queries)
    assert_array_equal(fit(n_jobs=2).score_samples(list(queries[::9])), expected[::9])


def test_without_normalize_the_score_is_the_largest_probability():
    forest = fit(normalize=False)
    assert_array_equal(forest.score_samples(VIEWS), forest.predict_proba(VIEWS).max(1))


def test_blank_frames_and_noise_are_no_place_but_dusk_is():
    photos = make_scenes(12, shape=(120, 160), random_state=0).data
    locator = make_pipeline(
        GeometricContextTransformer(gradients=True),
        LocationForestClassifier(300, random_state=0),
    ).fit(photos, PLACES)
    noise = np.random.default_rng(0).integers(256, size=photos[0].shape, dtype="u1")
    blanks = [0 * noise, 0 * noise + 255, noise, noise // 40]
    assert locator.predict_proba(blanks).max() < 1.5 / 12
    assert locator.score_samples(blanks).max() < 0.1
    assert locator.score_samples(photos // 4).min() > 0.5


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_blank_query_favours_no_place(value):
    assert_allclose(fit().predict_proba(np.full_like(VIEWS[:1], value)), 1 / 12)


def test_a_result_depends_on_neither_threads_nor_other_queries():
    queries = make_views(40, seed=1)
    forest = fit(300)
    expected = forest.predict_proba(queries)
    assert_array_equal(fit(300, n_jobs=2).predict_proba(queries), expected)
    assert_array_equal(forest.predict_proba(list(queries[::9])), expected[::9])


@pytest.mark.parametrize("radius", [0, 3, 0.2])
def test_splits_follow_the_parameters(radius):
    splits = fit(30, radius=radius, max_depth=2, feature_type="abs").describe_splits()
    assert set(splits.radius_a) == {radius, radius / 2}
    assert set(splits.feature_type) == {"abs"}
    trees = splits.groupby("tree")
    assert trees.size().tolist() == [3] * 30
    assert (trees.x_a.max() - trees.x_b.min()).max() < 0.35 < np.ptp(splits.x_a)


def test_splits_point_at_what_tells_places_apart():
    views = np.zeros_like(VIEWS)
    views[:, :8, 30:, 1] = VIEWS[:, :8, 30:, 1]
    forest = LocationForestClassifier.classic(
        radius=0, feature_type="value", max_samples=1.0, random_state=0
    )
    splits = forest.fit(views, PLACES).describe_splits()
    inside = splits.query("channel_a == 1 and x_a > 0.75 and y_a < 1 / 3")
    assert inside.importance.sum() == pytest.approx(1)


def test_many_places_have_sparse_leaves():
    views, places = make_views(2000, shape=(8, 10)), np.arange(2000)
    forest = LocationForestClassifier(40, window=1, augment=False, random_state=0)
    assert forest.fit(views, places).score(views[::20], places[::20]) == 1
    assert len(forest._recognizer.votes.tables[0].weights) == 40 * 2000


@pytest.mark.parametrize(("n_places", "depth"), [(256, 4), (257, 5), (1025, 6)])
def test_trees_deepen_with_the_places(n_places, depth):
    forest = LocationForestClassifier(3, max_samples=1.0, augment=False, random_state=0)
    forest.fit(make_views(n_places, shape=(8, 10)), np.arange(n_places))
    assert 2 ** (depth - 1) <= len(forest.describe_splits()) / 3 < 2**depth


def test_places_with_many_photos_in_any_order():
    places = np.random.default_rng(0).integers(3, size=100)
    views = (3 * VIEWS[places] + make_views(100, seed=1)) / 4
    forest = LocationForestClassifier(50, random_state=0).fit(views, places)
    assert forest.predict(VIEWS[:3]).tolist() == [0, 1, 2]
    assert np.diff(forest._recognizer.votes.tables[0].starts).max() == 3


def test_indistinguishable_places_are_equally_likely():
    forest = LocationForestClassifier(3).fit(np.zeros((4, 6, 6)), list("abcd"))
    assert_allclose(forest.predict_proba(np.zeros((1, 6, 6))), 0.25)
    assert forest.describe_splits().empty


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({}, PLACES[1:], "one place per image, got 11 for 12"),
        ({"radius": 1.0}, PLACES, "'radius' parameter"),
        ({"feature_type": ("diff", "ratio")}, PLACES, "feature_type must be"),
    ],
)
def test_errors_name_their_cause(params, y, message):
    with pytest.raises(ValueError, match=message):
        LocationForestClassifier(**params).fit(VIEWS, y)


def test_saving_keeps_the_forest_and_checks_it(tmp_path):
    forest = fit(10)
    save_model(forest, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(VIEWS), forest.predict_proba(VIEWS))
    with pytest.raises(ValueError, match="do not fit"):
        replace(forest._recognizer.votes.tables[0], n_places=11)
    forest.classes_ = PLACES[1:]
    with pytest.raises(ValueError, match=r"would not load.*do not fit"):
        save_model(forest, tmp_path / "model")


def test_a_fit_takes_few_bytes_more_than_its_votes():
    images = np.random.default_rng(0).integers(255, size=(1500, 8, 8), dtype=np.uint8)
    tracemalloc.start()
    forest = LocationForestClassifier(500, random_state=0).fit(images, range(1500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * len(forest._recognizer.votes.tables[0].places)


@pytest.mark.parametrize("voting", ["margin", "soft"])
def test_the_votes_do_not_depend_on_the_chunks(voting, monkeypatch):
    images = np.random.default_rng(0).integers(255, size=(40, 8, 8), dtype=np.uint8)
    places = np.arange(40) ** 2 % 11
    forest = LocationForestClassifier(20, voting=voting, random_state=0)
    expected = forest.fit(images, places).predict_proba(images)
    monkeypatch.setattr("sklearn_stf._estimators._location._training.CHUNK", 3)
    assert_array_equal(forest.fit(images, places).predict_proba(images), expected)


def test_places_added_at_once_or_singly_give_one_forest(tmp_path):
    views = make_views(300, shape=(12, 20))
    names = np.random.default_rng(0).permutation(300).astype(str)
    at_once, singly = (
        LocationForestClassifier(200, random_state=0).partial_fit(
            views[:260], names[:260]
        )
        for _ in range(2)
    )
    at_once.partial_fit(views[260:], names[260:])
    for view, name in zip(views[260:], names[260:], strict=True):
        assert singly.partial_fit([view], [name]).predict([view]) == name
    assert 1 < len(singly._recognizer.votes.tables) <= 4
    save_model(singly, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    queries = (views + make_views(300, 1, (12, 20))) / 2
    assert_array_equal(loaded.classes_, np.sort(names))
    assert_array_equal(loaded.predict_proba(queries), at_once.predict_proba(queries))
    assert loaded.score(queries, names) > 0.95
    assert loaded.score_samples(views).min() > 0.95


@pytest.mark.parametrize("n_first", [1, 4, 8])
def test_a_small_forest_is_regrown_as_if_fitted_on_all(n_first, tmp_path):
    names, queries = PLACES[::-1], make_views(5, seed=1)
    views = (255 * VIEWS).astype(np.uint8)
    forest = LocationForestClassifier(random_state=0)
    expected = forest.fit(views, names).predict_proba(queries)
    save_model(forest.fit(views[:n_first], names[:n_first]), tmp_path / "model")
    grown = load_model(tmp_path / "model").partial_fit(views[n_first:], names[n_first:])
    assert_array_equal(grown.predict_proba(queries), expected)


@pytest.mark.parametrize(
    ("n_images", "params", "n_trees"),
    [(3, {}, 256), (12, {}, 384), (130, {}, 4000), (3, {"augment": False}, 4000)],
)
def test_few_images_that_are_checked_need_few_trees(n_images, params, n_trees):
    forest = LocationForestClassifier(max_depth=1, random_state=0, **params)
    forest.fit(make_views(n_images), range(n_images))
    assert forest.describe_splits().tree.max() + 1 == n_trees


@pytest.mark.parametrize("dimming", [12, 1000])
def test_a_dark_first_photo_does_not_saturate_the_later_ones(dimming):
    views = (255 * VIEWS).astype(np.uint8)
    first = (views[:1] / dimming).astype(np.uint8)
    forest = LocationForestClassifier(100, random_state=0).partial_fit(first, [0])
    for place in PLACES[1:]:
        forest.partial_fit(views[[place]], [place])
    assert forest.value_range_.high.min() > 150
    assert forest.score(views[1:], PLACES[1:]) == 1
    assert dimming > 255 or forest.predict(first) == 0


def test_a_table_may_be_learned_row_by_row():
    X, y = load_iris(return_X_y=True)
    forest = LocationForestClassifier(50, random_state=0)
    for i in np.random.default_rng(0).permutation(len(X))[::-1]:
        forest.partial_fit(X[[i]], y[[i]])
    assert forest.score(X, y) > 0.85


def test_added_images_on_another_scale_are_refused():
    with pytest.raises(ValueError, match="scale"):
        fit().partial_fit(255 * VIEWS[:1], [12])


def test_a_long_stay_at_the_first_place_is_no_dead_end():
    stay = VIEWS[[0] * 300] + make_views(300, seed=1) / 50
    forest = LocationForestClassifier(50, random_state=0)
    forest.partial_fit(stay[:290], [0] * 290).partial_fit(stay[290:], [0] * 10)
    assert forest.partial_fit(VIEWS[1:], PLACES[1:]).score(VIEWS, PLACES) == 1


@pytest.mark.parametrize("first", [2**60, 2**63])
def test_long_ids_stay_apart_beside_others(first):
    forest = LocationForestClassifier(50, random_state=0)
    forest.fit(VIEWS[:2], np.array([first, first + 1], np.uint64))
    forest.partial_fit(VIEWS[2:3], [5])
    assert forest.predict(VIEWS[:3]).tolist() == [first, first + 1, 5]
    if first == 2**63:
        with pytest.raises(ValueError, match="No integer type"):
            forest.partial_fit(VIEWS[3:4], [-5])


def test_a_plain_training_image_is_familiar():
    views = np.concatenate([0.5 + (VIEWS[:1] - 0.5) * 0.42, VIEWS[1:]])
    forest = LocationForestClassifier(100, random_state=0).fit(views, PLACES)
    assert forest.score_samples(views).min() > 0.9


@pytest.mark.parametrize("radius", [0, 0.06])
def test_a_reader_may_reuse_its_buffer(radius):
    views = (255 * VIEWS).astype(np.uint8)
    buffer = views[0].copy()
    frames = ImageSequence(PLACES, lambda i: np.copyto(buffer, views[i]) or buffer)
    forest = LocationForestClassifier(50, radius=radius, random_state=0)
    expected = forest.fit(views, PLACES).predict_proba(views)
    assert_array_equal(forest.fit(frames, PLACES).predict_proba(frames), expected)


def test_a_known_place_may_get_another_look():
    forest, other = fit(), make_views(1, seed=1)
    forest.partial_fit(other, [5])
    assert_array_equal(forest.classes_, PLACES)
    assert forest.predict([*VIEWS, *other]).tolist() == [*PLACES, 5]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [(VIEWS[:1], ["a"], "string and number"), (VIEWS[:1, ..., :1], [12], "channel")],
)
def test_a_failed_addition_changes_nothing(X, y, message):
    forest = fit()
    with pytest.raises(ValueError, match=message):
        forest.partial_fit(X, y)
    assert_array_equal(forest.predict_proba(VIEWS), fit().predict_proba(VIEWS))


def test_some_forests_cannot_grow():
    assert not hasattr(LocationForestClassifier.classic(), "partial_fit")
    forest = fit(voting="soft").set_params(voting="margin")
    with pytest.raises(ValueError, match="Fit it on all"):
        forest.partial_fit(VIEWS[1:], PLACES[1:])


def test_a_query_whose_leaves_kept_no_votes_has_probabilities():
    forest = fit(2, max_depth=None)
    assert_allclose(forest.predict_proba(make_views(50, seed=1)).sum(axis=1), 1)


def test_aligning_the_references_finds_a_view_whose_halves_have_moved_apart():
    views, places = make_views(40), np.arange(40)
    queries = np.concatenate(
        [np.roll(views[:, :12], 9, axis=2), np.roll(views[:, 12:], -11, axis=2)], axis=1
    )
    forest = LocationForestClassifier(100, random_state=0).fit(views, places)
    assert forest.score(queries, places) == 1
    forest._recognizer = replace(forest._recognizer, gallery=None)
    assert forest.score(queries, places) < 0.9


def test_the_closest_of_a_place_s_many_images_is_the_one_compared():
    views = make_views(30)
    forest = LocationForestClassifier(100, random_state=0).fit(views, np.arange(30) % 2)
    assert np.median(forest.score_samples(views)) > 0.9


def test_rich_maps_are_recognised_wherever_their_parts_lie(tmp_path):
    rng = np.random.default_rng(0)
    blocks = rng.random((40, 4, 4, 32)).repeat(8, axis=1).repeat(8, axis=2)
    turned, places = blocks[:, ::-1, ::-1], np.arange(40)
    forest = LocationForestClassifier(100, random_state=0)
    assert forest.fit(blocks[..., 1:], places).score(turned[..., 1:], places) < 0.4
    assert forest.fit(blocks, places).score(turned, places) == 1
    forest.fit(blocks[1::2], places[1::2]).partial_fit(blocks[::2], places[::2])
    save_model(forest, tmp_path / "model")
    assert load_model(tmp_path / "model").score(turned, places) == 1
