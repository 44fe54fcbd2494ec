"""The Gaussian models on degenerate and ill-conditioned data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamnb import BadInput
from tests.unit.models.factories import (
    GAUSSIAN_MODELS,
    compute_log_odds,
    convert_to_messages,
    generate_normal_data,
    is_distribution,
    parametrize_models,
    train_model,
)

pytestmark = parametrize_models(GAUSSIAN_MODELS)


def compute_posterior(model_name, X, y, queries=None, **params):
    model = train_model(model_name, **params)
    model.learn_many(X, y)
    return model.predict_proba_many(X if queries is None else queries)


@pytest.mark.parametrize("shrinkage", [0, 1])
def test_one_sample_per_class_predicts_the_nearest_mean(model_name, shrinkage):
    model = train_model(model_name, [({"x": 0, "y": 5}, "a"), ({"x": 10, "y": 7}, "b")], shrinkage=shrinkage)
    assert [model.predict_one({"x": x, "y": 6}) for x in (-3, 4, 6, 20)] == ["a", "a", "b", "b"]


def test_class_of_one_sample_uses_the_prior_variance(model_name):
    model = train_model(model_name, [*convert_to_messages(*generate_normal_data(100, 3)), ({0: 20, 1: 20, 2: 20}, 2)])
    assert model.predict_one({0: 21, 1: 19, 2: 18}) == 2


@pytest.mark.parametrize("shrinkage", [0, 1])
@pytest.mark.parametrize("constant", [0, 0.1, 1e9 + 0.1])
def test_constant_column_is_ignored(model_name, shrinkage, constant):
    X, y = generate_normal_data(60, 3)
    padded, queries = (np.column_stack((X, np.full(len(X), value))) for value in (constant, 7))
    expected = compute_posterior(model_name, X, y, shrinkage=shrinkage)
    assert_allclose(compute_posterior(model_name, padded, y, queries, shrinkage=shrinkage), expected, rtol=1e-9)


@pytest.mark.parametrize("shrinkage", [0, 1])
def test_column_that_is_constant_within_each_class_separates_them(model_name, shrinkage):
    X, y = generate_normal_data(60, 3)
    assert (compute_posterior(model_name, np.column_stack((X, y)), y, shrinkage=shrinkage).argmax(axis=1) == y).all()


@pytest.mark.parametrize("shrinkage", [0, 1])
def test_duplicate_column_changes_few_predictions(model_name, shrinkage):
    X, y = generate_normal_data(1000, 4)
    original, duplicated = (
        compute_posterior(model_name, data, y, shrinkage=shrinkage) for data in (X, X[:, [0, 1, 2, 3, 3]])
    )
    assert_allclose(duplicated.sum(axis=1), 1)
    assert (duplicated.argmax(axis=1) == original.argmax(axis=1)).mean() > 0.9


@pytest.mark.parametrize("rows", [6, 100])
def test_posterior_is_scale_invariant(model_name, rows):
    X, y = generate_normal_data(rows, 10)
    assert_allclose(
        compute_posterior(model_name, X * np.logspace(-12, 12, 10), y), compute_posterior(model_name, X, y), rtol=1e-8
    )


def test_model_generalizes_with_more_columns_than_samples(model_name):
    X, y = generate_normal_data(320, 100)
    X *= np.logspace(-6, 6, 100)
    assert (
        compute_posterior(model_name, X[:20], y[:20], X[20:]).argmax(axis=1) == y[20:]
    ).mean() > 0.8  # chance is 0.5


def test_effect_of_shrinkage_decreases_with_sample_size(model_name):
    X, y = generate_normal_data(20_000, 4)
    differences = [
        abs(
            compute_posterior(model_name, X[:n], y[:n], X[:50])
            - compute_posterior(model_name, X[:n], y[:n], X[:50], shrinkage=0)
        ).max()
        for n in (20, 200, 20_000)
    ]
    assert differences[0] > differences[1] > differences[2]
    assert differences[2] < 1e-3


def test_posterior_is_translation_invariant(model_name):
    X, y = generate_normal_data(200, 4)
    shifted = X + 1e9
    assert_allclose(
        compute_posterior(model_name, shifted, y), compute_posterior(model_name, shifted - 1e9, y), rtol=1e-5
    )


@pytest.mark.parametrize("distance", [1e3, 9e15, -9e15])
def test_distant_point_has_a_valid_posterior(model_name, distance):
    X, y = generate_normal_data(60, 3, class_count=3)
    model = train_model(model_name, convert_to_messages(X * 1e-9, y))
    assert is_distribution(model.predict_proba_one({0: distance, 1: -distance, 2: 0}))


def test_missing_feature_is_marginalized_out(model_name):
    X, y = generate_normal_data(60, 4)
    full_model, narrow_model = (
        train_model(model_name, convert_to_messages(X, y)),
        train_model(model_name, convert_to_messages(X[:, :2], y)),
    )
    x = {0: 0.5, 1: -1}
    for message in x, {**x, 2: None, 3: " "}, {**x, "never learned": 9}:
        assert compute_log_odds(full_model, message) == pytest.approx(compute_log_odds(narrow_model, x))
    assert compute_log_odds(full_model, {**x, 2: 0, 3: 0}) != pytest.approx(compute_log_odds(narrow_model, x), abs=0.01)


def test_missing_value_is_not_learned_as_zero(model_name):
    model = train_model(model_name, [({"x": 1, "y": 10}, 0), ({"x": 2}, 0), ({"x": 3, "y": 14}, 0)], shrinkage=0)
    assert model.means == {0: {"x": 2, "y": 12}}
    assert model.variances[0] == pytest.approx({"x": 2 / 3, "y": 4})


def test_unlearning_leaves_no_negative_variance(model_name):
    rng = np.random.default_rng(0)
    for _ in range(50):
        retained, transient = (
            rng.normal() * 10.0 ** rng.integers(-3, 9),
            rng.normal(size=5) * 10.0 ** rng.integers(-3, 9),
        )
        model = train_model(model_name, [({"x": x}, 0, 0.1) for x in (retained, *transient, retained)], shrinkage=0)
        for x in transient:
            model.unlearn_one({"x": x}, 0, 0.1)
        assert model.variances == {0: {"x": 0}}


@pytest.mark.parametrize("outlier", [1e12, -1e12 / 3, 9e15])
@pytest.mark.parametrize("weight", [1, 0.3])
def test_unlearning_an_outlier_restores_the_estimates(model_name, outlier, weight):
    messages = convert_to_messages(*generate_normal_data(100, 3))
    outlier_message = {0: outlier, 1: 0.3, 2: outlier / 7}, 0, weight
    model, fresh = (
        train_model(model_name, [*messages[:50], outlier_message, *messages[50:]]),
        train_model(model_name, messages),
    )
    model.unlearn_one(*outlier_message)
    assert model.variances[0] == pytest.approx(fresh.variances[0], rel=1e-12)
    assert compute_log_odds(model, messages[0][0]) == pytest.approx(compute_log_odds(fresh, messages[0][0]), rel=1e-10)


def test_unlearning_what_would_leave_a_negative_variance_is_rejected(model_name):
    model = train_model(model_name, convert_to_messages(*generate_normal_data(20, 2)))
    with pytest.raises(BadInput, match="cannot have learned"):
        model.unlearn_one({0: 100, 1: 0}, 0)


def test_text_value_error_suggests_binned(model_name):
    with pytest.raises(BadInput, match=r"'color' must be a number, got the text 'red'; use a model such as binned$"):
        train_model(model_name).learn_one({"color": "red"}, 0)
