"""The mean and variance estimates of all Gaussian models, and Gaussian naive Bayes."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamnb.features.mapping import NumericExtractor
from streamnb.features.values import convert_numeric_features
from streamnb.jit import kernel
from streamnb.models.class_statistics import ClassStatistics
from streamnb.models.feature_index import FeatureIndex, convert_to_list
from streamnb.models.generative import MAX_SUMMARY_FEATURES, CapacityLimits, GenerativeClassifier
from streamnb.models.validation import check_parameter, convert_numeric_table
from streamnb.statistics.base import DenseBatch
from streamnb.statistics.compensated import FloatArray, IndexArray
from streamnb.statistics.moments import Moments

MomentsT = TypeVar("MomentsT", bound=Moments)

POOLED = -1  # the row of `Estimates` for all classes together
_MIN_RELATIVE_VARIANCE = 1e-9  # times the prior variance; replaces a variance of 0 if `shrinkage` is 0


class Estimates(msgspec.Struct, frozen=True, gc=False):
    """Arrays with the shape (classes + 1, features). The last row is POOLED."""

    means: FloatArray
    variances: FloatArray  # after shrinkage; 0 for a constant feature
    divisors: FloatArray  # n + shrinkage, which turns a scatter into a covariance; inf for a feature without scatter


class BaseGaussianClassifier(GenerativeClassifier[DenseBatch, MomentsT]):
    """A classifier whose features are normally distributed within each class."""

    _statistic_type: type[MomentsT]
    _has_shared_covariance = False

    def __init__(self, shrinkage: float = 1.0) -> None:
        # The growth factor 1 leaves no unused column, so column j is `features[j]`.
        super().__init__(ClassStatistics(self._statistic_type, FeatureIndex(), growth_factor=1))
        self.shrinkage = check_parameter("shrinkage", shrinkage, 0)

    @property
    def features(self) -> list[Any]:
        """The names of the learned features."""
        return convert_to_list(self._state.index.get_items()[0])

    @property
    def means(self) -> dict[Any, dict[Any, float]]:
        """The means by class and feature."""
        rows = range(len(self._state.labels))
        return self._key_by_class([self._key_by_feature(self._get_estimates().means[c]) for c in rows])

    @property
    def variances(self) -> dict[Any, dict[Any, float]]:
        """The variances by class and feature, after shrinkage."""
        rows = self._get_covariance_rows()
        return self._key_by_class([self._key_by_feature(self._get_estimates().variances[c]) for c in rows])

    def get_summary(self) -> dict[str, Any]:
        return {
            **super().get_summary(),
            "features": self._state.index.feature_count,
            "means": {label: truncate_features(means) for label, means in self.means.items()},
            "variances": {label: truncate_features(variances) for label, variances in self.variances.items()},
        }

    def _convert_row(self, x: Mapping[Any, Any]) -> DenseBatch:
        return DenseBatch(*convert_numeric_features(x))

    def _convert_table(self, X: Any) -> DenseBatch:
        self._limits.check_sparse_width(X)
        return convert_numeric_table(X)

    def _key_by_feature(self, values: FloatArray) -> dict[Any, float]:
        return dict(zip(self.features, values.tolist(), strict=True))

    def _get_covariance_rows(self) -> list[int]:
        """For each class, the row of `Estimates` that has its variances."""
        return [POOLED if self._has_shared_covariance else c for c in range(len(self._state.labels))]

    def _get_estimates(self) -> Estimates:
        """Memoized. The model must have a class."""
        estimates: Estimates | None = self._state.memoized.get("estimates")
        if estimates is None:
            moments = np.array([statistic.get_central_moments() for statistic in self._state.statistics])
            arrays = _estimate_parameters(moments, self.shrinkage)
            estimates = self._state.memoized["estimates"] = Estimates(arrays[0], arrays[1], arrays[2])
        return estimates


class GaussianNB(BaseGaussianClassifier[Moments]):
    """Gaussian naive Bayes: within a class, the features are normal and independent.

    `x` maps features to numbers. Missing values are ignored.

    Parameters
    ----------
    shrinkage
        The weight, in messages, with which each class's variances are shrunk towards the pooled within-class
        variances. 0 gives the maximum-likelihood estimates.

    Examples
    --------
    >>> from streamnb import GaussianNB
    >>> model = GaussianNB()
    >>> for length, label in [(900, "ham"), (700, "ham"), (200, "spam"), (300, "spam")]:
    ...     model.learn_one({"length": length}, label)
    >>> model.means
    {'ham': {'length': 800.0}, 'spam': {'length': 250.0}}
    >>> model.predict_one({"length": 350})
    'spam'

    """

    model_type = "GaussianNB"
    extractor = NumericExtractor()
    _statistic_type = Moments
    _limits = CapacityLimits(
        max_features=100_000, max_sums=2**21, remedy="for words, use `multinomial` (MultinomialNB)"
    )

    def _compute_log_likelihoods(self, batch: DenseBatch, columns: IndexArray) -> FloatArray:
        estimates = self._get_estimates()
        return _compute_log_densities(estimates.means, estimates.variances, columns, batch.values)

    def _compute_contributions(self, row: DenseBatch, columns: IndexArray, first: int, second: int) -> FloatArray:
        estimates = self._get_estimates()
        densities_by_feature = (
            _compute_log_densities(estimates.means, estimates.variances, columns[j : j + 1], row.values[:, j : j + 1])
            for j in range(len(columns))
        )
        return np.array([densities[first, 0] - densities[second, 0] for densities in densities_by_feature])


def truncate_features(values_by_feature: Mapping[Any, float]) -> dict[str, float]:
    """The first MAX_SUMMARY_FEATURES items, with string keys."""
    return {str(name): value for name, value in islice(values_by_feature.items(), MAX_SUMMARY_FEATURES)}


@kernel
def _estimate_parameters(moments: FloatArray, shrinkage: float) -> FloatArray:
    """The stacked fields of `Estimates`, from each class's central moments.

    variance = (Σ (x - μ)² + shrinkage · prior variance) / (n + shrinkage)

    The prior variance is the feature's within-class variance or, if that is 0, its between-class variance, so the
    estimates are scale-invariant. A class that has no value of a feature gets the overall mean and the prior variance.
    """
    class_count, _, feature_count = moments.shape
    estimates = np.zeros((3, class_count + 1, feature_count))
    means, variances, divisors = estimates[0], estimates[1], estimates[2]
    divisors[:] = np.inf
    for j in range(feature_count):
        n = overall_mean = within_squares = between_squares = 0.0
        for c in range(class_count):
            count, mean, squares = moments[c, 0, j], moments[c, 1, j], max(moments[c, 2, j], 0.0)
            if count:  # Chan's pairwise update
                delta, fraction = mean - overall_mean, count / (n + count)
                between_squares += delta * delta * n * fraction
                n, overall_mean, within_squares = n + count, overall_mean + delta * fraction, within_squares + squares
        if not n:
            continue
        prior = (within_squares if within_squares else between_squares if between_squares > 1e-200 else 0.0) / n
        for c in range(class_count + 1):
            count, mean, squares = n, overall_mean, within_squares
            if c < class_count:
                count, mean, squares = moments[c, 0, j], moments[c, 1, j], max(moments[c, 2, j], 0.0)
            variance = (squares + shrinkage * prior) / (count + shrinkage) if count else prior
            means[c, j] = mean if count else overall_mean
            variances[c, j] = variance if squares else max(variance, _MIN_RELATIVE_VARIANCE * prior)
            divisors[c, j] = count + shrinkage if squares else np.inf
    return estimates


@kernel
def _compute_log_densities(
    means: FloatArray, variances: FloatArray, columns: IndexArray, values: FloatArray
) -> FloatArray:
    """-½ Σ ((x - μ)² / σ² + log σ²) with the shape (classes, rows), without missing and constant features."""
    class_count, (row_count, feature_count) = len(means) - 1, values.shape
    densities = np.empty((class_count, row_count))
    centers, precisions, log_variances = np.zeros(feature_count), np.zeros(feature_count), np.zeros(feature_count)
    for c in range(class_count):
        for j, column in enumerate(columns):
            if column >= 0 and variances[c, column] > 0:
                variance = variances[c, column]
                centers[j], precisions[j], log_variances[j] = means[c, column], 1 / variance, np.log(variance)
        for row in range(row_count):
            total = 0.0
            for j in range(feature_count):
                term = (values[row, j] - centers[j]) ** 2 * precisions[j] + log_variances[j]
                total += 0.0 if np.isnan(term) else term
            densities[c, row] = -0.5 * total
    return densities
