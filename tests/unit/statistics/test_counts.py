"""Counts against numpy, on small random shapes. Bounds are checked in every kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from streamnb.statistics.base import FIRST_ROW, CsrBatch
from streamnb.statistics.counts import Counts, DocumentFrequencies
from streamnb.storage.serialization import serialize


def create_batch(matrix):
    csr = sparse.csr_array(np.array(matrix, float))
    return CsrBatch(np.arange(csr.shape[1]), csr.indptr.astype(np.intp), csr.indices.view(np.uint32), csr.data)


@pytest.mark.parametrize("statistic_type", [Counts, DocumentFrequencies])
@pytest.mark.parametrize("width", [0, 1, 2, 9])
@pytest.mark.parametrize("seed", range(3))
def test_counts_are_the_sums_of_the_selected_rows_and_columns(statistic_type, width, seed):
    rng, counts, expected = np.random.default_rng(seed), statistic_type(width), np.zeros(width)
    for _ in range(60):
        columns = rng.permutation(np.arange(-2, width).clip(-1))[: rng.integers(width + 3)]
        matrix = rng.integers(2 if statistic_type is DocumentFrequencies else 5, size=(rng.integers(4), len(columns)))
        rows, weight, is_known = (
            np.flatnonzero(rng.random(len(matrix)) < 0.7),
            rng.choice([1, -1, 0.5, 0]),
            columns >= 0,
        )
        expected[columns[is_known]] += weight * matrix[rows].sum(axis=0)[is_known]
        assert counts.add_rows(create_batch(matrix), rows, columns, weight) == (expected[columns[is_known]] == 0).any()
        assert_array_equal(counts.values, expected)
        assert counts.total_count == expected.sum()
        if statistic_type is DocumentFrequencies:
            assert_array_equal(
                np.repeat(counts.histogram_values, counts.histogram_counts), np.sort(expected[expected != 0])
            )


def test_histogram_is_far_shorter_than_the_dictionary():
    rng, frequencies = np.random.default_rng(0), DocumentFrequencies(30_000)
    matrix = rng.random((100, 30_000)) < 0.05
    frequencies.add_rows(create_batch(matrix), np.arange(100), np.arange(30_000), 1.0)
    assert frequencies.histogram_counts.sum() > 29_000
    assert len(frequencies.histogram_values) < 30


def test_subtracting_a_large_count_preserves_small_counts():
    counts = Counts(1)
    for value, weight in (0.1, 1.0), (1e12, 1.0), (0.2, 1.0), (1e12, -1.0):
        counts.add_rows(create_batch([[value]]), FIRST_ROW, np.arange(1), weight)
    assert_allclose([*counts.values, counts.total_count], 0.3, rtol=1e-15)


@pytest.mark.parametrize(("row", "weight"), [([3, 0], 1.0), ([0, 0], 2.0), ([1, 1], 1.0)])
def test_can_subtract_is_false_for_infeasible_counts(row, weight):
    counts = Counts(2)
    counts.add_rows(create_batch([[2, 1]]), FIRST_ROW, np.arange(2), 1.0)
    before = serialize(counts.get_arrays())
    assert not counts.can_subtract(create_batch([row]), np.arange(2), weight)
    assert serialize(counts.get_arrays()) == before


@pytest.mark.parametrize("statistic_type", [Counts, DocumentFrequencies])
@pytest.mark.parametrize(
    ("row", "weight", "expected"), [([1, 1], 0.1, True), ([1, 1], 0.7, True), ([1, 1], 2e6, False)]
)
def test_can_subtract_is_exact_and_writes_nothing(statistic_type, row, weight, expected):
    """At 1e6, a float's rounding error is larger than ZERO_TOLERANCE."""
    counts = statistic_type(2)
    for added_weight in 1e6, 0.1, 0.2:
        counts.add_rows(create_batch([[1, 1]]), FIRST_ROW, np.arange(2), added_weight)
    before = serialize(counts.get_arrays())
    assert counts.can_subtract(create_batch([row]), np.arange(2), weight) == expected
    assert serialize(counts.get_arrays()) == before
