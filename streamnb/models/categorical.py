"""Naive Bayes over categorical features, and over numeric features that are discretized into bins."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import BadInput
from streamnb.features.mapping import CategoryExtractor
from streamnb.features.values import MAX_MAGNITUDE, convert_numeric_features, drop_missing_values
from streamnb.jit import kernel
from streamnb.models.feature_index import ColumnLookup, FeatureIndex, convert_to_list
from streamnb.models.generative import MAX_SUMMARY_FEATURES, CapacityLimits
from streamnb.models.naive_bayes import BaseDiscreteNB, LinearForm, get_row_layout
from streamnb.models.validation import (
    add_row_to_errors,
    check_parameter,
    convert_table,
    convert_to_hashable,
    sort_values,
)
from streamnb.statistics.base import CsrBatch, DenseBatch, FeatureNames
from streamnb.statistics.compensated import FloatArray, IndexArray
from streamnb.statistics.counts import DocumentFrequencies

Category = tuple[Any, Any]  # (feature, value). The name (feature,) is its marginal: it counts all of its values.

_POWERS_OF_TWO = 2.0 ** np.arange(-64, 53)
_ZERO_BIN = (0.0, np.nextafter(0, 1))
# The edges are fixed, because edges fitted to the data could not be unlearned or merged.
DEFAULT_EDGES = np.concatenate((-_POWERS_OF_TWO[::-1], _ZERO_BIN, _POWERS_OF_TWO))

_INITIAL_CATEGORY_CAPACITY = 4096  # small enough for the hash table to stay in the processor's cache
_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / golden ratio
_HALF_WORD_BITS = np.uint64(32)


class _OneHotBatch(CsrBatch, gc=False):
    """One-hot encoded rows. `names` has the categories, and then their marginals."""

    marginal_indices: NDArray[np.uint32]  # for each category, the index of its marginal in `names`


class _CategoryIndex(FeatureIndex):
    """An index of categories and marginals, which also counts each feature's categories."""

    def __init__(self) -> None:
        super().__init__()
        self.category_counts: Counter[Any] = Counter()

    def add_features(self, lookup: ColumnLookup) -> IndexArray:
        lookup = self.refresh_lookup(lookup)
        self.category_counts.update(name[0] for name in convert_to_list(lookup.unknown_names) if len(name) == 2)
        return super().add_features(lookup)

    def remove_features(self, names: FeatureNames) -> None:
        super().remove_features(names)
        for feature in (name[0] for name in convert_to_list(names) if len(name) == 2):
            self.category_counts[feature] -= 1
            if not self.category_counts[feature]:
                del self.category_counts[feature]


class CategoricalNB(BaseDiscreteNB[_OneHotBatch, DocumentFrequencies]):
    """Naive Bayes in which each feature has one of the k values that were learned for it, in any class.

    φ(j = v | c) = (messages of c with j = v + alpha) / (messages of c that have j + alpha k)

    `x` maps features to strings, numbers or booleans. Missing values, and values that were not learned, are ignored.

    Parameters
    ----------
    alpha
        The additive (Laplace) smoothing pseudocount. It must be positive.

    Examples
    --------
    >>> from streamnb import CategoricalNB
    >>> model = CategoricalNB()
    >>> model.learn_one({"spf": "fail", "has_attachment": True}, "spam")
    >>> model.learn_one({"spf": "pass", "has_attachment": False}, "ham")
    >>> round(model.predict_proba_one({"spf": "fail"})["spam"], 3)
    0.667

    """

    model_type = "CategoricalNB"
    extractor = CategoryExtractor(round_mail_features=True)
    _statistic_type = DocumentFrequencies
    _limits = CapacityLimits(
        max_features=2**20,
        max_sums=2**23,
        remedy="remove features that are ids, and use `binned` for numbers",
        unit="features and values",
    )

    def __init__(self, alpha: float = 1.0) -> None:
        self._index = _CategoryIndex()
        super().__init__(alpha, self._index)

    def get_summary(self) -> dict[str, Any]:
        counts = self._index.category_counts
        largest_counts = {str(feature): count for feature, count in counts.most_common(MAX_SUMMARY_FEATURES)}
        return {**super().get_summary(), "features": len(counts), "values by feature": largest_counts}

    def _compute_linear_forms(self, batch: _OneHotBatch, columns: IndexArray) -> list[LinearForm]:
        categories = convert_to_list(batch.names)[: len(batch.marginal_indices)]
        k = np.array([self._index.category_counts[feature] for feature, _ in categories], float)
        return [
            (_compute_categorical_weights(counts.values, columns, batch.marginal_indices, k, self.alpha), 0.0)
            for counts in self._state.statistics
        ]

    def _compute_increments(self, batch: _OneHotBatch) -> _OneHotBatch:
        """Each entry increments its category and its marginal."""
        indices = _interleave_marginals(batch.indices, batch.marginal_indices)
        return _OneHotBatch(batch.names, 2 * batch.indptr, indices, _create_ones(len(indices)), batch.marginal_indices)

    def _convert_row(self, x: Mapping[Any, Any]) -> _OneHotBatch:
        categories = self._extract_categories(x)
        count = len(categories)
        names = categories + [(feature,) for feature, _ in categories]
        marginal_indices = np.arange(count, 2 * count, dtype=np.uint32)
        return _OneHotBatch(names, *get_row_layout(count), _create_ones(count), marginal_indices)

    def _convert_table(self, X: Any) -> _OneHotBatch:
        self._limits.check_sparse_width(X)
        table = convert_table(X)
        return self._encode_matrix(table) if isinstance(table, DenseBatch) else self._encode_rows(table)

    def _encode_matrix(self, batch: DenseBatch) -> _OneHotBatch:
        matrix, capacity = self._discretize_values(batch.names, batch.values), _INITIAL_CATEGORY_CAPACITY
        while (encoded := _encode_one_hot(matrix, capacity)) is None:
            capacity *= 16
        indptr, indices, columns, values = encoded
        categories = [(batch.names[j], value) for j, value in zip(columns.tolist(), values.tolist(), strict=True)]
        return _create_one_hot_batch(categories, indptr, indices)

    def _encode_rows(self, rows: list[dict[Any, Any]]) -> _OneHotBatch:
        codes: dict[Category, int] = {}
        indptr, indices = [0], []
        for row, x in enumerate(rows):
            with add_row_to_errors(row):
                indices += [codes.setdefault(category, len(codes)) for category in self._extract_categories(x)]
            indptr.append(len(indices))
        return _create_one_hot_batch(list(codes), np.array(indptr), np.array(indices, np.uint32))

    def _extract_categories(self, x: Mapping[Any, Any]) -> list[Category]:
        x, texts = drop_missing_values(x)
        text_categories = [(name, str(text)) for name, text in texts.items()]  # str() converts a numpy string
        names, values = convert_numeric_features({name: x[name] for name in x if name not in texts} if texts else x)
        return [*text_categories, *zip(names, self._discretize_values(names, values).tolist()[0], strict=True)]

    def _discretize_values(self, names: FeatureNames, values: FloatArray) -> FloatArray:
        """The categorical value of each number in a matrix whose columns are `names`."""
        return values

    def _format_feature_name(self, name: Category) -> str:
        feature, value = name
        return f"{feature}={value}" if isinstance(value, str) else f"{feature}={value:.15g}"


class BinnedNB(CategoricalNB):
    """`CategoricalNB` over numbers that are discretized into bins. A bin includes its lower edge.

    `x` maps features to numbers or strings. A string is a category, and is not discretized.

    Parameters
    ----------
    alpha
        The additive (Laplace) smoothing pseudocount. It must be positive.
    edges
        An ascending list of bin edges for all features, or a dict of such lists for some features. The default edges
        are the positive and negative powers of two, with a separate bin for 0.

    Examples
    --------
    >>> from streamnb import BinnedNB
    >>> model = BinnedNB(edges={"links": [1, 5]})
    >>> model.learn_one({"links": 9}, "spam")
    >>> model.learn_one({"links": 0}, "ham")
    >>> model.predict_one({"links": 20})
    'spam'
    >>> model.explain_one({"links": 20})[0]["feature"]
    '5 <= links < inf'

    """

    model_type = "BinnedNB"
    extractor = CategoryExtractor()

    def __init__(
        self, alpha: float = 1.0, edges: Iterable[float] | Mapping[Any, Iterable[float]] | None = None
    ) -> None:
        super().__init__(alpha)
        self.edges, edges_by_feature = _normalize_edges(edges)
        self._edges_by_feature = {name: np.array(values) for name, values in edges_by_feature.items()}
        self._shared_edges = DEFAULT_EDGES if edges_by_feature or self.edges is None else np.array(self.edges)

    def _discretize_values(self, names: FeatureNames, values: FloatArray) -> FloatArray:
        bins = _find_bins(values, self._shared_edges)
        for index, name in enumerate(names if self._edges_by_feature else ()):
            if name in self._edges_by_feature:
                bins[:, [index]] = _find_bins(values.take([index], axis=1), self._edges_by_feature[name])
        return bins

    def _format_feature_name(self, name: Category) -> str:
        feature, value = name
        if isinstance(value, str):
            return super()._format_feature_name(name)
        edges = [-np.inf, *self._edges_by_feature.get(feature, self._shared_edges), np.inf]
        low, high = edges[int(value) : int(value) + 2]
        return f"{feature}=0" if (low, high) == _ZERO_BIN else f"{low:g} <= {feature} < {high:g}"


def _create_one_hot_batch(categories: list[Category], indptr: IndexArray, indices: NDArray[np.uint32]) -> _OneHotBatch:
    marginals: dict[Any, int] = {}
    marginal_indices = [marginals.setdefault(category[:1], len(categories) + len(marginals)) for category in categories]
    data = _create_ones(len(indices))
    return _OneHotBatch([*categories, *marginals], indptr, indices, data, np.array(marginal_indices, np.uint32))


def _create_ones(size: int) -> FloatArray:
    """An array of ones with the stride 0, which takes constant memory."""
    return np.ndarray(size, float, np.ones(1), strides=(0,))


def _normalize_edges(edges: Any) -> tuple[list[Any] | None, dict[Any, list[float]]]:
    """The edges in their stored form, and those of single features. A dict is stored as pairs, to allow any key."""
    if isinstance(edges, Mapping):
        edges = list(edges.items()) or None
    if not isinstance(edges, list) or not edges or not all(map(_is_pair, edges)):
        return None if edges is None else _check_edges(edges), {}
    edges_by_feature = {convert_to_hashable(name): _check_edges(values) for name, values in edges}
    return [(name, edges_by_feature[name]) for name in sort_values(edges_by_feature)], edges_by_feature


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2


def _check_edges(edges: Any) -> list[float]:
    items = edges if isinstance(edges, Iterable) and not isinstance(edges, str | Mapping) else ()
    numbers = [check_parameter("each of the edges", edge, -MAX_MAGNITUDE) for edge in items]
    if not numbers or any(low >= high for low, high in pairwise(numbers)):
        raise BadInput(f"edges must be a list of ascending numbers, such as [0, 10, 100], got {edges!r:.40}")
    return numbers


@kernel
def _compute_categorical_weights(
    counts: FloatArray, columns: IndexArray, marginal_indices: NDArray[np.uint32], k: FloatArray, alpha: float
) -> FloatArray:
    """log φ for each category, whose feature has `k` values."""
    weights = np.zeros(len(marginal_indices))
    for i in range(len(weights)):
        category, marginal = columns[i], columns[marginal_indices[i]]
        if category >= 0 and marginal >= 0:
            weights[i] = np.log((max(counts[category], 0.0) + alpha) / (max(counts[marginal], 0.0) + alpha * k[i]))
    return weights


@kernel
def _interleave_marginals(indices: NDArray[np.uint32], marginal_indices: NDArray[np.uint32]) -> NDArray[np.uint32]:
    interleaved = np.empty(2 * len(indices), np.uint32)
    for entry, index in enumerate(indices):
        interleaved[2 * entry], interleaved[2 * entry + 1] = index, marginal_indices[index]
    return interleaved


@kernel
def _encode_one_hot(
    values: FloatArray, capacity: int
) -> tuple[IndexArray, NDArray[np.uint32], IndexArray, FloatArray] | None:
    """Number the distinct (column, value) pairs of a matrix, with a linear-probing hash table. NaN is skipped.

    Returns the CSR `indptr` and `indices`, and each category's column and value; or None if there are more than
    `capacity` categories.
    """
    row_count, column_count = values.shape
    bits = values.view(np.uint64)
    indptr, indices = np.zeros(row_count + 1, np.intp), np.empty(values.size, np.uint32)
    category_columns, category_values = np.empty(capacity, np.intp), np.empty(capacity)
    slots = np.zeros(4 * capacity, np.uint32)  # a category's index plus 1, or 0 if empty
    entry_count = category_count = 0
    for row in range(row_count):
        for j in range(column_count):
            value = values[row, j]
            if np.isnan(value):
                continue
            key = (bits[row, j] << np.uint64(1)) + np.uint64(j)  # drops the sign bit, so that -0.0 hashes as 0.0
            key_hash = (key ^ key >> _HALF_WORD_BITS) * _FIBONACCI_MULTIPLIER >> _HALF_WORD_BITS
            slot = key_hash * np.uint64(len(slots)) >> _HALF_WORD_BITS  # scales a 32-bit hash to the table's size
            while slots[slot] and (category_columns[slots[slot] - 1] != j or category_values[slots[slot] - 1] != value):
                slot = (slot + np.uint64(1)) % np.uint64(len(slots))
            if not slots[slot]:
                if category_count == capacity:
                    return None
                category_columns[category_count], category_values[category_count] = j, value
                category_count += 1
                slots[slot] = category_count
            indices[entry_count], entry_count = slots[slot] - 1, entry_count + 1
        indptr[row + 1] = entry_count
    return indptr, indices[:entry_count], category_columns[:category_count], category_values[:category_count]


@kernel
def _find_bins(values: FloatArray, edges: FloatArray) -> FloatArray:
    """The number of edges at or below each value; NaN stays NaN.

    The binary search is branchless, which on unsorted values is several times as fast as np.searchsorted.
    """
    flat = values.ravel()
    bins = np.empty(len(flat))
    for i, value in enumerate(flat):
        low, size = 0, len(edges)
        while size > 1:
            half = size >> 1
            low, size = low + half * (edges[np.uint64(low + half - 1)] <= value), size - half
        bins[i] = value if np.isnan(value) else low + (edges[low] <= value)
    return bins.reshape(values.shape)
