"""Learning curves of generative and discriminative models. Writes docs/textbook-claims.png.

The curves test two hypotheses:

1. GDA needs less data than logistic regression if the classes are Gaussian, and has a higher error if they are not.
2. Naive Bayes on binned values has a lower error than GDA on real data.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.models import Dataset, read_feature_stream
from benchmarks.tables import print_table
from streamnb import GDA, BinnedNB

DatasetSampler = Callable[[np.random.Generator], Dataset]
LearningCurves = dict[str, Any]  # by model, the test error in percent; the shape is (trials, training sizes)

_PLOT_PATH = Path(__file__).parents[1] / "docs" / "textbook-claims.png"
_TRAINING_SIZES = [20, 50, 100, 200, 500, 1000, 3000]
_TEST_SIZE = 1600
_ROW_COUNT = _TRAINING_SIZES[-1] + _TEST_SIZE
_TRIAL_COUNT = 100
_FEATURE_COUNT = 10


def _sample_gaussian_classes(rng: np.random.Generator) -> Dataset:
    """Two Gaussian classes with a shared covariance, as GDA assumes."""
    y = rng.integers(2, size=_ROW_COUNT)
    independent_features = rng.normal(size=(_ROW_COUNT, _FEATURE_COUNT)) + y[:, None] * 3 / _FEATURE_COUNT**0.5
    return independent_features + independent_features.mean(axis=1, keepdims=True), y


def _sample_exponential_classes(rng: np.random.Generator) -> Dataset:
    """The posterior of exponential features is still logistic, so only GDA's assumption is violated."""
    y = rng.integers(2, size=_ROW_COUNT)
    return rng.exponential(1 + 2 * y[:, None], (_ROW_COUNT, _FEATURE_COUNT)), y


def _shuffle_dataset(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    X, y = dataset
    indices = rng.permutation(len(y))
    return X[indices], y[indices]


def _fit_predict_streamnb(model_class: Any, X_train: Any, y_train: Any, X_test: Any) -> Any:
    model = model_class()
    model.learn_many(X_train, y_train)
    return model.predict_many(X_test)


def _fit_predict_logistic(inverse_penalty: float, X_train: Any, y_train: Any, X_test: Any) -> Any:
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=inverse_penalty, max_iter=10_000))
    return pipeline.fit(X_train, y_train).predict(X_test)


_MODELS = {
    "GDA": partial(_fit_predict_streamnb, GDA),
    "logistic, maximum likelihood": partial(_fit_predict_logistic, np.inf),
    "logistic, L2 penalty": partial(_fit_predict_logistic, 1.0),
    "BinnedNB": partial(_fit_predict_streamnb, BinnedNB),
}


def _compute_learning_curves(sample_dataset: DatasetSampler) -> LearningCurves:
    curves = {name: np.empty((_TRIAL_COUNT, len(_TRAINING_SIZES))) for name in _MODELS}
    for trial in range(_TRIAL_COUNT):
        X, y = sample_dataset(np.random.default_rng(trial))
        for name, fit_predict in _MODELS.items():
            predictions = [fit_predict(X[:size], y[:size], X[-_TEST_SIZE:]) for size in _TRAINING_SIZES]
            curves[name][trial] = 100 * np.mean(predictions != y[-_TEST_SIZE:], axis=1)
    return curves


def _plot_learning_curves(results: dict[str, LearningCurves]) -> None:
    figure = Figure(figsize=(12, 4), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        for (name, errors), marker in zip(curves.items(), "os^D", strict=True):
            mean, standard_error = errors.mean(axis=0), errors.std(axis=0) / _TRIAL_COUNT**0.5
            axes.plot(_TRAINING_SIZES, mean, marker=marker, markersize=4, label=name)
            axes.fill_between(_TRAINING_SIZES, mean - 2 * standard_error, mean + 2 * standard_error, alpha=0.2)
        axes.set(title=title, xlabel="messages learned", ylabel="test error, %", xscale="log", ylim=(0, None))
        axes.set_xticks(_TRAINING_SIZES, map(str, _TRAINING_SIZES))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(_PLOT_PATH, dpi=100)


def main(data_directory: Path) -> None:
    features, labels = zip(*read_feature_stream(data_directory, "spambase"), strict=True)
    spambase = np.array([list(x.values()) for x in features]), np.array(labels)
    samplers = {
        "Gaussian classes": _sample_gaussian_classes,
        "Exponential classes": _sample_exponential_classes,
        "Spambase": partial(_shuffle_dataset, spambase),
    }
    results = {title: _compute_learning_curves(sampler) for title, sampler in samplers.items()}
    _plot_learning_curves(results)
    rows = (
        [title, name, *(f"{error:.1f}%" for error in errors.mean(axis=0))]
        for title, curves in results.items()
        for name, errors in curves.items()
    )
    print_table(["dataset", "model"], [f"error after {size:,}" for size in _TRAINING_SIZES], rows)
