"""The data and axes of the report's plots. templates/plot.html draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamnb_consumers.evaluation.metrics import (
    TARGET_FPR,
    compute_log_odds,
    compute_recall_at_fpr,
    compute_roc_curves,
)
from streamnb_consumers.evaluation.prediction_log import FloatArray, LabelledPredictions
from streamnb_consumers.evaluation.validation import ModelResult

_MAX_ERROR_RATE_BINS = 24
_MIN_MESSAGES_PER_BIN = 10
_ROC_POINTS = 400
_CALIBRATION_BINS = 10
_HISTOGRAM_BINS = 40
_MAX_TIMESTAMP = 2**37  # Unix seconds; datetime fails after the year 9999


@dataclass
class Axis:
    title: str
    min_value: float
    max_value: float
    ticks: dict[float, str]  # from value to label
    is_logarithmic: bool = False
    tick_dates: dict[float, str] = field(default_factory=dict)  # shown below the labels

    def normalize_values(self, values: ArrayLike) -> FloatArray:
        """Map `values` to coordinates in [0, 1], clipping those outside the axis."""
        scale = np.log if self.is_logarithmic else np.asarray
        start, end = scale(self.min_value), scale(self.max_value)
        coordinates: FloatArray = (scale(np.clip(values, self.min_value, self.max_value)) - start) / (end - start)
        return coordinates


@dataclass
class Series:
    name: str
    x: ArrayLike
    y: ArrayLike
    css_classes: str


@dataclass
class Plot:
    title: str
    caption: str
    x_axis: Axis
    y_axis: Axis
    series: list[Series]


def create_error_rate_plot(results: Sequence[ModelResult]) -> Plot:
    series, max_rate = [], 0.01
    for index, result in enumerate(results):
        is_error = result.predictions.is_misclassified
        bin_count = min(max(len(is_error) // _MIN_MESSAGES_PER_BIN, 1), _MAX_ERROR_RATE_BINS)
        edges = np.linspace(0, len(is_error), bin_count + 1).astype(int)
        rates = np.add.reduceat(is_error, edges[:-1], dtype=float) / np.diff(edges)
        series.append(Series(result.model_name, (edges[:-1] + edges[1:]) / 2, rates, f"line markers color-{index}"))
        max_rate = max(max_rate, rates.max())
    message_count, timestamps = len(results[0].predictions), results[0].timestamps
    x_axis = _create_linear_axis("messages scored", 0, message_count, "{:,.0f}".format, min_step=1, ends_on_tick=False)
    for tick in x_axis.ticks:
        if 0 < (timestamp := timestamps[min(int(tick), message_count - 1)]) < _MAX_TIMESTAMP:
            x_axis.tick_dates[tick] = f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d}"
    y_axis = _create_linear_axis("error rate", 0, max_rate, _format_percent)
    caption = "The error rate in consecutive intervals of the stream. Each model starts untrained."
    return Plot("Error over time", caption, x_axis, y_axis, series)


def create_roc_plot(results: Sequence[ModelResult], positive_class: str | None) -> Plot:
    decade_count = min(max(math.ceil(math.log10(len(results[0].predictions))), 3), 6)
    fprs = np.logspace(-decade_count, 0, _ROC_POINTS)
    series, min_recall = [_create_reference_line([TARGET_FPR, TARGET_FPR], [0, 1])], 0.95
    for index, result in enumerate(results):
        if curves := compute_roc_curves(result.predictions, positive_class):
            recalls = np.mean([compute_recall_at_fpr(curve, fprs) for curve in curves], axis=0)
            series.append(Series(result.model_name, fprs, recalls, f"line color-{index}"))
            min_recall = min(min_recall, recalls[0])
    ticks = {10.0**-exponent: _format_percent(10.0**-exponent) for exponent in range(decade_count + 1)}
    x_axis = Axis("false positive rate", fprs[0], 1, ticks, is_logarithmic=True)
    y_axis = _create_linear_axis(f"{positive_class or 'mean'} recall", min_recall, 1, _format_percent)
    caption = "Recall at each false positive rate, as the threshold varies. Higher is better."
    if not positive_class:
        caption += " Averaged over the classes."
    return Plot("ROC", caption, x_axis, y_axis, series)


def create_calibration_plot(results: Sequence[ModelResult], positive_class: str | None) -> Plot:
    series = [_create_reference_line([0, 1], [0, 1])]
    for index, result in enumerate(results):
        probabilities, _, is_target = _binarize_predictions(result.predictions, positive_class)
        bins = np.minimum((probabilities * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
        counts = np.bincount(bins)
        x, y = (np.bincount(bins, values)[counts > 0] / counts[counts > 0] for values in (probabilities, is_target))
        series.append(Series(result.model_name, x, y, f"line markers color-{index}"))
    x_title = f"predicted probability of {positive_class}" if positive_class else "probability of the predicted class"
    y_title = f"observed fraction of {positive_class}" if positive_class else "accuracy"
    x_axis, y_axis = (_create_linear_axis(title, 0, 1, _format_percent) for title in (x_title, y_title))
    caption = "A calibrated model follows the diagonal. A point may represent few messages."
    return Plot("Calibration", caption, x_axis, y_axis, series)


def create_score_histogram(predictions: LabelledPredictions, positive_class: str | None) -> Plot:
    _, log_odds, is_target = _binarize_predictions(predictions, positive_class)
    scores = log_odds / math.log(10)
    max_score = max(float(np.quantile(np.abs(scores), 0.95)) if len(scores) else 0, 2)
    x_title = f"log\u2081\u2080 odds of {positive_class or 'the predicted class'}"
    x_axis = _create_linear_axis(x_title, -max_score, max_score, "{:g}".format)
    edges = np.linspace(x_axis.min_value, x_axis.max_value, _HISTOGRAM_BINS + 1)
    if positive_class:
        negative_classes = [label for label in predictions.classes if label != positive_class]
        negative_name = negative_classes[0] if len(negative_classes) == 1 else "other"
        groups = [(negative_name, ~is_target, "negative"), (positive_class, is_target, "positive")]
    else:
        groups = [("correct", is_target, "correct"), ("incorrect", ~is_target, "incorrect")]
    series, max_count = [], 10
    for name, mask, css_class in groups:
        counts, _ = np.histogram(np.clip(scores[mask], x_axis.min_value, x_axis.max_value), edges)
        series.append(Series(name, np.repeat(edges, 2), np.r_[0, np.repeat(counts, 2), 0], f"area {css_class}"))
        max_count = max(max_count, counts.max())
    decade_count = math.ceil(math.log10(max_count))
    ticks = {10**exponent: f"{10**exponent:,}" for exponent in range(decade_count + 1)}
    y_axis = Axis("messages", 0.6, 10**decade_count, ticks, is_logarithmic=True)
    zero_line = _create_reference_line([0, 0], [y_axis.min_value, y_axis.max_value])
    caption = "Less overlap is better. The first and last bins include all scores outside the axis."
    return Plot("Score histogram", caption, x_axis, y_axis, [zero_line, *series])


def _binarize_predictions(
    predictions: LabelledPredictions, positive_class: str | None
) -> tuple[FloatArray, FloatArray, NDArray[np.bool_]]:
    """The target class's probability, its log-odds, and whether it is the true class, where `has_two_classes`.

    The target is `positive_class`, or else each message's predicted class.
    """
    targets = predictions.y_pred
    if positive_class in predictions.classes:
        targets = np.full_like(targets, predictions.classes.index(positive_class))
    rows = np.flatnonzero(predictions.has_two_classes)
    log_odds = compute_log_odds(predictions, targets[:, None])
    return predictions.probabilities[rows, targets[rows]], log_odds[rows], (targets == predictions.y_true)[rows]


def _create_linear_axis(
    title: str,
    min_value: float,
    max_value: float,
    format_tick: Callable[[float], str],
    *,
    min_step: float = 0,
    ends_on_tick: bool = True,
) -> Axis:
    """An axis that starts on a tick, with a step of 1, 2 or 5 times a power of ten."""
    target_step = max((max_value - min_value) / 5, min_step)
    magnitude = 10 ** math.floor(math.log10(target_step))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= target_step * 0.999)
    first_index = math.floor(min_value / step + 1e-9)
    last_index = math.ceil(max_value / step - 1e-9) if ends_on_tick else math.floor(max_value / step)
    ticks = [index * step for index in range(first_index, last_index + 1)]
    return Axis(title, ticks[0], max(ticks[-1], max_value), {tick: format_tick(tick) for tick in ticks})


def _create_reference_line(x: ArrayLike, y: ArrayLike) -> Series:
    return Series("", x, y, "reference-line")


def _format_percent(fraction: float) -> str:
    return f"{100 * fraction:g}%"
