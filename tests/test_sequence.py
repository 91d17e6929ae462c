import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing, indexable

from sklearn_stf.io import ImageSequence


def never(item):
    pytest.fail(f"{item} was read")


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (slice(1, None, 2), [1, 3]),
        ([3, 0, 0], [3, 0, 0]),
        ([], []),
        (np.array([-1]), [3]),
        (np.array([True, False, False, True]), [0, 3]),
    ],
)
def test_subsets_are_lazy(key, expected):
    sequence = ImageSequence([Path(f"{i}.png") for i in range(4)], never).map(never)
    for subset in sequence[key], _safe_indexing(sequence, key):
        assert subset.shape == (len(expected),)
        assert [int(Path(subset.path(i)).stem) for i in range(len(subset))] == expected


def test_an_integer_gives_the_image():
    stack = np.arange(12).reshape(3, 2, 2)
    sequence = ImageSequence(stack, np.negative).map(np.sum)
    assert list(sequence) == [-6, -22, -38]
    assert sequence[-1] == sequence[np.int64(2)] == _safe_indexing(sequence, 2) == -38
    assert sequence.path(0) is None
    with pytest.raises(IndexError):
        sequence[3]


def test_model_selection_reads_nothing():
    class Counter(BaseEstimator):
        def fit(self, X, y):
            return self

        def score(self, X, y):
            return len(X)

    sequence = ImageSequence(range(7), never)
    assert indexable(sequence)[0] is sequence
    assert [len(part) for part in train_test_split(sequence, test_size=2)] == [5, 2]
    assert cross_val_score(Counter(), sequence, sequence, cv=3).tolist() == [3, 2, 2]


def test_it_is_a_snapshot():
    scaler = StandardScaler().fit([[0.0], [2.0]])
    items = [[[3.0]]]
    sequence = ImageSequence(items, scaler.transform)
    scaler.fit([[10.0], [20.0]])
    items.clear()
    assert sequence[0].item() == 2


@pytest.mark.parametrize("kind", [str, Path])
def test_paths_survive_pickling_and_a_change_of_directory(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (2, 1), 9).save("a.png")
    sequence = ImageSequence([kind("a.png")]).map(np.transpose)
    monkeypatch.chdir(tmp_path.parent)
    sequence = pickle.loads(pickle.dumps(sequence))
    assert sequence[0].tolist() == [[9], [9]]
    assert sequence.path(0) == str(tmp_path / "a.png")


def test_strings_that_are_not_paths_reach_the_function_unchanged():
    sequence = ImageSequence(["key"], {"key": 4}.get)
    assert (sequence[0], sequence.path(0)) == (4, None)


def test_a_lone_path_is_refused():
    with pytest.raises(ValueError, match="lone path 'photos'"):
        ImageSequence("photos")
