"""Decimal and thousands separators in scores that are stored as text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from dolci_assets.errors import InputError

DecimalSeparator = Literal[".", ","]
Notation = Literal[".", ",", "integer", "ambiguous.", "ambiguous,"]
"""The decimal separator that a number implies, or the reason why it implies none."""

_MAX_SCORE = 10**15
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '\u2019\xa0\u2009\u202f](?=\d{3}(?!\d))")
# The first match wins. `1.200` is valid under both separators.
_NOTATIONS: dict[Notation, re.Pattern[str]] = {
    "integer": re.compile(r"[+-]?0*[1-9]\d*"),
    "ambiguous.": re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}"),
    "ambiguous,": re.compile(r"[+-]?[1-9]\d{0,2},\d{3}"),
    ".": re.compile(r"[+-]?(\d*\.\d+([eE][+-]?\d+)?|[1-9]\d{0,2}(,\d{3})+(\.\d+)?)"),
    ",": re.compile(r"[+-]?(\d*,\d+([eE][+-]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d+)?)"),
}


def parse_number(text: str, separator: DecimalSeparator) -> tuple[Notation | None, str]:
    """Return the notation of `text`, and `text` with a decimal point and no digit grouping.

    `separator` applies only where the notation is ambiguous. Zero and text that is not a number
    have no notation, and are returned unchanged.
    """
    digits = _GROUPING_SPACE.sub("", text.strip().replace("\u2212", "-"))
    for notation, pattern in _NOTATIONS.items():
        if pattern.fullmatch(digits):
            if (notation if notation in (".", ",") else separator) == ",":
                return notation, digits.replace(".", "").replace(",", ".")
            return notation, digits.replace(",", "")
    return None, text


@dataclass
class ScaleStatistics:
    """The maxima of scores such as "9/10", and the range of the scores that state none."""

    maximum_examples: dict[float, str] = field(default_factory=dict)
    max_bare_score: float | None = None

    def record_bare_score(self, score: object, column: str = "score") -> None:
        if isinstance(score, (int, float, Decimal)) and column not in ("margin", "rank"):
            number = float(score) if -_MAX_SCORE < score < _MAX_SCORE else 0
            self.max_bare_score = max(number, self.max_bare_score or number)

    def merge(self, other: ScaleStatistics) -> None:
        self.maximum_examples = other.maximum_examples | self.maximum_examples
        if other.max_bare_score is not None:
            self.record_bare_score(other.max_bare_score)

    def infer_common_maximum(self) -> float | None:
        """Return the maximum to which fractions are scaled, or None if they all have the same.

        Raises InputError if the scale of the bare numbers is unknown.
        """
        maxima = sorted(self.maximum_examples)
        bare_score = self.max_bare_score
        if maxima and bare_score is not None and not (len(maxima) == 1 < bare_score <= maxima[0]):
            raise InputError(
                f"{self.maximum_examples[maxima[0]]}, but other scores state no maximum and may "
                "be on another scale. Write every score as a fraction, or all on one scale."
            )
        return maxima[-1] if len(maxima) > 1 else None


def infer_decimal_separator(examples: Mapping[Notation, str]) -> DecimalSeparator:
    """`examples` has a description of one value for each notation that the source's scores use."""
    ambiguous_examples = [examples[key] for key in sorted(examples) if key.startswith("ambiguous")]
    # If every score has three digits after a point, both readings give the same order.
    if not ambiguous_examples or examples.keys() == {"ambiguous."}:
        return "."
    if ("." in examples) != ("," in examples):
        return "." if "." in examples else ","
    raise InputError(
        f"{ambiguous_examples[0]}, which may have a decimal or a thousands separator. The other "
        "scores do not determine which. Add one of these to the source, or pass it to "
        "`dolci audit`:\n"
        "  if 1.200 is 1.2 and 1,200 is 1200:\n"
        '    decimal_separator: "."\n'
        "    --decimal-separator .\n"
        "  if 1.200 is 1200 and 1,200 is 1.2:\n"
        '    decimal_separator: ","\n'
        "    --decimal-separator ,"
    )
