import numpy as np
import pytest
import sklearn.metrics

from streamnb.errors import StreamnbError
from streamnb_consumers.evaluation.metrics import compute_confusion_matrix, compute_metrics, select_positive_class
from streamnb_consumers.evaluation.prediction_log import PredictionLog


def create_predictions(probability_rows, labels):
    log = PredictionLog()
    for index, (probabilities, label) in enumerate(zip(probability_rows, labels, strict=True)):
        log.add_prediction(str(index), b"", probabilities)
        log.add_label(str(index), b"", label)
    return log.join_labels()


def generate_predictions(classes):
    """The scores have few distinct values, so that many are tied."""
    rng = np.random.default_rng(4)
    y_true = rng.integers(len(classes), size=5000)
    odds = 2.0 ** (rng.integers(9, size=(5000, len(classes))) + 3 * np.eye(len(classes))[y_true])
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    rows = [dict(zip(classes, row, strict=True)) for row in probabilities]
    return create_predictions(rows, [classes[index] for index in y_true]), y_true, probabilities


def test_compute_metrics_binary_matches_scikit_learn():
    predictions, y_true, probabilities = generate_predictions(["ham", "spam"])
    metrics = compute_metrics(predictions, "spam")
    fpr, tpr, _ = sklearn.metrics.roc_curve(y_true, probabilities[:, 1], drop_intermediate=False)
    matrix = sklearn.metrics.confusion_matrix(y_true, probabilities.argmax(axis=1))
    assert metrics.one_minus_auc == pytest.approx(1 - sklearn.metrics.roc_auc_score(y_true, probabilities[:, 1]))
    assert metrics.recall_at_target_fpr == pytest.approx(tpr[fpr <= 0.001].max())
    assert metrics.log_loss == pytest.approx(sklearn.metrics.log_loss(y_true, probabilities))
    assert (metrics.false_positive_count, metrics.false_negative_count) == (matrix[0, 1], matrix[1, 0])
    assert metrics.false_positive_rate == matrix[0, 1] / matrix[0].sum()
    assert metrics.false_negative_rate == matrix[1, 0] / matrix[1].sum()
    assert compute_confusion_matrix(predictions)[:, :2].tolist() == matrix.tolist()


def test_compute_metrics_multiclass_matches_scikit_learn():
    predictions, y_true, probabilities = generate_predictions(list("abcd"))
    metrics = compute_metrics(predictions, None)
    auc = sklearn.metrics.roc_auc_score(y_true, probabilities, multi_class="ovr")
    assert metrics.one_minus_auc == pytest.approx(1 - auc, abs=1e-4)  # rounding breaks a few ties
    assert metrics.error_rate == pytest.approx(1 - sklearn.metrics.accuracy_score(y_true, probabilities.argmax(axis=1)))
    assert metrics.false_positive_count is None


def test_compute_metrics_ranks_probabilities_that_round_to_one():
    predictions = create_predictions([{"ham": 1e-30, "spam": 1.0}, {"ham": 1e-40, "spam": 1.0}], ["ham", "spam"])
    assert compute_metrics(predictions, "spam").one_minus_auc == 0


def test_compute_metrics_before_two_classes_uses_uniform_probabilities():
    predictions = create_predictions([{}, {"spam": 1.0}], ["spam", "ham"])
    metrics = compute_metrics(predictions, "spam")
    assert (metrics.one_minus_auc, metrics.log_loss) == (0.5, pytest.approx(np.log(2)))
    assert compute_confusion_matrix(predictions).tolist() == [[0, 1, 0], [0, 0, 1]]


def test_compute_metrics_without_negatives_leaves_auc_and_fpr_undefined():
    metrics = compute_metrics(create_predictions([{}, {"spam": 1.0}], ["spam", "spam"]), "spam")
    assert (metrics.one_minus_auc, metrics.recall_at_target_fpr, metrics.false_positive_rate) == (None, None, None)
    assert metrics.false_negative_rate == 0.5


@pytest.mark.parametrize(
    ("classes", "expected"),
    [("ham spam work", "spam"), ("junk keep", "junk"), ("0 1", "1"), ("bulk ham", "bulk"), ("a b c", None)],
)
def test_select_positive_class_default(classes, expected):
    assert select_positive_class(classes.split(), None) == expected


def test_select_positive_class_request_overrides_default():
    assert select_positive_class(["ham", "spam"], "ham") == "ham"


def test_select_positive_class_unknown_label_raises():
    with pytest.raises(StreamnbError, match="one of ham, spam, got 'spma'"):
        select_positive_class(["ham", "spam"], "spma")
