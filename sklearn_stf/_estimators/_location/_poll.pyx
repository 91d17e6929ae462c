"""The sum of the votes of the leaves that samples reach."""

from libc.stdint cimport int32_t, int64_t, uint16_t

import numpy as np

cdef enum:
    BATCH = 64  # leaves
    LINE = 32  # entries in a cache line

# A leaf that a sample has reached.
cdef struct Ballot:
    int32_t leaf
    int32_t strength
    int64_t* totals


def add_votes(
    const int32_t[:, ::1] leaves,
    const int32_t[:, ::1] strengths,
    const int64_t[::1] starts,
    const uint16_t[::1] places,
    const uint16_t[::1] weights,
    Py_ssize_t n_places,
):
    """Sum the votes of ``leaves`` (n_trees, n_samples) as (n_samples, n_places).

    The last four arguments are the fields of a `VoteTable`, which has checked them.
    `Votes` has checked that it has all of the forest's leaves.
    """
    total_array = np.zeros((leaves.shape[1], n_places), np.int64)
    cdef int64_t[:, ::1] totals = total_array
    cdef Py_ssize_t tree, i, n = 0
    cdef Ballot ballots[BATCH]
    with nogil:
        for tree in range(leaves.shape[0]):
            for i in range(leaves.shape[1]):
                ballots[n] = Ballot(leaves[tree, i], strengths[tree, i], &totals[i, 0])
                n += strengths[tree, i] > 0
                if n == BATCH:
                    count(ballots, n, &starts[0], &places[0], &weights[0])
                    n = 0
        count(ballots, n, &starts[0], &places[0], &weights[0])
    return total_array


cdef void count(
    const Ballot* ballots,
    Py_ssize_t n,
    const int64_t* starts,
    const uint16_t* places,
    const uint16_t* weights,
) noexcept nogil:
    cdef int64_t firsts[BATCH]
    cdef int64_t sizes[BATCH]
    cdef Py_ssize_t i, k
    cdef volatile int64_t _touched
    # A short loop has many leaves on their way from memory at once.
    for i in range(n):
        firsts[i] = starts[ballots[i].leaf]
        sizes[i] = starts[ballots[i].leaf + 1] - firsts[i]
    for i in range(n):
        k = firsts[i]
        while k < firsts[i] + sizes[i]:
            _touched, k = places[k] + weights[k], k + LINE
    for i in range(n):
        k = firsts[i]
        add_leaf(
            places + k, weights + k, sizes[i], ballots[i].strength, ballots[i].totals
        )


cdef inline void add_leaf(
    const uint16_t* places,
    const uint16_t* weights,
    Py_ssize_t n,
    int64_t strength,
    int64_t* totals,
) noexcept nogil:
    cdef Py_ssize_t j, k
    for j in range(n // 4):
        for k in range(4 * j, 4 * j + 4):
            totals[places[k]] += strength * weights[k]
    for k in range(n - n % 4, n):
        totals[places[k]] += strength * weights[k]
