"""The state of a generative model: a feature index, and one statistic for each class."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from streamnb.models.feature_index import ColumnLookup, FeatureIndex, select_names
from streamnb.models.validation import convert_to_hashable, sort_values
from streamnb.statistics.base import CsrBatch, DenseBatch, FeatureNames, Statistic
from streamnb.statistics.compensated import ZERO_TOLERANCE, IndexArray
from streamnb.storage.formats import GenerativeClassEntry, GenerativeState
from streamnb.storage.serialization import convert_stored_value

StatisticT = TypeVar("StatisticT", bound=Statistic[Any])


class ClassStatistics(Generic[StatisticT]):
    """A class or a feature is added with its first message, and removed with its last.

    A resize allocates `growth_factor` columns for each feature. A `lookup` argument is that of the batch's names, and
    may be out of date.
    """

    def __init__(self, statistic_type: type[StatisticT], index: FeatureIndex, growth_factor: int) -> None:
        self.index = index
        self.column_count = 0  # allocated in each statistic
        self.labels: list[Any] = []  # of the classes with a positive weight, sorted
        self.statistics: list[StatisticT] = []  # one for each of `labels`
        self.memoized: dict[Any, Any] = {}  # pure functions of the statistics; cleared on every change
        self._statistic_type, self._growth_factor = statistic_type, growth_factor
        self._is_frozen = False
        # Also has the classes without a positive weight: a replica can apply a subtraction before its addition.
        self._statistics_by_label: dict[Any, StatisticT] = {}

    def freeze_vocabulary(self, names: FeatureNames) -> None:
        """Keep exactly `names` as the features, and ignore all others."""
        self._add_features(self.index.find_columns(names))
        self._is_frozen = True

    def get_new_names(self, lookup: ColumnLookup) -> FeatureNames:
        """The names that an update would add to the index."""
        return [] if self._is_frozen else self.index.refresh_lookup(lookup).unknown_names

    def can_subtract(self, row: DenseBatch | CsrBatch, lookup: ColumnLookup, label: Any, weight: float) -> bool:
        statistic = self._statistics_by_label.get(label)
        if statistic is None or len(self.get_new_names(lookup)):
            return False
        return statistic.can_subtract(row, self.index.refresh_lookup(lookup).columns, weight)

    def add_rows(
        self, batch: DenseBatch | CsrBatch, lookup: ColumnLookup, rows_by_label: Mapping[Any, IndexArray], weight: float
    ) -> None:
        """Add each label's rows to its statistic; a negative `weight` subtracts them."""
        columns = self._add_features(lookup)
        self.memoized.clear()
        has_zero_count = False
        for label, rows in rows_by_label.items():
            if (statistic := self._statistics_by_label.get(label)) is None:
                statistic = self._statistics_by_label[label] = self._statistic_type(self.column_count)
            had_weight = statistic.total_weight > ZERO_TOLERANCE
            has_zero_count |= statistic.add_rows(batch, rows, columns, weight)
            if not had_weight or statistic.total_weight <= ZERO_TOLERANCE:
                self._refresh_classes()
        if has_zero_count and not self._is_frozen:
            self._remove_empty_features(batch.names, columns)

    def export_statistics(self) -> tuple[FeatureNames, dict[Any, StatisticT]]:
        """All names, and a copy of each class's statistic with one column for each name."""
        names, columns = self.index.get_items()
        statistics = self._statistics_by_label
        return names, {label: statistics[label].select_columns(columns) for label in sort_values(statistics)}

    def merge_statistics(self, lookup: ColumnLookup, statistics: Mapping[Any, StatisticT]) -> None:
        """Add statistics that have one column for each name of `lookup`."""
        columns = self._add_features(lookup)
        source_columns = np.full(self.column_count, -1)
        source_columns[columns] = np.arange(len(columns))
        for label, statistic in statistics.items():
            if label in self._statistics_by_label:
                self._statistics_by_label[label].merge(statistic.select_columns(source_columns))
            else:
                self._statistics_by_label[label] = statistic.select_columns(source_columns)
        self._refresh_classes()

    def get_state(self) -> GenerativeState:
        names, statistics = self.export_statistics()
        entries = [GenerativeClassEntry(label, statistic.get_arrays()) for label, statistic in statistics.items()]
        return GenerativeState(names=names, classes=entries)

    def set_state(self, state: GenerativeState) -> None:
        state = convert_stored_value(state, GenerativeState)
        names = state["names"]
        if not isinstance(names, np.ndarray):
            names = list(map(convert_to_hashable, convert_stored_value(names, list)))
        statistics = {
            convert_to_hashable(entry.label): self._statistic_type.from_arrays(entry.arrays, len(names))
            for entry in convert_stored_value(state["classes"], list[GenerativeClassEntry])
        }
        self.merge_statistics(self.index.find_columns(names), statistics)

    def _add_features(self, lookup: ColumnLookup) -> IndexArray:
        """Add the new names of `lookup`, and return the columns of all its names."""
        lookup = self.index.refresh_lookup(lookup)
        new_count = len(lookup.unknown_names)
        if not new_count or self._is_frozen:
            return lookup.columns
        if self.index.column_count + new_count > self.column_count:
            self._resize_statistics(self.index.feature_count + new_count)
        return self.index.add_features(lookup)

    def _remove_empty_features(self, names: FeatureNames, columns: IndexArray) -> None:
        is_used = np.zeros(len(columns), bool)
        for statistic in self._statistics_by_label.values():
            is_used |= statistic.get_nonzero_mask(columns)
        if not is_used.all():
            self.index.remove_features(select_names(names, np.flatnonzero(~is_used)))
            if self.column_count > self._growth_factor**2 * self.index.feature_count:
                self._resize_statistics(self.index.feature_count)

    def _resize_statistics(self, feature_count: int) -> None:
        self.column_count = self._growth_factor * feature_count
        source_columns = np.full(self.column_count, -1)
        source_columns[: self.index.feature_count] = self.index.compact_columns()
        self.statistics = []  # so that each old statistic is freed as soon as it is copied
        for label in self._statistics_by_label:
            self._statistics_by_label[label] = self._statistics_by_label[label].select_columns(source_columns)
        self._refresh_classes()

    def _refresh_classes(self) -> None:
        nonempty = {
            label: statistic for label, statistic in self._statistics_by_label.items() if not statistic.is_empty
        }
        self._statistics_by_label = nonempty
        self.labels = sort_values([label for label in nonempty if nonempty[label].total_weight > ZERO_TOLERANCE])
        self.statistics = [nonempty[label] for label in self.labels]
        self.memoized.clear()
