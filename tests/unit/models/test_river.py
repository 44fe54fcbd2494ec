"""The models conform to river's estimator API."""

import pandas as pd
import pytest
from river import checks, datasets, evaluate, feature_extraction, metrics, preprocessing

from tests.unit.models.factories import (
    GAUSSIAN_MODELS,
    GENERATIVE_MODELS,
    WORD_MODELS,
    generate_normal_data,
    parametrize_models,
    train_model,
)


@parametrize_models(GENERATIVE_MODELS)
def test_passes_all_of_rivers_checks(model_name):
    model = train_model(model_name)
    run = {check.__name__ for check in checks.yield_checks(model)} - model._unit_test_skips()
    assert {"check_learn_many_matches_learn_one", "check_predict_proba_many_matches_predict_proba_one"} <= run
    checks.check_estimator(model)


@parametrize_models(GENERATIVE_MODELS)
def test_progressive_validation_beats_the_majority_class(model_name):
    accuracy = evaluate.progressive_val_score(
        datasets.Phishing().take(400), train_model(model_name), metrics.Accuracy()
    )
    assert accuracy.get() > 0.75  # the majority class has about 56%


@parametrize_models(WORD_MODELS)
def test_word_models_work_in_a_pipeline_with_bag_of_words(model_name):
    texts, labels = ["cheap pills", "lunch today", "cheap loans", "minutes of today"], ["spam", "ham"] * 2
    incremental, batched = (feature_extraction.BagOfWords() | train_model(model_name) for _ in range(2))
    for text, label in zip(texts, labels, strict=True):
        incremental.learn_one(text, label)
    batched.learn_many(pd.Series(texts), pd.Series(labels))
    assert incremental.predict_one("so cheap") == "spam"
    probabilities = batched.predict_proba_many(pd.Series(["so cheap"]))
    assert probabilities.iloc[0].to_dict() == pytest.approx(incremental.predict_proba_one("so cheap"))


@parametrize_models([*GAUSSIAN_MODELS, "binned"])
def test_numeric_models_work_in_a_pipeline_with_a_scaler(model_name):
    X, y = generate_normal_data(500, 6)
    stream = [(dict(enumerate(row)), label) for row, label in zip(X, y, strict=True)]
    pipeline = preprocessing.StandardScaler() | train_model(model_name)
    assert evaluate.progressive_val_score(stream, pipeline, metrics.Accuracy()).get() > 0.7
