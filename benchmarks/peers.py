"""Adapts streamnb and the filters that it is compared with to one interface."""

import math
import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Protocol

import vowpalwabbit
from fast_mail_parser import ParseError, parse_email
from river import feature_extraction, naive_bayes

from benchmarks.corpora import create_event
from streamnb import MailFilter


class SpamFilter(Protocol):
    def score_mail(self, raw: bytes) -> float:
        """A score that increases with the probability of spam, and is positive if spam is predicted."""

    def learn_mail(self, raw: bytes, label: str) -> None: ...


FilterFactory = Callable[[], SpamFilter]


class Streamnb:
    def __init__(self) -> None:
        self._model = MailFilter()

    def score_mail(self, raw: bytes) -> float:
        return compute_log_odds(self._model.predict_proba_one(create_event(raw)))

    def learn_mail(self, raw: bytes, label: str) -> None:
        self._model.learn_one(create_event(raw), label)


def compute_log_odds(probabilities: dict[str, float]) -> float:
    """The log-odds of spam against ham, or 0 if either class is unknown."""
    if not {"spam", "ham"} <= probabilities.keys():
        return 0.0
    return math.log(max(probabilities["spam"], 1e-300) / max(probabilities["ham"], 1e-300))


def decode_mail(raw: bytes) -> str:
    """The headers and text parts of `raw`, decoded by the MIME parser that streamnb uses."""
    try:
        mail = parse_email(raw, mode="lazy")
    except ParseError:
        return raw.decode(errors="replace")
    header_lines = [f"{name} {' '.join(values)}" for name, values in mail.headers.items()]
    return "\n".join([*header_lines, *mail.text_plain, *mail.text_html])


def extract_words(raw: bytes) -> list[str]:
    return re.findall(r"\w+", decode_mail(raw).lower())


def extract_words_and_bigrams(raw: bytes) -> list[str]:
    words = extract_words(raw)[:3000]
    return [*words, *map("_".join, pairwise(words))]


def extract_byte_four_grams(raw: bytes) -> list[str]:
    hex_digits = raw[:3500].hex()
    return [f"g{hex_digits[start : start + 8]}" for start in range(0, len(hex_digits) - 6, 2)]


class VowpalWabbit:
    def __init__(self, extract_tokens: Callable[[bytes], list[str]] = extract_words) -> None:
        self._format_example = lru_cache(1)(lambda raw: "| " + " ".join(dict.fromkeys(extract_tokens(raw))))
        self._model = vowpalwabbit.Workspace(quiet=True, bit_precision=22, loss_function="logistic", learning_rate=2)

    def score_mail(self, raw: bytes) -> float:
        return float(self._model.predict(self._format_example(raw)))

    def learn_mail(self, raw: bytes, label: str) -> None:
        """`Workspace.learn` also computes the prediction, so this call alone is the cost of predicting and learning."""
        self._model.learn(f"{1 if label == 'spam' else -1} {self._format_example(raw)}")


class River:
    def __init__(self) -> None:
        vectorizer = feature_extraction.BagOfWords()
        self._count_words = lru_cache(1)(lambda raw: vectorizer.transform_one(decode_mail(raw)))
        self._model = naive_bayes.MultinomialNB()

    def score_mail(self, raw: bytes) -> float:
        log_likelihoods = self._model.joint_log_likelihood(self._count_words(raw))
        return float(log_likelihoods["spam"] - log_likelihoods["ham"]) if len(log_likelihoods) == 2 else 0.0

    def learn_mail(self, raw: bytes, label: str) -> None:
        self._model.learn_one(self._count_words(raw), label)


class Bogofilter:
    def __init__(self) -> None:
        self._wordlist_directory = tempfile.TemporaryDirectory()

    def score_mail(self, raw: bytes) -> float:
        return float(self.run_command(raw, "-TT") or 0.5) - 0.5

    def learn_mail(self, raw: bytes, label: str) -> None:
        self.run_command(raw, "-s" if label == "spam" else "-n")

    def run_command(self, stdin: bytes, *flags: str) -> bytes:
        command = ["bogofilter", "--no-config-file", "-d", self._wordlist_directory.name, *flags]
        return subprocess.run(command, input=stdin, capture_output=True, check=False).stdout.strip()


FILTERS: dict[str, FilterFactory] = {  # streamnb first, then its peers
    "streamnb": Streamnb,
    "VW words": VowpalWabbit,
    "VW bigrams": lambda: VowpalWabbit(extract_words_and_bigrams),
    "VW 4-grams": lambda: VowpalWabbit(extract_byte_four_grams),
    "bogofilter": Bogofilter,
    "river": River,
}
