import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from streamnb import GDA, BadInput
from tests.unit.models.factories import (
    compute_log_odds,
    convert_to_messages,
    generate_normal_data,
    parametrize_models,
    train_model,
)


def test_shared_covariance_is_pooled_and_divided_by_n():
    X, y = generate_normal_data(50, 4)
    centered = X - np.array([X[y == c].mean(axis=0) for c in (0, 1)])[y]
    model = train_model("gda", convert_to_messages(X, y), shrinkage=0)
    assert model.priors == pytest.approx({0: 1 - y.mean(), 1: y.mean()})
    assert_allclose(list(model.covariances.values()), [centered.T @ centered / 50] * 2)


def test_class_covariance_is_divided_by_its_own_count():
    X, y = generate_normal_data(50, 4)
    covariances = train_model("qda", convert_to_messages(X, y), shrinkage=0).covariances
    assert_allclose(list(covariances.values()), [np.cov(X[y == c].T, bias=True) for c in (0, 1)])


def test_shrinkage_adds_uncorrelated_messages_of_the_pooled_variance():
    X, y = generate_normal_data(50, 4)
    pooled_variances = np.diag(np.diag(train_model("gda", convert_to_messages(X, y), shrinkage=0).covariances[0]))
    n, covariance = (y == 1).sum(), np.cov(X[y == 1].T, bias=True)
    shrunk = train_model("qda", convert_to_messages(X, y), shrinkage=5).covariances[1]
    assert_allclose(shrunk, (n * covariance + 5 * pooled_variances) / (n + 5))


def test_logistic_form_is_the_posterior():
    X, y = generate_normal_data(50, 4)
    model = train_model("gda", convert_to_messages(X, y))
    weights, intercept = model.logistic_form()
    assert_allclose(expit(X @ [weights[j] for j in range(4)] + intercept), model.predict_proba_many(X)[:, 1])


@pytest.mark.parametrize(("model_name", "classes"), [("qda", 2), ("gda", 1), ("gda", 3)])
def test_other_posteriors_have_no_logistic_form(model_name, classes):
    with pytest.raises(BadInput, match="requires 2 classes"):
        train_model(model_name, convert_to_messages(*generate_normal_data(20, 2, classes))).logistic_form()


@parametrize_models(["gda", "qda"])
def test_unlearning_that_leaves_an_indefinite_scatter_matrix_is_rejected(model_name):
    model = train_model(model_name, [({"x": x, "y": x}, 0) for x in range(-5, 6)])
    with pytest.raises(BadInput, match="cannot have learned"):
        model.unlearn_one({"x": 1, "y": -1}, 0)


@parametrize_models(["gda", "qda"])
def test_duplicate_column_is_not_counted_twice(model_name):
    """Per-class covariances do favor the larger class, whose correlation is shrunk less."""
    X, y = generate_normal_data(5000, 3, class_count=4)
    y = (y > 0).astype(int)
    original, duplicated = (train_model(model_name, convert_to_messages(data, y)) for data in (X, X[:, [0, 1, 2, 2]]))
    shift = np.log(y.mean() / (1 - y.mean())) / 2 if model_name == "qda" else 0
    x = {0: 1, 1: -1, 2: 2}
    assert compute_log_odds(duplicated, {**x, 3: 2}) == pytest.approx(compute_log_odds(original, x) + shift, abs=0.01)


def test_unknown_covariance_is_rejected():
    with pytest.raises(BadInput, match='"shared" or "per_class"'):
        GDA(covariance="diagonal")
