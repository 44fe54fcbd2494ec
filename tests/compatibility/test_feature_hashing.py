"""Golden values of feature hashing 1. Stored counts are meaningless if a token hashes to another bucket.

The "tokens" cases and all digests never change. A "mail" case may change with a fix to MIME or HTML parsing.
"""

import json
from pathlib import Path

import pytest

from streamnb.events import convert_event
from streamnb.models.registry import create_model

GOLDEN_VALUES = json.loads((Path(__file__).parent / "feature_hashing_1.json").read_text())


@pytest.mark.parametrize("model_name", ["filter", "multinomial"])
@pytest.mark.parametrize("case_name", GOLDEN_VALUES)
def test_extract_features_matches_golden_bytes(case_name, model_name):
    case = GOLDEN_VALUES[case_name]
    assert (
        create_model(model_name, {}).extractor.extract_features(convert_event(case["event"])).hex() == case[model_name]
    )


@pytest.mark.parametrize("case_name", GOLDEN_VALUES)
def test_compute_digest_matches_golden_bytes(case_name):
    case = GOLDEN_VALUES[case_name]
    assert convert_event(case["event"]).compute_digest().hex() == case["digest"]
