"""Options that several commands share."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from streamnb.models.registry import DEFAULT_MODEL, MODELS
from streamnb_consumers.parallel import get_default_job_count

CommandT = TypeVar("CommandT", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
MODEL_NAME = click.Choice(list(MODELS))


def _parse_params(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    params = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"expected NAME=VALUE, got {pair!r}")
        try:
            params[name] = json.loads(value)
        except ValueError:
            params[name] = value
    return params


def _load_config(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise click.BadParameter(f"{path} is not TOML in UTF-8 ({error})") from None
    options = {flag.removeprefix("--"): option for option in context.command.params for flag in option.opts}
    context.default_map = {}
    for key, value in settings.items():
        if (option := options.get(key.replace("_", "-"))) is None:
            raise click.BadParameter(f"{path} sets {key!r}, which is not an option of this command; see --help")
        context.default_map[str(option.name)] = [value] if option.multiple and not isinstance(value, list) else value


config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    is_eager=True,
    expose_value=False,
    callback=_load_config,
    help="TOML file of options, by their names. The command line and the environment override it.",
)
model_option = click.option(
    "--model", type=MODEL_NAME, help=f"The type of model.  [default: as stored, or {DEFAULT_MODEL}]"
)
param_option = click.option(
    "--param",
    "params",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parse_params,
    help="A parameter of the model, in JSON or as a bare word. Repeatable.",
)
rejects_option = click.option(
    "--rejects", type=FILE, help="Write invalid events here, with location, reason and bytes."
)
explain_option = click.option(
    "--explain", is_flag=True, help="Add to each prediction the features that contributed most."
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    default=get_default_job_count,
    metavar="N",
    help="Processes that parse mail from files; results do not depend on it.  [default: the cores, up to 4]",
)


def window_options(command: CommandT) -> CommandT:
    command = click.option(
        "--waiting-window",
        type=click.IntRange(min=0),
        metavar="ROWS",
        help="Latest unlabelled messages, pending labels and forgotten ids to keep; 0 keeps all."
        "  [default: as stored, or 6,000,000]",
    )(command)
    return click.option(
        "--window",
        type=click.IntRange(min=0),
        metavar="ROWS",
        help="Latest labelled messages that stay learned; 0 keeps all."
        "  [default: as stored, or 100,000 for filter and 0 for the others]",
    )(command)
