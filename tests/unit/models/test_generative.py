"""The behavior that all generative models share, in river's API."""

import numpy as np
import pytest
from river import naive_bayes

from streamnb import BadInput, load
from streamnb.storage.serialization import CorruptStateError, serialize
from tests.unit.models.factories import (
    GAUSSIAN_MODELS,
    GENERATIVE_MODELS,
    convert_to_messages,
    generate_count_data,
    is_distribution,
    parametrize_models,
    train_model,
)

pytestmark = parametrize_models(GENERATIVE_MODELS)
MESSAGES = convert_to_messages(*generate_count_data(40, 4))
X = MESSAGES[0][0]


def test_untrained_model_predicts_nothing(model_name):
    model = train_model(model_name)
    assert (model.predict_proba_one(X), model.predict_one(X), model.explain_one(X)) == ({}, None, [])
    assert model.get_summary()["priors"] == {}


def test_single_class_has_probability_1(model_name):
    assert train_model(model_name, [(X, "ham")]).predict_proba_one({0: 50, 9: 1}) == {"ham": 1}


def test_messages_without_features_give_the_priors(model_name):
    model = train_model(model_name, [({}, "ham", 3), ({}, "spam")])
    assert model.predict_proba_one(X) == {"ham": 0.75, "spam": 0.25}
    assert model.explain_one(X) == []


def test_class_can_be_added_after_predictions(model_name):
    late = [({0: 40 + i % 2, "new": 9 + i % 2}, "late") for i in range(10)]
    model = train_model(model_name, MESSAGES)
    model.predict_proba_one(X)
    for message in late:
        model.learn_one(*message)
        assert is_distribution(model.predict_proba_one(X))
    assert (model.predict_one(late[0][0]), model.predict_one(X)) == (
        "late",
        train_model(model_name, MESSAGES).predict_one(X),
    )


def test_unlearned_class_is_removed(model_name):
    model = train_model(model_name, [*MESSAGES, ({"own": 1}, 2, 0.1), ({"own": 1}, 2, 0.2)])
    model.unlearn_one({"own": 1}, 2, 0.3)
    assert model.classes == [0, 1]
    assert model.predict_proba_one(X) == pytest.approx(train_model(model_name, MESSAGES).predict_proba_one(X))
    assert len(model.get_state()["names"]) == len(train_model(model_name, MESSAGES).get_state()["names"])


@pytest.mark.parametrize(
    ("method", "arguments", "pattern"),
    [
        *(
            (method, ({"new": 1, 0: invalid}, 0), "the feature 0 must be")
            for method in ("learn_one", "unlearn_one")
            for invalid in (np.nan, np.inf, -np.inf, 1e16, 10**400, [1], 1j)
        ),
        ("predict_proba_one", ({0: np.nan},), "the feature 0 must be .* got nan"),
        ("learn_one", ([1, 2], 0), "x must be a dict"),
        *(("learn_one", ({"new": 1}, invalid), "a label must be") for invalid in (None, np.nan, [0])),
        *(("learn_one", ({"new": 1}, 0, invalid), "the weight w must be") for invalid in (-1, np.nan, np.inf, "1")),
        ("unlearn_one", (X, "never seen"), "cannot have learned"),
        ("unlearn_one", ({**X, "never seen": 1}, 0), "cannot have learned"),
        ("unlearn_one", (X, 0, 1000), "cannot have learned"),
        ("learn_many", (np.array([[1, 1], [1, np.inf]]), [0, "new"]), "row 1: the feature 1 must be .* got inf"),
        ("learn_many", (np.array([[1, 1], [np.nan, 1]]), [0, "new"]), "row 1: the feature 0 must be .* got nan"),
        ("learn_many", (np.ones((2, 9)), [0, None]), "a label must be"),
        ("learn_many", (np.ones((2, 9)), [0]), "2 rows of X, got 1"),
        ("learn_many", (np.ones((2, 9)), [[0], [1]]), "y must be a flat sequence"),
        ("learn_many", (np.ones(2), [0, 1]), "X must be a matrix"),
        ("merge", (naive_bayes.GaussianNB(),), "other must be a streamnb"),
    ],
)
def test_invalid_input_is_rejected_and_changes_nothing(model_name, method, arguments, pattern):
    model = train_model(model_name, MESSAGES)
    before = serialize(model.serialize_model())
    with pytest.raises(BadInput, match=pattern):
        getattr(model, method)(*arguments)
    assert serialize(model.serialize_model()) == before


@pytest.mark.parametrize("value", [-1, np.nan, "1", True, None])
def test_invalid_parameter_is_named_in_the_error(model_name, value):
    name = "shrinkage" if model_name in GAUSSIAN_MODELS else "alpha"
    with pytest.raises(BadInput, match=f"{name} must be"):
        train_model(model_name, **{name: value})


def test_model_with_other_settings_is_not_merged(model_name):
    name = "shrinkage" if model_name in GAUSSIAN_MODELS else "alpha"
    with pytest.raises(BadInput, match=f"{name}=2"):
        train_model(model_name).merge(train_model(model_name, **{name: 2}))


def test_evidence_is_the_change_in_log_odds(model_name):
    """The baseline is a message without features: the priors and, for Bernoulli, the absence of all words."""
    model = train_model(model_name, MESSAGES)
    probabilities, baseline = model.predict_proba_one(X), model.predict_proba_one({})
    runner_up, best = sorted(probabilities, key=probabilities.get)
    weights = [evidence["weight"] for evidence in model.explain_one(X)]
    assert sum(weights) == pytest.approx(
        np.log(probabilities[best] / probabilities[runner_up]) - np.log(baseline[best] / baseline[runner_up])
    )
    assert weights == sorted(weights, key=abs, reverse=True)


def test_labels_and_names_of_any_type_survive_saving(model_name, tmp_path):
    labels = [np.True_, np.int64(7), "ham", ("a", 1)]
    messages = [({("pair", i): 1, np.int64(9): i + 1, np.str_("x"): 2}, label) for i, label in enumerate(labels)]
    model = train_model(model_name, messages)
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").predict_proba_one(messages[0][0]) == model.predict_proba_one(messages[0][0])
    assert set(model.classes) == {True, 7, "ham", ("a", 1)}


@pytest.mark.parametrize(
    "corrupt_state",
    [
        pytest.param(lambda state: {**state, "names": state["names"][1:]}, id="wrong shape"),
        pytest.param(lambda state: {**state, "names": None}, id="wrong type"),
        pytest.param(lambda state: {"names": state["names"]}, id="missing key"),
        pytest.param(lambda state: {**state, "classes": [[0]]}, id="short entry"),
        pytest.param(lambda state: {**state, "classes": [[0, {}]]}, id="missing array"),
    ],
)
def test_corrupt_state_is_rejected(model_name, corrupt_state):
    state = train_model(model_name, MESSAGES).get_state()
    with pytest.raises(CorruptStateError):
        train_model(model_name).set_state(corrupt_state(state))


def test_mutating_x_between_predict_and_learn_is_safe(model_name):
    model, x = train_model(model_name, MESSAGES), dict(X)
    model.predict_proba_one(x)
    x["new"] = x.pop(0) + 1
    model.learn_one(x, 1)
    assert serialize(model.get_state()) == serialize(train_model(model_name, [*MESSAGES, (x, 1)]).get_state())
