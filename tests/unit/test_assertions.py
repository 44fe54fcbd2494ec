import pytest

from tests.support.assertions import assert_close


def test_assert_close_doubled_log_odds_fails():
    with pytest.raises(AssertionError, match="ham"):
        assert_close([{"probabilities": {"ham": 1e-40, "spam": 1.0}}], [{"probabilities": {"ham": 1e-20, "spam": 1.0}}])
