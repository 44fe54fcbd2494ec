"""Arrays, sparse matrices and data frames are equivalent to their rows as dicts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from streamnb import BadInput
from tests.unit.models.factories import (
    GENERATIVE_MODELS,
    WORD_MODELS,
    convert_to_messages,
    generate_count_data,
    parametrize_models,
    train_model,
)

X, Y = generate_count_data(30, 5, class_count=3)
CONTAINERS = {
    "lists": np.ndarray.tolist,
    "integers": lambda X: X.astype(np.int8),
    "float32": np.float32,
    "fortran": np.asfortranarray,
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "csr": sparse.csr_array,
    "coo": sparse.coo_matrix,
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
}


def assert_batch_equals_loop(model_name, batch, messages):
    model, loop = train_model(model_name), train_model(model_name, messages)
    model.learn_many(batch, [label for _, label in messages])
    assert_allclose(model.predict_proba_many(batch), [list(loop.predict_proba_one(x).values()) for x, _ in messages])
    assert list(model.predict_many(batch)) == [loop.predict_one(x) for x, _ in messages]


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_type_gives_equal_predictions(model_name, container):
    assert_batch_equals_loop(model_name, CONTAINERS[container](X), convert_to_messages(X, Y))


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("dtype", [float, "Float64", object])
def test_null_in_a_frame_is_a_missing_value(model_name, dtype):
    with_missing = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    with_missing[0] = np.nan
    messages = [({j: v for j, v in x.items() if not np.isnan(v)}, y) for x, y in convert_to_messages(with_missing, Y)]
    assert_batch_equals_loop(model_name, pd.DataFrame(with_missing).astype(dtype), messages)


@parametrize_models(["categorical", "binned"])
def test_frame_may_mix_text_and_numbers(model_name):
    rows = [{"color": "red", "size": 1}, {"color": None, "size": 9}, {"color": "green", "size": None}]
    assert_batch_equals_loop(model_name, pd.DataFrame(rows), list(zip(rows, "abc", strict=True)))


def test_category_hash_table_grows_past_its_initial_capacity():
    many = np.arange(12_000.0).reshape(-1, 40) % 7001
    assert_batch_equals_loop("categorical", many, convert_to_messages(many, np.arange(len(many)) // 170))


@parametrize_models(WORD_MODELS)
def test_wide_sparse_matrix_is_not_densified(model_name):
    wide = sparse.csr_array(([1.0, 2], [5, 2**40], [0, 1, 2]), shape=(2, 2**41))
    assert_batch_equals_loop(model_name, wide, [({5: 1}, 0), ({2**40: 2}, 1)])


@parametrize_models(WORD_MODELS)
@pytest.mark.parametrize("column", [-1, 5])
def test_sparse_matrix_with_a_column_out_of_range_is_rejected(model_name, column):
    corrupt = sparse.csr_array(X)
    corrupt.indices[0] = column
    with pytest.raises(ValueError, match="indices"):
        train_model(model_name).learn_many(corrupt, Y)


@parametrize_models(GENERATIVE_MODELS)
def test_predict_proba_many_returns_a_frame_with_the_same_index(model_name):
    frame, model = pd.DataFrame(X, index=range(100, 130), columns=list("abcde")), train_model(model_name)
    assert model.predict_proba_many(frame).shape == (30, 0)
    model.learn_many(frame, pd.Series(Y).map({0: "ham", 1: "spam", 2: "news"}))
    probabilities = model.predict_proba_many(frame[list("edcba")])
    assert (list(probabilities.columns), list(probabilities.index)) == (["ham", "news", "spam"], list(frame.index))
    assert_allclose(probabilities, model.predict_proba_many(frame))


@parametrize_models(GENERATIVE_MODELS)
def test_duplicate_column_names_are_rejected(model_name):
    with pytest.raises(BadInput, match="same name"):
        train_model(model_name).learn_many(pd.DataFrame(X, columns=list("abcda")), Y)


@parametrize_models(GENERATIVE_MODELS)
@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_of_small_batches_equals_the_loop(model_name, seed):
    """No rows, no columns, and more or fewer columns than before. Bounds are checked in every kernel."""
    rng, model, loop = np.random.default_rng(seed), train_model(model_name), train_model(model_name)
    for _ in range(40):
        rows, width = rng.choice([0, 1, 2, 5]), rng.choice([0, 1, 2, 3, 9])
        batch, labels = rng.poisson(rng.choice([0, 0.3, 3]), (rows, width)) * 1.0, rng.integers(3, size=rows)
        container, messages = rng.choice([np.array, sparse.csr_array, pd.DataFrame]), convert_to_messages(batch, labels)
        expected = np.reshape(
            [list(loop.predict_proba_one(x).values()) for x, _ in messages], (rows, len(loop.classes))
        )
        assert_allclose(model.predict_proba_many(container(batch)), expected, rtol=1e-7)
        model.learn_many(container(batch), labels)
        for x, label in messages:
            loop.learn_one(x, label)
            assert np.isfinite([evidence["weight"] for evidence in loop.explain_one(x)]).all()
        for message in messages if rng.random() < 0.5 else ():
            model.unlearn_one(*message)
            loop.unlearn_one(*message)
