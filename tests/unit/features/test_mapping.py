"""The generative models' extractors."""

import pickle
from dataclasses import FrozenInstanceError

import msgspec
import pytest

from streamnb.errors import BadInput, ErrorCode
from streamnb.events import Event
from streamnb.features.mapping import MAX_EVENT_FEATURES, MAX_NAME_LENGTH
from streamnb.models.registry import create_model

MODEL_NAMES = ["bernoulli", "multinomial", "categorical", "binned", "gaussian", "gda", "qda"]
WORD_MODELS, CATEGORICAL_MODELS, GDA_MODELS = MODEL_NAMES[:2], MODEL_NAMES[2:4], MODEL_NAMES[5:]


def get_extractor(model_name, **params):
    return create_model(model_name, params).extractor


def create_features(count):
    return dict.fromkeys(map(str, range(count)), 1.0)


def get_error_code(model_name, features):
    try:
        get_extractor(model_name).extract_features(Event(features=features))
    except BadInput as error:
        return error.code
    return None


def test_models_with_the_same_features_and_checks_have_equal_extractors():
    groups = {}
    for model_name in MODEL_NAMES:
        groups.setdefault(get_extractor(model_name), []).append(model_name)
    assert list(groups.values()) == [WORD_MODELS, ["categorical"], ["binned"], ["gaussian"], GDA_MODELS]
    assert get_extractor("bernoulli", alpha=2, dictionary=["a"]) == get_extractor("multinomial")


@pytest.mark.parametrize("model_name", MODEL_NAMES)
class TestEveryExtractor:
    def test_extractor_is_a_frozen_value_without_a_model(self, model_name):
        extractor = get_extractor(model_name)
        assert b"streamnb.models" not in pickle.dumps(extractor)
        assert pickle.loads(pickle.dumps(extractor)) == extractor
        with pytest.raises(FrozenInstanceError):
            extractor.max_features = 1

    def test_missing_values_are_dropped(self, model_name):
        event = Event(body="ignored", features={"a": 0.0, "b": None, "c": " ", "d": True})
        assert msgspec.msgpack.decode(get_extractor(model_name).extract_features(event)) == {"a": 0, "d": True}

    @pytest.mark.parametrize("value", [float("nan"), float("inf"), -float("inf"), 9.1e15])
    def test_value_out_of_range_is_rejected(self, model_name, value):
        assert get_error_code(model_name, {"a": value, "b": "text"}) is ErrorCode.INVALID_FEATURE

    def test_negative_value_is_rejected_only_as_a_count(self, model_name):
        expected = ErrorCode.INVALID_FEATURE if model_name in WORD_MODELS else None
        assert get_error_code(model_name, {"a": -1.0}) is expected

    def test_text_is_accepted_only_as_a_category(self, model_name):
        expected = None if model_name in CATEGORICAL_MODELS else ErrorCode.UNSUPPORTED_INPUT
        assert get_error_code(model_name, {"a": "1"}) is expected

    def test_name_and_category_lengths_are_limited(self, model_name):
        longest = "a" * MAX_NAME_LENGTH
        assert get_error_code(model_name, {longest: 1.0, longest + "a": None}) is None
        assert get_error_code(model_name, {longest + "a": 1.0}) is ErrorCode.INVALID_FEATURE
        assert get_error_code(model_name, {"a": longest + "a"}) is ErrorCode.INVALID_FEATURE

    def test_feature_count_is_limited(self, model_name):
        features = create_features(1024 if model_name in GDA_MODELS else MAX_EVENT_FEATURES)
        assert get_error_code(model_name, {**features, "extra": None}) is None
        assert get_error_code(model_name, {**features, "extra": 1.0}) is ErrorCode.FEATURE_LIMIT


def test_gda_feature_limit_error_suggests_gaussian():
    with pytest.raises(BadInput, match=r"1,025 features would exceed the limit of 1,024 .*GaussianNB"):
        get_extractor("gda").extract_features(Event(features=create_features(1025)))


@pytest.mark.parametrize(("model_name", "expected"), [("categorical", 0.3), ("binned", 1 / 3), ("gaussian", 1 / 3)])
def test_only_categorical_rounds_the_features_of_mail(model_name, expected):
    features = msgspec.msgpack.decode(get_extractor(model_name).extract_features(Event(body="Abc")))
    assert features["body_capitals"] == expected
