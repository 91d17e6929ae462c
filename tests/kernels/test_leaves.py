"""The kernels that read and fit leaves, each against NumPy or SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special
from strategies import rngs

from sklearn_stf._trees._leaves import LEAF_PADDING, add_votes, newton_steps, softmax

sample_counts = st.sampled_from([0, 1, 7, 512, 600])
class_counts = st.integers(1, 40)


@given(rngs, sample_counts, class_counts, st.sampled_from([1, 3, 256, 300]))
def test_add_votes(rng, n, n_classes, n_trees):
    # Votes this large overflow 16 bits in 300 trees.
    width = n_classes + -n_classes % LEAF_PADDING
    votes = rng.integers(230, 256, (9, width), dtype=np.uint8)
    leaves = rng.integers(0, 9, (n_trees, n), dtype=np.int32)
    scores = rng.random((n, n_classes), np.float32)
    expected = scores + 0.5 * (votes[leaves, :n_classes].sum(axis=0) - 128 * n_trees)
    add_votes(leaves, votes, 128, 0.5, scores)
    assert_allclose(scores, expected, rtol=1e-6)


@given(rngs, sample_counts, class_counts, st.sampled_from([0, 1, 20, 1e30]))
def test_softmax(rng, n, n_classes, spread):
    scores = rng.normal(0, spread, (n, n_classes)).astype(np.float32)
    expected = special.softmax(scores, axis=1) if n else scores
    assert_allclose(softmax(scores), expected, rtol=3e-4, atol=1e-12)


@given(rngs, sample_counts, class_counts)
def test_newton_steps(rng, n, n_classes):
    leaves = rng.integers(0, 5, (1, n), dtype=np.int32)
    classes = rng.integers(0, n_classes, n, dtype=np.int32)
    proba = rng.random((n, n_classes), np.float32)
    members = leaves == np.arange(6)[:, None]
    gradients = members @ (np.eye(n_classes)[classes] - proba)
    expected = gradients / (members @ (proba * (1 - proba)) + 3)
    expected[members.sum(axis=1) < 2] = 0
    found = newton_steps(leaves, proba, classes, 6, 3, 2)
    assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("leaf", [-1, 2])
def test_a_leaf_that_does_not_exist_is_refused(leaf):
    leaves, scores = np.array([[leaf]], np.int32), np.zeros((1, 3), np.float32)
    with pytest.raises(ValueError, match="damaged"):
        add_votes(leaves, np.zeros((2, LEAF_PADDING), np.uint8), 0, 1, scores)
    with pytest.raises(ValueError, match="damaged"):
        newton_steps(leaves, scores, np.zeros(1, np.int32), 2, 1, 1)
