"""The tokenizer's classification of each Unicode character, as arrays for a kernel."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from dolci_assets.text.kernel import Array

LETTER, DIGIT, UNSPACED, MARK, ACCENT, SPACE, NEWLINE, PUNCTUATION, SYMBOL, FORM = range(1, 11)
KIND_SHIFT = 24
CODE_MASK = (1 << KIND_SHIFT) - 1
TABLE_END = 0x20000
"""Past this there are only ideographs, invisible tags and private characters."""
IDEOGRAPHS_END = 0x40000

_IDEOGRAPHS, _RARE_IDEOGRAPHS = range(0x4E00, 0xA000), range(0x3400, 0x4DC0)
_UNSPACED_SCRIPTS = (
    _IDEOGRAPHS,
    _RARE_IDEOGRAPHS,
    range(0x0E00, 0x10A0),  # Thai, Lao, Tibetan, Myanmar
    range(0x1780, 0x1800),  # Khmer
    range(0x3005, 0x3130),  # kana, bopomofo
    range(TABLE_END, IDEOGRAPHS_END),
)
_OPERATORS = "()[]{}/\\*%&@#-"
_CONFUSABLES = str.maketrans("ı−–‐’⁄", "i---'/")
_STRIKE_THROUGH = "\u0338"  # turns = into ≠


class CharacterTable(NamedTuple):
    """Character `c` folds to `parts[starts[c]:starts[c + 1]]`, each a kind and a code point."""

    starts: Array
    parts: Array


@cache
def build_character_table() -> CharacterTable:
    counts = np.ones(TABLE_END, np.int32)
    parts: list[int] = []
    for code in range(TABLE_END):
        character = chr(code)
        if code in _IDEOGRAPHS or code in _RARE_IDEOGRAPHS:
            parts.append(UNSPACED << KIND_SHIFT | code)
        elif unicodedata.category(character) in ("Cn", "Co", "Cs"):
            parts.append(SYMBOL << KIND_SHIFT | code)
        else:
            character_parts = [
                part for folded in _fold_character(character) if (part := _encode_part(folded))
            ]
            # Superscripts and subscripts fold to digits, but 2² must differ from 22.
            if unicodedata.decomposition(character).startswith(("<super", "<sub", "<fraction")):
                character_parts.insert(0, FORM << KIND_SHIFT | code)
            counts[code] = len(character_parts)
            parts += character_parts
    starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    return CharacterTable(starts, np.array(parts, np.int32))


def _fold_character(character: str) -> str:
    lower = unicodedata.normalize("NFKD", character).casefold()
    return unicodedata.normalize("NFKD", lower).translate(_CONFUSABLES)


@cache
def _encode_part(character: str) -> int:
    kind = _classify_character(character)
    code = ord("0") + unicodedata.decimal(character) if kind == DIGIT else ord(character)
    return kind << KIND_SHIFT | code if kind else 0


def _classify_character(character: str) -> int:
    """Return the character's kind, or 0 if it is invisible and ignored."""
    code, category = ord(character), unicodedata.category(character)
    if character in "\n\r\u2028\u2029\x85":
        return NEWLINE
    if category[0] == "Z" or category == "Cc":
        return SPACE
    if category == "Cf" or 0xFE00 <= code <= 0xFE0F:
        return 0
    if category == "Nd":
        return DIGIT
    if category[0] in "LN":
        return UNSPACED if any(code in block for block in _UNSPACED_SCRIPTS) else LETTER
    if category[0] == "M" and character != _STRIKE_THROUGH:
        return ACCENT if 0x300 <= code < 0x370 else MARK
    is_punctuation = category[0] == "P" and character not in _OPERATORS
    return PUNCTUATION if is_punctuation or character == "`" else SYMBOL
