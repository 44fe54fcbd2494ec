"""Validation and conversion of the generative models' arguments: parameters, labels, weights, matrices and frames."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from streamnb.errors import BadInput
from streamnb.features.values import (
    MAX_MAGNITUDE,
    check_feature_value,
    check_number,
    convert_numeric_features,
    convert_numpy_scalar,
    count_out_of_range,
)
from streamnb.statistics.base import CsrBatch, DenseBatch, FeatureNames
from streamnb.statistics.compensated import IndexArray

_MAX_ARRAY_INDEXED_COLUMNS = 2**22  # a `FeatureIndex` looks up a wider matrix's columns in a dict, not an array
_NUMERIC_DTYPE_KINDS = "biuf"


# Parameters, labels and weights


def check_parameter(name: str, value: Any, min_value: float) -> float:
    """`value` as a float. Unlike a feature or a weight, it must not be a boolean."""
    if isinstance(value, bool):
        raise BadInput(f"{name} must be a number, got {value}")
    return check_number(name, value, min_value)


def check_weight(w: Any) -> float:
    return 1.0 if type(w) is float and w == 1 else check_number("the weight w", w, 0)


def check_label(y: Any) -> Any:
    """`y` as a Python value."""
    if type(y) is str:
        return y
    if not isinstance(y := convert_numpy_scalar(y), str | Real | tuple) or y != y:
        raise BadInput(f"a label must be a string, a number or a boolean, got {y!r:.40}")
    return y


def convert_to_hashable(value: Any) -> Any:
    """Restore a label or a feature name after deserialization, which turns tuples into lists."""
    return tuple(map(convert_to_hashable, value)) if isinstance(value, list) else convert_numpy_scalar(value)


def sort_values(values: Collection[Any]) -> list[Any]:
    """Sort labels or feature names; by `repr` if their types are not comparable."""
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=repr)


def group_rows_by_label(y: Any, row_count: int) -> dict[Any, IndexArray]:
    labels = y.to_list() if hasattr(y, "to_list") else y.tolist() if hasattr(y, "tolist") else y
    try:
        codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        if len(labels) != row_count:
            raise BadInput(f"y must have one label for each of the {row_count} rows of X, got {len(labels)}")
    except TypeError:
        raise BadInput("y must be a flat sequence, with one label for each row of X") from None
    row_codes = np.fromiter(map(codes.__getitem__, labels), np.intp, row_count)
    groups = np.split(np.argsort(row_codes, kind="stable"), np.cumsum(np.bincount(row_codes)))
    return {check_label(label): groups[code] for label, code in codes.items()}


# Matrices and data frames


def convert_table(X: Any, min_value: float = -MAX_MAGNITUDE) -> DenseBatch | list[dict[Any, Any]]:
    """A validated batch if `X` has a numeric dtype, or else its unvalidated rows. A frame's nulls are missing."""
    if (frame := wrap_data_frame(X)) is not None:
        names, matrix = frame.columns, frame.to_numpy()
        if matrix.dtype.kind not in _NUMERIC_DTYPE_KINDS:
            matrix = matrix.astype(object)
            for index, column in enumerate(frame.iter_columns()):
                matrix[column.is_null().to_numpy(), index] = None
    else:
        matrix = X.toarray() if hasattr(X, "toarray") else X if isinstance(X, np.ndarray) else np.array(X, object)
        _check_two_dimensional(matrix)
        names = list(range(matrix.shape[1]))
    if matrix.dtype.kind not in _NUMERIC_DTYPE_KINDS or np.ma.is_masked(matrix):
        return [dict(zip(names, row, strict=True)) for row in matrix.tolist()]
    batch = DenseBatch(names, np.require(np.asarray(matrix), float, ["C", "W"]))
    if count_out_of_range(batch.values, min_value):
        batch.has_missing = frame is not None
        is_invalid = ~((min_value <= batch.values) & (batch.values <= MAX_MAGNITUDE))
        for row, index in np.argwhere(is_invalid & ~np.isnan(batch.values) if batch.has_missing else is_invalid):
            with add_row_to_errors(row):
                check_feature_value(names[index], batch.values[row, index], min_value)
    return batch


def convert_numeric_table(X: Any, min_value: float = -MAX_MAGNITUDE) -> DenseBatch:
    table = convert_table(X, min_value)
    if isinstance(table, DenseBatch):
        return table
    indices = {name: index for index, name in enumerate(table[0] if table else ())}
    values = np.full((len(table), len(indices)), np.nan)
    for row, x in enumerate(table):
        with add_row_to_errors(row):
            names, row_values = convert_numeric_features(x, min_value)
        values[row, [indices[name] for name in names]] = row_values[0]
    return DenseBatch(list(indices), values, has_missing=True)


def convert_count_table(X: Any) -> CsrBatch:
    """A missing count is 0."""
    if hasattr(X, "tocsr"):
        _check_two_dimensional(X)
        return _convert_csr_matrix(X.tocsr(), None)
    if hasattr(X, "sparse") and X.size and all(dtype.fill_value == 0 for dtype in X.dtypes):  # from river's BagOfWords
        return _convert_csr_matrix(X.sparse.to_coo().tocsr(), wrap_data_frame(X).columns)
    batch = convert_numeric_table(X, min_value=0.0)
    row_count, column_count = batch.values.shape
    values = np.nan_to_num(batch.values) if batch.has_missing else batch.values
    indices = np.tile(np.arange(column_count, dtype=np.uint32), row_count)
    return CsrBatch(batch.names, np.arange(row_count + 1) * column_count, indices, values.ravel())


def wrap_data_frame(X: Any) -> Any:
    """`X` as a narwhals frame, or None if it is not a data frame."""
    if isinstance(X, np.ndarray | list) or hasattr(X, "tocsr"):
        return None
    import narwhals.stable.v2 as narwhals

    try:
        return narwhals.from_native(X, eager_only=True)
    except TypeError:
        return None
    except narwhals.exceptions.DuplicateError:
        raise BadInput("two columns of X have the same name; rename one") from None


@contextmanager
def add_row_to_errors(row: int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"row {row}: {error}", error.code) from None


def _convert_csr_matrix(matrix: Any, column_names: list[Any] | None) -> CsrBatch:
    matrix.check_format()  # kernels do not check bounds
    if matrix.shape[1] <= min(matrix.nnz, _MAX_ARRAY_INDEXED_COLUMNS):
        used_columns, indices = np.arange(matrix.shape[1]), matrix.indices
    else:
        used_columns, indices = np.unique(matrix.indices, return_inverse=True)
    names: FeatureNames = used_columns.astype(np.intp, copy=False)
    if column_names is not None:
        names = [column_names[column] for column in used_columns]
    elif matrix.shape[1] > _MAX_ARRAY_INDEXED_COLUMNS:
        names = used_columns.tolist()
    indices = np.require(indices, np.int32, ["C", "W"]).view(np.uint32)
    batch = CsrBatch(names, matrix.indptr.astype(np.intp), indices, np.require(matrix.data, float, ["C", "W"]))
    if count_out_of_range(batch.data[np.newaxis], 0.0):
        entry = np.argmin((batch.data >= 0) & (batch.data <= MAX_MAGNITUDE))
        with add_row_to_errors(int(np.searchsorted(batch.indptr, entry, "right")) - 1):
            check_feature_value(convert_numpy_scalar(names[indices[entry]]), batch.data[entry], 0)
    return batch


def _check_two_dimensional(X: Any) -> None:
    if X.ndim != 2:
        raise BadInput(f"X must be a matrix or a data frame with one row for each message, got the shape {X.shape}")
