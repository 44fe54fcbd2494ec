"""A model's memory is bounded for any input."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from streamnb import BadInput, Engine
from streamnb.errors import ErrorCode
from streamnb.features.mail.words import WORD_BITS
from streamnb.models import generative
from streamnb.models.base import MAX_CLASSES
from streamnb.storage.serialization import serialize
from tests.unit.models.factories import GENERATIVE_MODELS, WORD_MODELS, parametrize_models, train_model


def create_unique_event(i, size=4):
    """An event whose feature names are unique to `i`."""
    return {"id": str(i), "features": {f"{i:05}.{j}": 1 + i % 3 for j in range(size)}, "label": i % 2}


def create_random_mail(i):
    letters = np.random.default_rng(i).integers(ord("a"), ord("z") + 1, (200, 9), np.uint8)
    letters[:, -1] = ord(" ")
    return {"body": letters.tobytes().decode(), "label": i % 2}


def count_rejections(engine, events):
    rejection_count = 0
    for event in events:
        try:
            engine.process(event)
        except BadInput as error:
            assert error.code is ErrorCode.FEATURE_LIMIT
            rejection_count += 1
    return rejection_count


@parametrize_models(GENERATIVE_MODELS)
def test_classes_are_limited(model_name):
    model = train_model(model_name, [({"x": 1}, label) for label in range(MAX_CLASSES)])
    with pytest.raises(BadInput, match=f"limit of {MAX_CLASSES}"):
        model.learn_one({"x": 1}, "one more")
    with pytest.raises(BadInput, match=f"limit of {MAX_CLASSES}"):
        model.merge(train_model(model_name, [({"x": 1}, "one more")]))
    assert len(model.classes) == MAX_CLASSES


@parametrize_models(["gda", "qda"])
def test_gda_feature_limit_error_suggests_gaussian(model_name):
    model = train_model(model_name)
    with pytest.raises(BadInput, match=r"1,025 features would exceed the limit of 1,024; .*GaussianNB"):
        model.learn_one(dict.fromkeys(range(1025), 1), 0)
    with pytest.raises(BadInput, match="limit of 256 for 128 classes"):
        model.learn_many(np.ones((128, 257)), range(128))
    assert model.classes == []


@parametrize_models(["gaussian", "gda", "categorical", "binned"])
def test_wide_sparse_matrix_is_rejected_before_densification(model_name):
    with pytest.raises(BadInput, match="would exceed the limit"):
        train_model(model_name).learn_many(sparse.csr_array((10**5, 10**9)), np.zeros(10**5))


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("limit", ["max_features", "max_sums", "characters"])
def test_full_model_rejects_new_names_and_learns_known_names(model_name, limit, monkeypatch):
    model = train_model(model_name)
    if limit == "characters":
        monkeypatch.setattr(generative, "MAX_CHARACTERS", 200)
    else:
        monkeypatch.setattr(type(model), "_limits", model._limits._replace(**{limit: 50}))
    engine = Engine(model)
    assert 0 < count_rejections(engine, map(create_unique_event, range(30))) < 30
    full = serialize(model.serialize_model())
    assert count_rejections(engine, map(create_unique_event, range(30, 60))) == 30
    assert serialize(model.serialize_model()) == full
    assert count_rejections(engine, [{**create_unique_event(0), "id": "again"}]) == 0
    for message_id in "0", "again":
        engine.process({"id": message_id, "forget": True})
    assert count_rejections(engine, [create_unique_event(61)]) == 0


@parametrize_models(GENERATIVE_MODELS)
def test_window_bounds_memory_for_unique_features(model_name):
    engine, sizes = Engine(train_model(model_name), window=5), []
    for i in range(90):
        engine.process(create_unique_event(i))
        sizes.append(len(pickle.dumps(engine.model)))
    assert max(sizes[60:]) <= 1.05 * max(sizes[:30])


@parametrize_models(GENERATIVE_MODELS)
def test_predicting_retains_no_memory(model_name):
    engine, sizes = Engine(train_model(model_name)), []
    for i in range(40):
        engine.process(create_unique_event(i) | ({"label": None} if i > 3 else {}))
        sizes.append(len(pickle.dumps(engine.model)))
    assert max(sizes[20:]) <= max(sizes[:20])


@parametrize_models(WORD_MODELS)
def test_word_hashes_of_mail_fit_the_limits(model_name):
    engine = Engine(train_model(model_name))
    assert count_rejections(engine, map(create_random_mail, range(50))) == 0
    names = engine.model.get_state()["names"]
    assert len(names) > 9000
    assert max(names) < 2**WORD_BITS
    engine.model._limits.check_feature_count(2**WORD_BITS, class_count=16)
