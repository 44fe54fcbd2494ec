"""Splits text into hashed tokens: words, single symbols, and character bigrams in scripts without spaces.

Characters are normalized first: case and accents are removed, confusable letters become Latin ones, and invisible
characters are skipped.
"""

import sys
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

from streamnb.features.mail.headers import HEADER_SEPARATOR
from streamnb.jit import kernel

# `symbol` is a symbol's normalized code point, or 0 for a word. The token's text is `text[start:end]`.
_TOKEN_DTYPE = np.dtype([(name, np.int64) for name in ("hash", "symbol", "start", "end")], align=True)
Tokens = NDArray[np.void]

HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # multiplicative hashing: the product's high bits depend on every input bit
_ROTATION_BITS = 5  # a word's hash is rotated before each letter, so that the order of the letters matters
_MAX_DISPLAY_LENGTH = 200

# An entry of the character table is `normalized code point << _TYPE_BITS | character type`.
_TYPE_BITS = 3
_TYPE_MASK = (1 << _TYPE_BITS) - 1
# A character type is a set of these flags.
_JOINING_FLAG = 1  # adjacent characters with this flag form one token
_TOKEN_FLAG = 2  # the character is part of a token
_SPECIAL_FLAG = 4  # the character needs the kernel's slow path
_SPACE = 0
_SYMBOL = _TOKEN_FLAG
_LETTER = _TOKEN_FLAG | _JOINING_FLAG
_INVISIBLE = _SPECIAL_FLAG
_UNSPACED_LETTER = _TOKEN_FLAG | _SPECIAL_FLAG  # of a script that has no spaces between words

# "Confusable" and "skeleton" are the terms of Unicode TR39.
_CONFUSABLES = {
    "a": "АаΑαɑᴀᎪ",
    "b": "ВвΒʙЬьᏴ",
    "c": "СсϹϲᴄᏟ",
    "d": "Ԁԁᴅđ",
    "e": "ЕеΕεᴇєᎬ",
    "f": "Ϝꜰƒ",
    "g": "Ԍɡɢց",
    "h": "НнҺһΗʜհᎻ",
    "i": "ІіӀΙιıɪɩ",
    "j": "ЈјͿϳȷᴊ",
    "k": "КкΚκᴋᏦ",
    "l": "ӏʟłǀᏞ",
    "m": "МмΜᴍᎷ",
    "n": "ΝηɴոПп",
    "o": "ОоΟοσᴏՕօø",
    "p": "РрΡρᴘᏢ",
    "q": "Ԛԛզ",
    "r": "Ггʀ",
    "s": "ЅѕꜱՏᏚ",
    "t": "ТтΤτᴛᎢ",
    "u": "υᴜՍս",
    "v": "Ѵѵνᴠ",
    "w": "Ԝԝѡωᴡ",
    "x": "ХхΧχ",
    "y": "УуҮүΥγʏ",
    "z": "Ζᴢ",
}
_SKELETONS = {confusable: letter for letter, confusables in _CONFUSABLES.items() for confusable in confusables}
# Invisible, although not in the category Cf: the grapheme joiner, Hangul fillers, two Khmer vowels, variation selectors
_INVISIBLE_LETTERS = "\u034f\u115f\u1160\u17b4\u17b5\u3164\uffa0" + "".join(map(chr, range(0xFE00, 0xFE10)))
# Thai and Lao, Myanmar, Khmer, kana, and the ideographs
_UNSPACED_RANGES = [(0xE00, 0xF00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000)]
# These omit the ideographs, Hangul and the historic scripts, which need no normalization. That halves the startup time.
_NORMALIZED_RANGES = [(0, 0x3400), (0xA000, 0xAC00), (0xE000, 0x10000), (0x1D400, 0x1D800), (0x1F000, 0x1FC00)]
_RARE_IDEOGRAPHS_START = 0x20000
_INVISIBLE_TAGS_START = 0xE0000


def tokenize_text(text: str, max_tokens: int) -> Tokens:
    """The first `max_tokens` tokens of `text`."""
    utf32 = f"{text} ".encode("utf-32")  # the space ends the last token
    return _tokenize_utf32(utf32, max_tokens, get_character_table())


def format_token_text(text: str) -> str:
    """`text` for display: truncated, on one line, and without invisible or control characters."""
    text = " ".join(text[:_MAX_DISPLAY_LENGTH].split())
    return text if text.isprintable() else "".join(filter(str.isprintable, text))


@cache
def get_character_table() -> NDArray[np.uint32]:
    """The entry of each code point."""
    table = np.arange(_LETTER, (sys.maxunicode + 1) << _TYPE_BITS, 1 << _TYPE_BITS, dtype=np.uint32)  # all letters
    table[_RARE_IDEOGRAPHS_START:] += _UNSPACED_LETTER - _LETTER
    table[_INVISIBLE_TAGS_START:] = _INVISIBLE
    for start, end in _NORMALIZED_RANGES:
        table[start:end] = [_compute_table_entry(chr(code_point)) for code_point in range(start, end)]
    table[ord(HEADER_SEPARATOR)] += _SYMBOL - _SPACE  # it must be a token, to mark where a header ends
    entries = table[:_RARE_IDEOGRAPHS_START]
    code_points, types = entries >> _TYPE_BITS, entries & _TYPE_MASK
    for start, end in _UNSPACED_RANGES:
        entries[(types == _LETTER) & (start <= code_points) & (code_points < end)] += _UNSPACED_LETTER - _LETTER
    return table


def _compute_table_entry(character: str) -> int:
    base_characters = [part for part in unicodedata.normalize("NFKD", character) if not unicodedata.combining(part)]
    if not base_characters or character in _INVISIBLE_LETTERS or unicodedata.category(character) == "Cf":
        return _INVISIBLE
    if character not in _SKELETONS and len(base_characters) == 1:
        character = base_characters[0]
    character = _SKELETONS.get(character) or character.casefold()[0]
    category = unicodedata.category(character)
    character_type = _LETTER if category[0] in "LMN" else _SPACE if category[0] == "Z" or category == "Cc" else _SYMBOL
    return ord(character) << _TYPE_BITS | character_type


@kernel
def _tokenize_utf32(utf32: bytes, max_tokens: int, character_table: NDArray[np.uint32]) -> Tokens:
    """The loop is branchless, because a mispredicted branch at the end of each token would double its time.

    Each step overwrites `tokens[token_count]` with the token that ends at the previous character. The count advances
    only if that token is complete.
    """
    code_points = np.frombuffer(utf32, np.uint32)[1:]  # skips the byte-order mark
    tokens = np.empty(min(len(code_points), max_tokens), _TOKEN_DTYPE)
    token_count = token_start = token_hash = previous_entry = 0
    for index in range(len(code_points)):
        entry = int(character_table[code_points[index]])
        character_hash = entry * HASH_MULTIPLIER
        if entry & _SPECIAL_FLAG:
            if entry == _INVISIBLE:
                continue
            character_hash += previous_entry * (previous_entry & _TYPE_MASK == _UNSPACED_LETTER)  # a character bigram
        token = tokens[np.uint64(token_count)]  # an unsigned index avoids numba's check for a negative one
        token["hash"], token["symbol"], token["start"], token["end"] = token_hash, previous_entry, token_start, index
        is_continuation = previous_entry & entry & _JOINING_FLAG  # 0 or 1
        token_count += (previous_entry & _TOKEN_FLAG) // _TOKEN_FLAG - is_continuation
        continuation_mask = -is_continuation  # all ones inside a word, and 0 at the start of a token
        token_hash = (_rotate_left(token_hash) & continuation_mask) ^ character_hash
        token_start = index + ((token_start - index) & continuation_mask)
        previous_entry = entry
        if token_count == max_tokens:
            break
    for index in range(token_count):  # once for each token is cheaper than once for each character
        tokens[index]["symbol"] = _decode_symbol(tokens[index]["symbol"])
    return tokens[:token_count]


@kernel
def _rotate_left(value: int) -> int:
    """Rotate a signed 64-bit integer. The mask clears the copies of the sign bit that `>>` shifts in."""
    return (value << _ROTATION_BITS) | ((value >> (64 - _ROTATION_BITS)) & ((1 << _ROTATION_BITS) - 1))


@kernel
def _decode_symbol(entry: int) -> int:
    """The code point of a character table entry that is a symbol, or 0."""
    return (entry >> _TYPE_BITS) * (entry & _TYPE_MASK == _SYMBOL)
