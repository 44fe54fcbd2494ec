"""Cholesky and conjugate-gradient solvers for a covariance Σ = D R D.

D is the diagonal matrix of standard deviations, and `inverse_std` is the diagonal of D⁻¹. R = L Lᵀ is the correlation
matrix, which is scale-invariant. A feature is marginalized out exactly by giving it no correlations and an
`inverse_std` of 0. Only the lower triangles of R and L are written or read.
"""

from typing import cast

import numpy as np
from scipy.linalg import blas, lapack

from streamnb.jit import kernel
from streamnb.statistics.compensated import FloatArray, IndexArray

MIN_ITERATIVE_FEATURES = 200  # for each right-hand side; with fewer, a factorization is as fast
_RIDGE = 1e-12  # added to the diagonal of R, which duplicate features make singular if there is no shrinkage
_RESIDUAL_TOLERANCE = 1e-12  # of |v - R solution| / |v|
_FEATURES_PER_ITERATION = 16  # a factorization costs about one iteration for every 16 features
_EXPECTED_ITERATIONS = 4  # with an up-to-date preconditioner


@kernel
def compute_correlations(
    scatter: FloatArray, variances: FloatArray, divisors: FloatArray, columns: IndexArray
) -> tuple[FloatArray, FloatArray]:
    """R and `inverse_std`, with all features but `columns` marginalized out."""
    size = len(scatter)
    correlations, inverse_std, scales = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for j in columns:
        if j >= 0 and variances[j]:
            inverse_std[j] = 1 / np.sqrt(variances[j])
            scales[j] = inverse_std[j] / np.sqrt(divisors[j])
    for j in range(size):
        scale = scales[j]
        for k in range(j):
            correlations[j, k] = scatter[j, k] * scale * scales[k]
        correlations[j, j] = 1 + _RIDGE
    return correlations, inverse_std


def compute_cholesky_factor(correlations: FloatArray) -> FloatArray:
    """L. If R is not positive definite, a growing ridge is added until it is."""
    upper, error_code = lapack.dpotrf(correlations.T, False, False)
    ridge = _RIDGE
    while error_code:  # only through rounding, or if a subtraction has preceded its addition
        ridge *= 100
        upper, error_code = lapack.dpotrf(correlations.T + ridge * np.eye(len(correlations)), False, False)
    return cast(FloatArray, upper.T)


@kernel
def solve_cholesky(factor: FloatArray, vectors: FloatArray) -> FloatArray:
    """R⁻¹ v for each row v of `vectors`, by forward and back substitution."""
    solutions = vectors.copy()
    for solution in solutions:
        for j in range(len(factor)):
            remainder = solution[j]
            for k in range(j):
                remainder -= factor[j, k] * solution[k]
            solution[j] = remainder / factor[j, j]
        for j in range(len(factor) - 1, -1, -1):
            value = solution[j] = solution[j] / factor[j, j]
            for k in range(j):
                solution[k] -= value * factor[j, k]
    return solutions


def compute_log_determinant_terms(factor: FloatArray, inverse_std: FloatArray) -> FloatArray:
    """Each feature's term of ½ log |Σ|."""
    return np.log(factor.diagonal() / np.where(inverse_std, inverse_std, factor.diagonal()))


@kernel
def _standardize_mean_differences(means: FloatArray, inverse_std: FloatArray) -> FloatArray:
    """D⁻¹ (μ_c - μ_0) for each class but the first."""
    differences = np.empty((len(means) - 1, len(inverse_std)))
    for c in range(len(differences)):
        for j in range(len(inverse_std)):
            differences[c, j] = (means[c + 1, j] - means[0, j]) * inverse_std[j]
    return differences


@kernel
def solve_discriminants(factor: FloatArray, inverse_std: FloatArray, means: FloatArray) -> FloatArray:
    """θ = Σ⁻¹ (μ_c - μ_0) for each class but the first."""
    return solve_cholesky(factor, _standardize_mean_differences(means, inverse_std)) * inverse_std


class ConjugateGradientSolver:
    """Solves with the pooled R after each message in amortized O(d²), where a factorization takes O(d³).

    The preconditioner is an approximate inverse of R, with a rank-one update for each class whose weight has changed.
    It affects the number of iterations, and the result only within the tolerance, so it is not stored.
    """

    def __init__(self) -> None:
        self._preconditioner = self._scales = self._class_weights = self._means = np.empty(0)
        self._iteration_budget = 0  # iterations above the expected number, until a new inverse would have been cheaper

    def solve_discriminants(
        self,
        correlations: FloatArray,
        inverse_std: FloatArray,
        divisors: FloatArray,
        means: FloatArray,
        class_weights: FloatArray,
    ) -> FloatArray:
        """θ = Σ⁻¹ (μ_c - μ_0) for each class but the first."""
        vectors = _standardize_mean_differences(means, inverse_std)
        scales = inverse_std / np.sqrt(divisors)  # these turn the scatter matrix into R
        solutions = None
        if self._iteration_budget > 0 and means.shape == self._means.shape:
            with np.errstate(all="ignore"):  # an overflow in the preconditioner only prevents convergence
                self._update_preconditioner(class_weights, means)
                solutions = self._solve_iteratively(correlations, vectors, scales)
        if solutions is None:
            factor = compute_cholesky_factor(correlations)
            solutions = solve_cholesky(factor, vectors)
            self._preconditioner, self._scales = lapack.dpotri(factor.T, overwrite_c=True)[0], scales
            self._iteration_budget = 3 * len(correlations) // _FEATURES_PER_ITERATION
        self._class_weights, self._means = class_weights, means
        return solutions * inverse_std

    def _update_preconditioner(self, class_weights: FloatArray, means: FloatArray) -> None:
        """The Sherman-Morrison update. A message of weight w that moves a mean by δ adds δδᵀ n (n + w) / w."""
        for c in np.flatnonzero(class_weights != self._class_weights):
            delta = (means[c] - self._means[c]) * self._scales
            product = blas.dsymv(1.0, self._preconditioner, delta)
            denominator = 1 / self._class_weights[c] - 1 / class_weights[c] + delta @ product
            self._preconditioner = blas.dsyr(-1 / denominator, product, a=self._preconditioner, overwrite_a=True)

    def _solve_iteratively(
        self, correlations: FloatArray, vectors: FloatArray, scales: FloatArray
    ) -> FloatArray | None:
        """R⁻¹ v for each row v, or None if convergence would cost more than a factorization."""
        scale_ratios = np.where((scales > 0) & (self._scales > 0), self._scales / scales, 1.0)
        max_iterations = len(correlations) // _FEATURES_PER_ITERATION // len(vectors)
        solutions = np.zeros(vectors.shape)
        for solution, residual in zip(solutions, vectors, strict=True):
            direction, previous_rho, iteration_count = np.zeros(len(residual)), np.inf, 0
            threshold = _RESIDUAL_TOLERANCE**2 * (residual @ residual)
            while not residual @ residual <= threshold:  # also true for NaN
                if (iteration_count := iteration_count + 1) > max_iterations:
                    return None
                preconditioned = scale_ratios * blas.dsymv(1.0, self._preconditioner, scale_ratios * residual)
                rho = residual @ preconditioned
                direction, previous_rho = preconditioned + rho / previous_rho * direction, rho
                product = blas.dsymv(1.0, correlations.T, direction)
                step_size = (residual @ direction) / (direction @ product)
                solution += step_size * direction
                residual = residual - step_size * product
            self._iteration_budget -= max(iteration_count - _EXPECTED_ITERATIONS, 0)
        return solutions
