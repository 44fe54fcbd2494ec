"""A malformed or oversized mail is parsed, not rejected."""

import base64
import random

import pytest

from streamnb import BadInput, Engine
from streamnb.errors import ErrorCode
from streamnb.events import convert_event
from streamnb.features.mail.hashing import FEATURE_BYTES, MAX_TOKENS, get_feature_names, hash_mail_features
from streamnb.models.registry import create_model

VALID_MAIL = (
    b"From: =?utf-8?q?Caf=C3=A9?= <a.b@example.org>\r\nSubject: =?koi8-r?b?8NLJ18XU?= 50%\r\n"
    b'Content-Type: multipart/mixed;\r\n boundary="b"\r\n\r\n--b\r\nContent-Type: text/html; charset=utf-8\r\n'
    b"Content-Transfer-Encoding: quoted-printable\r\n\r\n<style>.a{color:#fff}</style><body bgcolor=3Dred>"
    b'<font class=3Da style=3D"font-size:2px">=E5=85=8D=F0=9F=98=80</font><a href=3D"http://a.example">x</a>\r\n'
    b"--b\r\nContent-Type: text/plain\r\nContent-Transfer-Encoding: base64\r\n\r\naGVsbG8=\r\n--b--\r\n"
)
FRAGMENTS = [b"\n", b"\r", b"\0", b":", b"=?", b"<", b">", b'"', b"\xff", b"\xf0\x9f", b"\xe0", b"\n\n", b"\n ", b"--b"]
MALFORMED_MAILS = {
    "no-headers": b"buy pills, and no headers",
    "missing-boundary": b"Content-Type: multipart/mixed; boundary=missing\n\nbuy pills",
    "unknown-charset": b"Content-Type: text/plain; charset=no-such\n\nbuy pills",
    "non-text-codec": b"Content-Type: text/plain; charset=zlib\n\nbuy pills",
    "invalid-base64": b"Content-Transfer-Encoding: base64\n\nbuy pills!",
    "nested-message": b"Content-Type: message/rfc822\n\nSubject: inner\n\nbuy pills",
    "invalid-header-line": b"Subject: a\nnot a header\nTo: b\n\nbuy pills",
}
OVERSIZED_CONTENTS = {
    "headers": b"".join(b"H%d: %d\n" % (index, index) for index in range(200_000)) + b"\n",
    "words": b"\n" + b" ".join(b"w%d" % index for index in range(500_000)),
    "mime-nesting": b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (depth, depth) for depth in range(50_000)
    ),
    "html-nesting": b"Content-Type: text/html\n\n" + b"<div><b id=1>x" * 200_000,
    "encoded-words": b"To: " + b"=?" * 500_000 + b"\n\n",
}


def generate_fuzzed_mail(rng):
    raw = bytearray(VALID_MAIL)
    for _ in range(rng.randrange(8)):
        start = rng.randrange(len(raw) + 1)
        replacement = rng.choice([*FRAGMENTS, rng.randbytes(3)]) * rng.choice([1, 1, 3, 900])
        raw[start : start + rng.choice([0, 1, 30])] = replacement
    return bytes(raw[rng.choice([0, 0, rng.randrange(99)]) : rng.choice([None, rng.randrange(len(raw) + 1)])])


@pytest.mark.parametrize("model_name", ["filter", "multinomial", "gaussian"])
def test_engine_fuzzed_mail_gets_prediction_and_evidence(model_name):
    rng, engine = random.Random(model_name), Engine(create_model(model_name, {}), window=50)
    for index, raw in enumerate([b"a", VALID_MAIL, b"", *FRAGMENTS, *(generate_fuzzed_mail(rng) for _ in range(1500))]):
        fields = {"raw_base64": base64.b64encode(raw).decode()}
        prediction = engine.process({**fields, "label": index % 2})
        assert sum(prediction["probabilities"].values()) == pytest.approx(min(index, 1))
        assert len(engine.model.explain_event(convert_event(fields))) <= 10


def test_get_feature_names_fuzzed_mail_names_every_feature(parse_source):
    rng = random.Random(1)
    for _ in range(300):
        mail = parse_source(generate_fuzzed_mail(rng))
        assert len(get_feature_names(mail)) * FEATURE_BYTES == len(hash_mail_features(mail))


@pytest.mark.parametrize("raw", MALFORMED_MAILS.values(), ids=MALFORMED_MAILS)
def test_parse_mail_malformed_mail_keeps_text(raw, parse_source):
    assert "buy pills" in parse_source(raw).body


@pytest.mark.parametrize("content", OVERSIZED_CONTENTS.values(), ids=OVERSIZED_CONTENTS)
def test_parse_mail_over_limits_truncates(content, parse_source):
    mail = parse_source(b"Subject: pills\n" + content)
    assert mail.subject == "pills"
    assert len(hash_mail_features(mail)) <= FEATURE_BYTES * 4 * MAX_TOKENS


def test_parse_mail_event_without_mail_raises_unsupported_input(parse_source):
    with pytest.raises(BadInput, match=r"use a model such as binned$") as error:
        parse_source({"features": {"length": 1}})
    assert error.value.code is ErrorCode.UNSUPPORTED_INPUT
