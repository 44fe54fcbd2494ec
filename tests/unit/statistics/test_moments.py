"""Moments against numpy's two-pass algorithm, on small random shapes. Bounds are checked in every kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamnb.statistics.base import DenseBatch
from streamnb.statistics.moments import Comoments, Moments


def add_values(statistic, values, columns, weight=1.0):
    statistic.add_rows(
        DenseBatch(list(columns), np.array(values, float)), np.arange(len(values)), np.array(columns, int), weight
    )


def assert_moments(statistic, values, weights):
    present = weights[:, None] * ~np.isnan(values)
    counts = present.sum(axis=0)
    means = (present * np.nan_to_num(values)).sum(axis=0) / np.where(counts, counts, 1)
    deviations = np.nan_to_num(values - means)
    scatter = (weights * deviations.T) @ deviations
    assert_allclose(statistic.get_central_moments(), [counts, means, scatter.diagonal()], atol=1e-12)
    if isinstance(statistic, Comoments):
        assert_allclose(statistic.get_scatter_matrix(), np.tril(scatter, -1), atol=1e-12)


@pytest.mark.parametrize("statistic_type", [Moments, Comoments])
@pytest.mark.parametrize("missing", [0, 0.3, 1])
@pytest.mark.parametrize("seed", range(4))
def test_moments_are_correct_after_adding_rows_and_selecting_columns(statistic_type, missing, seed):
    rng, statistic, values, weights = np.random.default_rng(seed), statistic_type(0), np.empty((0, 0)), np.empty(0)
    for _ in range(25):
        width, rows, weight = statistic.column_count, rng.integers(4), rng.choice([1, 0.3])
        added = np.where(rng.random((rows, width)) < missing, np.nan, rng.normal(size=(rows, width)))
        columns = rng.permutation(np.flatnonzero(~np.isnan(added).all(axis=0)))
        add_values(statistic, np.ascontiguousarray(added[:, columns]), columns, weight)
        values, weights = np.vstack((values, added)), np.append(weights, [weight] * rows)
        assert_moments(statistic, values, weights)
        sources = rng.permutation(np.arange(-2, width).clip(-1))[: rng.integers(width + 3)]
        statistic = statistic.select_columns(sources)
        values = np.column_stack((values, np.full(len(values), np.nan)))[:, sources]
        assert_moments(statistic, values, weights)


def test_mean_of_1e9_causes_no_cancellation():
    values = np.random.default_rng(0).normal(size=(1000, 2)) + 1e9
    statistic = Comoments(2)
    add_values(statistic, values, [0, 1])
    scatter = 1000 * np.cov((values - 1e9).T, bias=True)
    assert_allclose(statistic.get_central_moments()[2], scatter.diagonal(), rtol=1e-11)
    assert statistic.get_scatter_matrix()[1, 0] == pytest.approx(scatter[1, 0], rel=1e-10)


@pytest.mark.parametrize("statistic_type", [Moments, Comoments])
@pytest.mark.parametrize(("row", "weight"), [([9, 5], 1.0), ([2, 6], 1.0), ([2, np.nan], 1.0), ([2, 5], 3.0)])
def test_can_subtract_is_false_for_infeasible_moments(statistic_type, row, weight):
    statistic = statistic_type(2)
    add_values(statistic, [[1, 5], [2, 5], [3, 5]], [0, 1])
    assert statistic.can_subtract(DenseBatch([0, 1], np.array([[2.0, 5]])), np.arange(2), 1.0)
    assert not statistic.can_subtract(DenseBatch([0, 1], np.array([row], float)), np.arange(2), weight)
