"""The solvers. A GDA with many features solves iteratively, and must agree with a copy, which solves directly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamnb import GDA
from streamnb.models import linalg
from streamnb.models.linalg import compute_cholesky_factor, solve_cholesky
from tests.unit.models.factories import convert_to_messages, generate_normal_data

WIDTH = linalg.MIN_ITERATIVE_FEATURES + 50


@pytest.mark.parametrize("width", [0, 1, 2, 9])
@pytest.mark.parametrize("vectors", [0, 1, 3])
def test_solve_cholesky_inverts_the_product(width, vectors):
    rng = np.random.default_rng(0)
    X, solutions = rng.normal(size=(20, width)), rng.normal(size=(vectors, width))
    assert_allclose(solve_cholesky(compute_cholesky_factor(np.tril(X.T @ X)), solutions @ X.T @ X), solutions)


def test_cholesky_factor_of_an_indefinite_matrix_adds_a_ridge():
    factor = np.tril(compute_cholesky_factor(np.array([[1.0, 0], [1.5, 1]])))
    assert (factor @ factor.T)[1, 0] == pytest.approx(1.5)


def create_trained_gda(learned_count, width=WIDTH, classes=2):
    """A model, and messages that it has not learned. The labels are shuffled, so that no probability is near 1."""
    X, y = generate_normal_data(learned_count + 40, width, classes)
    X, y, model = X * np.logspace(-6, 6, width), np.random.default_rng(1).permutation(y), GDA()
    model.learn_many(X[:learned_count], y[:learned_count])
    return model, convert_to_messages(X[learned_count:], y[learned_count:])


def assert_predicts_as_a_copy(model, x):
    copy = GDA()
    copy.set_state(model.get_state())
    assert model.predict_proba_one(x) == pytest.approx(copy.predict_proba_one(x), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(
    ("learned_count", "width", "classes"),
    [(30, WIDTH, 2), (1000, WIDTH, 2), (600, 2 * linalg.MIN_ITERATIVE_FEATURES, 3)],
)
def test_iterative_solution_equals_direct_solution_while_learning(learned_count, width, classes):
    model, messages = create_trained_gda(learned_count, width, classes)
    for x, label in messages[:4]:
        assert_predicts_as_a_copy(model, x)
        model.learn_one(x, label)


def test_iterative_solution_equals_direct_solution_after_any_change():
    model, ((x, _), (other, _), *_) = create_trained_gda(1000)
    outlier_message = {**other, 0: 1e12}
    changes = [
        lambda: model.learn_one(outlier_message, 0),
        lambda: (model.unlearn_one(outlier_message, 0), model.learn_one(other, 0)),  # the class's weight is unchanged
        lambda: model.unlearn_one(other, 0),
        lambda: x.pop(7),
        lambda: model.learn_one(x, 1, 0.1),
        lambda: model.learn_one({**x, "new": 1}, 1),
        lambda: model.merge(model),
    ]
    for change in changes:
        model.predict_proba_one(x)
        change()
        assert_predicts_as_a_copy(model, x)


def test_iterative_solver_reuses_its_factorization(monkeypatch):
    model, messages = create_trained_gda(1000)
    factorized = []
    monkeypatch.setattr(
        linalg, "compute_cholesky_factor", lambda matrix: factorized.append(matrix) or compute_cholesky_factor(matrix)
    )
    for x, label in messages:
        model.predict_proba_one(x)
        model.learn_one(x, label)
    assert 1 <= len(factorized) <= 2
