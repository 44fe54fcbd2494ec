"""Each class's weighted count of each hashed feature."""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.models.mail_filter import kernels
from streamnb.models.mail_filter.kernels import FloatArray, UInt32Array

_INITIAL_ROW_CAPACITY = 1024


class FeatureCountTable:
    """Counts with a column for each class. Only hash buckets in use have a row, which keeps many classes affordable.

    Parameters
    ----------
    bucket_count
        The number of hash buckets, a power of 2.

    """

    def __init__(self, bucket_count: int) -> None:
        self._bucket_rows = np.zeros(bucket_count, np.uint32)  # an unused bucket points to row 0, which stays zero
        self._counts = np.zeros((_INITIAL_ROW_CAPACITY, 0), np.uint32)
        self._row_count = 1
        self._class_totals = np.zeros(0, np.int64)  # each class's sum of weight * effective length

    def insert_column(self, column: int) -> None:
        self._counts = np.insert(self._counts, column, 0, axis=1)
        self._class_totals = np.insert(self._class_totals, column, 0)

    def delete_column(self, column: int) -> None:
        self._counts = np.ascontiguousarray(np.delete(self._counts, column, axis=1))
        self._class_totals = np.delete(self._class_totals, column)

    def add_features(self, features: UInt32Array, column: int, weight: int) -> None:
        """Add one message. A negative `weight` subtracts it."""
        self._add_counts(features, column, weight)
        self._class_totals[column] += weight * compute_effective_length(len(features))

    def export_column(self, column: int) -> tuple[int, NDArray[np.uint8], UInt32Array]:
        """The class total, a bit mask of the buckets with a nonzero count, and those counts in bucket order."""
        counts = self._counts[self._bucket_rows, column]
        is_nonzero = counts != 0
        return int(self._class_totals[column]), np.packbits(is_nonzero), counts[is_nonzero]

    def merge_column(
        self, column: int, class_total: int, bucket_mask: NDArray[np.uint8], bucket_counts: UInt32Array
    ) -> None:
        """Add a result of `export_column`."""
        buckets = np.flatnonzero(np.unpackbits(bucket_mask)).astype(np.uint32)
        self._add_counts(buckets, column, 0)  # only assigns the rows
        self._counts[self._bucket_rows[buckets], column] += bucket_counts
        self._class_totals[column] += class_total

    def compute_scores(self, features: UInt32Array, kernel_params: FloatArray) -> FloatArray:
        return kernels.compute_scores(self._bucket_rows, self._counts, self._class_totals, features, kernel_params)

    def compute_contributions(self, features: UInt32Array, kernel_params: FloatArray) -> FloatArray:
        """What each feature adds to each class's score, with shape (class count, feature count)."""
        fractions = kernels.compute_complement_fractions(
            self._bucket_rows, self._counts, self._class_totals, features, kernel_params
        )
        namespaces = features // len(self._bucket_rows)
        factors = [
            kernels.compute_namespace_factor(namespace, feature_count, kernel_params)
            for namespace, feature_count in enumerate(np.bincount(namespaces).tolist())
        ]
        return np.asarray(-np.log(fractions) * np.array(factors)[namespaces])

    def _add_counts(self, features: UInt32Array, column: int, weight: int) -> None:
        max_rows = len(self._bucket_rows) + 1
        required_rows = min(self._row_count + len(features), max_rows)
        if required_rows > len(self._counts):
            self._counts = np.pad(self._counts, ((0, min(2 * required_rows, max_rows) - len(self._counts)), (0, 0)))
        self._row_count = kernels.add_counts(self._bucket_rows, self._counts, self._row_count, features, column, weight)


def compute_effective_length(feature_count: int) -> int:
    """`feature_count ** 0.75`, rounded down. Integer arithmetic gives the same result on every machine."""
    return math.isqrt(math.isqrt(feature_count**3))
