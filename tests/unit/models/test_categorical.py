"""CategoricalNB and BinnedNB."""

import numpy as np
import pytest

from streamnb import BadInput, BinnedNB, load
from streamnb.models.categorical import DEFAULT_EDGES
from tests.unit.models.factories import compute_log_odds, parametrize_models, train_model

FRUIT = [({"color": "red", "size": 1}, 0), ({"color": "green"}, 0), ({"color": "yellow", "size": 2}, 1)]


def test_category_is_smoothed_over_its_values_and_the_messages_that_have_the_feature():
    model, prior = train_model("categorical", FRUIT), 1 / 2
    assert compute_log_odds(model, {"color": "red"}) == pytest.approx(np.log(prior * (1 / 4) / (2 / 5)))
    assert compute_log_odds(model, {"size": 1}) == pytest.approx(np.log(prior * (1 / 3) / (2 / 3)))


@parametrize_models(["categorical", "binned"])
@pytest.mark.parametrize("x", [{"color": "blue"}, {"color": " "}, {"size": None}, {"size": 900}, {"shape": "round"}])
def test_missing_or_unknown_value_is_ignored(model_name, x):
    model = train_model(model_name, FRUIT)
    assert model.predict_proba_one(x) == pytest.approx(model.priors)


def test_unlearned_value_is_excluded_from_smoothing():
    model = train_model("categorical", [*FRUIT, ({"color": "blue", "shape": "long"}, 1)])
    model.unlearn_one({"color": "blue", "shape": "long"}, 1)
    assert model.get_summary()["values by feature"] == {"color": 3, "size": 2}


@pytest.mark.parametrize(
    ("edges", "value", "expected_name"),
    [
        (None, 0, "x=0"),
        (None, -0.0, "x=0"),
        (None, 4, "4 <= x < 8"),
        (None, -0.3, "-0.5 <= x < -0.25"),
        ([0, 10], 10, "10 <= x < inf"),
        ([0, 10], -1, "-inf <= x < 0"),
        ({"x": [1, 5]}, 3, "1 <= x < 5"),
        ({"other": [1, 5]}, 3, "2 <= x < 4"),
        (None, "red", "x=red"),
    ],
)
def test_bin_includes_its_lower_edge(edges, value, expected_name):
    model = train_model("binned", [({"x": value}, 0), ({"x": "other"}, 1)], edges=edges)
    assert [evidence["feature"] for evidence in model.explain_one({"x": value})] == [expected_name]


def test_default_edges_ascend():
    assert (np.diff(DEFAULT_EDGES) > 0).all()


@pytest.mark.parametrize("edges", [[], [2, 1], [1, 1], [0, np.nan], "123", {"x": 3}])
def test_edges_must_be_ascending_numbers(edges):
    with pytest.raises(BadInput, match="edge"):
        BinnedNB(edges=edges)


def test_edges_for_numbered_columns_survive_saving(tmp_path):
    train_model("binned", [({0: 1.5}, 0), ({0: 1.7}, 1)], edges={0: [1.6], "x": [1]}).save(tmp_path / "model")
    assert load(tmp_path / "model").predict_one({0: 1.9}) == 1
