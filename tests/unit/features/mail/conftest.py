import base64

import pytest

from streamnb.events import convert_event
from streamnb.features.mail.hashing import hash_mail_features
from streamnb.features.mail.parser import parse_mail


@pytest.fixture
def parse_source():
    """Parses a raw mail (bytes) or an event's fields (a dict)."""

    def parse_source(source):
        fields = {"raw_base64": base64.b64encode(source).decode()} if isinstance(source, bytes) else source
        return parse_mail(convert_event(fields))

    return parse_source


@pytest.fixture
def extract_features(parse_source):
    return lambda source: hash_mail_features(parse_source(source))
