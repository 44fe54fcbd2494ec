"""Naive Bayes over counts: the base class, and the Bernoulli and multinomial event models for text."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from river.base import tags

from streamnb.errors import BadInput
from streamnb.events import Event
from streamnb.features.mail.words import get_word_names, hash_word
from streamnb.features.mapping import WordCountExtractor
from streamnb.features.values import convert_numeric_features
from streamnb.jit import kernel
from streamnb.models.class_statistics import ClassStatistics
from streamnb.models.feature_index import FeatureIndex, select_names
from streamnb.models.generative import CapacityLimits, GenerativeClassifier
from streamnb.models.validation import check_parameter, convert_count_table, convert_to_hashable, sort_values
from streamnb.statistics.base import CsrBatch, FeatureNames
from streamnb.statistics.compensated import FloatArray, IndexArray
from streamnb.statistics.counts import Counts, DocumentFrequencies

CsrBatchT = TypeVar("CsrBatchT", bound=CsrBatch)
CountsT = TypeVar("CountsT", bound=Counts)
LinearForm = tuple[FloatArray, float]  # the weights and the intercept

_MIN_ALPHA = 1e-100
_MAX_CACHED_ROW_LENGTH = 1024


class BaseDiscreteNB(GenerativeClassifier[CsrBatchT, CountsT]):
    """Naive Bayes with additive smoothing, in which log P(x | c) is linear in x."""

    _statistic_type: type[CountsT]

    def __init__(self, alpha: float, index: FeatureIndex) -> None:
        super().__init__(ClassStatistics(self._statistic_type, index, growth_factor=2))
        self.alpha = check_parameter("alpha", alpha, _MIN_ALPHA)

    @abstractmethod
    def _compute_linear_forms(self, batch: CsrBatchT, columns: IndexArray) -> list[LinearForm]:
        """For each class, log P(x | c) = weights · x + intercept. A name that is not learned has the weight 0."""

    def _compute_log_likelihoods(self, batch: CsrBatchT, columns: IndexArray) -> FloatArray:
        scores = np.empty((len(self._state.labels), batch.row_count))
        for c, (weights, intercept) in enumerate(self._compute_linear_forms(batch, columns)):
            _evaluate_linear_form(batch.indptr, batch.indices, batch.data, weights, intercept, scores, c)
        return scores

    def _compute_contributions(self, row: CsrBatchT, columns: IndexArray, first: int, second: int) -> FloatArray:
        forms = self._compute_linear_forms(row, columns)
        return row.data * (forms[first][0] - forms[second][0])


class BaseTextNB(BaseDiscreteNB[CsrBatch, CountsT]):
    """Naive Bayes over word counts, with a learned or a fixed dictionary."""

    extractor = WordCountExtractor()
    # Mail has 2**20 word hashes. The limits admit twice as many words, and all hashes for each of 16 classes.
    _limits = CapacityLimits(
        max_features=2**21, max_sums=2**24, remedy="hash the words, pass a dictionary or set a window", unit="words"
    )

    def __init__(self, alpha: float = 1.0, dictionary: Iterable[Any] | None = None) -> None:
        super().__init__(alpha, FeatureIndex())
        self.dictionary = None if dictionary is None else _check_dictionary(dictionary)
        if self.dictionary is not None:
            self._state.freeze_vocabulary(self.dictionary)

    def get_summary(self) -> dict[str, Any]:
        totals = self._key_by_class([statistic.total_count for statistic in self._state.statistics])
        return {**super().get_summary(), "words counted": totals, "dictionary size": self._state.index.feature_count}

    def _transform_counts(self, batch: CsrBatch) -> CsrBatch:
        """The event model's x for these word counts."""
        return batch

    def _convert_row(self, x: Mapping[Any, Any]) -> CsrBatch:
        words, counts = convert_numeric_features(x, 0.0)
        present = counts[0].nonzero()[0]
        if len(present) == len(words):
            return self._create_row(words, counts[0])
        return self._create_row(select_names(words, present), counts.take(present))

    def _convert_table(self, X: Any) -> CsrBatch:
        return self._transform_counts(convert_count_table(X))

    def _convert_decoded_features(self, decoded: Any) -> CsrBatch:
        if isinstance(decoded, dict):
            return self._convert_row(decoded)
        hashes, counts = (np.frombuffer(part, "<u4") for part in decoded)
        if self.dictionary is None:
            return self._create_row(hashes.astype(np.intp), counts.astype(float))
        words, pairs = self._words_by_hash, zip(hashes.tolist(), counts.tolist(), strict=True)
        return self._convert_row({words[word_hash]: count for word_hash, count in pairs if word_hash in words})

    def _create_row(self, words: FeatureNames, counts: FloatArray) -> CsrBatch:
        return self._transform_counts(CsrBatch(words, *get_row_layout(len(words)), counts))

    def _get_name_formatter(self, event: Event) -> Callable[[Any], str]:
        return get_word_names(event).__getitem__ if event.features is None and self.dictionary is None else str

    @cached_property
    def _words_by_hash(self) -> dict[int, str]:
        return {hash_word(word): word for word in self.dictionary or () if isinstance(word, str)}

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}


class BernoulliNB(BaseTextNB[DocumentFrequencies]):
    """Naive Bayes with the multivariate Bernoulli event model: each dictionary word is present or absent.

    φ(j | c) = (messages of c with word j + alpha) / (messages of c + 2 alpha)

    `x` maps words to counts, and a positive count means present. An absent word is also evidence.

    Parameters
    ----------
    alpha
        The additive (Laplace) smoothing pseudocount. It must be positive.
    dictionary
        The words to model; others are ignored. The default is all learned words.

    Examples
    --------
    >>> from streamnb import BernoulliNB
    >>> model = BernoulliNB()
    >>> model.learn_one({"cheap": 2, "pills": 1}, "spam")
    >>> model.learn_one({"lunch": 1, "today": 1}, "ham")
    >>> round(model.predict_proba_one({"cheap": 1})["spam"], 3)
    0.8

    """

    model_type = "BernoulliNB"
    _statistic_type = DocumentFrequencies

    def _transform_counts(self, batch: CsrBatch) -> CsrBatch:
        data = _binarize_counts(batch.indptr, batch.indices, batch.data, len(batch.names))
        return CsrBatch(batch.names, batch.indptr, batch.indices, data)

    def _compute_linear_forms(self, batch: CsrBatch, columns: IndexArray) -> list[LinearForm]:
        # The intercept is for a message without words. Each present word replaces its factor 1 - φ by φ.
        word_count = self._state.index.feature_count
        return [
            (
                _compute_bernoulli_weights(counts.values, counts.total_weight, self.alpha, columns),
                _compute_bernoulli_intercept(
                    counts.histogram_values, counts.histogram_counts, counts.total_weight, self.alpha, word_count
                ),
            )
            for counts in self._state.statistics
        ]


class MultinomialNB(BaseTextNB[Counts]):
    """Naive Bayes with the multinomial event model: each word is drawn from its class's distribution.

    φ(j | c) = (count of word j in c + alpha) / (count of all words in c + alpha · dictionary size)

    `x` maps words to counts.

    Parameters
    ----------
    alpha
        The additive (Laplace) smoothing pseudocount. It must be positive.
    dictionary
        The words to model; others are ignored. The default is all learned words.

    Examples
    --------
    >>> from streamnb import MultinomialNB
    >>> model = MultinomialNB()
    >>> model.learn_one({"cheap": 2, "pills": 1}, "spam")
    >>> model.learn_one({"lunch": 1, "today": 2}, "ham")
    >>> round(model.predict_proba_one({"cheap": 1})["spam"], 3)
    0.75

    """

    model_type = "MultinomialNB"
    _statistic_type = Counts

    def _compute_linear_forms(self, batch: CsrBatch, columns: IndexArray) -> list[LinearForm]:
        word_count = self._state.index.feature_count
        return [
            (_compute_multinomial_weights(counts.values, counts.total_count, word_count, self.alpha, columns), 0.0)
            for counts in self._state.statistics
        ]


def get_row_layout(length: int) -> tuple[IndexArray, NDArray[np.uint32]]:
    """The `indptr` and `indices` of a single row with one entry for each of its first `length` names."""
    return _create_row_layout(length) if length <= _MAX_CACHED_ROW_LENGTH else _create_row_layout.__wrapped__(length)


@cache
def _create_row_layout(length: int) -> tuple[IndexArray, NDArray[np.uint32]]:
    return np.array([0, length]), np.arange(length, dtype=np.uint32)


def _check_dictionary(dictionary: Any) -> list[Any]:
    """The distinct words, sorted."""
    is_collection = isinstance(dictionary, Iterable) and not isinstance(dictionary, str)
    words = list(map(convert_to_hashable, dictionary)) if is_collection else []
    if not words or not all(isinstance(word, str | int | tuple) for word in words):
        raise BadInput(f'dictionary must be a list of words, such as ["free", "meeting"], got {dictionary!r:.40}')
    return sort_values(set(words))


@kernel
def _evaluate_linear_form(
    indptr: IndexArray,
    indices: NDArray[np.uint32],
    data: FloatArray,
    weights: FloatArray,
    intercept: float,
    scores: FloatArray,
    c: int,
) -> None:
    """scores[c] = X @ weights + intercept, for the CSR matrix X."""
    for row in range(len(indptr) - 1):
        start, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        half = (end - start) // np.uint64(2)
        first_sum = second_sum = 0.0  # independent accumulators, whose additions the processor can overlap
        for entry in range(start, start + half):
            first_sum += data[entry] * weights[indices[entry]]
            second_sum += data[entry + half] * weights[indices[entry + half]]
        for entry in range(start + half + half, end):
            second_sum += data[entry] * weights[indices[entry]]
        scores[c, row] = first_sum + second_sum + intercept


@kernel
def _binarize_counts(indptr: IndexArray, indices: NDArray[np.uint32], data: FloatArray, name_count: int) -> FloatArray:
    """1 for each positive count. If a row has duplicate entries for a word, only the first gets it."""
    binary, last_rows = np.zeros(len(data)), np.zeros(name_count, np.intp)
    for row in range(1, len(indptr)):
        for entry in range(np.uint64(indptr[row - 1]), np.uint64(indptr[row])):
            if data[entry] > 0 and last_rows[indices[entry]] != row:
                binary[entry], last_rows[indices[entry]] = 1.0, row
    return binary


@kernel
def _estimate_bernoulli_phi(count: float, class_weight: float, alpha: float) -> float:
    return (min(max(count, 0.0), class_weight) + alpha) / (class_weight + 2 * alpha)


@kernel
def _compute_bernoulli_weights(
    counts: FloatArray, class_weight: float, alpha: float, columns: IndexArray
) -> FloatArray:
    """log(φ / (1 - φ)) for each of `columns`."""
    weights = np.zeros(len(columns))
    for index, column in enumerate(columns):
        if column >= 0:
            present = _estimate_bernoulli_phi(counts[column], class_weight, alpha)
            absent = _estimate_bernoulli_phi(class_weight - counts[column], class_weight, alpha)
            weights[index] = np.log(present / absent)
    return weights


@kernel
def _compute_bernoulli_intercept(
    histogram_values: FloatArray, histogram_counts: IndexArray, class_weight: float, alpha: float, word_count: int
) -> float:
    """Σ log(1 - φ) over the dictionary, with one term for all words of equal count."""
    total, unseen_count = 0.0, word_count
    for i in range(len(histogram_values)):
        absent = _estimate_bernoulli_phi(class_weight - histogram_values[i], class_weight, alpha)
        total += histogram_counts[i] * np.log(absent)
        unseen_count -= histogram_counts[i]
    return float(total + unseen_count * np.log(_estimate_bernoulli_phi(class_weight, class_weight, alpha)))


@kernel
def _compute_multinomial_weights(
    counts: FloatArray, total_count: float, word_count: int, alpha: float, columns: IndexArray
) -> FloatArray:
    """log φ for each of `columns`."""
    weights, denominator = np.zeros(len(columns)), max(total_count, 0.0) + alpha * word_count
    unseen_weight = np.log(alpha / denominator)  # the common case, computed once
    for index, column in enumerate(columns):
        if column >= 0:
            weights[index] = np.log((counts[column] + alpha) / denominator) if counts[column] > 0 else unseen_weight
    return weights
