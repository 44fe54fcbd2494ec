"""BernoulliNB and MultinomialNB."""

import numpy as np
import pytest
from scipy import sparse

from streamnb import BadInput, load
from tests.unit.models.factories import WORD_MODELS, compute_log_odds, is_distribution, parametrize_models, train_model

MAILS = [({"cheap": 2, "pills": 1}, "spam"), ({"lunch": 1, "today": 1}, "ham"), ({"today": 3}, "ham")]


@parametrize_models(WORD_MODELS)
def test_unknown_word_and_a_count_of_zero_are_ignored(model_name):
    model = train_model(model_name, [*MAILS, ({"cheap": 1, "never": 0}, "spam")])
    assert model.get_summary()["dictionary size"] == 4
    assert compute_log_odds(model, {"cheap": 1, "unknown": 5, "pills": 0, "today": None}) == compute_log_odds(
        model, {"cheap": 1}
    )


@parametrize_models(WORD_MODELS)
def test_unlearned_word_is_removed_from_the_dictionary(model_name):
    model = train_model(model_name, [*MAILS, ({"lottery": 1, "cheap": 1}, "spam")])
    model.unlearn_one({"lottery": 1, "cheap": 1}, "spam")
    assert model.get_summary() == train_model(model_name, MAILS).get_summary()
    assert compute_log_odds(model, {"lottery": 1}) == compute_log_odds(model, {})


@parametrize_models(WORD_MODELS)
def test_very_long_message_does_not_underflow(model_name):
    words = dict.fromkeys(range(20_000), 1)
    model = train_model(model_name, [(words, "spam"), ({"hello": 1}, "ham")])
    assert is_distribution(model.predict_proba_one(words))


@parametrize_models(WORD_MODELS)
def test_negative_count_is_rejected(model_name):
    with pytest.raises(BadInput, match=r"'cheap' must be a number in \[0, 9e\+15\], got -1"):
        train_model(model_name).learn_one({"cheap": -1}, "spam")
    with pytest.raises(BadInput, match=r"row 1: the feature 0 must be .* got -1"):
        train_model(model_name).learn_many(sparse.csr_array([[1, 1], [-1, 0]]), [0, 1])


@parametrize_models(WORD_MODELS)
@pytest.mark.parametrize("dictionary", ["cheap", [], [1.5], 7])
def test_dictionary_must_be_a_list_of_words(model_name, dictionary):
    with pytest.raises(BadInput, match="dictionary must be a list of words"):
        train_model(model_name, dictionary=dictionary)


@parametrize_models(WORD_MODELS)
def test_dictionary_of_word_pairs_survives_saving(model_name, tmp_path):
    train_model(model_name, dictionary=[("cheap", "pills"), "lunch"]).save(tmp_path / "model")
    assert set(load(tmp_path / "model").dictionary) == {("cheap", "pills"), "lunch"}


@parametrize_models(WORD_MODELS)
def test_word_of_another_class_cannot_be_unlearned(model_name):
    with pytest.raises(BadInput, match="cannot have learned"):
        train_model(model_name, MAILS).unlearn_one({"cheap": 1}, "ham")


def test_bernoulli_counts_an_absent_word_as_evidence():
    absent = {"ham": (3 / 4) ** 2 * (2 / 4) * (1 / 4), "spam": (1 / 3) ** 2 * (2 / 3) ** 2}
    assert compute_log_odds(train_model("bernoulli", MAILS), {}) == pytest.approx(
        np.log(absent["spam"] / (2 * absent["ham"]))
    )


def test_bernoulli_rejects_unlearning_that_leaves_a_count_above_the_class_weight():
    with pytest.raises(BadInput, match="cannot have learned"):
        train_model("bernoulli", MAILS).unlearn_one({"lunch": 1}, "ham")


def test_bernoulli_counts_a_duplicate_sparse_entry_once():
    repeated = sparse.csr_array(([1.0, 1, 1], [0, 0, 1], [0, 2, 3]), shape=(2, 2))
    model = train_model("bernoulli")
    model.learn_many(repeated, [0, 1])
    assert model.get_summary()["words counted"] == {0: 1, 1: 1}
