"""Classifies kafka-python's errors, and gives each a message with a cause and a remedy."""

import errno
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from streamnb.errors import StreamnbError

_GRANT_ACLS = "grant the ACLs in docs/operations.md"
_FATAL_ERRORS = {  # a retry cannot succeed
    errors.SaslAuthenticationFailedError: "authentication failed; check the SASL username, password and mechanism",
    errors.UnsupportedSaslMechanismError: "the broker does not support this --sasl-mechanism; choose another",
    errors.AuthorizationError: f"authorization failed ({{}}); {_GRANT_ACLS}",
    errors.TopicAuthorizationFailedError: f"authorization failed ({{}}); {_GRANT_ACLS}",
    errors.MessageSizeTooLargeError: "a record is too large for its topic; set max.message.bytes to 1 MiB or more",
    errors.InvalidSessionTimeoutError: "--session-timeout is outside the range that the cluster allows; choose another",
    errors.InconsistentGroupProtocolError: "another program uses this consumer group; choose another --group",
}
# The client raises no OSError from `connect`. It keeps the errno only as this argument of KafkaConnectionError.
_CONNECTION_REFUSED_ARGS = (f"{errno.ECONNREFUSED} ECONNREFUSED",)


class BootstrapError(errors.KafkaError):  # type: ignore[misc]
    """No bootstrap server responded. It is a KafkaError so that a running worker retries."""

    def __init__(self, cause: Exception) -> None:
        self.message = f"{_diagnose_connection_error(cause)} ({cause!s:.200})"
        super().__init__(self.message)


def raise_if_fatal(error: BaseException, servers: str) -> None:
    """Raise StreamnbError if `error` needs a change of configuration."""
    for cause in (error, *error.args):  # a failed producer wraps its first error
        for error_class, message in _FATAL_ERRORS.items():
            if isinstance(cause, error_class):
                raise StreamnbError(f"{servers}: {message.format(cause)}") from None


def describe_error(error: Exception) -> str:
    if isinstance(error, BootstrapError):
        return error.message
    if isinstance(error, errors.KafkaConnectionError | errors.NodeNotReadyError):
        return f"a broker is unreachable ({error}); check that it is running at its advertised address"
    return f"{error!s:.300}"


@contextmanager
def translate_errors(servers: str) -> Iterator[None]:
    """Raise every KafkaError as StreamnbError, for callers that do not retry."""
    try:
        yield
    except errors.KafkaError as error:
        raise_if_fatal(error, servers)
        raise StreamnbError(f"{servers}: {describe_error(error)}") from None


def _diagnose_connection_error(error: Exception) -> str:
    if isinstance(error.__context__, ssl.SSLCertVerificationError):
        return "the broker's certificate is not trusted; check --tls-ca and the hostname"
    if isinstance(error.__context__, ssl.SSLError) or any(isinstance(cause, ssl.SSLError) for cause in error.args):
        return "the TLS handshake failed; check that this port uses TLS, and check --tls-cert"
    if error.args == _CONNECTION_REFUSED_ARGS:
        return "connection refused; check --bootstrap-servers, and that Kafka is running"
    return "no broker responded; check --bootstrap-servers, and that --tls and --sasl-mechanism match the listener"
