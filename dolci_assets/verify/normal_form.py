"""Unicode normalization in linear time."""

import unicodedata
from typing import Literal

import regex

_COMBINING_MARK_RUN = regex.compile(r"[\p{M}\uff9e\uff9f]{30}")
_GRAPHEME_JOINER = "\u034f"


def normalize_unicode(form: Literal["NFC", "NFKD"], text: str) -> str:
    """Normalize `text` to `form`.

    Python sorts combining marks in quadratic time, so a grapheme joiner is inserted after every 30,
    as in UAX #15.
    """
    if text.isascii():
        return text
    segmented = _COMBINING_MARK_RUN.sub(lambda run: run[0] + _GRAPHEME_JOINER, text)
    return unicodedata.normalize(form, segmented)
