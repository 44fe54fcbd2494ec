"""Errors for users. Each message gives the cause and the remedy; callers add the location."""

from enum import StrEnum


class ErrorCode(StrEnum):
    """Why an input was rejected. The values are stable: they are the `reason` label of `rejects_total`."""

    INVALID_JSON = "invalid_json"
    INVALID_ENCODING = "invalid_encoding"
    INVALID_FIELD = "invalid_field"
    MISSING_FIELD = "missing_field"
    INVALID_FEATURE = "invalid_feature"
    UNSUPPORTED_INPUT = "unsupported_input"
    EVENT_TOO_LARGE = "event_too_large"
    CLASS_LIMIT = "class_limit"
    FEATURE_LIMIT = "feature_limit"
    INVALID_ROW = "invalid_row"
    READ_FAILURE = "read_failure"
    TOMBSTONE = "tombstone"
    LOST_OFFSETS = "lost_offsets"
    INTERNAL_ERROR = "internal_error"
    INVALID_ARGUMENT = "invalid_argument"
    INCOMPATIBLE_MODEL = "incompatible_model"


class StreamnbError(Exception):
    """The base class of all errors that a user can correct.

    Parameters
    ----------
    message
        The cause and the remedy.

    Examples
    --------
    >>> from streamnb import MailFilter, StreamnbError
    >>> try:
    ...     MailFilter(false_positive_rate=5)
    ... except StreamnbError as error:
    ...     print(error)
    false_positive_rate must be a float in (0, 1), got 5

    """


class BadInput(StreamnbError, ValueError):
    """An event, sample or parameter is invalid. Nothing was changed.

    Parameters
    ----------
    message
        The cause and the remedy. Its wording may change between releases.
    code
        The type of the error, for programs.

    Examples
    --------
    >>> from streamnb import BadInput, Engine, MailFilter
    >>> try:
    ...     Engine(MailFilter()).process({"label": "spam"})
    ... except BadInput as error:
    ...     print(error.code)
    missing_field

    """

    def __init__(self, message: str, code: ErrorCode = ErrorCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code
