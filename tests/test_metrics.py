"""The metrics against scikit-learn's and NumPy's."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.sparse import coo_matrix, csr_array
from sklearn import metrics as reference
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_stf import PixelClassifier, metrics
from sklearn_stf.io import ImageSequence, read_labels

RNG = np.random.default_rng(0)
# Class 3 is never predicted and class 9 is never true.
TRUE = RNG.choice(np.array([0, 1, 3, 255], np.uint8), (4, 6, 5)).repeat(40, axis=2)
PREDICTED = np.where(TRUE < 2, TRUE, RNG.choice([0, 1, 9], TRUE.shape))
PREDICTED[0, :2] = 1
PIXELS = TRUE[TRUE != 255], PREDICTED[TRUE != 255]
EXPECTED = {
    "pixel_accuracy": reference.accuracy_score(*PIXELS),
    "mean_class_accuracy": reference.recall_score(
        *PIXELS, labels=[0, 1, 3], average="macro"
    ),
    "mean_iou": reference.jaccard_score(*PIXELS, average="macro"),
    "f_measure": reference.f1_score(*PIXELS, average="macro"),
}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    "form",
    [np.asarray, list, np.ravel, np.float32, lambda y: [y[0], np.vstack(y[1:])]],
)
def test_scores_equal_scikit_learn(name, form):
    score = getattr(metrics, name)(form(TRUE), form(PREDICTED), ignore_label=255)
    assert score == pytest.approx(EXPECTED[name])


def test_confusion_matrix_of_files(tmp_path):
    paths = [tmp_path / f"{i}.png" for i in range(len(TRUE))]
    for path, values in zip(paths, TRUE, strict=True):
        Image.fromarray(values).save(path)
    for truth in (paths, ImageSequence(paths, read_labels)):
        matrix = metrics.pixel_confusion_matrix(truth, PREDICTED, ignore_label=255)
        assert matrix.index.tolist() == matrix.columns.tolist() == [0, 1, 3, 9]
        assert_array_equal(matrix, reference.confusion_matrix(*PIXELS))


def test_report_agrees_with_the_means():
    report = metrics.segmentation_report(TRUE, PREDICTED, ignore_label=255)
    assert report["support"].to_dict() == {c: np.sum(c == TRUE) for c in (0, 1, 3, 9)}
    assert np.isnan([report.loc[3, "precision"], report.loc[9, "recall"]]).all()
    means = report.mean()[["recall", "iou", "f_measure"]]
    assert_allclose(means, list(EXPECTED.values())[1:])


def test_pixel_predicted_as_unlabelled_is_a_miss_but_no_class():
    truth, predicted = [None, np.array([[7, 7, 10**6]])], [[[0]], [[7, -1, 10**6]]]
    assert metrics.pixel_accuracy(truth, predicted) == 2 / 3
    assert metrics.mean_iou(truth, predicted) == 0.75


@pytest.mark.parametrize(
    ("y_true", "y_pred", "ignore_label", "message"),
    [
        (TRUE, PREDICTED, "auto", "255 is ambiguous"),
        (TRUE, PREDICTED, None, "ignore_label must be"),
        (TRUE, PREDICTED[1:], 255, "same shape"),
        (list(TRUE), PREDICTED[1:], 255, "one label map per image"),
        (list(TRUE), PREDICTED[:, 1:], 255, "image 0 has size .* label map 0"),
        (TRUE, PREDICTED / 2, 255, "whole numbers"),
        ([0, 0], [0, 1], 0, "no labelled pixel"),
        ([], [], 0, "no labelled pixel"),
    ],
)
def test_refused(y_true, y_pred, ignore_label, message):
    with pytest.raises(ValueError, match=message):
        metrics.mean_iou(y_true, y_pred, ignore_label=ignore_label)


@pytest.mark.parametrize("name", EXPECTED)
def test_scorer_asks_the_estimator_for_its_ignored_label(name):
    model = PixelClassifier(DecisionTreeClassifier(), patch_size=1, ignore_label=255)
    scorer = pickle.loads(pickle.dumps(metrics.get_scorer(name)))
    scores = cross_val_score(model, PREDICTED, TRUE, scoring=scorer, cv=2)
    predicted = model.fit(PREDICTED[2:], TRUE[2:]).predict(PREDICTED[:2])
    assert scores[0] == getattr(metrics, name)(TRUE[:2], predicted, ignore_label=255)


@pytest.mark.parametrize("name", ["iou", "recall_at_k", "recall_at_0", None])
def test_unknown_scorer(name):
    with pytest.raises(ValueError, match="recall_at_5"):
        metrics.get_scorer(name)


@pytest.mark.parametrize("k", [1, 3])
def test_recall_at_k_equals_scikit_learn(k):
    y, scores = np.arange(60) % 6, np.random.default_rng(0).random((60, 6))
    expected = reference.top_k_accuracy_score(y, scores, k=k)
    assert metrics.recall_at_k(y, scores, k=k) == expected


def test_recall_at_k_with_ties_and_unknown_places():
    y, scores = ["b", "a", "new", "b"], np.full((4, 2), 0.5)
    assert metrics.recall_at_k(y, scores, labels=["b", "a"]) == 0.5
    assert metrics.recall_at_k(y, scores, labels=["b", "a"], k=9) == 0.75
    with pytest.raises(ValueError, match=r"labels=estimator\.classes_"):
        metrics.recall_at_k(y, scores)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("tolerance", [0, 1, 4])
def test_recall_at_k_with_a_tolerance_equals_a_sort(k, tolerance):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(40, size=90, dtype="u1"), rng.integers(5, size=(90, 10))
    labels = 3 * rng.permutation(10).astype("u1")
    answers = labels[np.argsort(-scores, kind="stable")[:, :k]].astype(int)
    expected = (abs(answers - y[:, None]) <= tolerance).any(axis=1).mean()
    found = metrics.recall_at_k(y, scores, k=k, labels=labels, tolerance=tolerance)
    assert found == expected


def test_a_tolerance_needs_numbers():
    with pytest.raises(ValueError, match="Number them along the route"):
        metrics.recall_at_k(["a", "b"], np.eye(2), tolerance=1)


@pytest.mark.parametrize("second", [np.float32, csr_array])
@pytest.mark.parametrize("first", [np.asfortranarray, csr_array, coo_matrix])
def test_histogram_intersection_equals_numpy(first, second):
    X, Y = np.split(np.random.default_rng(0).poisson(0.7, (80, 13)), [70])
    kernel = metrics.histogram_intersection_kernel(first(X), second(Y))
    assert_array_equal(kernel, np.minimum(X[:, None], Y).sum(axis=-1))
    with pytest.raises(ValueError, match="Negative values"):
        metrics.histogram_intersection_kernel(first(X), second(-Y))


def test_histogram_intersection_sums_duplicate_entries():
    X = csr_array(([1.0, 2.0], [0, 0], [0, 2]), shape=(1, 2))
    assert metrics.histogram_intersection_kernel(X, [[2, 5]]).item() == 2
    assert X.nnz == 2


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_histogram_intersection_in_an_svc(form):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).poisson(np.array([[9, 1, 0], [1, 9, 0]])[y])
    svc = SVC(kernel=metrics.histogram_intersection_kernel).fit(form(X[:30]), y[:30])
    assert svc.score(form(X[30:]), y[30:]) == 1


@pytest.mark.parametrize("shape", [(2, 4, 5, 3), (20, 30, 3)])
def test_colour_coded_masks_are_refused(shape):
    with pytest.raises(ValueError, match="colour-coded"):
        metrics.pixel_accuracy(np.zeros(shape, int), np.zeros(shape, int))


def test_no_valid_map_is_refused_however_finely_mixed():
    labels = np.zeros((64, 64), int)
    labels[:, 32:] = 40
    labels[:, 28:36] = np.random.default_rng(0).integers(40, size=(64, 8))
    for form in labels, [labels]:
        assert metrics.mean_iou(form, form) == 1


def test_all_negative_ids_are_unlabelled_in_truth_and_prediction():
    truth, predicted = [[0, 1, 1, -100, 255]], [[0, 1, -1, 0, 0]]
    matrix = metrics.pixel_confusion_matrix(truth, predicted, ignore_label=255)
    assert matrix.index.tolist() == [0, 1, 255]
    assert_array_equal(matrix, [[1, 0, 0], [0, 1, 1], [0, 0, 0]])


def test_a_binary_mask_of_255_is_not_compared_with_ones():
    with pytest.raises(ValueError, match="255 is ambiguous"):
        metrics.mean_iou([[0, 255]], [[0, 1]])


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i1", "u2", "i2", ">i2", "u4", "i4", "i8"]
)
@pytest.mark.parametrize("run", [1, 7, 100])
def test_runs_of_any_length_and_dtype_are_counted(dtype, run):
    rng = np.random.default_rng(0)
    lowest = -3 if "i" in dtype else 0
    truth = rng.integers(lowest, 6, 301).astype(dtype).repeat(run)
    guess = np.roll(rng.integers(-1, 6, 301).repeat(run), 3)
    pixels = truth[truth >= 0].astype(int), guess[truth >= 0]
    found = metrics.pixel_confusion_matrix(truth, guess)
    assert_array_equal(found, reference.confusion_matrix(*pixels))
