"""The `streamnb` command."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from streamnb.errors import StreamnbError
from streamnb_consumers.terminal import print_status

_COMMANDS = ["replay", "evaluate", "inspect", "publish", "worker"]
_EXIT_FATAL_ERROR = 2


class _LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"streamnb_consumers.cli.commands.{cmd_name}"), cmd_name)
        for option in command.params:
            if isinstance(option, click.Option):
                option.envvar = "STREAMNB_" + option.opts[0].removeprefix("--").replace("-", "_").upper()
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes stdout again on exit
            sys.exit(128 + signal.SIGPIPE)
        except KeyboardInterrupt:
            print_status("streamnb: interrupted")
            sys.exit(128 + signal.SIGINT)
        except OSError as error:
            print_status(f"streamnb: {error.filename}: {error.strerror}" if error.filename else f"streamnb: {error}")
        except StreamnbError as error:
            print_status(f"streamnb: {error}")
        sys.exit(_EXIT_FATAL_ERROR)


class _StatusHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_status(f"streamnb: {record.getMessage()}")


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="streamnb")
def main() -> None:
    """Learn from labelled mail as it arrives, and classify it.

    Exit status: 0 if all events were accepted, 1 if some were rejected and the rest processed, 2 on a fatal error.
    Every option can also be set in the environment: --state-dir is STREAMNB_STATE_DIR.

    \b
    Example:
      streamnb replay mail.jsonl --state mail.state --output predictions.jsonl
    """
    gc.set_threshold(10_000)  # the default wastes time on collections: startup and batches allocate many live objects
    sys.setswitchinterval(0.0005)  # otherwise the process pool's threads wait 5 ms for each chunk that they transfer
    logger = logging.getLogger("streamnb")
    logger.handlers = [_StatusHandler()]
    logger.setLevel(logging.INFO)
