"""Joins a model's predictions to labels, which may arrive later, and finds its worst misclassifications."""

import heapq
import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from streamnb.engine.encoding import EncodedEvent, LabelPriority
from streamnb.engine.results import Prediction
from streamnb.features.mail.parser import parse_mail
from streamnb.models.base import Evidence, Model
from streamnb_consumers.decoders.dispatch import decode_record, get_record_time
from streamnb_consumers.records import SourceRecord

FloatArray = NDArray[np.float64]

NO_PREDICTION = -1
MAX_MISCLASSIFICATIONS = 10
_CANDIDATE_COUNT = 3 * MAX_MISCLASSIFICATIONS  # a later correction or deletion can remove a candidate
_MAX_SUBJECT_LENGTH = 120
_MAX_EXCERPT_LENGTH = 280


@dataclass
class LabelledPredictions:
    """A row for each labelled message, in order of arrival. `y_true` and `y_pred` are indices into `classes`."""

    classes: list[str]
    log_indices: NDArray[np.intp]  # in the PredictionLog
    y_true: NDArray[np.intp]
    y_pred: NDArray[np.intp]  # NO_PREDICTION if the model had no class
    probabilities: FloatArray  # of shape (messages, classes); uniform where `has_two_classes` is False
    has_two_classes: NDArray[np.bool_]  # whether the model had at least two when it predicted

    def __len__(self) -> int:
        return len(self.y_true)

    @property
    def is_misclassified(self) -> NDArray[np.bool_]:
        return np.not_equal(self.y_pred, self.y_true)

    @property
    def true_class_probability(self) -> FloatArray:
        return self.probabilities[np.arange(len(self)), self.y_true]


class PredictionLog:
    """Predictions and labels in append-only arrays: about 35 bytes for each message, and 8 more for each class."""

    def __init__(self) -> None:
        self._prediction_keys = array("Q")
        self._probabilities = array("d")  # of all predictions, concatenated
        self._layout_ids = array("I")  # a prediction's layout is the tuple of its classes, in its order
        self._id_by_layout: dict[tuple[str, ...], int] = {}
        self._label_keys = array("Q")
        self._label_ids = array("I")
        self._id_by_label: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._prediction_keys)

    def add_prediction(self, message_id: str, digest: bytes, probabilities: Mapping[str, float]) -> None:
        self._prediction_keys.append(_compute_key(message_id, digest))
        self._layout_ids.append(self._id_by_layout.setdefault(tuple(probabilities), len(self._id_by_layout)))
        self._probabilities.extend(probabilities.values())

    def add_label(self, message_id: str, digest: bytes, label: str) -> None:
        self._label_keys.append(_compute_key(message_id, digest))
        self._label_ids.append(self._id_by_label.setdefault(label, len(self._id_by_label)))

    def join_labels(self) -> LabelledPredictions:
        """Pair each labelled message's first prediction with its last label."""
        classes = sorted(set(self._id_by_label).union(*self._id_by_layout))
        # intersect1d returns the first occurrence of a key, so the labels are reversed.
        label_keys, label_ids = np.asarray(self._label_keys)[::-1], np.asarray(self._label_ids)[::-1]
        _, log_indices, label_indices = np.intersect1d(self._prediction_keys, label_keys, return_indices=True)
        order = np.argsort(log_indices)
        log_indices, label_ids = log_indices[order], label_ids[label_indices[order]]
        y_true = np.array([classes.index(label) for label in self._id_by_label], np.intp)[label_ids]
        return LabelledPredictions(classes, log_indices, y_true, *self._gather_predictions(log_indices, classes))

    def _gather_predictions(
        self, log_indices: NDArray[np.intp], classes: list[str]
    ) -> tuple[NDArray[np.intp], FloatArray, NDArray[np.bool_]]:
        """`y_pred`, `probabilities` and `has_two_classes` of the predictions at `log_indices`."""
        layout_ids, flat_probabilities = np.asarray(self._layout_ids), np.asarray(self._probabilities)
        class_counts = np.array([len(layout) for layout in self._id_by_layout], np.intp)[layout_ids]
        offsets = np.cumsum(class_counts) - class_counts
        layout_ids, class_counts, offsets = layout_ids[log_indices], class_counts[log_indices], offsets[log_indices]
        y_pred = np.full(len(log_indices), NO_PREDICTION)
        probabilities = np.zeros((len(log_indices), len(classes)))
        for layout, layout_id in self._id_by_layout.items():
            if layout:
                rows = np.flatnonzero(layout_ids == layout_id)
                columns = np.array([classes.index(label) for label in layout])
                values = flat_probabilities[offsets[rows, None] + np.arange(len(layout))]
                probabilities[rows[:, None], columns] = values
                y_pred[rows] = columns[values.argmax(axis=1)]
        has_two_classes = class_counts > 1
        probabilities[~has_two_classes] = 1 / max(len(classes), 1)
        return y_pred, probabilities, has_two_classes


class MessageDetails(msgspec.Struct, array_like=True):
    """What the report shows of a message. Only a candidate for the worst misclassifications has text and evidence."""

    message_id: str
    location: str
    subject: str = ""
    excerpt: str = ""
    evidence: list[Evidence] | None = None


@dataclass
class Misclassification:
    details: MessageDetails
    label: str
    predicted_label: str
    true_class_probability: float


class DetailsLog:
    """The details of each prediction in a PredictionLog, at the same index. They are written to `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("Q", [0])
        self._timestamps = array("d")
        self._candidate_heap = [-math.inf] * _CANDIDATE_COUNT  # the lowest true-class probabilities, negated
        self._forgotten_ids: set[str] = set()

    def create_details(
        self, model: Model, record: SourceRecord, message: EncodedEvent, prediction: Prediction
    ) -> MessageDetails:
        """Call this before `model` learns the message. Evidence is expensive, so only a candidate gets it."""
        details = MessageDetails(message.message_id, record.location)
        if self._select_candidate(message, prediction):
            event = decode_record(record)
            details.evidence = model.explain_event(event)
            if event.has_mail:
                mail = parse_mail(event)
                details.subject = _truncate_text(mail.subject, _MAX_SUBJECT_LENGTH)
                details.excerpt = _truncate_text(mail.body, _MAX_EXCERPT_LENGTH)
        return details

    def add_details(self, details: MessageDetails, record: SourceRecord) -> None:
        self._offsets.append(self._offsets[-1] + self._file.write(msgspec.msgpack.encode(details)))
        self._timestamps.append(get_record_time(record) or math.nan)

    def forget_id(self, message_id: str) -> None:
        """Exclude the id's messages from the misclassifications."""
        self._forgotten_ids.add(message_id)

    def get_timestamps(self, predictions: LabelledPredictions) -> FloatArray:
        """Each message's time in Unix seconds, or NaN."""
        return np.asarray(self._timestamps)[predictions.log_indices]

    def find_worst_misclassifications(self, predictions: LabelledPredictions) -> list[Misclassification]:
        """Those with the lowest true-class probability, except each class's first message, which no model predicts."""
        probability = predictions.true_class_probability
        _, first_rows = np.unique(predictions.y_true, return_index=True)
        rows = np.setdiff1d(np.flatnonzero(predictions.is_misclassified & predictions.has_two_classes), first_rows)
        worst: list[Misclassification] = []
        for row in rows[np.argsort(probability[rows], kind="stable")]:
            details = self._read_details(predictions.log_indices[row])
            if details.message_id not in self._forgotten_ids:
                label = predictions.classes[predictions.y_true[row]]
                predicted_label = predictions.classes[predictions.y_pred[row]]
                worst.append(Misclassification(details, label, predicted_label, float(probability[row])))
            if len(worst) == MAX_MISCLASSIFICATIONS:
                break
        return worst

    def _select_candidate(self, message: EncodedEvent, prediction: Prediction) -> bool:
        """Whether the message may be among the worst misclassifications. Updates the heap."""
        probabilities = prediction["probabilities"]
        if len(probabilities) < 2:
            return False
        if message.label is None or message.label_priority < LabelPriority.HUMAN:
            return True  # its true label may arrive later
        if message.label == prediction["label"]:
            return False
        if message.label not in probabilities:
            return True
        key = -probabilities[message.label]
        return heapq.heappushpop(self._candidate_heap, key) != key

    def _read_details(self, index: int) -> MessageDetails:
        start, end = self._offsets[index : index + 2]
        self._file.seek(start)
        return msgspec.msgpack.decode(self._file.read(end - start), type=MessageDetails)


def _compute_key(message_id: str, digest: bytes) -> int:
    return xxh3_64_intdigest(digest + message_id.encode())


def _truncate_text(text: str, max_length: int) -> str:
    """Collapse whitespace, and replace everything after `max_length` characters with an ellipsis."""
    line = " ".join(text.split(maxsplit=max_length)[:max_length])
    return line if len(line) <= max_length else line[:max_length] + "\u2026"
