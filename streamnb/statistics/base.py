"""The interface of a statistic, and its two input types. A single message is a batch of one row."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.statistics import compensated
from streamnb.statistics.compensated import ZERO_TOLERANCE, FloatArray, IndexArray
from streamnb.storage.formats import ArrayKey
from streamnb.storage.serialization import CorruptStateError

FeatureNames = list[Any] | IndexArray  # distinct; an array has small non-negative integers, such as word hashes
FIRST_ROW = np.zeros(1, np.intp)


class DenseBatch(msgspec.Struct, gc=False):
    """A matrix with one column for each of `names`."""

    names: FeatureNames
    values: FloatArray
    has_missing: bool = False  # whether `values` may contain NaN, which marks a missing value

    @property
    def row_count(self) -> int:
        return len(self.values)


class CsrBatch(msgspec.Struct, gc=False):
    """A matrix in scipy's compressed sparse row format, whose `indices` refer to `names`."""

    names: FeatureNames
    indptr: IndexArray
    indices: NDArray[np.uint32]
    data: FloatArray

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1


BatchT = TypeVar("BatchT", bound=DenseBatch | CsrBatch)


class Statistic(ABC, Generic[BatchT]):
    """Sums over weighted rows. In every method, `columns[i]` is the statistic's column for `batch.names[i]`."""

    def __init__(self, column_count: int) -> None:
        self.column_count = column_count
        self.total_weight = 0.0  # of all rows
        self.total_count = 0.0  # of all columns, in a statistic that counts
        self._totals = compensated.allocate_sums(1, 2)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray], column_count: int) -> Self:
        """The inverse of `get_arrays`. The statistic takes ownership of the arrays."""
        statistic = cls(column_count)
        expected_shapes = {key: array.shape for key, array in statistic.get_arrays().items()}
        for key, expected_shape in expected_shapes.items():
            if (shape := np.shape(arrays.get(key, ()))) != expected_shape:  # kernels do not check bounds
                raise CorruptStateError(f"the array {key} must have the shape {expected_shape}, got {shape}")
        statistic._set_arrays({key: np.ascontiguousarray(arrays[key], float) for key in expected_shapes})
        statistic._refresh_derived_values()
        return statistic

    @property
    def is_empty(self) -> bool:
        has_weight = abs(self.total_weight) > ZERO_TOLERANCE
        return not has_weight and not self.get_nonzero_mask(np.arange(self.column_count)).any()

    def get_arrays(self) -> dict[str, FloatArray]:
        """The whole state, by `ArrayKey`. The arrays are not copied."""
        return self._get_sums()

    def add_rows(self, batch: BatchT, rows: IndexArray, columns: IndexArray, weight: float) -> bool:
        """Add `rows` of `batch`; a negative `weight` subtracts them. Returns whether a column may now be empty.

        Nothing is validated, so a subtraction may precede the addition that it cancels.
        """
        has_zero_count = self._update_sums(batch, rows, columns, weight)
        self.total_weight, self.total_count = compensated.add_weight(self._totals, weight, len(rows))
        return has_zero_count

    def merge(self, other: Self) -> None:
        """Add a statistic that has the same columns."""
        other_sums = other._get_sums()
        for key, sums in self._get_sums().items():
            compensated.add_sums(sums, other_sums[key])
        self._refresh_derived_values()

    def select_columns(self, columns: IndexArray) -> Self:
        """A copy whose column i is this statistic's column `columns[i]`, or an empty column for -1."""
        return self.from_arrays({ArrayKey.TOTALS: self._totals.copy(), **self._select_arrays(columns)}, len(columns))

    @abstractmethod
    def get_nonzero_mask(self, columns: IndexArray) -> NDArray[np.bool_]:
        """Whether each of `columns` has a nonzero sum."""

    @abstractmethod
    def can_subtract(self, row: BatchT, columns: IndexArray, weight: float) -> bool:
        """Whether the sums without `row` would be feasible: the sums of some set of rows. It changes nothing."""

    @abstractmethod
    def _update_sums(self, batch: BatchT, rows: IndexArray, columns: IndexArray, weight: float) -> bool:
        """As `add_rows`, for all sums but the total weight."""

    @abstractmethod
    def _select_arrays(self, columns: IndexArray) -> dict[str, FloatArray]:
        """The arrays of `select_columns`, except the totals."""

    def _get_sums(self) -> dict[str, FloatArray]:
        """The arrays that are compensated sums."""
        return {ArrayKey.TOTALS: self._totals}

    def _set_arrays(self, arrays: Mapping[str, FloatArray]) -> None:
        self._totals = arrays[ArrayKey.TOTALS]

    def _refresh_derived_values(self) -> None:
        self.total_weight, self.total_count = compensated.add_weight(self._totals, 0.0, 0)


def take_columns(array: FloatArray, columns: IndexArray) -> FloatArray:
    """`array[..., columns]`, with zeros for -1."""
    result, (targets,) = np.zeros((*array.shape[:-1], len(columns))), np.nonzero(columns >= 0)
    result[..., targets] = array[..., columns[targets]]
    return result
