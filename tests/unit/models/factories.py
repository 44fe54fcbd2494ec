"""The generative models by their registry names, and training data for them."""

import numpy as np
import pytest

from streamnb.models.registry import MODELS, create_model

GENERATIVE_MODELS = [name for name in MODELS if name != "filter"]
WORD_MODELS = ["bernoulli", "multinomial"]
GAUSSIAN_MODELS = ["gaussian", "gda", "qda"]


def parametrize_models(names):
    return pytest.mark.parametrize("model_name", names)


def train_model(model_name, messages=(), **params):
    model = create_model(model_name, params)
    for message in messages:
        model.learn_one(*message)
    return model


def convert_to_messages(X, y):
    return [(dict(enumerate(row)), label) for row, label in zip(X.tolist(), y.tolist(), strict=True)]


def generate_normal_data(row_count, feature_count, class_count=2, seed=0):
    """Correlated features. Each class has its own mean and variance, and at least one row."""
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(class_count), rng.integers(class_count, size=row_count - class_count))
    noise = rng.normal(size=(row_count, feature_count)) + rng.normal(size=(row_count, 1))
    return noise * (1 + y[:, None] / 4) + rng.normal(size=(class_count, feature_count))[y], y


def generate_count_data(row_count, feature_count, class_count=2, seed=0):
    """Small non-negative integers, which every model accepts."""
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(class_count), rng.integers(class_count, size=row_count - class_count))
    return rng.poisson(rng.uniform(0.2, 3, size=(class_count, feature_count))[y]).astype(float), y


def compute_log_odds(model, x):
    """The log-odds of the second class against the first."""
    first, second, *_ = model.predict_proba_one(x).values()
    return np.log(second) - np.log(first)


def is_distribution(probabilities):
    values = np.array(list(probabilities.values()))
    return bool((values >= 0).all() and abs(values.sum() - 1) < 1e-12)
