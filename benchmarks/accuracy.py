"""The ranking error (1 - AUC, in percent) of MailFilter and its peers, on unmodified streams and in hard conditions."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from benchmarks.corpora import SPAM_CORPORA, SPAM_STREAMS, Stream, create_event, read_mails
from benchmarks.peers import FILTERS, FilterFactory, SpamFilter, Streamnb
from benchmarks.tables import Row, print_table
from streamnb import MailFilter

_SEED_COUNT = 3  # for each randomized condition
_DRIFT_MESSAGE_COUNTS = (100, 300, 1000)
_EARLY_THIRD_LABEL_INDEX = 10
_VERDICT_PARAMS: dict[str, dict[str, object]] = {
    "default": {},
    "`protect=ham`, 1%": {"protect": "ham", "false_positive_rate": 0.01},
    "`protect=ham`, 0.1%": {"protect": "ham"},
}


@dataclass(frozen=True)
class Condition:
    """A modification of a stream or of its labels."""

    spam_fraction: float | None = None
    label_noise_rate: float = 0.0
    label_delay: int = 0  # in messages
    label_only_errors: bool = False
    seed: int = 0

    def expand_seeds(self) -> list["Condition"]:
        seed_count = _SEED_COUNT if self.spam_fraction or self.label_noise_rate else 1
        return [replace(self, seed=seed) for seed in range(seed_count)]

    def subsample_stream(self, mails: Stream) -> Stream:
        """Drop random mails of the minority class, so that the stream has `spam_fraction`."""
        if self.spam_fraction is None:
            return mails
        minority_label = "spam" if self.spam_fraction < 0.5 else "ham"
        minority_fraction = min(self.spam_fraction, 1 - self.spam_fraction)
        indices = [index for index, (_, label) in enumerate(mails) if label == minority_label]
        retained_count = round((len(mails) - len(indices)) * minority_fraction / (1 - minority_fraction))
        dropped_indices = set(random.Random(self.seed).sample(indices, len(indices) - retained_count))
        return [mail for index, mail in enumerate(mails) if index not in dropped_indices]


UNMODIFIED = Condition()
HARD_CONDITIONS = {
    "1% spam": Condition(spam_fraction=0.01),
    "99% spam": Condition(spam_fraction=0.99),
    "3% wrong labels": Condition(label_noise_rate=0.03),
    "labels 1,000 late": Condition(label_delay=1000),
    "only mistakes labelled": Condition(label_only_errors=True),
}


def score_stream(spam_filter: SpamFilter, mails: Stream, condition: Condition = UNMODIFIED) -> NDArray[np.float64]:
    """Each mail's score before its label is learned. Scores are NaN until both spam and ham have been learned."""
    rng, scores, learned_labels = random.Random(condition.seed), np.full(len(mails), np.nan), set()
    for index, (raw, label) in enumerate(mails):
        if learned_labels >= {"spam", "ham"}:
            scores[index] = spam_filter.score_mail(raw)
        is_correct = scores[index] > 0 if label == "spam" else scores[index] <= 0
        skip_label = condition.label_only_errors and (is_correct or learned_labels == {label})
        if index >= condition.label_delay and not skip_label:
            raw, label = mails[index - condition.label_delay]
            if rng.random() < condition.label_noise_rate:
                label = "ham" if label == "spam" else "spam"
            spam_filter.learn_mail(raw, label)
            learned_labels.add(label)
    return scores


def compute_ranking_error(mails: Stream, scores: NDArray[np.float64]) -> float:
    """1 - AUC in percent, over the mails whose score is not NaN."""
    is_spam, has_score = np.array([label == "spam" for _, label in mails]), ~np.isnan(scores)
    return float(100 * (1 - roc_auc_score(is_spam[has_score], scores[has_score])))


def compute_mean_error(create_filter: FilterFactory, mails: Stream, condition: Condition) -> float:
    """The mean ranking error over the seeds of `condition`."""
    errors = []
    for seeded_condition in condition.expand_seeds():
        subsample = seeded_condition.subsample_stream(mails)
        errors.append(compute_ranking_error(subsample, score_stream(create_filter(), subsample, seeded_condition)))
    return float(np.mean(errors))


def _compare_filters(mails: Stream, condition: Condition) -> list[str]:
    errors = [compute_mean_error(create_filter, mails, condition) for create_filter in FILTERS.values()]
    streamnb_error, *peer_errors = errors
    return [*(f"{error:.3f}" for error in errors), f"{streamnb_error / min(peer_errors):.2f}"]


def _count_errors_after_drift(old_mails: Stream, new_mails: Stream) -> Iterator[Row]:
    is_spam = np.array([label == "spam" for _, label in new_mails])
    for name, create_filter in FILTERS.items():
        is_error = (score_stream(create_filter(), old_mails + new_mails)[len(old_mails) :] > 0) != is_spam
        yield [name, *(is_error[:count].sum() for count in (*_DRIFT_MESSAGE_COUNTS, len(new_mails)))]


def _measure_third_label(mails: Stream) -> list[str]:
    """The error with no third label, then with one on each of two mails. Neither mail counts in any of the errors."""
    errors, relabelled_indices = [], [_EARLY_THIRD_LABEL_INDEX, len(mails) // 2]
    for relabelled_index in None, *relabelled_indices:
        stream = [(raw, "third" if index == relabelled_index else label) for index, (raw, label) in enumerate(mails)]
        scores = score_stream(Streamnb(), stream)
        scores[relabelled_indices] = np.nan
        errors.append(f"{compute_ranking_error(mails, scores):.3f}")
    return errors


def _measure_verdict_rates(mails: Stream, **params: object) -> list[str]:
    """The fractions of ham and of spam that get the verdict "spam"."""
    model, spam_verdict_counts = MailFilter(**params), Counter[str]()
    for raw, label in mails:
        spam_verdict_counts[label] += model.verdict(model.predict_proba_one(create_event(raw))) == "spam"
        model.learn_one(create_event(raw), label)
    rates = {label: spam_verdict_counts[label] / count for label, count in Counter(y for _, y in mails).items()}
    return [f"{rates['ham']:.2%}", f"{rates['spam']:.1%}"]


def main(data_directory: Path) -> None:
    streams = {name: read_mails(data_directory, name) for name in SPAM_STREAMS}
    error_columns = [*FILTERS, "ratio to the best peer"]
    print_table(
        ["stream"], error_columns, ([name, *_compare_filters(mails, UNMODIFIED)] for name, mails in streams.items())
    )
    print_table(
        ["condition", "stream"],
        error_columns,
        (
            [condition_name, name, *_compare_filters(streams[name], condition)]
            for condition_name, condition in HARD_CONDITIONS.items()
            for name in SPAM_CORPORA
        ),
    )
    print_table(
        ["filter, on enron5 after enron1"],
        [*(f"errors in the first {count:,}" for count in _DRIFT_MESSAGE_COUNTS), f"in all {len(streams['enron5']):,}"],
        _count_errors_after_drift(streams["enron1"], streams["enron5"]),
    )
    print_table(
        ["stream"],
        ["no third label", f"third label on mail {_EARLY_THIRD_LABEL_INDEX + 1}", "third label on the middle mail"],
        ([name, *_measure_third_label(streams[name])] for name in SPAM_CORPORA),
    )
    print_table(
        ["setting", "stream"],
        ["false positive rate", "recall"],
        (
            [setting, name, *_measure_verdict_rates(mails, **params)]
            for setting, params in _VERDICT_PARAMS.items()
            for name, mails in streams.items()
        ),
    )
