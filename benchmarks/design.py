"""An ablation of MailFilter, and a cross-validation of its hyperparameters. Errors are ratios to the defaults'."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from benchmarks.accuracy import HARD_CONDITIONS, UNMODIFIED, Condition, compute_mean_error
from benchmarks.corpora import SPAM_CORPORA, SPAM_STREAMS, Stream, create_event, get_corpus_name, read_mails
from benchmarks.peers import compute_log_odds
from benchmarks.tables import Row, print_table
from streamnb import MailFilter
from streamnb.events import convert_event
from streamnb.features.mail.hashing import hash_mail_features
from streamnb.features.mail.parser import parse_mail
from streamnb.models.base import get_most_probable_class
from streamnb.models.mail_filter.model import Hyperparameters

EncodedStreams = dict[str, Stream]  # by name; each mail is replaced by its features

_DRAW_COUNT = 200
_DEFAULTS = Hyperparameters()
_NAMESPACES = ("header", "word", "bigram", "prefix")


def _remove_namespace(namespace_index: int) -> Hyperparameters:
    """Set one namespace's weight to 0, and rescale the others to the same total."""
    weights = np.array(_DEFAULTS.namespace_weights)
    retained_weights = weights * (np.arange(len(weights)) != namespace_index)
    return Hyperparameters(namespace_weights=tuple(retained_weights * weights.sum() / retained_weights.sum()))


_ABLATIONS = {  # by the component that is removed
    **{f"{name} namespace": _remove_namespace(index) for index, name in enumerate(_NAMESPACES)},
    # With this prior_feature_count, every namespace's sum is in effect divided by the constant 200.
    "namespace mean": Hyperparameters(
        namespace_weights=tuple(np.array(_DEFAULTS.namespace_weights) * 1e6 / 200),
        prior_feature_count=1e6,
        length_norm_exponent=0,
    ),
    "class normalization": Hyperparameters(prior_class_total=1e9),
    "`loss_weight`": Hyperparameters(target_margin=1e3),
    "`label_noise_weight`": Hyperparameters(min_label_noise_weight=1),
    "`length_norm`": Hyperparameters(length_norm_exponent=0),
    "`class_pseudocount`": Hyperparameters(class_pseudocount=0),
    "`bias_correction_weight`": Hyperparameters(bias_correction_weight=0),
}


class EncodedMailFilter:
    """A MailFilter with the given hyperparameters. Its input is a mail's features, so that a mail is parsed once."""

    def __init__(self, hyperparameters: Hyperparameters) -> None:
        self.model: MailFilter = type("MailFilter", (MailFilter,), {"hyperparameters": hyperparameters})()

    def score_mail(self, features: bytes) -> float:
        return compute_log_odds(self.model.predict_proba_encoded(features))

    def learn_mail(self, features: bytes, label: str) -> None:
        sample = self.model.decode_features(features)
        self.model.apply_update(sample, self.model.compute_update(sample, label), 1)


class VariantErrors(NamedTuple):
    by_stream: NDArray[np.float64]  # 1 - AUC on each of SPAM_STREAMS
    by_condition: NDArray[np.float64]  # its geometric mean over SPAM_CORPORA, in each of HARD_CONDITIONS
    misclassification_counts: NDArray[np.int64]  # on all SPAM_STREAMS together, and on newsgroups


def _encode_stream(mails: Stream, **field_overrides: object) -> Stream:
    """Replace each mail by its features. `field_overrides` replace fields of the parsed `Mail`."""
    return [
        (hash_mail_features(replace(parse_mail(convert_event(create_event(raw))), **field_overrides)), label)
        for raw, label in mails
    ]


def _compute_errors(
    hyperparameters: Hyperparameters, streams: list[Stream], condition: Condition = UNMODIFIED
) -> NDArray[np.float64]:
    errors = [compute_mean_error(lambda: EncodedMailFilter(hyperparameters), stream, condition) for stream in streams]
    return np.array(errors)


def _compute_geometric_mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.exp(np.log(values).mean(axis=-1)))


def _count_misclassifications(hyperparameters: Hyperparameters, stream: Stream) -> int:
    mail_filter, error_count = EncodedMailFilter(hyperparameters), 0
    for features, label in stream:
        error_count += get_most_probable_class(mail_filter.model.predict_proba_encoded(features)) != label
        mail_filter.learn_mail(features, label)
    return error_count


def _evaluate_variant(hyperparameters: Hyperparameters, streams: EncodedStreams) -> VariantErrors:
    spam_streams, corpora = [streams[name] for name in SPAM_STREAMS], [streams[name] for name in SPAM_CORPORA]
    condition_errors = [_compute_errors(hyperparameters, corpora, condition) for condition in HARD_CONDITIONS.values()]
    spam_error_count = sum(_count_misclassifications(hyperparameters, stream) for stream in spam_streams)
    return VariantErrors(
        _compute_errors(hyperparameters, spam_streams),
        _compute_geometric_mean(np.array(condition_errors)),
        np.array([spam_error_count, _count_misclassifications(hyperparameters, streams["newsgroups"])]),
    )


def _draw_hyperparameters(rng: np.random.Generator) -> Hyperparameters:
    """Each value is log-uniform between half and twice its default."""
    return Hyperparameters(*(np.multiply(value, 2 ** rng.uniform(-1, 1, np.shape(value))) for value in _DEFAULTS))


def _cross_validate_draws(streams: EncodedStreams, baseline_errors: NDArray[np.float64]) -> Iterator[Row]:
    """For each stream, the error of the draw that is best on the other corpora, and percentiles over all draws."""
    rng, spam_streams = np.random.default_rng(0), [streams[name] for name in SPAM_STREAMS]
    errors = np.array([_compute_errors(_draw_hyperparameters(rng), spam_streams) for _ in range(_DRAW_COUNT)])
    for index, name in enumerate(SPAM_STREAMS):
        is_other_corpus = [get_corpus_name(other_name) != get_corpus_name(name) for other_name in SPAM_STREAMS]
        best_draw = _compute_geometric_mean(errors[:, is_other_corpus]).argmin()
        stream_errors = np.array([errors[best_draw, index], *np.percentile(errors[:, index], [50, 90])])
        yield [name, *_format_ratios(stream_errors / baseline_errors[index])]


def _format_ratios(ratios: NDArray[np.float64]) -> list[str]:
    return [f"{ratio:.2f}" for ratio in ratios]


def main(data_directory: Path) -> None:
    raw_streams = {name: read_mails(data_directory, name) for name in (*SPAM_STREAMS, "newsgroups")}
    streams = {name: _encode_stream(mails) for name, mails in raw_streams.items()}
    baseline = _evaluate_variant(_DEFAULTS, streams)
    variants = {name: _evaluate_variant(hyperparameters, streams) for name, hyperparameters in _ABLATIONS.items()}
    variants["link hosts and attachments"] = _evaluate_variant(
        _DEFAULTS, {name: _encode_stream(mails, link_hosts=[], attachments=[]) for name, mails in raw_streams.items()}
    )
    column_groups = SPAM_STREAMS, list(HARD_CONDITIONS), ["spam streams", "newsgroups"]  # as in VariantErrors
    for index, columns in enumerate(column_groups):
        rows = ([name, *_format_ratios(errors[index] / baseline[index])] for name, errors in variants.items())
        print_table(["without"], columns, rows)
    print_table(
        ["filter"],
        ["misclassified in spam streams", "misclassified in newsgroups"],
        [["complete", *baseline.misclassification_counts]],
    )
    print_table(
        ["stream"],
        ["best on the other corpora", "median draw", "90th percentile"],
        _cross_validate_draws(streams, baseline.by_stream),
    )
