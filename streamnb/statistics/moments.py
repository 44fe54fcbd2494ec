"""Counts, means and co-moments. They are stored as compensated power sums, and centered when they are read."""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamnb.statistics import compensated
from streamnb.statistics.base import FIRST_ROW, DenseBatch, Statistic, take_columns
from streamnb.statistics.compensated import COUNT, SQUARES, SUM, ZERO_TOLERANCE, FloatArray, IndexArray
from streamnb.storage.formats import ArrayKey

_MEAN = 1  # the row of the central moments between COUNT and SQUARES


class Moments(Statistic[DenseBatch]):
    """Σ w, Σ w x and Σ w x² for each column, over the rows that have a value in it."""

    def __init__(self, column_count: int) -> None:
        super().__init__(column_count)
        self._power_sums = compensated.allocate_sums(3, column_count)
        self._max_abs = np.zeros(column_count)  # the largest magnitude ever added, which bounds the rounding error
        self._central_moments: FloatArray | None = None

    def get_central_moments(self) -> FloatArray:
        """Each column's count, mean and Σ w (x - mean)², with the shape (3, columns). Memoized."""
        if self._central_moments is None:
            self._central_moments = compensated.center_power_sums(self._power_sums, self._max_abs)
        return self._central_moments

    def get_arrays(self) -> dict[str, FloatArray]:
        return {**super().get_arrays(), ArrayKey.MAX_ABS: self._max_abs}

    def merge(self, other: Self) -> None:
        self._max_abs = np.maximum(self._max_abs, other._max_abs)
        super().merge(other)

    def get_nonzero_mask(self, columns: IndexArray) -> NDArray[np.bool_]:
        scales = self._max_abs[columns] ** np.array([[COUNT], [SUM], [SQUARES]])
        return np.asarray((abs(self._power_sums[:, :, columns].sum(axis=0)) > ZERO_TOLERANCE * scales).any(axis=0))

    def can_subtract(self, row: DenseBatch, columns: IndexArray, weight: float) -> bool:
        remainder = copy(self)
        remainder._set_arrays({key: array.copy() for key, array in self.get_arrays().items()})
        remainder.add_rows(row, FIRST_ROW, columns, -weight)
        return remainder._is_feasible(tolerances=ZERO_TOLERANCE * self.get_central_moments()[SQUARES])

    def _is_feasible(self, tolerances: FloatArray) -> bool:
        """`tolerances` bounds the rounding error of each column's sum of squared deviations."""
        counts, _, squares = self.get_central_moments()
        return bool(
            (counts <= self.total_weight + ZERO_TOLERANCE).all()
            and (squares >= -tolerances).all()
            and (counts.all() or not self.get_nonzero_mask(np.flatnonzero(counts == 0)).any())
        )

    def _update_sums(self, batch: DenseBatch, rows: IndexArray, columns: IndexArray, weight: float) -> bool:
        self._central_moments = None
        return compensated.add_power_sums(self._power_sums, self._max_abs, batch.values, rows, columns, weight)

    def _select_arrays(self, columns: IndexArray) -> dict[str, FloatArray]:
        return {
            ArrayKey.POWER_SUMS: take_columns(self._power_sums, columns),
            ArrayKey.MAX_ABS: take_columns(self._max_abs, columns),
        }

    def _get_sums(self) -> dict[str, FloatArray]:
        return {**super()._get_sums(), ArrayKey.POWER_SUMS: self._power_sums}

    def _set_arrays(self, arrays: Mapping[str, FloatArray]) -> None:
        super()._set_arrays(arrays)
        self._power_sums, self._max_abs = arrays[ArrayKey.POWER_SUMS], arrays[ArrayKey.MAX_ABS]

    def _refresh_derived_values(self) -> None:
        super()._refresh_derived_values()
        self._central_moments = None


class Comoments(Moments):
    """Moments, and for each pair of columns: Σ w x_j x_k; and Σ w and Σ w x_k over the rows with x_k but no x_j."""

    def __init__(self, column_count: int) -> None:
        super().__init__(column_count)
        self._cross_products = compensated.allocate_sums(column_count, column_count)
        self._missing_counts = compensated.allocate_sums(column_count, column_count)
        self._missing_sums = compensated.allocate_sums(column_count, column_count)
        self._scatter_matrix: FloatArray | None = None

    def get_scatter_matrix(self) -> FloatArray:
        """Below the diagonal, Σ w (x_j - mean_j)(x_k - mean_k), with missing values imputed by the mean. Memoized."""
        if self._scatter_matrix is None:
            self._scatter_matrix = compensated.center_cross_products(
                self._cross_products,
                self._missing_counts,
                self._missing_sums,
                self._power_sums,
                self.get_central_moments()[_MEAN],
                self.total_weight,
            )
        return self._scatter_matrix

    def _is_feasible(self, tolerances: FloatArray) -> bool:
        """The scatter matrix must also be positive semidefinite, up to the rounding error of the inputs."""
        if not super()._is_feasible(tolerances):
            return False
        counts, means, squares = self.get_central_moments()
        ridge = 1e-6 * squares + 2 * tolerances + counts * (1e-11 * means) ** 2 + (1e-18 * self._max_abs) ** 2 + 1e-200
        try:
            np.linalg.cholesky(self.get_scatter_matrix() + np.diag(squares + ridge))
        except np.linalg.LinAlgError:
            return False
        return True

    def _update_sums(self, batch: DenseBatch, rows: IndexArray, columns: IndexArray, weight: float) -> bool:
        self._scatter_matrix = None
        compensated.add_cross_products(
            self._cross_products, self._missing_counts, self._missing_sums, batch.values, rows, columns, weight
        )
        return super()._update_sums(batch, rows, columns, weight)

    def _select_arrays(self, columns: IndexArray) -> dict[str, FloatArray]:
        def take_submatrix(sums: FloatArray) -> FloatArray:
            return take_columns(take_columns(sums.mT, columns).mT, columns)

        arrays = super()._select_arrays(columns)
        arrays[ArrayKey.CROSS_PRODUCTS] = np.tril(take_submatrix(self._cross_products + self._cross_products.mT))
        for key, sums, power in (
            (ArrayKey.MISSING_COUNTS, self._missing_counts, COUNT),
            (ArrayKey.MISSING_SUMS, self._missing_sums, SUM),
        ):
            arrays[key] = take_submatrix(sums)
            arrays[key][:, columns < 0] = arrays[ArrayKey.POWER_SUMS][:, [power]]  # all earlier rows lack a new column
        return arrays

    def _get_sums(self) -> dict[str, FloatArray]:
        return {
            **super()._get_sums(),
            ArrayKey.CROSS_PRODUCTS: self._cross_products,
            ArrayKey.MISSING_COUNTS: self._missing_counts,
            ArrayKey.MISSING_SUMS: self._missing_sums,
        }

    def _set_arrays(self, arrays: Mapping[str, FloatArray]) -> None:
        super()._set_arrays(arrays)
        self._cross_products = arrays[ArrayKey.CROSS_PRODUCTS]
        self._missing_counts, self._missing_sums = arrays[ArrayKey.MISSING_COUNTS], arrays[ArrayKey.MISSING_SUMS]

    def _refresh_derived_values(self) -> None:
        super()._refresh_derived_values()
        self._scatter_matrix = None
