"""Weighted counts by column."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import kernel
from streamnb.statistics import compensated
from streamnb.statistics.base import CsrBatch, Statistic, take_columns
from streamnb.statistics.compensated import ZERO_TOLERANCE, FloatArray, IndexArray
from streamnb.storage.formats import ArrayKey


class Counts(Statistic[CsrBatch]):
    """Σ w x for each column. A name whose column is -1 is ignored."""

    def __init__(self, column_count: int) -> None:
        super().__init__(column_count)
        self._counts = compensated.allocate_sums(1, column_count)

    @property
    def values(self) -> FloatArray:
        """Each column's count, rounded to a float."""
        return self._counts[0, 0, :]

    def get_nonzero_mask(self, columns: IndexArray) -> NDArray[np.bool_]:
        return np.not_equal(self.values[columns], 0)

    def can_subtract(self, row: CsrBatch, columns: IndexArray, weight: float) -> bool:
        exceeds_sums, old_values, new_values, new_weight = compensated.simulate_subtraction(
            self._counts, self._totals, row.indices, row.data, columns, weight
        )
        return not exceeds_sums and self._is_feasible_after(old_values, new_values, new_weight)

    def _is_feasible_after(self, old_values: FloatArray, new_values: FloatArray, new_weight: float) -> bool:
        """Whether the sums would be feasible if some counts and the total weight changed: no rows means no counts."""
        if new_weight > ZERO_TOLERANCE:
            return True
        return not new_values.any() and bool(np.count_nonzero(old_values) == np.count_nonzero(self.values))

    def _update_sums(self, batch: CsrBatch, rows: IndexArray, columns: IndexArray, weight: float) -> bool:
        return compensated.add_counts(
            self._counts, self._totals, batch.indptr, batch.indices, batch.data, rows, columns, weight
        )

    def _select_arrays(self, columns: IndexArray) -> dict[str, FloatArray]:
        return {ArrayKey.COUNTS: take_columns(self._counts, columns)}

    def _get_sums(self) -> dict[str, FloatArray]:
        return {**super()._get_sums(), ArrayKey.COUNTS: self._counts}

    def _set_arrays(self, arrays: Mapping[str, FloatArray]) -> None:
        super()._set_arrays(arrays)
        self._counts = arrays[ArrayKey.COUNTS]

    def _refresh_derived_values(self) -> None:
        super()._refresh_derived_values()
        compensated.renormalize_counts(self._counts)


class DocumentFrequencies(Counts):
    """Counts of binary rows, with a histogram: `histogram_counts[i]` columns have the count `histogram_values[i]`.

    The histogram is ascending and omits 0. It makes a sum over all columns cost about √(total count).
    """

    def __init__(self, column_count: int) -> None:
        super().__init__(column_count)
        self.histogram_values, self.histogram_counts = np.empty(0), np.empty(0, np.intp)

    def _is_feasible_after(self, old_values: FloatArray, new_values: FloatArray, new_weight: float) -> bool:
        """No count may exceed the total weight."""
        values, _ = self._compute_histogram(old_values[old_values != 0], new_values[new_values != 0])
        return not len(values) or bool(values[-1] <= new_weight + ZERO_TOLERANCE)

    def _update_sums(self, batch: CsrBatch, rows: IndexArray, columns: IndexArray, weight: float) -> bool:
        old_values = _select_nonzero_counts(self.values, columns)
        has_zero_count = super()._update_sums(batch, rows, columns, weight)
        new_values = _select_nonzero_counts(self.values, columns)
        self.histogram_values, self.histogram_counts = self._compute_histogram(old_values, new_values)
        return has_zero_count

    def _compute_histogram(self, removed: FloatArray, added: FloatArray) -> tuple[FloatArray, IndexArray]:
        """The histogram without the counts `removed` and with the counts `added`. Sorts both in place."""
        removed.sort()
        added.sort()
        return _merge_histogram(self.histogram_values, self.histogram_counts, removed, added)

    def _refresh_derived_values(self) -> None:
        super()._refresh_derived_values()
        self.histogram_values, self.histogram_counts = np.unique(self.values[self.values != 0], return_counts=True)


@kernel
def _select_nonzero_counts(counts: FloatArray, columns: IndexArray) -> FloatArray:
    selected, size = np.empty(len(columns)), 0
    for column in columns:
        if column >= 0:
            selected[size] = counts[column]
            size += counts[column] != 0
    return selected[:size]


@kernel
def _merge_histogram(
    values: FloatArray, counts: IndexArray, removed: FloatArray, added: FloatArray
) -> tuple[FloatArray, IndexArray]:
    """A three-way merge of the ascending arrays `values`, `removed` and `added`."""
    new_values, new_counts = np.empty(len(values) + len(added)), np.empty(len(values) + len(added), np.intp)
    old_index = removed_index = added_index = size = 0
    while old_index < len(values) or added_index < len(added):
        old_value = values[old_index] if old_index < len(values) else np.inf
        value, count = min(old_value, added[added_index] if added_index < len(added) else np.inf), 0
        if old_index < len(values) and old_value == value:
            count, old_index = counts[old_index], old_index + 1
        while removed_index < len(removed) and removed[removed_index] == value:
            count, removed_index = count - 1, removed_index + 1
        while added_index < len(added) and added[added_index] == value:
            count, added_index = count + 1, added_index + 1
        if count:
            new_values[size], new_counts[size], size = value, count, size + 1
    return new_values[:size], new_counts[:size]
