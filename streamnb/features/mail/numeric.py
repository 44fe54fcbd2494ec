"""A fixed set of numeric features of a mail, for the models that do not read words."""

import math

import numpy as np

from streamnb.events import Event
from streamnb.features.mail.parser import parse_mail

_BYTE_CLASSES = {  # the keys are part of the stored feature names
    "capitals": bytes(range(ord("A"), ord("Z") + 1)),
    "digits": b"0123456789",
    "spaces": b" \t",
    "exclamation_marks": b"!",
    "question_marks": b"?",
    "dollar_signs": b"$",
    "percent_signs": b"%",
    "quote_marks": b">",
    "non_ascii": bytes(range(128, 256)),
}
_MEMBERSHIP_MATRIX = np.array([[byte in members for byte in range(256)] for members in _BYTE_CLASSES.values()], float)


def extract_numeric_features(event: Event) -> dict[str, float]:
    """Log-transformed counts, which are closer to normally distributed, and the fraction of bytes in each class."""
    mail = parse_mail(event)
    counts = {
        "subject_length": len(mail.subject),
        "body_length": len(mail.body),
        "body_lines": mail.body.count("\n"),
        "link_hosts": len(mail.link_hosts),
        "attachments": len(mail.attachments),
    }
    return {
        **{f"log_{name}": math.log1p(count) for name, count in counts.items()},
        **_compute_byte_fractions("subject", mail.subject),
        **_compute_byte_fractions("body", mail.body),
    }


def _compute_byte_fractions(name_prefix: str, text: str) -> dict[str, float]:
    utf8 = np.frombuffer(text.encode(), np.uint8)
    fractions = _MEMBERSHIP_MATRIX @ np.bincount(utf8, minlength=256) / max(len(utf8), 1)
    return {f"{name_prefix}_{name}": fraction for name, fraction in zip(_BYTE_CLASSES, fractions.tolist(), strict=True)}
