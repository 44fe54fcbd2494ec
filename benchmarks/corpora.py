"""Reads the public corpora, and generates synthetic mail for longer streams."""

import base64
import csv
import gzip
import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

Stream = list[tuple[bytes, str]]  # raw mails and their labels

SPAM_CORPORA = ("spamassassin", "enron1", "enron5")
SPAM_STREAMS = (*SPAM_CORPORA, "spamassassin, shuffled", "sms")


def read_events(data_directory: Path, corpus_name: str) -> list[dict[str, Any]]:
    with gzip.open(data_directory / f"{corpus_name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def read_mails(data_directory: Path, stream_name: str) -> Stream:
    """`stream_name` is the name of a corpus, optionally followed by ", shuffled"."""
    if stream_name == "sms":
        with (data_directory / "sms-spam.csv").open(encoding="latin-1", newline="") as file:
            return [(f"\n{row['v2']}".encode(), row["v1"]) for row in csv.DictReader(file)]
    if stream_name.endswith(", shuffled"):
        mails = read_mails(data_directory, get_corpus_name(stream_name))
        return random.Random(0).sample(mails, len(mails))
    return [(_get_raw_mail(event), event["label"]) for event in read_events(data_directory, stream_name)]


def get_corpus_name(stream_name: str) -> str:
    return stream_name.partition(",")[0]


def _get_raw_mail(event: dict[str, Any]) -> bytes:
    if "raw_base64" in event:
        return base64.b64decode(event["raw_base64"])
    return str(event.get("raw") or f"Subject: {event['subject']}\n\n{event['body']}").encode()


def create_event(raw: bytes) -> dict[str, str]:
    try:
        return {"raw": raw.decode()}
    except UnicodeDecodeError:
        return {"raw_base64": base64.b64encode(raw).decode()}


def write_log(path: Path, mails: Iterable[tuple[bytes, str]]) -> None:
    with path.open("w") as file:
        for index, (raw, label) in enumerate(mails):
            file.write(json.dumps({"id": f"{hash((index, 0)):x}", "label": label, **create_event(raw)}) + "\n")


def generate_mails(message_count: int, word_count: int = 150) -> Iterator[tuple[bytes, str]]:
    """Distinct mails, each with `word_count` words that do not depend on the class, and 15 words of one campaign.

    Each class has 50 active campaigns, and one of them is replaced every 200 mails.
    """
    rng = np.random.default_rng(0)
    for index in range(message_count):
        is_spam = int(rng.integers(2))
        campaign = 2 * (index // 200 + int(rng.integers(50))) + (is_spam ^ (rng.random() < 0.01))
        ranks = np.exp(rng.random(word_count) * np.log(10**6)).astype(int)  # Zipf's law
        words = [f"w{rank:x}" for rank in ranks.tolist()] + [f"c{campaign}x{k}" for k in rng.integers(30, size=15)]
        headers = f"From: u{ranks[0]}@h{ranks[1]}.example\nMessage-ID: <{index}@example.org>\nSubject: {words[-1]}"
        yield f"{headers}\n\n{' '.join(rng.permutation(words))}\n".encode(), ("ham", "spam")[is_spam]
