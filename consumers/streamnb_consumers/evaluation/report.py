"""An evaluation as text, as JSON, and as an HTML page that loads no other file and runs no script."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from streamnb_consumers.evaluation import plots
from streamnb_consumers.evaluation.metrics import compute_confusion_matrix
from streamnb_consumers.evaluation.validation import Evaluation, ModelResult
from streamnb_consumers.terminal import escape_control_characters, format_table

_UNDEFINED = "-"
_MAX_SUMMARY_CLASSES = 6


def format_text(evaluation: Evaluation) -> str:
    return f"{escape_control_characters(_format_summary(evaluation))}\n\n{format_table(_create_table(evaluation))}"


def format_json(evaluation: Evaluation) -> str:
    """The keys are a public interface, listed in docs/evaluate.md."""
    document = {
        "classes": evaluation.class_counts,
        "positive": evaluation.positive_class,
        "delay": evaluation.delay,
        "rejected": evaluation.rejected_count,
        "cautions": evaluation.warnings,
        "models": [_describe_result(result) for result in evaluation.results],
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode()


def render_html(evaluation: Evaluation, source_names: Sequence[str]) -> str:
    """`evaluation` must come from `evaluate_models` with `collect_details`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Autoescaping covers markup, but not control characters such as bidirectional overrides.
        finalize=lambda value: escape_control_characters(value) if type(value) is str else value,
    )
    environment.globals.update(zip=zip, plots=plots, compute_confusion_matrix=compute_confusion_matrix)
    header, *rows = _create_table(evaluation)
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        source_names=source_names,
        summary=_format_summary(evaluation),
        header=header,
        rows=rows,
        version=version("streamnb"),
    )


def _describe_result(result: ModelResult) -> dict[str, Any]:
    metrics = result.metrics
    return {
        "model": result.model_name,
        "scored": metrics.scored_count,
        "errors": metrics.error_count,
        "error_rate": metrics.error_rate,
        "one_minus_auc": metrics.one_minus_auc,
        "false_positives": metrics.false_positive_count,
        "false_positive_rate": metrics.false_positive_rate,
        "false_negatives": metrics.false_negative_count,
        "false_negative_rate": metrics.false_negative_rate,
        "caught_at_0_1_percent": metrics.recall_at_target_fpr,
        "log_loss": metrics.log_loss,
        "messages_per_second": result.messages_per_second,
    }


def _format_summary(evaluation: Evaluation) -> str:
    class_counts = evaluation.class_counts
    if len(class_counts) <= _MAX_SUMMARY_CLASSES:
        classes = ", ".join(f"{count:,} {label}" for label, count in class_counts.items())
    else:
        classes = f"{len(class_counts)} classes"
    summary = f"{sum(class_counts.values()):,} messages scored: {classes}"
    if evaluation.delay:
        summary += f"; labels delayed by {evaluation.delay:,} messages"
    if evaluation.rejected_count:
        summary += f"; {evaluation.rejected_count:,} events rejected"
    return summary


def _create_table(evaluation: Evaluation) -> list[list[str]]:
    """The header, then a row for each model."""
    rows = [_format_row(result, evaluation.positive_class) for result in evaluation.results]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def _format_row(result: ModelResult, positive_class: str | None) -> dict[str, str]:
    """The cells, by column name."""
    metrics = result.metrics
    row = {"model": result.model_name, "1 - AUC": _format_percent(metrics.one_minus_auc, 3)}
    if positive_class:
        row["false pos."] = _format_count_and_rate(metrics.false_positive_count, metrics.false_positive_rate)
        row["false neg."] = _format_count_and_rate(metrics.false_negative_count, metrics.false_negative_rate)
    else:
        row["errors"] = _format_count_and_rate(metrics.error_count, metrics.error_rate)
    row[f"{positive_class or 'mean'} caught at 0.1% FP"] = _format_percent(metrics.recall_at_target_fpr, 1)
    row["log loss"] = f"{metrics.log_loss:.4f}"
    row["messages/s"] = f"{result.messages_per_second:,.0f}"
    return row


def _format_percent(fraction: float | None, decimals: int) -> str:
    return _UNDEFINED if fraction is None else f"{fraction:.{decimals}%}"


def _format_count_and_rate(count: int | None, rate: float | None) -> str:
    return _UNDEFINED if count is None or rate is None else f"{count:,} ({rate:.2%})"
