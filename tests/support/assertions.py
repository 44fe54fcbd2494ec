"""Comparisons that tolerate rounding, and report the path of the first difference."""

import numpy as np

from streamnb.models.registry import deserialize_model
from streamnb.storage.serialization import deserialize, serialize

_MIN_PROBABILITY = 1e-300  # subnormal floats have too few significant digits to compare


def assert_close(actual, expected, path="value"):
    """Compare nested dicts, lists and arrays. The values under a key "probabilities" are compared as logarithms."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), f"{path}: keys {list(actual)} != {list(expected)}"
        for key in expected:
            compare = assert_probabilities_close if key == "probabilities" else assert_close
            compare(actual[key], expected[key], f"{path}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), f"{path}: length {len(actual)} != {len(expected)}"
        for index, (actual_item, expected_item) in enumerate(zip(actual, expected, strict=True)):
            assert_close(actual_item, expected_item, f"{path}[{index}]")
    elif np.asarray(expected).dtype.kind == "f":
        assert np.shape(actual) == np.shape(expected), f"{path}: shape {np.shape(actual)} != {np.shape(expected)}"
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-6, equal_nan=False, err_msg=path)
    else:
        assert np.array_equal(actual, expected) if isinstance(expected, np.ndarray) else actual == expected, (
            f"{path}: {actual!r} != {expected!r}"
        )


def assert_probabilities_close(actual, expected, path="probabilities"):
    """Compare in log space: most probabilities are closer to 0 or 1 than any absolute tolerance."""
    assert_close(_compute_logs(actual), _compute_logs(expected), f"log({path})")


def is_sum_of_rows(model, rows):
    """Whether unlearning the ledger rows would leave the model empty."""
    remainder = deserialize_model(deserialize(serialize(model.serialize_model())), "the model")
    for row in rows:
        if row.features is not None and row.update:
            remainder.apply_update(remainder.decode_features(row.features), row.update, -1)
    return not remainder.classes and all(len(part) == 0 for part in remainder.get_state().values())


def _compute_logs(probabilities):
    return {label: np.log(max(probability, _MIN_PROBABILITY)) for label, probability in probabilities.items()}
