"""Replacing code, formulas and links by markers before translation, and restoring them."""

import re
from collections import Counter

_MASKED_SPAN = re.compile(
    r"""```.*?(?:```|\Z) | `[^`\n]{1,500}`
    | \$\$[^$]{1,5000}\$\$ | \\\[.{1,5000}?\\\] | \\\(.{1,1000}?\\\)
    | \\begin\{(\w{1,20}\*?)\}.{1,5000}?\\end\{\1\} | \[asy\].{1,20000}?\[/asy\]
    | (?<![\w\\])\$(?!\s)[^$\n]{1,500}(?<![\s(])\$(?!\d)  # but not the prices in "$5 and $6"
    | \\[a-zA-Z]{1,20}(?:\{(?:[^{}]|\{[^{}]*\})*\})+
    | https?://[^\s<>)\]]*[^\s<>)\].,;:!?] | </?(?:think|answer)> | \[\[\d+\]\]""",
    re.DOTALL | re.VERBOSE,
)
_MARKER = re.compile(r"\[\[(\d+)\]\]")
# A translation may change 1,234.5 to 1.234,5 or 1 234,5.
_NUMBER = re.compile(r"\d+(?:(?:[.,'’]|[ \xa0\u202f](?=\d{3}\b))\d+)*")
# A larger change in length indicates that the model answered the text instead of translating it.
_MAX_LENGTH_RATIO, _LENGTH_TOLERANCE_BYTES = 3, 40


class MaskedText:
    def __init__(self, original: str) -> None:
        self.original = original
        self._masked_spans: list[str] = []
        self.text = _MASKED_SPAN.sub(self._mask_span, original)

    @property
    def has_prose(self) -> bool:
        return any(map(str.isalpha, self.text))

    def find_translation_error(self, translation: str) -> str | None:
        if Counter(_MARKER.findall(translation)) != Counter(_MARKER.findall(self.text)):
            return "code or a formula was lost or repeated"
        if _extract_numbers(self.text) - _extract_numbers(translation):
            return "a number was lost or changed"
        shorter, longer = sorted(len(text.encode()) for text in (self.text, translation))
        if longer > _MAX_LENGTH_RATIO * shorter + _LENGTH_TOLERANCE_BYTES:
            return "its length is far from the original's"
        return None

    def restore_spans(self, translation: str) -> str:
        return _MARKER.sub(lambda marker: self._masked_spans[int(marker[1])], translation)

    def _mask_span(self, match: re.Match[str]) -> str:
        self._masked_spans.append(match[0])
        return f"[[{len(self._masked_spans) - 1}]]"


def _extract_numbers(text: str) -> set[str]:
    return {re.sub(r"\D", "", number) for number in _NUMBER.findall(_MARKER.sub(" ", text))}
