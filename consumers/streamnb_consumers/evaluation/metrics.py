"""Classification metrics: ROC, AUC, log loss and the confusion matrix."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import StreamnbError
from streamnb_consumers.evaluation.prediction_log import FloatArray, LabelledPredictions

TARGET_FPR = 0.001
_MIN_LOG_LOSS_PROBABILITY = 1e-15  # otherwise the first message of a new class has infinite loss
_MIN_LOG_ODDS_PROBABILITY = 1e-300
_POSITIVE_LABELS = ("spam", "junk")
_NEGATIVE_LABELS = ("ham", "inbox")


@dataclass
class Metrics:
    """Rates are fractions. A metric that is undefined for the labels is None."""

    scored_count: int
    error_count: int
    error_rate: float
    one_minus_auc: float | None
    false_positive_count: int | None
    false_positive_rate: float | None
    false_negative_count: int | None
    false_negative_rate: float | None
    recall_at_target_fpr: float | None
    log_loss: float


class RocCurve(NamedTuple):
    """The false positive rate and the true positive rate at each threshold, from (0, 0) to (1, 1)."""

    fpr: FloatArray
    tpr: FloatArray


def select_positive_class(classes: list[str], requested: str | None) -> str | None:
    """`requested`, or else a default from the sorted `classes`. Only spam, junk or one of two classes is a default."""
    if requested is not None:
        if requested not in classes:
            raise StreamnbError(f"--positive must be one of {', '.join(classes)}, got {requested!r}")
        return requested
    for label in _POSITIVE_LABELS:
        if label in classes:
            return label
    if len(classes) != 2:
        return None
    return classes[0] if classes[1] in _NEGATIVE_LABELS else classes[1]  # 1, true and yes all sort last


def compute_metrics(predictions: LabelledPredictions, positive_class: str | None) -> Metrics:
    """Without a `positive_class`, AUC and recall are macro averages, and there are no false positives or negatives."""
    error_count = int(predictions.is_misclassified.sum())
    one_minus_auc = recall = None
    if curves := compute_roc_curves(predictions, positive_class):
        per_class = [(np.trapezoid(1 - curve.tpr, curve.fpr), compute_recall_at_fpr(curve)) for curve in curves]
        one_minus_auc, recall = np.mean(per_class, axis=0).tolist()
    false_positive_count = false_positive_rate = false_negative_count = false_negative_rate = None
    if positive_class in predictions.classes:
        class_index = predictions.classes.index(positive_class)
        is_positive, is_predicted_positive = predictions.y_true == class_index, predictions.y_pred == class_index
        false_positive_count, false_positive_rate = _compute_count_and_rate(is_predicted_positive[~is_positive])
        false_negative_count, false_negative_rate = _compute_count_and_rate(~is_predicted_positive[is_positive])
    return Metrics(
        scored_count=len(predictions),
        error_count=error_count,
        error_rate=error_count / len(predictions),
        one_minus_auc=one_minus_auc,
        false_positive_count=false_positive_count,
        false_positive_rate=false_positive_rate,
        false_negative_count=false_negative_count,
        false_negative_rate=false_negative_rate,
        recall_at_target_fpr=recall,
        log_loss=float(-np.log(np.maximum(predictions.true_class_probability, _MIN_LOG_LOSS_PROBABILITY)).mean()),
    )


def compute_log_odds(predictions: LabelledPredictions, class_index: int | NDArray[np.intp]) -> FloatArray:
    """ln(p / (1 - p)) of one class, or of each row's own class if `class_index` has the shape (messages, 1)."""
    is_class = np.arange(len(predictions.classes)) == class_index
    p = predictions.probabilities.sum(axis=1, where=is_class)
    q = predictions.probabilities.sum(axis=1, where=~is_class)  # 1 - p would round to 0 for a confident prediction
    log_p, log_q = (np.log(np.maximum(values, _MIN_LOG_ODDS_PROBABILITY)) for values in (p, q))
    log_odds: FloatArray = log_p - log_q
    return log_odds


def compute_roc_curves(predictions: LabelledPredictions, positive_class: str | None) -> list[RocCurve]:
    """The one-vs-rest curve of `positive_class`, or else of each class. A curve needs positives and negatives."""
    curves = []
    for class_index, label in enumerate(predictions.classes):
        is_positive = predictions.y_true == class_index
        if positive_class in (None, label) and is_positive.any() and not is_positive.all():
            _, ranks = np.unique(-compute_log_odds(predictions, class_index), return_inverse=True)  # ties share a rank
            false_positives = np.cumsum(np.bincount(ranks + 1, weights=~is_positive))
            true_positives = np.cumsum(np.bincount(ranks + 1, weights=is_positive))
            curves.append(RocCurve(false_positives / false_positives[-1], true_positives / true_positives[-1]))
    return curves


def compute_recall_at_fpr(curve: RocCurve, max_fpr: float | FloatArray = TARGET_FPR) -> FloatArray:
    """The highest recall of any threshold whose false positive rate is at most `max_fpr`."""
    return np.asarray(curve.tpr[np.searchsorted(curve.fpr, max_fpr, side="right") - 1])


def compute_confusion_matrix(predictions: LabelledPredictions) -> NDArray[np.intp]:
    """Counts by true class (rows) and predicted class (columns). An extra last column counts NO_PREDICTION."""
    class_count = len(predictions.classes)
    matrix = np.zeros((class_count, class_count + 1), np.intp)
    np.add.at(matrix, (predictions.y_true, predictions.y_pred), 1)
    return matrix


def _compute_count_and_rate(is_error: NDArray[np.bool_]) -> tuple[int, float | None]:
    error_count = int(is_error.sum())
    return error_count, error_count / len(is_error) if len(is_error) else None
