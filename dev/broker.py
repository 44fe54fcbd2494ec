"""A real Apache Kafka broker on loopback. `python -m dev.broker` runs one on 127.0.0.1:9092 until interrupted."""

import argparse
import fcntl
import hashlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

_POM_PATH = Path(__file__).parent / "kafka" / "pom.xml"
_COPY_DEPENDENCIES_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_CLUSTER_ID = "c3RyZWFtbmItZGV2LTAwMQ"
_START_TIMEOUT_SECONDS = 300
# Below the ephemeral range, where any outgoing connection could take a port before its server binds it.
# The first port depends on the process id, so that parallel test processes use different ones.
_candidate_ports = itertools.count(20_000 + os.getpid() % 400 * 30)
_SINGLE_NODE_CONFIG = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "broker.session.timeout.ms": 3000,  # a killed node cannot register again until its session expires
    "broker.heartbeat.interval.ms": 500,
}


class BrokerError(Exception):
    """The broker could not be downloaded or started."""


def find_missing_tools() -> str | None:
    """A message that names the programs that a broker needs and that are not on PATH, or None."""
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    return f"a Kafka broker needs Java 17 and Maven; {' and '.join(missing)} not found" if missing else None


def find_free_port() -> int:
    """A loopback port that is unused, and that this process has not returned before."""
    for port in itertools.islice(_candidate_ports, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise BrokerError(f"no loopback port up to {port} could be bound")


class Broker:
    """One KRaft node, with its data in `directory`.

    `listeners` are the security protocols of extra listeners. `scram_credentials` are values of Kafka's --add-scram.
    """

    def __init__(
        self,
        directory: Path,
        port: int | None = None,
        config: Mapping[str, object] | None = None,
        listeners: Sequence[str] = (),
        scram_credentials: Sequence[str] = (),
    ) -> None:
        self.ports = {
            "PLAINTEXT": port or find_free_port(),
            **{name: find_free_port() for name in ("CONTROLLER", *listeners)},
        }
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.data_directory = directory / "data"
        self._log_path, self._properties_path = directory / "broker.log", directory / "server.properties"
        properties = {
            **_SINGLE_NODE_CONFIG,
            "log.dirs": self.data_directory,
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()),
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ("PLAINTEXT", *listeners))]
            ),
            **(config or {}),
        }
        self._properties_path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        self._classpath = f"{_fetch_jars()}/*"
        format_arguments = ["format", "-t", _CLUSTER_ID, "-c", str(self._properties_path)]
        format_arguments += [f"--add-scram={credential}" for credential in scram_credentials]
        if self._run_java("kafka.tools.StorageTool", *format_arguments).wait():
            raise self._create_start_error()

    def start(self) -> None:
        self._log_path.write_bytes(b"")
        self.process = self._run_java("kafka.Kafka", self._properties_path)
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while b"Kafka Server started" not in self._log_path.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise self._create_start_error()
            time.sleep(0.1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _run_java(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        log_options = [
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
        ]
        # Only the C1 compiler: C2 would take a core from the code under test.
        command = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", *log_options, "-cp", self._classpath, *arguments]
        with self._log_path.open("ab") as log_file:
            return subprocess.Popen(command, stdout=log_file, stderr=log_file)

    def _create_start_error(self) -> BrokerError:
        return BrokerError(f"the broker did not start on {self.address}:\n{self._log_path.read_text()[-3000:]}")


def _fetch_jars() -> Path:
    jar_directory = Path(sys.prefix, f"kafka-{hashlib.sha256(_POM_PATH.read_bytes()).hexdigest()[:8]}")
    with _POM_PATH.open() as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)  # parallel test processes start their brokers at the same time
        if not jar_directory.exists():
            _download_jars(jar_directory)
    return jar_directory


def _download_jars(jar_directory: Path) -> None:
    if reason := find_missing_tools():
        raise BrokerError(reason)
    print("Fetching Apache Kafka with Maven, once", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=jar_directory.parent) as directory:
        output_directory = Path(directory, "jars")
        command = ["mvn", "-q", "-B", "-f", _POM_PATH, _COPY_DEPENDENCIES_GOAL, f"-DoutputDirectory={output_directory}"]
        if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise BrokerError(f"Maven could not fetch Kafka:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")
        output_directory.rename(jar_directory)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="streamnb-kafka-") as directory,
            Broker(Path(directory), 9092) as broker,
        ):
            print(f"Kafka is listening on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
            sys.exit(broker.process.wait())
    except BrokerError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
