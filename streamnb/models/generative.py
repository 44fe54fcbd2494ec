"""The base class of naive Bayes and discriminant analysis: Bayes' rule over one statistic for each class."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, Self

import msgspec
import numpy as np

from streamnb.errors import BadInput, ErrorCode
from streamnb.events import Event
from streamnb.features.values import convert_numpy_scalar
from streamnb.jit import kernel
from streamnb.models.base import Evidence, Model, ModelUpdate, select_evidence
from streamnb.models.class_statistics import ClassStatistics, StatisticT
from streamnb.models.feature_index import ColumnLookup, count_characters
from streamnb.models.validation import check_label, check_weight, group_rows_by_label, wrap_data_frame
from streamnb.statistics.base import FIRST_ROW, BatchT
from streamnb.statistics.compensated import FloatArray, IndexArray
from streamnb.storage.formats import GenerativeState

MAX_CHARACTERS = 2**25  # of all of a model's feature names and categories
MAX_SUMMARY_FEATURES = 100


class CapacityLimits(NamedTuple):
    """The limits on a model's features, which bound its memory for any input."""

    max_features: int
    max_sums: int  # over all classes
    remedy: str  # ends the error message
    unit: str = "features"  # what the error message calls them
    exponent: int = 1  # a class has feature_count ** exponent sums

    def check_feature_count(self, feature_count: int, class_count: int = 1) -> None:
        if feature_count > self.max_features or class_count * feature_count**self.exponent > self.max_sums:
            limit = min(self.max_features, int((self.max_sums // max(class_count, 1)) ** (1 / self.exponent)))
            condition = f" for {class_count} classes" if limit < self.max_features else ""
            message = f"{feature_count:,} {self.unit} would exceed the limit of {limit:,}{condition}; {self.remedy}"
            raise BadInput(message, ErrorCode.FEATURE_LIMIT)

    def check_character_count(self, character_count: int) -> None:
        if character_count > MAX_CHARACTERS:
            message = f"the {self.unit} would exceed the limit of {MAX_CHARACTERS:,} characters; shorten them"
            raise BadInput(message, ErrorCode.FEATURE_LIMIT)

    def check_sparse_width(self, X: Any) -> None:
        """Reject a sparse matrix with too many columns, before it is converted to a dense one."""
        if hasattr(X, "toarray"):
            self.check_feature_count(X.shape[-1])


class Sample(msgspec.Struct, Generic[BatchT], frozen=True, gc=False):
    """Validated rows, and the lookup of their names. Each use repeats the lookup if the feature index has changed."""

    batch: BatchT
    lookup: ColumnLookup


class GenerativeClassifier(Model, Generic[BatchT, StatisticT]):
    """P(c | x) ∝ P(c) P(x | c), where P(x | c) is a function of the statistic of class c.

    In a subclass's methods, `columns[i]` is the column of `batch.names[i]`, or -1 if that name is not learned.
    """

    _limits: ClassVar[CapacityLimits]

    def __init__(self, state: ClassStatistics[StatisticT]) -> None:
        self._state = state
        self._last_lookup: ColumnLookup | None = None  # only for river's API; see `_create_cached_sample`

    # What a subclass defines

    @abstractmethod
    def _convert_row(self, x: Mapping[Any, Any]) -> BatchT:
        """Validate one message."""

    @abstractmethod
    def _convert_table(self, X: Any) -> BatchT:
        """Validate a matrix or a data frame."""

    @abstractmethod
    def _compute_log_likelihoods(self, batch: BatchT, columns: IndexArray) -> FloatArray:
        """log P(x | c) with the shape (classes, rows), up to a term that is equal for all classes."""

    @abstractmethod
    def _compute_contributions(self, row: BatchT, columns: IndexArray, first: int, second: int) -> FloatArray:
        """Each feature's term in the log-odds of the class at index `first` against that at index `second`."""

    def _convert_decoded_features(self, decoded: Any) -> BatchT:
        """Convert the MessagePack value that the extractor encoded."""
        return self._convert_row(decoded)

    def _compute_increments(self, batch: BatchT) -> BatchT:
        """The rows that learning `batch` adds to the statistics. They have the same names."""
        return batch

    def _format_feature_name(self, name: Any) -> str:
        return str(name)

    def _get_name_formatter(self, event: Event) -> Callable[[Any], str]:
        return self._format_feature_name

    # river's API

    @property
    def classes(self) -> list[Any]:
        """The learned labels, sorted."""
        return list(self._state.labels)

    @property
    def priors(self) -> dict[Any, float]:
        """P(c) = n_c / n."""
        weights = self._get_class_weights()
        return self._key_by_class((weights / weights.sum()).tolist())

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn a message. The weight `w` is equivalent to learning it `w` times."""
        sample, label, weight = self._create_cached_sample(x), check_label(y), check_weight(w)
        self.check_limits(sample, label)
        self._state.add_rows(self._compute_increments(sample.batch), sample.lookup, {label: FIRST_ROW}, weight)

    def unlearn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Undo `learn_one`. Raises BadInput if the statistics show that the message was not learned."""
        sample, label, weight = self._create_cached_sample(x), check_label(y), check_weight(w)
        if not weight:
            return
        increments = self._compute_increments(sample.batch)
        if not self._state.can_subtract(increments, sample.lookup, label, weight):
            raise BadInput(
                f"the model cannot have learned x with y={label!r:.80} and w={weight:g}; "
                "pass the same x, y and w as to learn_one"
            )
        self._state.add_rows(increments, sample.lookup, {label: FIRST_ROW}, -weight)

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        return self.compute_probabilities(self.compute_scores(self._create_cached_sample(x)))

    def explain_one(self, x: dict[Any, Any]) -> list[Evidence]:
        return self._explain_sample(self._create_cached_sample(x), self._format_feature_name)

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn the rows of a data frame, an array or a sparse matrix. A matrix's features are named 0, 1, ..."""
        sample = self._create_sample(self._convert_table(X))
        if rows_by_label := group_rows_by_label(y, sample.batch.row_count):
            self._check_class_limit(rows_by_label)
            self._check_capacity(sample.lookup, rows_by_label)
            self._state.add_rows(self._compute_increments(sample.batch), sample.lookup, rows_by_label, 1.0)

    def predict_proba_many(self, X: Any) -> Any:
        """The probabilities, with one column for each of `classes`: a frame if `X` is one, or else an array."""
        posterior = self.compute_scores(self._create_sample(self._convert_table(X)))
        if (frame := wrap_data_frame(X)) is None:
            return posterior
        from river.utils.dataframe import to_native_frame

        return to_native_frame(posterior, like=frame, columns=self.classes)

    def predict_many(self, X: Any) -> Any:
        """Each row's most probable class: a series if `X` is a frame, or else an array."""
        posterior = self.compute_scores(self._create_sample(self._convert_table(X)))
        labels = np.fromiter(self.classes or [None], object)
        predictions = labels[posterior.argmax(axis=1)] if self.classes else labels.repeat(len(posterior))
        if len(set(map(type, labels))) == 1 and not isinstance(labels[0], tuple):
            predictions = np.array(predictions.tolist())  # infers a dtype other than object
        if (frame := wrap_data_frame(X)) is None:
            return predictions
        from river.utils.dataframe import to_native_series

        return to_native_series(predictions, name=None, like=frame)

    def merge(self, other: Self) -> None:
        self._check_mergeable(other)
        names, statistics = other._state.export_statistics()
        lookup = self._state.index.find_columns(names)
        self._check_capacity(lookup, statistics)
        self._state.merge_statistics(lookup, statistics)

    def _create_cached_sample(self, x: Mapping[Any, Any]) -> Sample[BatchT]:
        """river passes the same `x` to `predict_proba_one` and `learn_one`, so a lookup of equal names is reused."""
        row, lookup, index = self._convert_row(x), self._last_lookup, self._state.index
        if lookup is not None and lookup.names == row.names:
            lookup = self._last_lookup = index.refresh_lookup(lookup)
        else:
            lookup = self._last_lookup = index.find_columns(row.names)
        return Sample(row, lookup)

    # The engine's API

    def decode_features(self, features: bytes) -> Sample[BatchT]:
        return self._create_sample(self._convert_decoded_features(msgspec.msgpack.decode(features)))

    def compute_scores(self, sample: Sample[BatchT]) -> FloatArray:
        """P(c | x), with the shape (rows, classes)."""
        if not self._state.labels:
            return np.empty((sample.batch.row_count, 0))
        columns = self._state.index.refresh_lookup(sample.lookup).columns
        return _apply_bayes_rule(self._get_class_weights(), self._compute_log_likelihoods(sample.batch, columns))

    def compute_probabilities(self, scores: FloatArray) -> dict[Any, float]:
        return self._key_by_class(scores.tolist()[0])

    def explain_event(self, event: Event) -> list[Evidence]:
        sample = self.decode_features(self.extractor.extract_features(event))
        return self._explain_sample(sample, self._get_name_formatter(event))

    def check_limits(self, sample: Sample[BatchT] | None, label: Any) -> None:
        super().check_limits(sample, label)
        if sample is not None:
            self._check_capacity(sample.lookup, (label,))

    def apply_update(self, sample: Sample[BatchT], update: ModelUpdate, sign: int) -> None:
        increments = self._compute_increments(sample.batch)
        self._state.add_rows(increments, sample.lookup, {update.label: FIRST_ROW}, float(sign * update.weight))

    # Storage and inspection

    def get_summary(self) -> dict[str, Any]:
        return {"messages": self._key_by_class(self._get_class_weights().tolist()), "priors": self.priors}

    def get_state(self) -> GenerativeState:
        return self._state.get_state()

    def set_state(self, state: GenerativeState) -> None:
        self._state.set_state(state)

    # Shared by both APIs

    def _create_sample(self, batch: BatchT) -> Sample[BatchT]:
        return Sample(batch, self._state.index.find_columns(batch.names))

    def _check_capacity(self, lookup: ColumnLookup, labels: Collection[Any]) -> None:
        """Concurrent workers can together exceed a limit, so an update with no new name or label is always accepted."""
        state = self._state
        new_names, class_count = state.get_new_names(lookup), len(state.labels)
        for label in labels:
            class_count += label not in state.labels
        if len(new_names) or class_count > len(state.labels):
            self._limits.check_feature_count(state.index.feature_count + len(new_names), class_count)
            self._limits.check_character_count(state.index.character_count + count_characters(new_names))

    def _explain_sample(self, sample: Sample[BatchT], format_name: Callable[[Any], str]) -> list[Evidence]:
        if len(self._state.labels) < 2:
            return []
        row, columns = sample.batch, self._state.index.refresh_lookup(sample.lookup).columns
        # Classes are ranked in log space, because the probabilities of all but the first can underflow to 0.
        log_joint = np.log(self._get_class_weights()) + self._compute_log_likelihoods(row, columns)[:, 0]
        first, second = np.argsort(-log_joint, kind="stable")[:2].tolist()
        contributions = self._compute_contributions(row, columns, first, second)
        return [
            {"feature": format_name(convert_numpy_scalar(row.names[index])), "weight": weight}
            for index, weight in select_evidence(enumerate(contributions.tolist()))
        ]

    def _get_class_weights(self) -> FloatArray:
        return np.array([statistic.total_weight for statistic in self._state.statistics])

    def _key_by_class(self, values: list[Any]) -> dict[Any, Any]:
        return dict(zip(self._state.labels, values, strict=True))


@kernel
def _apply_bayes_rule(class_weights: FloatArray, log_likelihoods: FloatArray) -> FloatArray:
    """P(c | x) with the shape (rows, classes). Subtracting each row's largest log-likelihood prevents underflow."""
    class_count, row_count = log_likelihoods.shape
    posterior = np.empty((row_count, class_count))
    for row in range(row_count):
        max_log_likelihood, total = -np.inf, 0.0
        for c in range(class_count):
            max_log_likelihood = max(max_log_likelihood, log_likelihoods[c, row])
        for c in range(class_count):
            posterior[row, c] = class_weights[c] * np.exp(log_likelihoods[c, row] - max_log_likelihood)
            total += posterior[row, c]
        for c in range(class_count):
            posterior[row, c] /= total
    return posterior
