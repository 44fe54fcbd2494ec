"""Each model gives the posterior of its counterpart in scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import naive_bayes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.preprocessing import OrdinalEncoder

from streamnb.models.categorical import DEFAULT_EDGES
from tests.unit.models.factories import convert_to_messages, generate_count_data, generate_normal_data, train_model

pytestmark = pytest.mark.parametrize("classes", [2, 4])


def assert_matches_posterior(model_name, params, X, y, expected):
    messages, batched = convert_to_messages(X, y), train_model(model_name, **params)
    batched.learn_many(X, y)
    incremental = train_model(model_name, messages, **params)
    assert_allclose([list(incremental.predict_proba_one(x).values()) for x, _ in messages], expected, rtol=1e-8)
    assert_allclose(batched.predict_proba_many(X), expected, rtol=1e-8)


@pytest.mark.parametrize("alpha", [1, 0.01])
@pytest.mark.parametrize(
    ("model_name", "reference"), [("bernoulli", naive_bayes.BernoulliNB), ("multinomial", naive_bayes.MultinomialNB)]
)
def test_word_models_match_scikit_learn(model_name, reference, alpha, classes):
    X, y = generate_count_data(200, 30, classes)
    X[:, 0] *= y == 1  # a word of one class only
    expected = reference(alpha=alpha).fit(X, y).predict_proba(X)
    assert_matches_posterior(model_name, {"alpha": alpha}, X, y, expected)
    model = train_model(model_name, alpha=alpha)
    model.learn_many(sparse.csr_array(X), y)
    assert_allclose(model.predict_proba_many(sparse.csc_matrix(X)), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("model_name", "reference"), [("bernoulli", naive_bayes.BernoulliNB), ("multinomial", naive_bayes.MultinomialNB)]
)
def test_fixed_dictionary_counts_unseen_words_and_ignores_others(model_name, reference, classes):
    X, y = generate_count_data(100, 12, classes)
    in_dictionary = np.hstack((X[:, 4:], np.zeros((len(X), 8))))
    expected = reference().fit(in_dictionary, y).predict_proba(in_dictionary)
    assert_matches_posterior(model_name, {"dictionary": range(4, 20)}, X, y, expected)


@pytest.mark.parametrize("alpha", [1, 0.01])
def test_categorical_matches_scikit_learn(alpha, classes):
    X, y = generate_count_data(200, 8, classes)
    codes = OrdinalEncoder().fit_transform(X)
    expected = naive_bayes.CategoricalNB(alpha=alpha).fit(codes, y).predict_proba(codes)
    assert_matches_posterior("categorical", {"alpha": alpha}, X, y, expected)


@pytest.mark.parametrize("edges", [None, [-1, 0, 0.5, 3]])
def test_binned_matches_scikit_learn(edges, classes):
    X, y = generate_normal_data(200, 8, classes)
    codes = OrdinalEncoder().fit_transform(np.digitize(X, edges or DEFAULT_EDGES))
    assert_matches_posterior(
        "binned", {"edges": edges}, X, y, naive_bayes.CategoricalNB().fit(codes, y).predict_proba(codes)
    )


@pytest.mark.parametrize(
    ("model_name", "reference"),
    [
        ("gaussian", naive_bayes.GaussianNB(var_smoothing=0)),
        ("gda", LinearDiscriminantAnalysis(solver="lsqr")),
        ("qda", QuadraticDiscriminantAnalysis(solver="eigen")),
    ],
)
def test_gaussian_models_without_shrinkage_match_scikit_learn(model_name, reference, classes):
    X, y = generate_normal_data(200, 8, classes)
    assert_matches_posterior(model_name, {"shrinkage": 0}, X, y, reference.fit(X, y).predict_proba(X))
