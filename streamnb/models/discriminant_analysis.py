"""Gaussian discriminant analysis, linear and quadratic. `linalg` explains the notation Σ = D R D = D L Lᵀ D."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from scipy.linalg import blas

from streamnb.errors import BadInput
from streamnb.features.mapping import NumericExtractor
from streamnb.jit import kernel
from streamnb.models import linalg
from streamnb.models.gaussian import POOLED, BaseGaussianClassifier, truncate_features
from streamnb.models.generative import CapacityLimits
from streamnb.statistics.base import DenseBatch
from streamnb.statistics.compensated import FloatArray, IndexArray
from streamnb.statistics.moments import Comoments


class LogisticForm(NamedTuple):
    """P(second class | x) = 1 / (1 + exp(-(weights · x + intercept)))."""

    weights: dict[Any, float]
    intercept: float


class GDA(BaseGaussianClassifier[Comoments]):
    """Gaussian discriminant analysis: within a class, the features are jointly normal.

    `x` maps features to numbers. Missing values are marginalized out.

    Parameters
    ----------
    covariance
        "shared" gives all classes one covariance matrix, and linear decision boundaries (LDA). "per_class" gives each
        class its own, and quadratic boundaries (QDA).
    shrinkage
        The weight, in messages, with which each covariance matrix is shrunk towards the diagonal matrix of the pooled
        within-class variances. 0 gives the maximum-likelihood estimates.

    Examples
    --------
    >>> from streamnb import GDA
    >>> model = GDA()
    >>> for length, links, label in [(900, 0, "ham"), (700, 1, "ham"), (200, 4, "spam"), (300, 6, "spam")]:
    ...     model.learn_one({"length": length, "links": links}, label)
    >>> model.predict_one({"links": 5})
    'spam'
    >>> round(model.logistic_form().weights["links"], 1)
    7.2

    """

    model_type = "GDA"
    _statistic_type = Comoments
    _limits = CapacityLimits(
        max_features=1024,
        max_sums=8 * 1024**2,  # at 80 bytes each
        remedy="use `gaussian` (GaussianNB), which has a diagonal covariance",
        exponent=2,
    )
    extractor = NumericExtractor(max_features=_limits.max_features, limit_remedy=_limits.remedy)

    def __init__(self, covariance: Literal["shared", "per_class"] = "shared", shrinkage: float = 1.0) -> None:
        super().__init__(shrinkage)
        if covariance not in ("shared", "per_class"):
            raise BadInput(f'covariance must be "shared" or "per_class", got {covariance!r:.40}')
        self.covariance = covariance
        self._has_shared_covariance = covariance == "shared"
        self._solver = linalg.ConjugateGradientSolver()

    @property
    def covariances(self) -> dict[Any, FloatArray]:
        """Each class's covariance matrix after shrinkage, in the order of `features`."""
        return self._key_by_class([self._compute_covariance(c) for c in self._get_covariance_rows()])

    def logistic_form(self) -> LogisticForm:
        """The posterior of the second of two `classes`, for a message without missing values."""
        if not self._has_logistic_form():
            raise BadInput(
                f'logistic_form requires 2 classes and covariance="shared", got {len(self._state.labels)} and '
                f'"{self.covariance}"; use `means` and `covariances`'
            )
        columns, (first, second) = np.arange(self._state.column_count), self._state.statistics
        log_ratio_at_origin = self._compute_linear_scores(columns, np.zeros((1, len(columns))))[1, 0]
        intercept = float(log_ratio_at_origin + np.log(second.total_weight / first.total_weight))
        return LogisticForm(self._key_by_feature(self._get_discriminants(columns)[0]), intercept)

    def get_summary(self) -> dict[str, Any]:
        summary = super().get_summary()
        if self._has_logistic_form():
            weights, intercept = self.logistic_form()
            summary["logistic form"] = {
                "class": self._state.labels[1],
                "intercept": intercept,
                "weights": truncate_features(weights),
            }
        return summary

    def _has_logistic_form(self) -> bool:
        return self._has_shared_covariance and len(self._state.labels) == 2

    def _compute_log_likelihoods(self, batch: DenseBatch, columns: IndexArray) -> FloatArray:
        compute_scores = self._compute_linear_scores if self._has_shared_covariance else self._compute_quadratic_scores
        if not batch.has_missing:
            return compute_scores(columns, batch.values)
        scores = np.empty((len(self._state.labels), batch.row_count))
        for rows, present in _group_rows_by_missing_pattern(batch.values):
            scores[:, rows] = compute_scores(columns[present], np.ascontiguousarray(batch.values[rows][:, present]))
        return scores

    def _compute_contributions(self, row: DenseBatch, columns: IndexArray, first: int, second: int) -> FloatArray:
        """Each feature's term of -½ (x - μ)ᵀ Σ⁻¹ (x - μ) - ½ log |Σ|. With a shared Σ, it is θ_j (x_j - midpoint_j)."""
        means = self._get_estimates().means
        if self._has_shared_covariance:
            weights = np.vstack((np.zeros(self._state.column_count), self._get_discriminants(columns)))
            midpoint = (means[first] + means[second]) / 2
            terms = _center_and_scale(row.values, columns, midpoint, weights[first] - weights[second])[0]
        else:
            terms = np.zeros(self._state.column_count)
            for c, sign in (first, 1), (second, -1):
                factor, inverse_std = self._get_factorization(c, columns)
                z = _center_and_scale(row.values, columns, means[c], inverse_std)
                log_determinant_terms = linalg.compute_log_determinant_terms(factor, inverse_std)
                terms -= sign * (0.5 * z * linalg.solve_cholesky(factor, z) + log_determinant_terms)[0]
        return np.append(terms, 0.0)[columns]  # the column -1 selects the appended 0

    def _compute_linear_scores(self, columns: IndexArray, values: FloatArray) -> FloatArray:
        return _compute_log_ratios(values, columns, self._get_estimates().means, self._get_discriminants(columns))

    def _compute_quadratic_scores(self, columns: IndexArray, values: FloatArray) -> FloatArray:
        """-½ (x - μ)ᵀ Σ⁻¹ (x - μ) - ½ log |Σ|, with the shape (classes, rows)."""
        scores = np.zeros((len(self._state.labels), len(values)))
        if not self._state.column_count or not len(values):  # BLAS rejects empty matrices
            return scores
        for c in range(len(scores)):
            factor, inverse_std = self._get_factorization(c, columns)
            z = _center_and_scale(values, columns, self._get_estimates().means[c], inverse_std)
            whitened = blas.dtrsm(1.0, factor.T, z.T, trans_a=True, overwrite_b=True).T
            half_log_determinant = linalg.compute_log_determinant_terms(factor, inverse_std).sum()
            scores[c] = -0.5 * np.vecdot(whitened, whitened) - half_log_determinant
        return scores

    def _get_discriminants(self, columns: IndexArray) -> FloatArray:
        """θ for each class but the first, over the features in `columns`. Memoized for the latest `columns`."""
        key, memoized = columns.tobytes(), self._state.memoized.get("discriminants")
        if memoized is not None and memoized[0] == key:
            return cast(FloatArray, memoized[1])
        correlations, inverse_std = self._compute_correlations(POOLED, columns)
        estimates = self._get_estimates()
        means = estimates.means[:POOLED]
        if len(inverse_std) >= linalg.MIN_ITERATIVE_FEATURES * (len(means) - 1) > 0:
            weights = self._solver.solve_discriminants(
                correlations, inverse_std, estimates.divisors[POOLED], means, self._get_class_weights()
            )
        else:
            weights = linalg.solve_discriminants(linalg.compute_cholesky_factor(correlations), inverse_std, means)
        self._state.memoized["discriminants"] = key, weights
        return weights

    def _get_factorization(self, c: int, columns: IndexArray) -> tuple[FloatArray, FloatArray]:
        """L and D⁻¹ of class `c`, over the features in `columns`. Memoized for the latest `columns`."""
        key, memoized = columns.tobytes(), self._state.memoized.get(c)
        if memoized is None or memoized[0] != key:
            correlations, inverse_std = self._compute_correlations(c, columns)
            memoized = self._state.memoized[c] = key, linalg.compute_cholesky_factor(correlations), inverse_std
        return memoized[1], memoized[2]

    def _compute_correlations(self, c: int, columns: IndexArray) -> tuple[FloatArray, FloatArray]:
        estimates, scatter = self._get_estimates(), self._get_scatter_matrix(c)
        return linalg.compute_correlations(scatter, estimates.variances[c], estimates.divisors[c], columns)

    def _compute_covariance(self, c: int) -> FloatArray:
        estimates = self._get_estimates()
        lower = self._get_scatter_matrix(c) / np.sqrt(np.outer(estimates.divisors[c], estimates.divisors[c]))
        return np.asarray(lower + lower.T + np.diag(estimates.variances[c]))

    def _get_scatter_matrix(self, c: int) -> FloatArray:
        if c == POOLED:
            return reduce(np.add, map(Comoments.get_scatter_matrix, self._state.statistics))
        return self._state.statistics[c].get_scatter_matrix()


def _group_rows_by_missing_pattern(values: FloatArray) -> Iterator[tuple[list[int], IndexArray]]:
    """Each group's rows, and the columns in which they have values."""
    groups: dict[bytes, list[int]] = {}
    for row, is_missing in enumerate(np.isnan(values)):
        groups.setdefault(is_missing.tobytes(), []).append(row)
    return ((rows, np.flatnonzero(~np.isnan(values[rows[0]]))) for rows in groups.values())


@kernel
def _compute_log_ratios(
    values: FloatArray, columns: IndexArray, means: FloatArray, discriminants: FloatArray
) -> FloatArray:
    """log(P(x | c) / P(x | first class)) = θ_cᵀ (x - (μ_0 + μ_c) / 2), with the shape (classes, rows)."""
    row_count, feature_count = values.shape
    scores = np.zeros((len(discriminants) + 1, row_count))
    weights, midpoint, centered = np.zeros(feature_count), np.zeros(feature_count), np.empty(feature_count)
    for c in range(1, len(scores)):
        for index, j in enumerate(columns):
            if j >= 0:
                weights[index] = discriminants[c - 1, j]
                midpoint[index] = (means[0, j] + means[c, j]) / 2
        for row in range(row_count):
            for index in range(feature_count):
                centered[index] = values[row, index] - midpoint[index]
            scores[c, row] = weights @ centered
    return scores


@kernel
def _center_and_scale(values: FloatArray, columns: IndexArray, centers: FloatArray, scales: FloatArray) -> FloatArray:
    """(x - centers) · scales for each row, in the model's column order."""
    z = np.zeros((len(values), len(scales)))
    for row in range(len(values)):
        for index, j in enumerate(columns):
            if j >= 0:
                z[row, j] = (values[row, index] - centers[j]) * scales[j]
    return z
