import pytest

from streamnb_consumers.evaluation.plots import (
    create_calibration_plot,
    create_error_rate_plot,
    create_roc_plot,
    create_score_histogram,
)


@pytest.fixture
def model_result(evaluate_events, generate_messages):
    messages = [{**message, "time": "2026-03-01T12:00Z"} for message in generate_messages(480)]  # 24 equal bins
    return evaluate_events(messages, collect_details=True).results[0]


def test_error_rate_plot_averages_to_error_rate(model_result):
    plot = create_error_rate_plot([model_result])
    assert plot.series[0].y.mean() == pytest.approx(model_result.metrics.error_rate)
    assert plot.x_axis.tick_dates == dict.fromkeys(range(0, 480, 100), "2026-03-01")


def test_roc_plot_starts_at_recall_at_target_fpr(model_result):
    plot = create_roc_plot([model_result], "spam")
    assert plot.series[1].y[0] == model_result.metrics.recall_at_target_fpr
    assert plot.x_axis.normalize_values([0.001, 0.01, 0.1, 1]) == pytest.approx([0, 1 / 3, 2 / 3, 1])


def test_calibration_plot_last_point_is_top_bin(model_result):
    _, series = create_calibration_plot([model_result], "spam").series
    probabilities, y_true = model_result.predictions.probabilities[:, 1], model_result.predictions.y_true
    in_top_bin = probabilities >= 0.9
    assert (series.x[-1], series.y[-1]) == pytest.approx((probabilities[in_top_bin].mean(), y_true[in_top_bin].mean()))


def test_score_histogram_counts_each_class(model_result):
    _, ham, spam = create_score_histogram(model_result.predictions, "spam").series
    y_true = model_result.predictions.y_true[model_result.predictions.has_two_classes].tolist()
    assert (ham.y.sum() / 2, spam.y.sum() / 2) == (y_true.count(0), y_true.count(1))  # two points for each bin
