"""Compensated triple-double sums, with about 48 significant digits, and the kernels that update and read them.

A float sum that has included the square of 1e12 has lost all terms near 1. Here each rounding error is carried into
the next word, so subtracting a term restores the sum of the others.

Every array of sums has the shape (3 words, rows, columns). numba caches by file, so these kernels share one module.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamnb.jit import kernel

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]
DoubleDouble = tuple[float, float]  # a float and its rounding error

ZERO_TOLERANCE = 1e-12  # a weight or count of at most this magnitude is 0, as 0.1 + 0.2 - 0.3 should be
COUNT, SUM, SQUARES = range(3)  # the rows of power sums: Σ w, Σ w x and Σ w x². Each is also its power of x.
WEIGHT_TOTAL, COUNT_TOTAL = range(2)  # the columns of a statistic's totals
_WORD_COUNT = 3


def allocate_sums(row_count: int, column_count: int) -> FloatArray:
    return np.zeros((_WORD_COUNT, row_count, column_count))


# Error-free transformations


@intrinsic  # type: ignore[untyped-decorator]
def _fma(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Fused multiply-add: a * b + c, rounded once."""
    return a(a, b, c), lambda _context, builder, _signature, operands: builder.fma(*operands)


@kernel
def _two_sum(a: float, b: float) -> DoubleDouble:
    """Knuth's TwoSum: a + b, and its exact rounding error."""
    total = a + b
    virtual_b = total - a
    return total, (a - (total - virtual_b)) + (b - virtual_b)


@kernel
def _multiply_pair(a: DoubleDouble, b: float) -> DoubleDouble:
    product = a[0] * b
    return product, _fma(a[1], b, _fma(a[0], b, -product))


@kernel
def _subtract_pairs(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    difference, error = _two_sum(a[0], -b[0])
    return _two_sum(difference, error + (a[1] - b[1]))


@kernel
def _add_term(sums: FloatArray, row: int, column: int, term: DoubleDouble) -> None:
    high, carry = _two_sum(sums[0, row, column], term[0])
    middle, first_error = _two_sum(sums[1, row, column], carry)
    middle, second_error = _two_sum(middle, term[1])
    low = sums[2, row, column] + (first_error + second_error)
    sums[0, row, column], sums[1, row, column], sums[2, row, column] = high, middle, low


@kernel
def _read_sum(sums: FloatArray, row: int, column: int) -> DoubleDouble:
    high, carry = _two_sum(sums[0, row, column], sums[1, row, column])
    high, error = _two_sum(high, sums[2, row, column])
    return high, carry + error


@kernel
def add_sums(sums: FloatArray, other_sums: FloatArray) -> None:
    """sums += other_sums."""
    for word in range(_WORD_COUNT):
        for row in range(sums.shape[1]):
            for column in range(sums.shape[2]):
                _add_term(sums, row, column, (other_sums[word, row, column], 0.0))


@kernel
def add_weight(totals: FloatArray, weight: float, row_count: int) -> tuple[float, float]:
    """Add `weight * row_count` to the weight total. Returns the weight total and the count total."""
    _add_term(totals, 0, WEIGHT_TOTAL, _multiply_pair((weight, 0.0), float(row_count)))
    return _read_sum(totals, 0, WEIGHT_TOTAL)[0], _read_sum(totals, 0, COUNT_TOTAL)[0]


# Counts


@kernel
def add_counts(
    counts: FloatArray,
    totals: FloatArray,
    indptr: IndexArray,
    indices: NDArray[np.uint32],
    data: FloatArray,
    rows: IndexArray,
    columns: IndexArray,
    weight: float,
) -> bool:
    """Add `rows` of a CSR matrix to `counts` and to the count total. Returns whether any of `columns` is now 0."""
    increments = np.zeros((len(columns), 2))  # double-doubles, so that a batch updates each triple-double once
    for row in rows:
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            index = indices[entry]
            increments[index, 0], carry = _two_sum(increments[index, 0], weight * data[entry])
            increments[index, 1] += carry
    total, error, has_zero_count = 0.0, 0.0, False
    for index, column in enumerate(columns):
        if column >= 0:
            if increments[index, 0]:
                _add_term(counts, 0, column, (increments[index, 0], increments[index, 1]))
                _renormalize_count(counts, column)
                total, carry = _two_sum(total, increments[index, 0])
                error += carry + increments[index, 1]
            has_zero_count |= counts[0, 0, column] == 0
    _add_term(totals, 0, COUNT_TOTAL, (total, error))
    return has_zero_count


@kernel
def simulate_subtraction(
    counts: FloatArray,
    totals: FloatArray,
    indices: NDArray[np.uint32],
    data: FloatArray,
    columns: IndexArray,
    weight: float,
) -> tuple[bool, FloatArray, FloatArray, float]:
    """Subtract one CSR row from a copy of the totals and of the counts in `columns`.

    Returns whether the row exceeds the total weight or a count; the old and the new count of each of `columns`; and
    the new total weight.
    """
    counts_copy, copied_columns = np.zeros((_WORD_COUNT, 1, len(columns))), np.full(len(columns), -1)
    for index, column in enumerate(columns):
        if column >= 0:
            copied_columns[index] = index
            for word in range(_WORD_COUNT):
                counts_copy[word, 0, index] = counts[word, 0, column]
    old_values, totals_copy = counts_copy[0, 0].copy(), totals.copy()
    exceeds_sums = weight > _read_sum(totals, 0, WEIGHT_TOTAL)[0] + ZERO_TOLERANCE
    for entry in range(len(data)):
        if columns[indices[entry]] >= 0:
            exceeds_sums |= weight * data[entry] > old_values[indices[entry]] + ZERO_TOLERANCE
    indptr, rows = np.array([0, len(data)]), np.zeros(1, np.intp)
    add_counts(counts_copy, totals_copy, indptr, indices, data, rows, copied_columns, -weight)
    return exceeds_sums, old_values, counts_copy[0, 0], add_weight(totals_copy, -weight, len(rows))[0]


@kernel
def _renormalize_count(counts: FloatArray, column: int) -> None:
    """Make the first word the rounded count, so that it can be read alone."""
    high, middle = _read_sum(counts, 0, column)
    if abs(high) <= ZERO_TOLERANCE:
        high, middle = 0.0, 0.0
    counts[0, 0, column], counts[1, 0, column], counts[2, 0, column] = high, middle, 0.0


@kernel
def renormalize_counts(counts: FloatArray) -> None:
    for column in range(counts.shape[2]):
        if counts[0, 0, column] or counts[1, 0, column]:  # writing zeros would make untouched pages resident
            _renormalize_count(counts, column)


# Moments


@kernel
def _load_row(values: FloatArray, row: int, columns: IndexArray, x: FloatArray, is_present: FloatArray) -> None:
    """Copy a row into `columns` of `x`. A NaN gives 0 in both `x` and `is_present`."""
    for index in range(len(columns)):
        value, column = values[row, index], np.uint64(columns[index])
        has_value = not np.isnan(value)
        x[column], is_present[column] = value if has_value else 0.0, has_value


@kernel
def add_power_sums(
    power_sums: FloatArray,
    max_abs: FloatArray,
    values: FloatArray,
    rows: IndexArray,
    columns: IndexArray,
    weight: float,
) -> bool:
    """Add `rows` of `values` to the power sums. Returns whether any of `columns` now has the count 0."""
    x, is_present = np.zeros(len(max_abs)), np.zeros(len(max_abs))
    for row in rows:
        _load_row(values, row, columns, x, is_present)
        for j in range(len(x)):
            _add_term(power_sums, COUNT, j, (weight * is_present[j], 0.0))
        for j in range(len(x)):
            _add_term(power_sums, SUM, j, _multiply_pair((weight, 0.0), x[j]))
        for j in range(len(x)):
            _add_term(power_sums, SQUARES, j, _multiply_pair(_multiply_pair((weight, 0.0), x[j]), x[j]))
        for j in range(len(x)):
            max_abs[j] = max(max_abs[j], abs(x[j]))
    has_zero_count = False
    for column in columns:
        has_zero_count |= abs(_read_sum(power_sums, COUNT, column)[0]) <= ZERO_TOLERANCE
    return has_zero_count


@kernel
def add_cross_products(
    cross_products: FloatArray,
    missing_counts: FloatArray,
    missing_sums: FloatArray,
    values: FloatArray,
    rows: IndexArray,
    columns: IndexArray,
    weight: float,
) -> None:
    """Add w x_j x_k below the diagonal. If x_j is missing, add w to `missing_counts` and w x_k to `missing_sums`."""
    x, is_present = np.zeros(cross_products.shape[1]), np.zeros(cross_products.shape[1])
    for row in rows:
        _load_row(values, row, columns, x, is_present)
        for j in range(len(x)):
            if x[j]:
                weighted = _multiply_pair((weight, 0.0), x[j])
                for k in range(j):
                    _add_term(cross_products, j, k, _multiply_pair(weighted, x[k]))
            elif not is_present[j]:
                for k in range(len(x)):
                    _add_term(missing_counts, j, k, (weight * is_present[k], 0.0))
                    _add_term(missing_sums, j, k, _multiply_pair((weight, 0.0), x[k]))


@kernel
def _sum_deviations(total: DoubleDouble, count: DoubleDouble, mean: float) -> float:
    """Σ (x - μ), which is not 0 because μ is rounded."""
    return _subtract_pairs(total, _multiply_pair(count, mean))[0]


@kernel
def _compute_comoment(
    products: DoubleDouble, mean_j: float, deviations_j: float, mean_k: float, total_k: DoubleDouble
) -> float:
    """Σ (x_j - μ_j)(x_k - μ_k) = Σ x_j x_k - μ_j Σ x_k - μ_k Σ (x_j - μ_j)."""
    return _subtract_pairs(products, _multiply_pair(total_k, mean_j))[0] - mean_k * deviations_j


@kernel
def center_power_sums(power_sums: FloatArray, max_abs: FloatArray) -> FloatArray:
    """Each column's count, mean and sum of squared deviations, with the shape (3, columns)."""
    moments = np.zeros((3, len(max_abs)))
    for j in range(len(max_abs)):
        count, total = _read_sum(power_sums, COUNT, j), _read_sum(power_sums, SUM, j)
        if count[0] > ZERO_TOLERANCE:
            mean = total[0] / count[0]
            mean += _sum_deviations(total, count, mean) / count[0]  # so that the mean of a constant is exact
            deviations = _sum_deviations(total, count, mean)
            squares = _compute_comoment(_read_sum(power_sums, SQUARES, j), mean, deviations, mean, total)
            error_bound = count[0] * ((1e-15 * mean) ** 2 + (1e-21 * max_abs[j]) ** 2 + 1e-200)
            moments[0, j], moments[1, j], moments[2, j] = count[0], mean, squares if abs(squares) > error_bound else 0.0
    return moments


@kernel
def center_cross_products(
    cross_products: FloatArray,
    missing_counts: FloatArray,
    missing_sums: FloatArray,
    power_sums: FloatArray,
    means: FloatArray,
    total_weight: float,
) -> FloatArray:
    """Below the diagonal, Σ (x_j - μ_j)(x_k - μ_k) over the rows that have both values."""
    scatter, totals, errors = np.zeros((len(means), len(means))), np.empty(len(means)), np.empty(len(means))
    has_missing = False
    for j in range(len(means)):
        count, total = _read_sum(power_sums, COUNT, j), _read_sum(power_sums, SUM, j)
        totals[j], errors[j] = total
        has_missing |= count[0] != total_weight
        deviations = _sum_deviations(total, count, means[j])
        for k in range(j):
            total_k = totals[k], errors[k]
            if has_missing:  # exclude from each sum the rows that lack the other value
                pair_count = _subtract_pairs(count, _read_sum(missing_counts, k, j))
                total_j = _subtract_pairs(total, _read_sum(missing_sums, k, j))
                deviations = _sum_deviations(total_j, pair_count, means[j])
                total_k = _subtract_pairs(total_k, _read_sum(missing_sums, j, k))
            scatter[j, k] = _compute_comoment(_read_sum(cross_products, j, k), means[j], deviations, means[k], total_k)
    return scatter
