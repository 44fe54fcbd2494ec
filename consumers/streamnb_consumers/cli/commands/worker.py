"""`streamnb worker`."""

from __future__ import annotations

import signal
from contextlib import nullcontext
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from streamnb_consumers.cli import options
from streamnb_consumers.cli.kafka_options import add_connection_options
from streamnb_consumers.terminal import print_status

if TYPE_CHECKING:
    from streamnb_consumers.kafka.client import Connection


@click.command()
@click.option("--group", required=True, help="Consumer group. Its workers share the input and one model.")
@click.option("--topic", "input_topics", required=True, multiple=True, help="Input topic of events. Repeatable.")
@click.option("--output-topic", required=True, help="Topic for the predictions. It is created if it is missing.")
@options.model_option
@options.param_option
@options.explain_option
@options.window_options
@click.option(
    "--shards",
    "shard_count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Partitions of the ledger, and so the maximum number of workers that learn.  [default: as stored, or 12]",
)
@click.option(
    "--state-dir",
    "state_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Directory that caches this worker's ledger shards, for faster restarts.",
)
@click.option(
    "--session-timeout",
    type=click.FloatRange(1, 300),
    default=7.0,  # Kafka needs up to 10 s more to abort a dead worker's transaction, and the sum must stay under 20 s
    show_default=True,
    metavar="SECONDS",
    help="How long an unresponsive worker keeps its partitions and its open transaction.",
)
@click.option(
    "--snapshot-every",
    "snapshot_change_count",
    type=click.IntRange(min=1),
    default=50_000,
    show_default=True,
    metavar="CHANGES",
    help="Changes to the model between two snapshots.",
)
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve /metrics, /health and /live on this port.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="Bind address for --metrics-port.")
@add_connection_options(required=True)
@options.config_option
def worker(
    connection: Connection,
    model: str | None,
    params: dict[str, Any],
    window: int | None,
    waiting_window: int | None,
    shard_count: int | None,
    session_timeout: float,
    snapshot_change_count: int,
    metrics_port: int | None,
    metrics_host: str,
    **worker_options: Any,
) -> None:
    """Predict and learn from Kafka topics, exactly once, until stopped.

    To scale out, start another worker with the same --group. The group's first worker fixes its model, windows and
    shards. Invalid events go to the topic GROUP-rejects.

    \b
    Example:
      streamnb worker --bootstrap-servers 127.0.0.1:9092 --group spam --topic mail --output-topic predictions
    """
    stop_event = Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: stop_event.set())

    from streamnb.jit import enable_compile_notice
    from streamnb_consumers.kafka.group import ConfigOverrides
    from streamnb_consumers.kafka.snapshots import SnapshotPolicy
    from streamnb_consumers.kafka.worker import WorkerConfig, run_worker
    from streamnb_consumers.monitoring import WorkerMetrics, serve_metrics

    enable_compile_notice()
    config = WorkerConfig(
        session_timeout=session_timeout,
        snapshot_policy=SnapshotPolicy(snapshot_change_count, min_interval_seconds=session_timeout),
        overrides=ConfigOverrides(model, params, window, waiting_window, shard_count),
        **worker_options,
    )
    metrics = WorkerMetrics()
    with serve_metrics(metrics, metrics_host, metrics_port) if metrics_port else nullcontext():
        run_worker(connection, config, metrics, stop_event)
    totals = metrics.totals
    print_status(
        f"stopped after {totals['events']:,} events: {totals['predictions']:,} predictions, "
        f"{totals['learned']:,} messages learned, {totals['rejects']:,} rejected"
    )
