"""The mapping from feature names to the columns of a statistic."""

from itertools import chain, filterfalse, repeat
from typing import Any

import msgspec
import numpy as np

from streamnb.statistics.base import FeatureNames
from streamnb.statistics.compensated import IndexArray


class ColumnLookup(msgspec.Struct, frozen=True, gc=False):
    """The result of looking up `names` in one version of a `FeatureIndex`."""

    names: FeatureNames
    columns: IndexArray  # -1 for an unknown name
    unknown_names: FeatureNames
    index_version: object


class FeatureIndex:
    """Assigns columns to names in order of arrival. A removed name's column is unused until `compact_columns`.

    While all names are added as integer arrays (word hashes, a sparse matrix's columns), the index is an array.
    Adding or removing a list of names converts it to a dict. A lookup never changes it.
    """

    def __init__(self) -> None:
        self.feature_count = 0
        self.column_count = 0  # including the unused columns
        self.character_count = 0  # of all names
        self._columns_by_name: dict[Any, int] = {}
        self._columns_by_integer: IndexArray | None = np.full(1, -1)  # ends in -1, the result for all larger integers
        self._version = object()  # replaced on every change; unlike a counter, it also differs between indexes
        self._full_lookup: ColumnLookup | None = None

    def find_columns(self, names: FeatureNames) -> ColumnLookup:
        if self._columns_by_integer is None:
            if len(names) == self.feature_count and isinstance(names, list):  # usual for a fixed set of features
                full_lookup = self._get_full_lookup()
                if names == full_lookup.names:
                    return full_lookup
            keys = convert_to_list(names)
            columns = list(map(self._columns_by_name.get, keys, repeat(-1)))
            unknown_names = list(filterfalse(self._columns_by_name.__contains__, keys)) if -1 in columns else []
            return ColumnLookup(names, np.fromiter(columns, np.intp, len(columns)), unknown_names, self._version)
        integers = _convert_to_integers(names, len(self._columns_by_integer)) if isinstance(names, list) else names
        found = self._columns_by_integer.take(integers, mode="clip")
        return ColumnLookup(names, found, select_names(names, (found < 0).nonzero()[0]), self._version)

    def refresh_lookup(self, lookup: ColumnLookup) -> ColumnLookup:
        """`lookup` itself, or a new lookup of its names if the index has changed."""
        return lookup if lookup.index_version is self._version else self.find_columns(lookup.names)

    def get_items(self) -> tuple[FeatureNames, IndexArray]:
        """All names, and their columns."""
        if self._columns_by_integer is None:
            return list(self._columns_by_name), np.fromiter(self._columns_by_name.values(), np.intp, self.feature_count)
        integers = np.flatnonzero(self._columns_by_integer >= 0)
        return integers, self._columns_by_integer[integers]

    def add_features(self, lookup: ColumnLookup) -> IndexArray:
        """Assign columns to the unknown names of `lookup`. Returns the columns of all its names."""
        lookup = self.refresh_lookup(lookup)
        new_names, columns = lookup.unknown_names, lookup.columns.copy()
        columns[columns < 0] = new_columns = np.arange(self.column_count, self.column_count + len(new_names))
        self._assign_columns(new_names, new_columns)
        self.feature_count += len(new_names)
        self.column_count += len(new_names)
        self.character_count += count_characters(new_names)
        return columns

    def remove_features(self, names: FeatureNames) -> None:
        if isinstance(names, list):
            self._convert_to_dict()
        if self._columns_by_integer is None:
            for name in convert_to_list(names):
                del self._columns_by_name[name]
        else:
            self._columns_by_integer[names] = -1
        self.feature_count -= len(names)
        self.character_count -= count_characters(names)
        self._version = object()

    def compact_columns(self) -> IndexArray:
        """Renumber the columns so that none is unused. Returns the old number of each."""
        if self.feature_count == self.column_count:
            return np.arange(self.column_count)
        names, old_columns = self.get_items()
        self._assign_columns(names, np.arange(self.feature_count))
        self.column_count = self.feature_count
        return old_columns

    def _get_full_lookup(self) -> ColumnLookup:
        """The lookup of all names, in order. Memoized."""
        if self._full_lookup is None or self._full_lookup.index_version is not self._version:
            self._full_lookup = ColumnLookup(*self.get_items(), [], self._version)
        return self._full_lookup

    def _assign_columns(self, names: FeatureNames, columns: IndexArray) -> None:
        if isinstance(names, list):
            self._convert_to_dict()
        if self._columns_by_integer is None:
            self._columns_by_name.update(zip(convert_to_list(names), columns.tolist(), strict=True))
        elif len(names):
            size = len(self._columns_by_integer)
            if (min_size := np.max(names) + 2) > size:
                padding = np.full(max(min_size - size, size), -1)
                self._columns_by_integer = np.concatenate((self._columns_by_integer, padding))
            self._columns_by_integer[names] = columns
        self._version = object()

    def _convert_to_dict(self) -> None:
        if self._columns_by_integer is not None:
            integers, columns = self.get_items()
            self._columns_by_name = dict(zip(convert_to_list(integers), columns.tolist(), strict=True))
            self._columns_by_integer = None


def select_names(names: FeatureNames, indices: IndexArray) -> FeatureNames:
    return list(map(names.__getitem__, indices.tolist())) if isinstance(names, list) else names[indices]


def convert_to_list(names: FeatureNames) -> list[Any]:
    return names if isinstance(names, list) else list(names.tolist())


def count_characters(names: FeatureNames) -> int:
    """The total length of the names that are strings, and of the strings in those that are tuples."""
    if not isinstance(names, list):
        return 0
    try:
        return len("".join(names))
    except TypeError:
        parts = chain.from_iterable(name if isinstance(name, tuple) else (name,) for name in names)
        return sum(len(part) for part in parts if isinstance(part, str))


def _convert_to_integers(names: list[Any], default: int) -> IndexArray:
    """The non-negative integer that each name equals as a dict key, or `default`.

    Such a name (7, 7.0, np.int64(7)) has that integer as its hash.
    """
    hashes = list(map(hash, names))
    if hashes != names:
        hashes = [value if value == name else -1 for value, name in zip(hashes, names, strict=True)]
    integers = np.fromiter(hashes, np.intp, len(hashes))
    integers[integers < 0] = default
    return integers
