"""The compiled loops of FeatureCountTable. docs/filter.md gives the formulas.

`counts[bucket_rows[bucket], column]` is a class's count in a hash bucket. A feature is
`namespace * bucket_count + bucket`, where `bucket_count = len(bucket_rows)` is a power of 2. The kernels derive such
sizes from their arguments, because numba's cache would not notice a change to an imported constant.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import kernel

UInt32Array = NDArray[np.uint32]
Int64Array = NDArray[np.int64]
FloatArray = NDArray[np.float64]

_SMOOTHING, _PRIOR_CLASS_TOTAL, _PRIOR_FEATURE_COUNT, _FIRST_NAMESPACE_WEIGHT = range(4)  # indices of `kernel_params`
_UNDERFLOW_THRESHOLD = 1e-200


def pack_kernel_params(
    smoothing: float, prior_class_total: float, prior_feature_count: float, namespace_weights: Sequence[float]
) -> FloatArray:
    """The `kernel_params` argument. numba dispatches on an array faster than on a named tuple."""
    return np.array([smoothing, prior_class_total, prior_feature_count, *namespace_weights], np.float64)


@kernel
def add_counts(
    bucket_rows: UInt32Array, counts: UInt32Array, row_count: int, features: UInt32Array, column: int, weight: int
) -> int:
    """Add `weight` to each feature's count, and return the new `row_count`. `counts` must have enough unused rows."""
    bucket_mask = len(bucket_rows) - 1
    for feature in features:
        bucket = feature & bucket_mask
        is_new = bucket_rows[bucket] == 0
        bucket_rows[bucket] += row_count * is_new  # assigns the next row to a new bucket, without a branch
        row_count += is_new
    for feature in features:
        counts[bucket_rows[feature & bucket_mask], column] += weight
    return row_count


@kernel
def compute_scores(
    bucket_rows: UInt32Array,
    counts: UInt32Array,
    class_totals: Int64Array,
    features: UInt32Array,
    kernel_params: FloatArray,
) -> FloatArray:
    """Each class's sum of contributions, computed with few logarithms. `features` must be ordered by namespace."""
    fractions = compute_complement_fractions(bucket_rows, counts, class_totals, features, kernel_params)
    scores, start = np.zeros(len(class_totals)), 0
    for namespace in range(len(kernel_params) - _FIRST_NAMESPACE_WEIGHT):
        end = _find_namespace_end(features, namespace, len(bucket_rows))
        factor = compute_namespace_factor(namespace, end - start, kernel_params)
        for column in range(len(class_totals)):
            scores[column] -= factor * _compute_log_product(fractions[column, start:end])
        start = end
    return scores


@kernel
def compute_complement_fractions(
    bucket_rows: UInt32Array,
    counts: UInt32Array,
    class_totals: Int64Array,
    features: UInt32Array,
    kernel_params: FloatArray,
) -> FloatArray:
    """Complement naive Bayes: for each class and feature, the smoothed fraction of its count that is not the class's.

    Counts are first normalized by their class's total, so that a rare class has as much influence as a common one.
    """
    class_count, feature_count, bucket_mask = len(class_totals), len(features), len(bucket_rows) - 1
    rows = np.empty(feature_count, np.uint32)
    for index in range(feature_count):  # in a separate loop, the cache misses overlap
        rows[index] = bucket_rows[features[index] & bucket_mask]
    prior_class_total = kernel_params[_PRIOR_CLASS_TOTAL]
    reference_total = _compute_reference_total(class_totals, prior_class_total)
    fractions = np.empty((class_count, feature_count))  # holds the normalized counts at first
    feature_totals = np.full(feature_count, kernel_params[_SMOOTHING])
    for column in range(class_count):
        scale = reference_total / (class_totals[column] + prior_class_total)
        for index in range(feature_count):
            fractions[column, index] = counts[rows[index], column] * scale
            feature_totals[index] += fractions[column, index]
    for column in range(class_count):
        for index in range(feature_count):
            fractions[column, index] = 1 - fractions[column, index] / feature_totals[index]
    return fractions


@kernel
def _compute_reference_total(class_totals: Int64Array, prior_class_total: float) -> float:
    """The total that all classes are normalized to: the mean of the smoothed totals, weighted by the totals."""
    weighted_sum = weight_sum = 0.0
    for class_total in class_totals:
        weighted_sum += class_total * (class_total + prior_class_total)
        weight_sum += class_total
    return weighted_sum / max(weight_sum, 1.0)


@kernel
def _find_namespace_end(features: UInt32Array, namespace: int, bucket_count: int) -> int:
    """The index after the last feature of `namespace`. The loop has no branch, so it is vectorized."""
    end, upper_bound = 0, (namespace + 1) * bucket_count
    for index in range(len(features)):
        end += features[index] < upper_bound
    return end


@kernel
def compute_namespace_factor(namespace: int, feature_count: int, kernel_params: FloatArray) -> float:
    """Turns a namespace's sum into a mean, so length does not raise a score. The prior shrinks a small namespace."""
    weight = kernel_params[_FIRST_NAMESPACE_WEIGHT + namespace]
    return float(weight / (feature_count + kernel_params[_PRIOR_FEATURE_COUNT]))


@kernel
def _compute_log_product(values: FloatArray) -> float:
    """The sum of the logarithms of `values`, with one multiplication for each and a logarithm only before an underflow.

    Even and odd indices have separate products, so that the CPU can pipeline the multiplications.
    """
    log_sum, even_product, odd_product = 0.0, 1.0, values[-1] if len(values) % 2 else 1.0
    for pair_index in range(len(values) // 2):
        even_product *= values[2 * pair_index]
        odd_product *= values[2 * pair_index + 1]
        if even_product * odd_product < _UNDERFLOW_THRESHOLD:
            log_sum, even_product, odd_product = log_sum + math.log(even_product * odd_product), 1.0, 1.0
    return log_sum + math.log(even_product * odd_product)
