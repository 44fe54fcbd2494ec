"""A mail's hashed words, for BernoulliNB and MultinomialNB."""

import numpy as np
from numpy.typing import NDArray

from streamnb.events import Event
from streamnb.features.mail.parser import parse_mail
from streamnb.features.mail.tokenizer import HASH_MULTIPLIER, Tokens, format_token_text, tokenize_text

WORD_BITS = 20
MAX_TOKENS = 100_000
_BUCKET_MASK = 2**WORD_BITS - 1


def hash_mail_words(event: Event) -> NDArray[np.uint32]:
    """The hash bucket, below 2**WORD_BITS, of each word of the subject and body, in order and with duplicates."""
    return _compute_word_buckets(tokenize_text(_extract_text(event), MAX_TOKENS))


def count_hashed_words(event: Event) -> list[bytes]:
    """The distinct buckets in ascending order, and their counts, each as little-endian 32-bit integers."""
    return [array.astype("<u4").tobytes() for array in np.unique(hash_mail_words(event), return_counts=True)]


def get_word_names(event: Event) -> dict[int, str]:
    """The text of the mail's last word in each bucket."""
    text = _extract_text(event)
    tokens = tokenize_text(text, MAX_TOKENS)
    buckets, spans = _compute_word_buckets(tokens).tolist(), tokens[tokens["symbol"] == 0][["start", "end"]].tolist()
    return {bucket: format_token_text(text[start:end]) for bucket, (start, end) in zip(buckets, spans, strict=True)}


def hash_word(word: str) -> int:
    """The bucket that `word` has in a mail."""
    return int(_compute_word_buckets(tokenize_text(word, MAX_TOKENS)).sum())


def _extract_text(event: Event) -> str:
    mail = parse_mail(event)
    return f"{mail.subject}\n{mail.body}"


def _compute_word_buckets(tokens: Tokens) -> NDArray[np.uint32]:
    """Multiplicative hashing of the tokens that are not symbols: a bucket is the product's high WORD_BITS bits."""
    products = tokens["hash"][tokens["symbol"] == 0] * HASH_MULTIPLIER
    return np.asarray((products >> (64 - WORD_BITS)) & _BUCKET_MASK, np.uint32)
