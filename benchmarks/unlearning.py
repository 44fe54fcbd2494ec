"""The numerical error of the naive Bayes and GDA models after a million updates, against a refit on their window."""

from collections import deque
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.models import read_feature_stream
from benchmarks.tables import Row, print_table
from streamnb.models.registry import MODELS, create_model

_UPDATE_COUNT = 1_000_000  # calls of learn_one and unlearn_one together
_WINDOW_SIZE = 500
_FEATURE_COUNT = 8
_OUTLIER = 1e12


def _measure_errors(data_directory: Path) -> Iterator[Row]:
    """Slide a window cyclically over spambase, with fractional weights and occasional outliers."""
    stream, rng = read_feature_stream(data_directory, "spambase"), np.random.default_rng(0)
    examples = [(dict(list(x.items())[-_FEATURE_COUNT:]), y, rng.uniform(0.1, 3)) for x, y in stream]
    for x, _, _ in examples[:2000:100]:  # an outlier in the final window would mask the rounding error
        x["capital_run_length_total"] = _OUTLIER
    for model_name in (name for name in MODELS if name != "filter"):
        updated_model, refitted_model, window = create_model(model_name, {}), create_model(model_name, {}), deque()
        for example in islice(cycle(examples), (_UPDATE_COUNT + _WINDOW_SIZE) // 2):
            updated_model.learn_one(*example)
            window.append(example)
            if len(window) > _WINDOW_SIZE:
                updated_model.unlearn_one(*window.popleft())
        for example in window:
            refitted_model.learn_one(*example)
        actual, expected = (
            np.array([[*model.predict_proba_one(x).values()] for x, _, _ in window])
            for model in (updated_model, refitted_model)
        )
        yield [model_name, f"{np.max(abs(actual - expected) / np.maximum(expected, 1e-300)):.0e}"]


def main(data_directory: Path) -> None:
    print_table(["model"], ["maximum relative error in a probability"], _measure_errors(data_directory))
