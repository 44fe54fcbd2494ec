"""The broker, TLS and SASL options."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamnb.errors import StreamnbError

if TYPE_CHECKING:
    from ssl import SSLContext

    from streamnb_consumers.kafka.client import Connection

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SERVER_PATTERN = re.compile(
    r"(?:\[(?P<ipv6>[\da-fA-F:.]+)\]|(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::(?P<port>\d{1,5}))?"
)
_DEFAULT_PORT = 9092
_MAX_PORT = 65535
_SECURITY_OPTIONS: dict[str, dict[str, Any]] = {
    "tls": {"is_flag": True, "help": "Connect with TLS. The other --tls options imply it."},
    "tls_ca": {"type": _EXISTING_FILE, "help": "PEM certificates to trust.  [default: the system's]"},
    "tls_cert": {"type": _EXISTING_FILE, "help": "PEM client certificate, for mutual TLS."},
    "tls_key": {"type": _EXISTING_FILE, "help": "PEM private key, unless it is in the --tls-cert file."},
    "tls_key_password": {"help": "Password of the private key. Prefer STREAMNB_TLS_KEY_PASSWORD."},
    "sasl_mechanism": {
        "type": click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]),
        "help": "Authenticate with SASL.",
    },
    "sasl_username": {"help": "SASL username."},
    "sasl_password": {"help": "SASL password. Prefer STREAMNB_SASL_PASSWORD or --config: other users see arguments."},
}


def add_connection_options(*, required: bool) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The decorated command gets the options as one argument, `connection`: None without --bootstrap-servers."""

    def decorate_command(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def run_with_connection(*arguments: Any, bootstrap_servers: str | None, **options: Any) -> Any:
            security = {name: options.pop(name) for name in _SECURITY_OPTIONS}
            connection = None if bootstrap_servers is None else _create_connection(bootstrap_servers, **security)
            return command(*arguments, connection=connection, **options)

        for name, attributes in reversed(_SECURITY_OPTIONS.items()):
            click.option("--" + name.replace("_", "-"), **attributes)(run_with_connection)
        return click.option(
            "--bootstrap-servers", required=required, metavar="HOST:PORT", help="Kafka brokers, separated by commas."
        )(run_with_connection)

    return decorate_command


def _create_connection(
    servers: str, sasl_mechanism: str | None, sasl_username: str | None, sasl_password: str | None, **tls_options: Any
) -> Connection:
    from streamnb_consumers.kafka.client import Connection

    sasl_options = sasl_mechanism, sasl_username, sasl_password
    if any(sasl_options) and not all(sasl_options):
        raise StreamnbError("SASL needs --sasl-mechanism, --sasl-username and --sasl-password; set all three")
    return Connection(tuple(map(_parse_server, servers.split(","))), _create_ssl_context(**tls_options), *sasl_options)


def _parse_server(text: str) -> tuple[str, int]:
    if not (match := _SERVER_PATTERN.fullmatch(text.strip())) or int(match["port"] or 0) > _MAX_PORT:
        # The message omits the value, because a URL given by mistake can contain a password.
        raise StreamnbError("--bootstrap-servers must be HOST:PORT,HOST:PORT..., such as 127.0.0.1:9092")
    return match["ipv6"] or match["host"], int(match["port"] or _DEFAULT_PORT)


def _create_ssl_context(
    tls: bool, tls_ca: Path | None, tls_cert: Path | None, tls_key: Path | None, tls_key_password: str | None
) -> SSLContext | None:
    import ssl

    if tls_key and not tls_cert:
        raise StreamnbError("--tls-key needs a certificate; add --tls-cert")
    if not (tls or tls_ca or tls_cert):
        return None
    try:
        context = ssl.create_default_context(cafile=tls_ca)
    except ssl.SSLError:
        raise StreamnbError(f"{tls_ca} contains no certificate; --tls-ca must be a PEM file") from None
    try:
        if tls_cert:
            context.load_cert_chain(tls_cert, tls_key, tls_key_password or "")
    except ssl.SSLError:
        raise StreamnbError(f"{tls_cert} or its key is unreadable; check --tls-key and --tls-key-password") from None
    return context
