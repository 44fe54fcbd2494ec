"""`streamnb publish`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamnb.errors import BadInput
from streamnb_consumers.cli import options
from streamnb_consumers.cli.input_options import add_input_options
from streamnb_consumers.cli.kafka_options import add_connection_options
from streamnb_consumers.terminal import open_progress, print_status

if TYPE_CHECKING:
    from streamnb_consumers.kafka.client import Connection
    from streamnb_consumers.readers.source import Source


@click.command()
@click.option("--topic", required=True, help="Topic for the events. It is created if it is missing.")
@click.option(
    "--partitions",
    "partition_count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Partitions of a new topic.  [default: the cluster's default]",
)
@click.option("--compression", type=click.Choice(["gzip", "snappy", "lz4", "zstd"]), help="Compress with this codec.")
@options.rejects_option
@add_input_options
@add_connection_options(required=True)
@options.config_option
def publish(
    source: Source,
    connection: Connection,
    topic: str,
    partition_count: int | None,
    compression: str | None,
    rejects: Path | None,
) -> None:
    """Send the events of the logs to a Kafka topic, keyed by id.

    \b
    Example:
      streamnb publish mail.jsonl.gz --bootstrap-servers 127.0.0.1:9092 --topic mail
    """
    from streamnb_consumers.kafka.publisher import open_publisher
    from streamnb_consumers.outputs import check_output_paths, open_rejects
    from streamnb_consumers.records import Rejection

    check_output_paths(source.paths, [rejects])
    with (
        open_rejects(rejects) as reject_writer,
        open_publisher(connection, topic, partition_count, compression) as publisher,
        open_progress() as progress,
    ):
        for records in source.read_batches():
            for record in records:
                try:
                    publisher.send_record(record)
                except BadInput as error:
                    reject_writer.write_reject(record, Rejection.from_error(error))
            progress.update(len(records))
    print_status(f"{publisher.acknowledged_count:,} events published to {topic}, {reject_writer.count:,} rejected")
    sys.exit(1 if reject_writer.count else 0)
