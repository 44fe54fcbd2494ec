"""`streamnb inspect`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamnb_consumers.cli import options
from streamnb_consumers.cli.kafka_options import add_connection_options

if TYPE_CHECKING:
    from streamnb_consumers.kafka.client import Connection


@click.command()
@click.argument("path", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--id", "message_id", metavar="ID", help="Show the ledger's rows for this id.")
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
@click.option("--save", "save_path", type=options.FILE, help="Write the model, without its ledger, to this file.")
@click.option("--group", help="Read the live model of this group of workers, instead of a PATH.")
@add_connection_options(required=False)
@options.config_option
def inspect(
    path: Path | None,
    message_id: str | None,
    as_json: bool,
    save_path: Path | None,
    group: str | None,
    connection: Connection | None,
) -> None:
    """Show a state's settings, classes, ledger and parameters.

    \b
    Examples:
      streamnb inspect mail.state
      streamnb inspect mail.state --id m41
      streamnb inspect --bootstrap-servers 127.0.0.1:9092 --group mail --save live.model
    """
    import msgspec

    from streamnb.jit import enable_compile_notice
    from streamnb.state import open_state
    from streamnb_consumers.inspection import describe_id, describe_model, format_description
    from streamnb_consumers.outputs import check_output_paths

    enable_compile_notice()
    if path is not None:  # takes precedence, since the environment may set a cluster for other commands
        check_output_paths([path], [save_path])
        with open_state(path, save=False) as engine:
            model = engine.model
            if message_id is None:
                storage = {"file_bytes": path.stat().st_size, "ledger": engine.ledger.count_rows_by_status()}
                description = describe_model(model, engine.retention_policy, engine.counters, storage)
            else:
                description = describe_id(model, engine.ledger, message_id)
    elif connection is None or group is None:
        raise click.UsageError("Name a state file, or give --bootstrap-servers and --group.")
    elif message_id is not None:
        raise click.UsageError("--id needs a state file: a group's ledger is partitioned among its workers.")
    else:
        from streamnb_consumers.kafka.group import read_group_model

        model, retention_policy, counters = read_group_model(connection, group)
        description = describe_model(model, retention_policy, counters, {"group": group})
    if save_path:
        model.save(save_path)
    click.echo(
        msgspec.json.format(msgspec.json.encode(description)) if as_json else format_description(description).encode()
    )
