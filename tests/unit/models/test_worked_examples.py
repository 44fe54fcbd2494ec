"""Posteriors that are known in closed form."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import expit

from streamnb import Engine
from tests.unit.models.factories import parametrize_models, train_model

POSTS = [
    ("my dog has flea problems help please", 0),
    ("maybe not take him to dog park stupid", 1),
    ("my dalmation is so cute I love him", 0),
    ("stop posting stupid worthless garbage", 1),
    ("mr licks ate my steak how to stop him", 0),
    ("quit buying worthless dog food stupid", 1),
]
QUERY = "mr licks ate my dog food stupid"
KNOWN_POSTERIORS = pytest.mark.parametrize(
    ("model_name", "abusive"), [("bernoulli", 32 / 59), ("multinomial", 0.419178448938)]
)


@KNOWN_POSTERIORS
def test_word_counts_give_the_known_posterior(model_name, abusive):
    model = train_model(model_name, [(Counter(post.split()), label) for post, label in POSTS])
    assert model.predict_proba_one(Counter(QUERY.split()))[1] == pytest.approx(abusive, abs=1e-12)


@KNOWN_POSTERIORS
def test_mail_gives_the_known_posterior(model_name, abusive):
    engine = Engine(train_model(model_name))
    for post, label in POSTS:
        engine.process({"body": post, "label": label})
    assert engine.process({"body": QUERY})["probabilities"]["1"] == pytest.approx(abusive, abs=1e-12)


@parametrize_models(["gda", "qda"])
def test_two_normal_classes_approach_the_true_posterior(model_name):
    true_probability = expit(((12 - 20) ** 2 - (12 - 10) ** 2) / (2 * 3**2))
    assert true_probability == pytest.approx(0.9655, abs=1e-4)
    rng, model = np.random.default_rng(0), train_model(model_name)
    for rows, tolerance in (200, 0.05), (200_000, 0.001):
        y = np.arange(rows) % 2
        model.learn_many(rng.normal(10 + 10 * y, 3)[:, None], y)
        assert model.predict_proba_one({0: 12})[0] == pytest.approx(true_probability, abs=tolerance)
