"""Compensated sums against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from streamnb.statistics import compensated
from streamnb.statistics.compensated import SQUARES, SUM

COLUMNS = np.arange(3)


def read_exact_sum(sums, row, column):
    return sum(map(Fraction, sums[:, row, column].tolist()))


def compute_power_sums(values):
    power_sums = compensated.allocate_sums(3, 3)
    compensated.add_power_sums(power_sums, np.zeros(3), values, np.arange(len(values)), COLUMNS, 1.0)
    return power_sums


@pytest.mark.parametrize("seed", range(5))
def test_power_sums_keep_45_digits_through_a_merge(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(100, 3)) * 10.0 ** rng.integers(-12, 13, (100, 3))
    power_sums = compute_power_sums(values[:40])
    compensated.add_sums(power_sums, compute_power_sums(values[40:]))
    for power in SUM, SQUARES:
        for column in COLUMNS:
            terms = [Fraction(value) ** power for value in values[:, column].tolist()]
            assert abs(read_exact_sum(power_sums, power, column) - sum(terms)) <= max(map(abs, terms)) / 10**45


def test_subtracting_a_large_weight_restores_the_total():
    totals = compensated.allocate_sums(1, 2)
    for weight in 0.1, 9e15, 0.7:
        compensated.add_weight(totals, weight, 3)
    assert compensated.add_weight(totals, -9e15, 3)[0] == float(3 * (Fraction(0.1) + Fraction(0.7)))
