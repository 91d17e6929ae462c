"""Segments grown from superpixels, and the cues that the classifiers see."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ._perspective import perspective_cues
from ._superpixels import Superpixels


def pair_cues(graph: Superpixels) -> np.ndarray:
    """Describe each two neighbours by how they differ, in either order alike."""
    areas = graph.areas[:, None]
    centres = _centres(graph.positions / areas)
    cues = np.hstack([graph.appearance / areas, centres, np.log(areas)])
    a, b = cues[graph.neighbors]
    contact = graph.borders / np.sqrt(graph.areas[graph.neighbors].min(axis=0))
    return np.column_stack([abs(a - b), (a + b)[:, -3:], contact]).astype(np.float32)


def grow_segments(
    graph: Superpixels, same: np.ndarray, n_segments: np.ndarray, seed: int
) -> sparse.csr_array:
    """Segment once for each of ``n_segments``, as (all segments, superpixels) of 0/1.

    A superpixel joins the random seed to which it has the likeliest chain of
    neighbours, ``same`` being the probability that two of them share a label.
    """
    n = len(graph.areas)
    costs = -np.log(same.clip(1e-6, 1 - 1e-6))
    links = sparse.csr_array((costs, graph.neighbors.astype(np.int32)), shape=(n, n))
    # Both ways, or SciPy would transpose the links for each segmentation.
    both = sparse.hstack([links, links.T.tocsr()], "csr")
    links = sparse.csr_array((both.data, both.indices % n, both.indptr), shape=(n, n))
    rng = np.random.default_rng(seed)
    owners = []
    for i, size in enumerate(n_segments):
        seeds = rng.choice(n, min(size, n), replace=False)
        *_, nearest = dijkstra(
            links, indices=seeds, return_predecessors=True, min_only=True
        )
        owners.append(nearest + i * n)
    _, segments = np.unique(np.concatenate(owners), return_inverse=True)
    members = np.tile(np.arange(n), len(n_segments))
    return sparse.csr_array((np.ones(len(members)), (segments, members)))


def segment_cues(graph: Superpixels, segments: sparse.csr_array) -> np.ndarray:
    """Describe segments by colour, texture, location and shape, and perspective."""
    areas = segments @ graph.areas
    positions = segments @ graph.positions / areas[:, None]
    centres = _centres(positions)
    n, tail = graph.lines.settings.n_positions, graph.lines.settings.tail
    below = positions.reshape(-1, 2, n).cumsum(axis=2)
    low, high = (((below < q).sum(axis=2) + 0.5) / n for q in (tail, 1 - tail))
    extent = np.array(graph.shape[::-1]) / max(graph.shape)
    heights = np.column_stack([low[:, 1], centres[:, 1], high[:, 1]])
    cues = [
        segments @ graph.appearance / areas[:, None],
        *(centres, low, high, high - low, areas, segments.sum(axis=1)),
        areas / (high - low + 1 / n).prod(axis=1),
        (heights - 0.5) * extent[1] - graph.lines.horizon,
        perspective_cues(
            graph.lines, segments @ graph.coverage, (centres - 0.5) * extent, areas
        ),
    ]
    return np.column_stack(cues).astype(np.float32)


def _centres(positions: np.ndarray) -> np.ndarray:
    """Return mean x and y in 0..1, from their normalised histograms."""
    n = positions.shape[1] // 2
    bins = (np.arange(n) + 0.5) / n
    return positions.reshape(-1, 2, n) @ bins
