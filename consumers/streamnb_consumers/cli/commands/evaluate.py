"""`streamnb evaluate`."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamnb.errors import StreamnbError
from streamnb.models.registry import DEFAULT_MODEL, MODELS
from streamnb.storage.formats import MODEL_PARAMETERS
from streamnb_consumers.cli import options
from streamnb_consumers.cli.input_options import add_input_options
from streamnb_consumers.terminal import print_status

if TYPE_CHECKING:
    from streamnb_consumers.readers.source import Source


@click.command()
@click.option(
    "--model",
    "models",
    type=options.MODEL_NAME,
    multiple=True,
    default=[DEFAULT_MODEL],
    show_default=True,
    help="The type of model. Repeat it to compare several.",
)
@options.param_option
@click.option(
    "--report", type=options.FILE, help="Write an HTML page with plots and the worst misclassifications here."
)
@click.option("--json", "as_json", is_flag=True, help="Print the metrics as JSON.")
@click.option(
    "--delay",
    type=click.IntRange(min=0),
    default=0,
    metavar="MESSAGES",
    help="Delay each message's label until this many more messages have been predicted.",
)
@click.option("--positive", metavar="LABEL", help="The positive class.  [default: spam, or the second of two]")
@options.rejects_option
@options.window_options
@options.jobs_option
@add_input_options
@options.config_option
def evaluate(
    source: Source,
    models: tuple[str, ...],
    params: dict[str, Any],
    report: Path | None,
    as_json: bool,
    delay: int,
    positive: str | None,
    rejects: Path | None,
    window: int | None,
    waiting_window: int | None,
    jobs: int,
) -> None:
    """Score models on labelled mail: predict each message, then learn its label.

    \b
    Examples:
      streamnb evaluate spam=Junk.mbox ham=Maildir --report report.html
      streamnb evaluate mail.jsonl --model filter --model multinomial --delay 100
    """
    from streamnb.events import normalize_label
    from streamnb.jit import enable_compile_notice
    from streamnb.state import open_state
    from streamnb_consumers.evaluation.report import format_json, format_text, render_html
    from streamnb_consumers.evaluation.validation import evaluate_models
    from streamnb_consumers.outputs import check_output_paths, open_private, open_rejects

    enable_compile_notice()
    check_output_paths(source.paths, [report, rejects])
    if report and not report.parent.is_dir():
        raise StreamnbError(f"--report {report}: no such directory {report.parent}; create it, or use another path")
    with ExitStack() as stack:
        engines = {
            name: stack.enter_context(open_state(None, name, own_params, window=window, waiting_window=waiting_window))
            for name, own_params in _split_params_by_model(params, models).items()
        }
        evaluation = evaluate_models(
            source,
            engines,
            stack.enter_context(open_rejects(rejects)),
            delay=delay,
            positive_class=normalize_label(positive),
            collect_details=report is not None,
            job_count=jobs,
        )
    try:
        click.echo((format_json(evaluation) if as_json else format_text(evaluation)).encode())
    finally:  # write the report even if standard output is a closed pipe
        if report:
            html = render_html(evaluation, source.names).encode()
            with open_private(report) as report_file:
                report_file.write(html)
    for warning in evaluation.warnings:
        print_status(warning)
    if report:
        print_status(f"Wrote the report to {report}")
    sys.exit(1 if evaluation.rejected_count else 0)


def _split_params_by_model(params: dict[str, Any], model_names: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """The `params` that each model accepts. One that no model accepts goes to all, so that the first rejects it."""
    accepted_keys = {name: MODEL_PARAMETERS[MODELS[name][0]] for name in model_names}
    unknown_keys = params.keys() - set().union(*accepted_keys.values())
    return {
        name: {key: value for key, value in params.items() if key in keys or key in unknown_keys}
        for name, keys in accepted_keys.items()
    }
