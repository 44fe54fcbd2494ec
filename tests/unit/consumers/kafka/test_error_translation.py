import errno
import ssl

import pytest
from kafka import errors

from streamnb.errors import StreamnbError
from streamnb_consumers.kafka.error_translation import BootstrapError, raise_if_fatal, translate_errors


def create_handshake_error(cause):
    error = errors.KafkaConnectionError("Handshake failed")
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    ("cause", "message"),
    [
        pytest.param(create_handshake_error(ssl.SSLCertVerificationError()), "not trusted", id="certificate"),
        pytest.param(create_handshake_error(ssl.SSLError()), "TLS handshake failed", id="handshake"),
        pytest.param(errors.KafkaConnectionError(ssl.SSLError()), "TLS handshake failed", id="alert_after_handshake"),
        pytest.param(errors.KafkaConnectionError(f"{errno.ECONNREFUSED} ECONNREFUSED"), "refused", id="closed_port"),
        pytest.param(errors.KafkaTimeoutError("SSL.example"), "no broker responded", id="timeout"),
    ],
)
def test_translate_errors_on_bootstrap_failure_names_the_cause(cause, message):
    with pytest.raises(StreamnbError, match=f"^kafka:9092: .*{message}"), translate_errors("kafka:9092"):
        raise BootstrapError(cause)


@pytest.mark.parametrize(
    "error",
    [
        pytest.param(errors.TopicAuthorizationFailedError("mail"), id="topic"),
        pytest.param(errors.GroupAuthorizationFailedError("spam"), id="group"),
        pytest.param(errors.KafkaError(errors.TransactionalIdAuthorizationFailedError()), id="wrapped_by_producer"),
    ],
)
def test_raise_if_fatal_on_authorization_failure_raises(error):
    with pytest.raises(StreamnbError, match=r"authorization failed.*grant the ACLs"):
        raise_if_fatal(error, "kafka:9092")


def test_raise_if_fatal_on_retriable_error_returns():
    assert raise_if_fatal(errors.CommitFailedError("rebalanced"), "kafka:9092") is None
