"""Calibrates MailFilter's scores from the margins of learned messages. docs/filter.md gives the formulas.

A labelled message is scored before it is learned. Its margin is the score of its label minus the highest other score,
which is that of the competing label. The calibrator's state is a histogram of margins, so it is a sum over the ledger.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import kernel

_BIN_COUNT = 256
_BINS_PER_UNIT = 8
_BIN_CENTERS = (np.arange(_BIN_COUNT) - _BIN_COUNT / 2 + 0.5) / _BINS_PER_UNIT
_FIXED_POINT_SCALE = 1024  # sums are integer multiples of 1 / _FIXED_POINT_SCALE, so that subtraction is exact

_CANDIDATE_SLOPES = 2 ** (np.arange(-40, 61) / 20)  # from 1/4 to 8
_LABEL_NOISE_RATE = 0.01  # assumed, so that one wrong label cannot flatten the slope
_SLOPE_PRIOR_STRENGTH = 10
_LOG_PRIOR = np.rint(_FIXED_POINT_SCALE * -_SLOPE_PRIOR_STRENGTH * np.log(_CANDIDATE_SLOPES) ** 2).astype(np.int64)
_LOG_ODDS = np.outer(_BIN_CENTERS, _CANDIDATE_SLOPES)  # by bin and slope, as are the next two
_LIKELIHOODS = _LABEL_NOISE_RATE + (1 - 2 * _LABEL_NOISE_RATE) / (1 + np.exp(-_LOG_ODDS))
_LOG_LIKELIHOODS = list(np.rint(_FIXED_POINT_SCALE * np.log(_LIKELIHOODS)).astype(np.int64))

_SOFT_ERRORS = np.rint(_FIXED_POINT_SCALE / (1 + np.exp(_BIN_CENTERS))).astype(int).tolist()  # sigmoid(-margin), by bin
_ERROR_PSEUDOCOUNT = 10 * _FIXED_POINT_SCALE
_MAX_ODDS_TO_RATE_RATIO = 10


def compute_margin_bin(margin: float) -> int:
    return min(max(math.floor(margin * _BINS_PER_UNIT) + _BIN_COUNT // 2, 0), _BIN_COUNT - 1)


class PlattCalibrator:
    """Counts of margins, and the statistics that are derived from them. Only `add_margins` changes it."""

    def __init__(self) -> None:
        self.margin_counts: dict[tuple[Any, Any, int], int] = {}  # by label, competing label and bin
        self.slope = 1.0  # log-odds per unit of margin: the maximum a posteriori estimate for Platt scaling
        self._log_posterior = _LOG_PRIOR.copy()  # by candidate slope
        self._false_negatives: dict[Any, int] = {}  # sums of soft errors, by label
        self._false_positives: dict[Any, int] = {}  # the same, by competing label
        self._histograms: dict[Any, list[int]] = {}  # by label and bin

    def add_margins(self, label: Any, competing_label: Any, margin_bin: int, message_count: int) -> None:
        """Count messages whose margin is in `margin_bin`. A negative `message_count` subtracts them."""
        key = label, competing_label, margin_bin
        if total := self.margin_counts.pop(key, 0) + message_count:
            self.margin_counts[key] = total
        best_index = _update_posterior(self._log_posterior, _LOG_LIKELIHOODS[margin_bin], message_count)
        self.slope = _CANDIDATE_SLOPES.item(best_index)
        soft_errors = message_count * _SOFT_ERRORS[margin_bin]
        self._false_negatives[label] = self._false_negatives.get(label, 0) + soft_errors
        self._false_positives[competing_label] = self._false_positives.get(competing_label, 0) + soft_errors
        if label not in self._histograms:
            self._histograms[label] = [0] * _BIN_COUNT
        self._histograms[label][margin_bin] += message_count

    def compute_log_error_ratio(self, label: Any) -> float:
        """The logarithm of the smoothed ratio of a class's false negatives to its false positives."""
        false_negatives, false_positives = self._false_negatives.get(label, 0), self._false_positives.get(label, 0)
        return math.log((false_negatives + _ERROR_PSEUDOCOUNT) / (false_positives + _ERROR_PSEUDOCOUNT))

    def is_below_quantile(self, label: Any, log_odds: float, rate: float) -> bool:
        """Whether at most the fraction `rate` of the class's messages had `log_odds` or less for their own class."""
        histogram = self._histograms.get(label, ())
        tail_count = sum(histogram[: compute_margin_bin(log_odds / self.slope) + 1])
        max_tail_count = rate * sum(histogram)
        # Fewer than 1 / rate margins cannot estimate the quantile, so then the odds themselves must be low too.
        return tail_count <= max_tail_count and (
            max_tail_count >= 1 or log_odds <= math.log(_MAX_ODDS_TO_RATE_RATIO * rate)
        )


@kernel
def _update_posterior(log_posterior: NDArray[np.int64], log_likelihoods: NDArray[np.int64], message_count: int) -> int:
    """Add the log-likelihoods of `message_count` messages in place, and return the index of the maximum."""
    for index in range(len(log_posterior)):
        log_posterior[index] += message_count * log_likelihoods[index]
    return int(log_posterior.argmax())
