"""Validation of feature values, shared by the extractors and the models' Python API."""

import struct
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import BadInput, ErrorCode
from streamnb.jit import kernel

MAX_MAGNITUDE = 9e15  # below 2**53, so integers are exact and subtracting a value restores the sum of the others
_NUMBER_TYPES = frozenset({float, int, bool})


def drop_missing_values(x: Mapping[Any, Any]) -> tuple[Mapping[Any, Any], dict[Any, str]]:
    """`x` without the values that are None or blank strings, and those of its other items that are strings."""
    if not isinstance(x, Mapping):
        raise BadInput(f"x must be a dict from feature name to value, got {type(x).__name__}")
    if _NUMBER_TYPES.issuperset(map(type, x.values())):  # the common case, without a loop in Python
        return x, {}
    x = {name: value for name, value in x.items() if (value.strip() if isinstance(value, str) else value is not None)}
    return x, {name: value for name, value in x.items() if isinstance(value, str)}


def convert_numeric_features(
    x: Mapping[Any, Any], min_value: float = -MAX_MAGNITUDE
) -> tuple[list[Any], NDArray[np.float64]]:
    """The names of the features that are not missing, and their validated values with the shape (1, features)."""
    try:  # np.fromiter would parse "1". struct rejects it, and is 1.7 to 2.5 times as fast as np.array on 500 values.
        values = np.empty((1, len(x)))
        struct.pack_into(f"{len(x)}d", values, 0, *x.values())  # type: ignore[arg-type]
        if not count_out_of_range(values, min_value):
            return list(x), values
    except (AttributeError, TypeError, struct.error):
        pass
    x, _ = drop_missing_values(x)
    return list(x), np.array([[check_feature_value(name, value, min_value) for name, value in x.items()]])


def check_feature_value(name: Any, value: Any, min_value: float = -MAX_MAGNITUDE) -> float:
    if isinstance(value, str):
        message = f"the feature {name!r:.80} must be a number, got the text {value!r:.40}; use a model such as binned"
        raise BadInput(message, ErrorCode.UNSUPPORTED_INPUT)
    return check_number(f"the feature {name!r:.80}", value, min_value, ErrorCode.INVALID_FEATURE)


def check_number(name: str, value: Any, min_value: float, code: ErrorCode = ErrorCode.INVALID_ARGUMENT) -> float:
    """`value` as a float in [min_value, MAX_MAGNITUDE]."""
    try:
        number: float = array("d", [value])[0]  # unlike float(), it does not parse strings
    except (TypeError, ValueError, OverflowError):
        number = np.nan
    if not min_value <= number <= MAX_MAGNITUDE:
        expected = f"a number in [{min_value:g}, {MAX_MAGNITUDE:g}]"
        raise BadInput(f"{name} must be {expected}, got {convert_numpy_scalar(value)!r:.40}", code)
    return number


def convert_numpy_scalar(value: Any) -> Any:
    """The Python equivalent of a numpy scalar. Any other value is returned unchanged."""
    return value.item() if isinstance(value, np.generic) else value


@kernel
def count_out_of_range(values: NDArray[np.float64], min_value: float) -> int:
    """The number of values that are NaN or outside [min_value, MAX_MAGNITUDE]."""
    flat, count = values.ravel(), 0
    for i in range(len(flat)):
        count += not ((min_value <= flat[i]) & (flat[i] <= MAX_MAGNITUDE))
    return count
