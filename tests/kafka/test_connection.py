"""TLS, SASL and ACLs on a real broker, and the single error line when connecting fails."""

import os
import socket
import ssl
import time

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from dev.broker import Broker
from dev.client import BrokerClient, WorkerProcess, wait_until
from streamnb.errors import StreamnbError
from streamnb_consumers.kafka.client import Connection

pytestmark = pytest.mark.xdist_group("secure_broker")  # so that only one process starts it

PASSWORD = "correct-horse"
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
SECURITY_PACKAGE = "org.apache.kafka.common.security"
WORKER_ARGUMENTS = ["worker", "--group", "denied", "--topic", "mail", "--output-topic", "out"]
DOCUMENTED_ACLS = [
    ("TOPIC", "mail", "LITERAL", "READ"),
    ("TOPIC", "predictions", "LITERAL", "WRITE CREATE"),
    ("TOPIC", "spam-", "PREFIXED", "READ WRITE CREATE DELETE DESCRIBE_CONFIGS"),
    ("GROUP", "spam", "LITERAL", "READ"),
    ("TRANSACTIONAL_ID", "spam-", "PREFIXED", "WRITE"),
]


def encode_pem(certificate):
    """The private key in PKCS #8, the only format that Java reads, followed by the certificate."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    key_format = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*key_format) + certificate.cert_chain_pems[0].bytes()


def create_environment(password=PASSWORD):
    return {**os.environ, "STREAMNB_SASL_PASSWORD": password}


def get_only_error_line(result):
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    return line


@pytest.fixture(scope="module")
def tls_directory(tmp_path_factory):
    directory, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    (directory / "broker.pem").write_bytes(encode_pem(authority.issue_cert("127.0.0.1")))
    (directory / "client.pem").write_bytes(encode_pem(authority.issue_cert("client.example", common_name="admin")))
    return directory


@pytest.fixture(scope="module")
def secure_broker(require_java, tls_directory):
    passwords = " ".join(f'user_{username}="{PASSWORD}"' for username in ("admin", "worker", "nobody"))
    plain_module = f"{SECURITY_PACKAGE}.plain.PlainLoginModule required {passwords};"
    scram_module = f"{SECURITY_PACKAGE}.scram.ScramLoginModule required;"
    config = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tls_directory / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": tls_directory / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": plain_module,
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram_module,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram_module,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin",
    }
    credentials = [f"{mechanism}=[name=admin,password={PASSWORD}]" for mechanism in MECHANISMS[1:]]
    with Broker(tls_directory, config=config, listeners=["SSL", "SASL_SSL"], scram_credentials=credentials) as broker:
        BrokerClient(broker.ports["PLAINTEXT"]).create_topic("mail")
        yield broker


@pytest.fixture
def get_sasl_arguments(secure_broker, tls_directory):
    def get_arguments(username="admin", mechanism="PLAIN"):
        return [
            *("--bootstrap-servers", f"127.0.0.1:{secure_broker.ports['SASL_SSL']}"),
            *("--tls-ca", tls_directory / "ca.pem", "--sasl-mechanism", mechanism, "--sasl-username", username),
        ]

    return get_arguments


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_publish_with_sasl_over_tls_succeeds(mechanism, get_sasl_arguments, run_command, sample_log):
    arguments = ["--topic", mechanism, *get_sasl_arguments(mechanism=mechanism)]
    assert "65 events published" in run_command("publish", sample_log, *arguments, env=create_environment()).stderr


def test_publish_with_client_certificate_succeeds(secure_broker, tls_directory, run_command, sample_log):
    arguments = [
        *("--topic", "mutual", "--bootstrap-servers", f"127.0.0.1:{secure_broker.ports['SSL']}"),
        *("--tls-ca", tls_directory / "ca.pem", "--tls-cert", tls_directory / "client.pem"),
    ]
    assert "65 events published" in run_command("publish", sample_log, *arguments).stderr


def test_worker_with_documented_acls_runs_and_logs_no_password(secure_broker, get_sasl_arguments, tmp_path):
    client = BrokerClient(secure_broker.ports["PLAINTEXT"])
    acls = [
        ACL("User:worker", "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern)
        for resource_type, name, pattern_type, operations in DOCUMENTED_ACLS
        for pattern in [ResourcePattern(ResourceType[resource_type], name, ACLResourcePatternType[pattern_type])]
        for operation in operations.split()
    ]
    with client.connection.create_admin() as admin:
        admin.create_acls(acls)
    (tmp_path / "worker.toml").write_text(f'sasl-password = "{PASSWORD}"\ngroup = "spam"\ntopic = "mail"\n')
    arguments = [
        *get_sasl_arguments("worker"),
        *("--config", tmp_path / "worker.toml", "--output-topic", "predictions"),
        *("--snapshot-every", 1, "--session-timeout", 6),
    ]
    with WorkerProcess(tmp_path / "worker.log", arguments) as worker:
        worker.wait_until_running()
        client.send_events("mail", [{"id": "m", "body": "lunch", "label": "ham"}, b"invalid"])
        wait_until(lambda: any(client.get_beginning_offsets("spam-snapshots").values()), "a snapshot is deleted")
        assert worker.stop_gracefully() == 0

    assert [prediction["id"] for prediction in client.read_json("predictions")] == ["m"]
    assert PASSWORD not in worker.stderr_text


@pytest.mark.parametrize("mechanism", MECHANISMS[:2])
def test_worker_with_wrong_password_reports_failure_without_password(mechanism, get_sasl_arguments, run_command):
    arguments = get_sasl_arguments(mechanism=mechanism)
    line = get_only_error_line(run_command(*WORKER_ARGUMENTS, *arguments, env=create_environment("wrong-horse")))
    assert "authentication failed" in line
    assert "horse" not in line


def test_authentication_failure_read_with_eof_is_reported(secure_broker, tls_directory, monkeypatch):
    receive = ssl.SSLSocket.recv

    def receive_after_delay(*arguments):
        time.sleep(0.1)
        return receive(*arguments)

    monkeypatch.setattr(ssl.SSLSocket, "recv", receive_after_delay)
    context = ssl.create_default_context(cafile=tls_directory / "ca.pem")
    connection = Connection((("127.0.0.1", secure_broker.ports["SASL_SSL"]),), context, "PLAIN", "admin", "wrong-horse")
    with pytest.raises(StreamnbError, match="authentication failed"):
        connection.create_admin()


def test_worker_without_acls_reports_authorization_failure(get_sasl_arguments, run_command):
    result = run_command(*WORKER_ARGUMENTS, *get_sasl_arguments("nobody"), env=create_environment())
    assert "grant the ACLs" in get_only_error_line(result)


def test_worker_with_untrusted_certificate_reports_it(secure_broker, run_command):
    result = run_command(*WORKER_ARGUMENTS, "--bootstrap-servers", f"127.0.0.1:{secure_broker.ports['SSL']}", "--tls")
    assert "certificate is not trusted" in get_only_error_line(result)


def test_worker_with_missing_topic_reports_it(secure_broker, run_command):
    result = run_command(*WORKER_ARGUMENTS, "--topic", "no-such", "--bootstrap-servers", secure_broker.address)
    assert "has no topic 'no-such'" in get_only_error_line(result)


def test_worker_with_closed_port_reports_connection_refused(run_command):
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        result = run_command(*WORKER_ARGUMENTS, "--bootstrap-servers", f"127.0.0.1:{reserved_socket.getsockname()[1]}")
    assert "connection refused" in get_only_error_line(result)


def test_worker_with_silent_server_reports_no_response(run_command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = run_command(*WORKER_ARGUMENTS, "--bootstrap-servers", f"127.0.0.1:{server.getsockname()[1]}")
    assert "no broker responded" in get_only_error_line(result)


def test_worker_with_url_as_address_does_not_print_its_password(run_command):
    result = run_command(*WORKER_ARGUMENTS, "--bootstrap-servers", f"kafka://admin:{PASSWORD}@127.0.0.1")
    line = get_only_error_line(result)
    assert "HOST:PORT" in line
    assert PASSWORD not in line
