"""Repairing UTF-8 text that was decoded with a single-byte encoding, usually Windows-1252."""

import re

from dolci_assets.sources.legacy_encodings import contains_legacy_mojibake, repair_legacy_mojibake

_CP1252_SYMBOLS = bytes(range(0x80, 0xA0)).decode("cp1252", "ignore")
_CONTINUATION = f"[\x80-\xbf{_CP1252_SYMBOLS}]"
_SEQUENCE = re.compile(
    f"[\xc2-\xdf]{_CONTINUATION}|[\xe0-\xef]{_CONTINUATION}{{2}}|\xf0{_CONTINUATION}{{3}}|â€"
)
# The start of `_SEQUENCE` in UTF-8. The literal first byte makes the search fast.
_ENCODED_SEQUENCE = re.compile(
    rb"\xc3[\x82-\xb0](?:[\xc2\xc5\xc6\xcb]|\xe2[\x80\x82\x84])",
)
# Correct text has these too: a word's last letter and punctuation, as in “IRMÃ” or « été »,
# a multiplication sign, and Czech or Finnish letters with a caron.
_PUNCTUATION = "[\xa0\xad«»‹›‘’“”„…–—®™©°²³¹·•]"
_VALID_SEQUENCE = re.compile(
    rf"(?<![a-z])[Ä-Þ]{_PUNCTUATION}|(?<=[A-Z\xc0-\xde])[ÂÃ]{_PUNCTUATION}(?![a-z])|×."
    rf"|[ß-ï](?:{_PUNCTUATION}|[šž])+|(?<![a-z])[Ä-Þ][ŠŽšž]"
)
# What is left when bytes were lost: a partial sequence, or the replacement character.
_UNREPAIRED_SEQUENCE = re.compile(
    f"â€|(?<=[a-z])[ÃÄÅ]{_CONTINUATION}|(?:[ÐÑÎÏ]{_CONTINUATION}){{2}}"
)
_ENCODED_REPLACEMENT_CHARACTER = "ï¿½"
_UNQUOTED_REPLACEMENT_CHARACTER = re.compile("(?<!['\"`(])\ufffd|\ufffd(?!['\"`)])")
_ENCODING_TOPIC = re.compile(
    r"mojibake|utf-?8|latin-?1|8859|1252|charset|unicode|garbled|encod(?:ing|age)|[ck]odierung",
    re.IGNORECASE,
)


def may_contain_mojibake(encoded_text: bytes) -> bool:
    return b"\xc3" in encoded_text and bool(_ENCODED_SEQUENCE.search(encoded_text))


def contains_mojibake(text: str) -> bool:
    return _contains_cp1252_mojibake(text) or contains_legacy_mojibake(text)


def has_replacement_character(text: str) -> bool:
    """Whether U+FFFD stands for lost bytes. In quotes, it is the subject of the text."""
    return "\ufffd" in text and bool(_UNQUOTED_REPLACEMENT_CHARACTER.search(text))


def is_repair_incomplete(original_text: str, repaired_text: str) -> bool:
    if _ENCODED_REPLACEMENT_CHARACTER in original_text:
        return True
    return bool(_UNREPAIRED_SEQUENCE.search(repaired_text)) or contains_legacy_mojibake(
        repaired_text
    )


def is_about_encodings(text: str) -> bool:
    """Such a text quotes mojibake on purpose."""
    return bool(_ENCODING_TOPIC.search(text))


def repair_mojibake(text: str) -> str:
    text = repair_legacy_mojibake(text) if contains_legacy_mojibake(text) else text
    if not _contains_cp1252_mojibake(text):
        return text
    from ftfy import fix_encoding  # slow to import, and most sources never need it

    return fix_encoding(text)


def _contains_cp1252_mojibake(text: str) -> bool:
    return any(not _is_valid_sequence(match) for match in _SEQUENCE.finditer(text))


def _is_valid_sequence(match: re.Match[str]) -> bool:
    valid = _VALID_SEQUENCE.match(match.string, match.start())
    return valid is not None and valid.end() >= match.end()
