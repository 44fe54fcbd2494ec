import json
import random

import pytest

from streamnb import Engine, MailFilter
from streamnb_consumers.evaluation.validation import evaluate_models
from streamnb_consumers.outputs import RejectWriter
from streamnb_consumers.readers.source import Source


@pytest.fixture
def generate_messages():
    """Generates labelled messages whose classes have overlapping vocabularies, so that a model makes some errors."""

    def generate_messages(count, classes=("ham", "spam")):
        rng, events = random.Random(3), []
        for index in range(count):
            class_index = rng.randrange(len(classes))
            words = [f"word{rng.randrange(30) + 8 * class_index}" for _ in range(4)]
            events.append({"id": f"m{index}", "body": " ".join(words), "label": classes[class_index]})
        return events

    return generate_messages


@pytest.fixture
def evaluate_events(tmp_path):
    def evaluate_events(events, engines=None, **options):
        path = tmp_path / "log.jsonl"
        path.write_text("".join(json.dumps(event) + "\n" for event in events))
        engines = engines or {"filter": Engine(MailFilter())}
        return evaluate_models(Source([(path, None)]), engines, RejectWriter(None), **options)

    return evaluate_events
