"""The speed of the naive Bayes and GDA models, compared with river's and scikit-learn's."""

import gc
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from river import naive_bayes as river
from sklearn import discriminant_analysis, naive_bayes
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.corpora import read_events
from benchmarks.tables import Row, print_table
from streamnb import GDA, BernoulliNB, BinnedNB, CategoricalNB, GaussianNB, MultinomialNB
from streamnb.models.categorical import DEFAULT_EDGES

FeatureStream = list[tuple[dict[str, Any], str]]  # features and labels
Dataset = tuple[Any, Any]  # X and y
ModelFactory = Callable[[], Any]
Task = Callable[[], object]

_ROUND_COUNT = 5
_MIN_BERNOULLI_VOCABULARY_SIZE = 30_000
_GDA_FEATURE_COUNTS = (57, 125, 250, 500)
_GDA_MESSAGE_COUNT = 2000
_SOLVER_CHECK_INTERVAL = 25  # in messages


def read_feature_stream(data_directory: Path, corpus_name: str) -> FeatureStream:
    """Each event's "features", or else its word counts, with its label."""
    events = read_events(data_directory, corpus_name)
    return [(event.get("features") or _count_words(event), event["label"]) for event in events]


def _count_words(event: dict[str, str]) -> dict[str, int]:
    text = event.get("raw") or f"{event.get('subject', '')} {event.get('body', '')}"
    return dict(Counter(re.findall(r"\w\w+", text.lower())))


def _count_distinct_words(stream: FeatureStream) -> int:
    return len({word for x, _ in stream for word in x})


def _generate_gaussian_dataset(row_count: int, feature_count: int) -> Dataset:
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=row_count)
    return rng.normal(size=(row_count, feature_count)) + rng.normal(size=(row_count, 1)) + 0.2 * y[:, None], y


def _generate_gaussian_stream(row_count: int, feature_count: int) -> FeatureStream:
    X, y = _generate_gaussian_dataset(row_count, feature_count)
    names = [f"x{index}" for index in range(feature_count)]
    return [(dict(zip(names, row, strict=True)), str(label)) for row, label in zip(X.tolist(), y, strict=True)]


def _measure_best_seconds(*task_factories: Callable[[], Task]) -> list[float]:
    """Each task's minimum time, without its setup. Rounds are interleaved, so that machine load affects all tasks."""
    best_seconds = [np.inf] * len(task_factories)
    for _ in range(_ROUND_COUNT):
        for index, create_task in enumerate(task_factories):
            run_task = create_task()
            gc.collect()  # so that the previous task's garbage is not collected while this one is timed
            start_time = perf_counter()
            run_task()
            best_seconds[index] = min(best_seconds[index], perf_counter() - start_time)
    return best_seconds


def _create_online_task(create_model: ModelFactory, setup_stream: FeatureStream, timed_stream: FeatureStream) -> Task:
    model = create_model()
    for x, y in setup_stream:
        model.learn_one(x, y)

    def predict_and_learn() -> None:
        for x, y in timed_stream:
            model.predict_proba_one(x)
            model.learn_one(x, y)

    return predict_and_learn


def _compare_online_methods(data_directory: Path) -> Iterator[Row]:
    spambase, enron, newsgroups = (
        read_feature_stream(data_directory, name) for name in ("spambase", "enron1", "newsgroups")
    )
    short_messages = [(dict(list(x.items())[:12]), y) for x, y in enron]
    setup_count = next(
        count
        for count in range(0, len(enron), 100)
        if _count_distinct_words(enron[:count]) >= _MIN_BERNOULLI_VOCABULARY_SIZE
    )
    bernoulli_streams = enron[:setup_count], enron[setup_count : setup_count + 20]
    bernoulli_input = f"enron1, vocabulary of {_count_distinct_words(enron[:setup_count]):,} words"
    qda = partial(GDA, covariance="per_class")
    cases: list[tuple[str, str, ModelFactory, Any, FeatureStream, FeatureStream]] = [
        ("MultinomialNB", "enron1, 12 words per message", MultinomialNB, river.MultinomialNB, [], short_messages),
        ("MultinomialNB", "enron1", MultinomialNB, river.MultinomialNB, [], enron[:2000]),
        ("MultinomialNB", "newsgroups, 10 classes", MultinomialNB, river.MultinomialNB, [], newsgroups[:500]),
        ("BernoulliNB", bernoulli_input, BernoulliNB, river.BernoulliNB, *bernoulli_streams),
        ("GaussianNB", "5 features", GaussianNB, river.GaussianNB, [], _generate_gaussian_stream(3000, 5)),
        ("GaussianNB", "spambase, 57 features", GaussianNB, river.GaussianNB, [], spambase),
        ("GaussianNB", "500 features", GaussianNB, river.GaussianNB, [], _generate_gaussian_stream(500, 500)),
        ("GDA", "spambase, 57 features", GDA, river.GaussianNB, [], spambase),
        ("GDA, per class", "spambase, 57 features", qda, river.GaussianNB, [], spambase),
    ]
    for model_name, input_name, create_model, peer_class, setup_stream, timed_stream in cases:
        seconds = _measure_best_seconds(
            partial(_create_online_task, create_model, setup_stream, timed_stream),
            partial(_create_online_task, peer_class, setup_stream, timed_stream),
        )
        yield [model_name, input_name, peer_class.__name__, *_format_comparison(seconds, 1e6 / len(timed_stream))]


def _compare_batch_methods(data_directory: Path) -> Iterator[Row]:
    def read_dataset(corpus_name: str, sparse: bool) -> Dataset:
        rows, labels = zip(*read_feature_stream(data_directory, corpus_name), strict=True)
        return DictVectorizer(sparse=sparse).fit_transform(rows), np.array(labels)

    def create_binned_pipeline() -> Any:
        discretizer = FunctionTransformer(partial(np.digitize, bins=DEFAULT_EDGES))
        return make_pipeline(discretizer, naive_bayes.CategoricalNB())

    numeric = {"spambase": read_dataset("spambase", sparse=False), "Gaussian": _generate_gaussian_dataset(20_000, 200)}
    text = {name: read_dataset(name, sparse=True) for name in ("enron1", "newsgroups")}
    categorical = {name: (np.clip(X, 0, 4).astype(int), y) for name, (X, y) in numeric.items()}
    lda, qda = discriminant_analysis.LinearDiscriminantAnalysis, discriminant_analysis.QuadraticDiscriminantAnalysis
    cases: list[tuple[str, ModelFactory, str, ModelFactory, dict[str, Dataset]]] = [
        ("MultinomialNB", MultinomialNB, "MultinomialNB", naive_bayes.MultinomialNB, text),
        ("BernoulliNB", BernoulliNB, "BernoulliNB", naive_bayes.BernoulliNB, text),
        ("CategoricalNB", CategoricalNB, "CategoricalNB", naive_bayes.CategoricalNB, categorical),
        ("BinnedNB", BinnedNB, "digitize, CategoricalNB", create_binned_pipeline, numeric),
        ("GaussianNB", GaussianNB, "GaussianNB", naive_bayes.GaussianNB, numeric),
        ("GDA", GDA, "LDA", lda, numeric),
        ("GDA", GDA, "LDA, lsqr solver", partial(lda, solver="lsqr"), numeric),
        ("GDA, per class", partial(GDA, covariance="per_class"), "QDA", partial(qda, reg_param=0.01), numeric),
    ]
    for model_name, create_model, peer_name, create_peer, datasets in cases:
        for dataset_name, (X, y) in datasets.items():
            input_name = f"{dataset_name}, {X.shape[0]:,} by {X.shape[1]:,}"
            for method_name, seconds in _time_batch_methods(create_model, create_peer, X, y).items():
                yield [model_name, method_name, input_name, peer_name, *_format_comparison(seconds, 1e3)]


def _time_batch_methods(
    create_model: ModelFactory, create_peer: ModelFactory, X: Any, y: Any
) -> dict[str, list[float]]:
    """The seconds of streamnb and of the peer, by method name."""

    def create_prediction_task() -> Task:
        model = create_model()  # a new model in each round has nothing cached from an earlier prediction
        model.learn_many(X, y)
        return partial(model.predict_proba_many, X)

    fitted_peer = create_peer().fit(X, y)
    return {
        "learn_many": _measure_best_seconds(
            lambda: partial(create_model().learn_many, X, y), lambda: partial(create_peer().fit, X, y)
        ),
        "predict_proba_many": _measure_best_seconds(
            create_prediction_task, lambda: partial(fitted_peer.predict_proba, X)
        ),
    }


def _format_comparison(seconds: list[float], scale: float) -> list[str]:
    """streamnb's and the peer's `seconds`, each multiplied by `scale`, and the speedup."""
    durations = (f"{value * scale:,.{1 if value * scale >= 10 else 2}f}" for value in seconds)
    return [*durations, f"{seconds[1] / seconds[0]:.1f}x"]


def _measure_gda_scaling() -> Iterator[Row]:
    for feature_count in _GDA_FEATURE_COUNTS:
        stream = _generate_gaussian_stream(_GDA_MESSAGE_COUNT, feature_count)
        seconds = _measure_best_seconds(partial(_create_online_task, GDA, [], stream))[0] / len(stream)
        solver_error = _measure_solver_error(stream)
        yield [feature_count, f"{seconds * 1e6:,.0f}", f"{seconds * 1e9 / feature_count**2:.1f}", f"{solver_error:.0e}"]


def _measure_solver_error(stream: FeatureStream) -> float:
    """The maximum difference in probability from a copy, which has no cached factorization and solves directly."""
    model, max_error = GDA(), 0.0
    for message_count, (x, y) in enumerate(stream, 1):
        probabilities = model.predict_proba_one(x)
        if message_count % _SOLVER_CHECK_INTERVAL == 0:
            model_copy = GDA()
            model_copy.merge(model)
            expected = model_copy.predict_proba_one(x)
            max_error = max(max_error, *(abs(expected[label] - probabilities[label]) for label in expected))
        model.learn_one(x, y)
    return max_error


def main(data_directory: Path) -> None:
    print_table(
        ["model", "input", "river's model"],
        ["streamnb, µs per message", "river, µs per message", "speedup"],
        _compare_online_methods(data_directory),
    )
    print_table(
        [],
        ["features, d", "`GDA`, µs per message", "ns per message / d²", "maximum error in a probability"],
        _measure_gda_scaling(),
    )
    print_table(
        ["model", "method", "input", "scikit-learn's model"],
        ["streamnb, ms", "scikit-learn, ms", "speedup"],
        _compare_batch_methods(data_directory),
    )
