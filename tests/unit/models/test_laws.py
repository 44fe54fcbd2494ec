"""The algebraic laws of a sum, over every statistic and every generative model."""

import math
from collections import deque

import numpy as np
import pandas as pd
import pytest

from streamnb import load
from streamnb.events import Event
from streamnb.models.base import ModelUpdate
from streamnb.models.registry import create_model
from streamnb.statistics.base import FIRST_ROW, CsrBatch, DenseBatch
from streamnb.statistics.counts import Counts, DocumentFrequencies
from streamnb.statistics.moments import Comoments, Moments
from streamnb.storage.serialization import deserialize, serialize
from tests.unit.models.factories import GENERATIVE_MODELS

WIDTH = 6
COLUMNS = np.arange(WIDTH)
SCALES, OFFSETS = np.array([1, 1e-6, 1e6, 1, 1, 1]), np.array([0, 0, 0, 1e6, 0, 0])


def draw_numbers(rng):
    """Values of very different scales; NaN is missing. The last feature is rare, so it is added and removed."""
    values = rng.normal(size=WIDTH) * SCALES + OFFSETS
    return np.where(rng.random(WIDTH) < [0, 0, 0.1, 0.1, 0.3, 0.95], np.nan, values)


def draw_counts(rng):
    return rng.poisson([3, 1, 1, 0.3, 0.1, 0.03]) * rng.choice([1, 0.1])


def draw_presences(rng):
    return np.sign(draw_counts(rng))


def draw_categories(rng):
    return np.where(np.isnan(draw_numbers(rng)), np.nan, rng.poisson(1, WIDTH))


class StatisticSubject:
    def __init__(self, statistic_type, draw_values):
        self.statistic_type, self.draw_values, self.name = statistic_type, draw_values, statistic_type.__name__

    def create_empty(self):
        return self.statistic_type(WIDTH)

    def learn_row(self, statistic, values, _label, weight):
        statistic.add_rows(self._create_batch(values[None]), FIRST_ROW, COLUMNS, weight)

    def unlearn_row(self, statistic, values, label, weight):
        assert statistic.can_subtract(self._create_batch(values[None]), COLUMNS, weight)
        self.learn_row(statistic, values, label, -weight)

    def subtract_unchecked(self, statistic, values, label, weight):
        self.learn_row(statistic, values, label, -weight)

    def learn_many(self, statistic, matrix, _labels):
        statistic.add_rows(self._create_batch(matrix), np.arange(len(matrix)), COLUMNS, 1.0)

    def reload_copy(self, statistic, _path):
        return self.statistic_type.from_arrays(deserialize(serialize(statistic.get_arrays())), WIDTH)

    def get_values(self, statistic):
        parts = [[statistic.total_weight, statistic.total_count, statistic.is_empty]]
        if isinstance(statistic, Counts):
            parts.append(statistic.values)
        if isinstance(statistic, DocumentFrequencies):
            parts.append(np.repeat(statistic.histogram_values, statistic.histogram_counts))
        if isinstance(statistic, Moments):
            parts.append((statistic.get_central_moments() / [SCALES**0, SCALES, SCALES**2]).ravel())
        if isinstance(statistic, Comoments):
            parts.append((statistic.get_scatter_matrix() / np.outer(SCALES, SCALES)).ravel())
        return dict(enumerate(np.concatenate(parts)))

    def _create_batch(self, matrix):
        if issubclass(self.statistic_type, Moments):
            return DenseBatch(list(COLUMNS), matrix)
        indices = np.tile(COLUMNS.astype(np.uint32), len(matrix))
        return CsrBatch(list(COLUMNS), np.arange(len(matrix) + 1) * WIDTH, indices, matrix.ravel())


class ModelSubject:
    def __init__(self, model_name, draw_values, **params):
        self.model_name, self.draw_values, self.params = model_name, draw_values, params
        self.name = "-".join([model_name, *params])
        rng = np.random.default_rng(0)
        self._probes = [self._create_message(draw_values(rng)) for _ in range(5)]

    def create_empty(self):
        return create_model(self.model_name, self.params)

    def learn_row(self, model, values, label, weight):
        model.learn_one(self._create_message(values), label, weight)

    def unlearn_row(self, model, values, label, weight):
        model.unlearn_one(self._create_message(values), label, weight)

    def subtract_unchecked(self, model, values, label, weight):
        model.apply_update(
            model.decode_features(model.extractor.extract_features(Event(features=self._create_message(values)))),
            ModelUpdate(label, weight),
            -1,
        )

    def learn_many(self, model, matrix, labels):
        model.learn_many(pd.DataFrame(matrix, columns=list("abcdef")), labels)

    def reload_copy(self, model, path):
        model.save(path)
        return load(path)

    def get_values(self, model):
        values = {("name", name): 1 for name in model.get_state()["names"]}
        for index, x in enumerate(self._probes):
            values |= {(index, label): math.log(p + 1e-300) for label, p in model.predict_proba_one(x).items()}
        return values | model.get_summary()["messages"]

    def _create_message(self, values):
        return {name: value for name, value in zip("abcdef", values.tolist(), strict=True) if not np.isnan(value)}


GENERATORS = {"bernoulli": draw_counts, "multinomial": draw_counts, "categorical": draw_categories}
SUBJECTS = [
    StatisticSubject(Counts, draw_counts),
    StatisticSubject(DocumentFrequencies, draw_presences),
    StatisticSubject(Moments, draw_numbers),
    StatisticSubject(Comoments, draw_numbers),
    *(ModelSubject(model_name, GENERATORS.get(model_name, draw_numbers)) for model_name in GENERATIVE_MODELS),
    ModelSubject("bernoulli", draw_counts, dictionary=list("bcdefz")),
    ModelSubject("multinomial", draw_counts, dictionary=list("bcdefz")),
    ModelSubject("binned", draw_numbers, edges={"a": [-1, 0, 1]}),
]


@pytest.fixture(params=SUBJECTS, ids=lambda subject: subject.name)
def subject(request):
    return request.param


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def draw_rows(subject, rng, size):
    """Rows with their labels and weights. One class is rare, so it is added and removed."""
    labels, weights = rng.choice(["ham", "spam", "rare"], size, p=[0.5, 0.45, 0.05]), rng.choice([1, 0.1, 2.5], size)
    return [(subject.draw_values(rng), *rest) for rest in zip(labels.tolist(), weights.tolist(), strict=True)]


def fit_rows(subject, rows):
    sums = subject.create_empty()
    for row in rows:
        subject.learn_row(sums, *row)
    return sums


def assert_equal_values(subject, sums, other_sums):
    assert subject.get_values(sums) == pytest.approx(subject.get_values(other_sums), rel=1e-8, abs=1e-8)


def test_different_rows_give_different_values(subject, rng):
    """Otherwise the other laws could hold vacuously."""
    rows = draw_rows(subject, rng, 40)
    changed = [(subject.draw_values(rng), label, weight) for _, label, weight in rows[:3]] + rows[3:]
    with pytest.raises(AssertionError):
        assert_equal_values(subject, fit_rows(subject, rows), fit_rows(subject, changed))


def test_learning_is_order_independent(subject, rng):
    rows = draw_rows(subject, rng, 40)
    assert_equal_values(
        subject, fit_rows(subject, rows), fit_rows(subject, [rows[i] for i in rng.permutation(len(rows))])
    )


@pytest.mark.parametrize("split_index", [0, 1, 20, 40])
def test_merge_equals_learning_the_union(subject, rng, split_index):
    rows = draw_rows(subject, rng, 40)
    first, second = fit_rows(subject, rows[:split_index]), fit_rows(subject, rows[split_index:])
    first.merge(second)
    assert_equal_values(subject, first, fit_rows(subject, rows))
    subject.learn_row(first, *rows[0])
    assert_equal_values(subject, second, fit_rows(subject, rows[split_index:]))


def test_merging_with_itself_equals_learning_twice(subject, rng):
    rows = draw_rows(subject, rng, 20)
    sums = fit_rows(subject, rows)
    sums.merge(sums)
    assert_equal_values(subject, sums, fit_rows(subject, rows * 2))


@pytest.mark.parametrize("retained_count", [0, 1, 2, 20])
def test_unlearn_undoes_learn(subject, rng, retained_count):
    rows = draw_rows(subject, rng, 40)
    sums = fit_rows(subject, rows)
    for i in rng.permutation(np.arange(retained_count, len(rows))):
        subject.unlearn_row(sums, *rows[i])
    assert_equal_values(subject, sums, fit_rows(subject, rows[:retained_count]))


def test_subtraction_may_precede_its_addition(subject, rng):
    """This happens when one worker unlearns what another has learned."""
    rows, reordered_rows = draw_rows(subject, rng, 20), draw_rows(subject, rng, 20)
    sums = fit_rows(subject, rows)
    for step in subject.subtract_unchecked, subject.learn_row:
        for row in reordered_rows:
            step(sums, *row)
            assert np.isfinite(list(subject.get_values(sums).values())).all()
    assert_equal_values(subject, sums, fit_rows(subject, rows))


def test_weight_equals_repetition(subject, rng):
    rows = draw_rows(subject, rng, 20)
    weighted = fit_rows(subject, [(values, label, 3 * weight) for values, label, weight in rows])
    assert_equal_values(subject, weighted, fit_rows(subject, rows * 3))


def test_weight_0_changes_nothing(subject, rng):
    rows = draw_rows(subject, rng, 40)
    sums = fit_rows(subject, rows[:5] + [(values, label, 0.0) for values, label, _ in rows[5:]])
    assert_equal_values(subject, sums, fit_rows(subject, rows[:5]))


def test_learn_many_equals_the_loop(subject, rng):
    rows = [(values, label, 1.0) for values, label, _ in draw_rows(subject, rng, 40)]
    sums = subject.create_empty()
    for batch in rows[:1], rows[1:10], rows[10:]:
        subject.learn_many(sums, np.array([row[0] for row in batch]), [row[1] for row in batch])
    assert_equal_values(subject, sums, fit_rows(subject, rows))


@pytest.mark.parametrize("size", [0, 30])
def test_save_and_load_change_nothing(subject, rng, size, tmp_path):
    rows = draw_rows(subject, rng, size + 5)
    sums = fit_rows(subject, rows[:size])
    copy = subject.reload_copy(sums, tmp_path / "model")
    for row in rows[size:]:
        assert subject.get_values(copy) == subject.get_values(sums)
        subject.learn_row(sums, *row)
        subject.learn_row(copy, *row)


def test_sliding_window_does_not_drift(subject):
    """benchmarks/unlearning.py runs a million steps."""
    sums, window = subject.create_empty(), deque()
    for row in draw_rows(subject, np.random.default_rng(0), 2500):
        subject.learn_row(sums, *row)
        window.append(row)
        if len(window) > 30:
            subject.unlearn_row(sums, *window.popleft())
    assert_equal_values(subject, sums, fit_rows(subject, window))
