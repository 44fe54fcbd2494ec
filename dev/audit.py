"""Checks a group's predictions, ledger and model against a replay of its input."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from dev.client import BrokerClient
from streamnb.engine.engine import Engine
from streamnb.engine.ledger import LedgerRow
from streamnb.models.registry import create_model
from streamnb_consumers.kafka.formats import TopicRole, decode_ledger_row, get_topic_name
from streamnb_consumers.kafka.group import read_group_model
from tests.support.assertions import is_sum_of_rows


def read_ledger_rows(client: BrokerClient, group: str) -> list[LedgerRow]:
    records = client.read_records(get_topic_name(group, TopicRole.LEDGER))
    latest_values = {record.key: record.value for record in records}
    return [decode_ledger_row(value) for value in latest_values.values() if value]


def find_invariant_violations(
    client: BrokerClient, group: str, output_topic: str, model_name: str, events: Iterable[dict[str, Any]]
) -> list[str]:
    """Describe each guarantee of docs/operations.md that is violated. The group must have processed all `events`."""
    engine = Engine(create_model(model_name, {}), window=0)
    expected_ids = Counter(event["id"] for event in events if engine.process(event))
    actual_ids = Counter(prediction["id"] for prediction in client.read_json(output_topic))
    lost_count, duplicate_count = (expected_ids - actual_ids).total(), (actual_ids - expected_ids).total()
    rows = read_ledger_rows(client, group)
    differing_rows = _get_row_contents(rows) ^ _get_row_contents(engine.ledger)
    model, _, _ = read_group_model(client.connection, group)
    is_order_independent = model_name != "filter"
    checks = {
        f"{lost_count} predictions are lost": lost_count,
        f"{duplicate_count} predictions are duplicated": duplicate_count,
        f"{len(differing_rows)} ledger rows differ from a replay's": differing_rows,
        "the model is not the sum of the ledger's rows": not is_sum_of_rows(model, rows),
        "the model differs from a replay's": is_order_independent and not is_sum_of_rows(model, engine.ledger),
    }
    return [description for description, is_violated in checks.items() if is_violated]


def _get_row_contents(rows: Iterable[LedgerRow]) -> set[tuple[str, bytes | None, str | None]]:
    return {(row.message_id, row.features, row.label) for row in rows}
