import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_stf._estimators._location._alignment import Aligner
from sklearn_stf._estimators._location._correlate import correlate_parts


@pytest.mark.parametrize(("n", "size"), [(1, 1), (5, 37), (8, 300), (3, 140_000)])
def test_parts_correlate_as_in_numpy(n, size):
    rng = np.random.default_rng(0)
    query = rng.choice([-127, -126, 127], size + 9).astype(np.int16)
    thumbnails = rng.integers(-127, 128, (n, 2, size), np.int8)
    thumbnails[0, 0] = query[:size]  # whose sum would overflow 32 bits
    starts = np.array([[0, 4, 9], [7, 7, 1]], np.intp)
    runs = query[starts[..., None] + np.arange(size)].astype(float)
    norms = [np.sqrt(1 + np.square(a, dtype=float).sum(-1)) for a in (runs, thumbnails)]
    products = np.einsum("psk,npk->nps", runs, thumbnails)
    expected = products / norms[0] / norms[1][..., None]
    assert_allclose(correlate_parts(query, starts, thumbnails), expected, atol=1e-6)


@pytest.mark.parametrize("starts", [[[-1]], [[3]], [[0], [0]]])
def test_a_shift_outside_the_query_is_refused(starts):
    query, thumbnails = np.zeros(6, np.int16), np.zeros((1, 1, 4), np.int8)
    with pytest.raises(ValueError, match="do not fit"):
        correlate_parts(query, np.array(starts, np.intp), thumbnails)


@pytest.mark.parametrize("shape", [(24, 40), (23, 41), (31, 17), (2, 9), (1, 5)])
def test_an_image_matches_itself_as_it_lies(shape):
    images = np.random.default_rng(0).integers(256, size=(2, *shape, 8), dtype="u1")
    aligner = Aligner(*shape)
    found = aligner.correlate(images[0], aligner.shrink(images))
    assert_allclose(found[:, 0], 1, atol=1e-3)
    assert found[1, 1] < 0.5


@pytest.mark.parametrize("shift", [(0, 6), (1, -8), (-2, 0)])
def test_a_shifted_image_matches_only_when_aligned(shift):
    images = np.random.default_rng(0).integers(256, size=(1, 24, 40, 4), dtype="u1")
    aligner, moved = Aligner(24, 40), np.roll(images[0], shift, axis=(0, 1))
    aligned, unshifted = aligner.correlate(moved, aligner.shrink(images))
    assert unshifted < 0.1 < 0.8 < aligned
