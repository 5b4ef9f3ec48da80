"""Parsers for single values. The column determines the type, never the value's appearance."""

import ast
import datetime
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

from dolci_assets.sources.python_source import parse_python
from dolci_assets.sources.records import BadRecord, parse_json, serialize_json

_MAX_DECIMAL_EXPONENT = 50
_NULL_TEXTS = {"", "-", "n/a", "#n/a", "na", "<na>", "nan", "none", "null", "\\n"}
# With exactly three digits after it, a comma might separate thousands.
_DECIMAL_COMMA = re.compile(r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")
# An integer that was stored as a float, as pandas and spreadsheets write it.
_INTEGER_AS_FLOAT = re.compile(r"-?(?:0|[1-9]\d{0,30})\.0|-?\d(?:[.,]\d{1,30})?[eE]\+\d\d")
_SHORT_NUMBER = r"(\d{1,9}(?:[.,]\d{1,9})?)"
_FRACTION = re.compile(
    rf"{_SHORT_NUMBER}\s*(?:%|(?:/|(?:out[ _])?of)\s*{_SHORT_NUMBER}(?: stars?| points?)?)"
)
_MAX_EXACT_FLOAT = 1 << 53
_SPREADSHEET_DIGITS = 11
# A spreadsheet writes TRUE and FALSE in its own language.
TRUE_WORDS = {"true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "sand"}
TRUE_WORDS |= {"tosi", "prawda", "pravda", "igaz"}
FALSE_WORDS = {"false", "falsch", "faux", "falso", "onwaar", "falskt", "falsk", "epätosi", "fałsz"}
FALSE_WORDS |= {"nepravda", "hamis"}
_FLAGS = dict.fromkeys([*TRUE_WORDS, "1", "t", "yes", "y"], True)
_FLAGS |= dict.fromkeys([*FALSE_WORDS, "0", "f", "no", "n"], False)
# A quoted text or the end of a mapping, and the whitespace before the next item.
_LITERAL_ITEM = re.compile(
    r"""('[^'\\]*(?:\\.[^'\\]*)*'?|"[^"\\]*(?:\\.[^"\\]*)*"?|\})(\s+(?=['"{]))?"""
)


def parse_text(value: Any, column: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, Decimal) and abs(value.adjusted()) < _MAX_DECIMAL_EXPONENT:
        return f"{value:f}"
    if isinstance(value, (int, float, Decimal, UUID, datetime.date, datetime.time)):
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    raise BadRecord(
        "wrong_type",
        f"'{column}' holds a {type(value).__name__}, not text; "
        f"name the part to use, as in `columns: {{{column}: outer.inner}}`",
    )


def parse_label(value: Any) -> str | None:
    """Return the stripped text of a scalar, or None for a blank, a list or a mapping."""
    if isinstance(value, str):
        return value.strip() or None
    if value is None or isinstance(value, (list, dict)):
        return None
    text = value.hex() if isinstance(value, bytes) else str(value).strip()
    return None if isinstance(value, float) and math.isnan(value) else text or None


def parse_id(value: Any, column: str = "id") -> str | None:
    """Return an id as text, with 12.0 as 12. Raises BadRecord for a rounded number."""
    text = parse_label(value)
    if not (text and _INTEGER_AS_FLOAT.fullmatch(text)):
        return text
    number = Decimal(text.replace(",", "."))
    # R writes 100000 as 1e+05, since that is shorter. Spreadsheets round only longer numbers.
    is_shortened = "e" in text and len(text) <= number.adjusted() < _SPREADSHEET_DIGITS
    if abs(number) >= _MAX_EXACT_FLOAT or (
        int(number.as_tuple().exponent) > 0 and not is_shortened
    ):
        raise BadRecord(
            "rounded_id",
            f"'{column}' is {text}, so a spreadsheet or a float has lost its last digits; "
            f"export it as text, or do without it: `columns: {{{column}: null}}`",
        )
    return str(int(number)) if number == int(number) else text


def normalize_flag_text(value: Any) -> str:
    """Return a flag or class in lower case, with 1.0 as "1" and any null marker as empty."""
    word = str(value).strip().lower().removesuffix(".0")
    return "" if word in _NULL_TEXTS else word


def parse_flag(value: Any, column: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    if (word := normalize_flag_text(value)) and word not in _FLAGS:
        raise BadRecord("invalid_flag", f"'{column}' is {word[:30]!r}; write true or false")
    return _FLAGS.get(word)


def parse_score(value: Any, column: str) -> float | None:
    if value is None:
        return None
    try:
        score = math.nan if isinstance(value, bool) else float(value)
    except ValueError, TypeError, OverflowError:
        score = math.nan
    return score if math.isfinite(score) else _parse_score_text(str(value), column)


def _parse_score_text(text: str, column: str) -> float | None:
    text = text.strip().lower().replace("−", "-")
    if text in _NULL_TEXTS:
        return None
    try:
        score = float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise BadRecord("invalid_score", f"'{column}' is {text[:30]!r}; write a number such as 7.5")
    return score


def parse_fraction(text: str) -> tuple[float, float] | None:
    """Return the score and the maximum of a text such as "9/10", "4 out of 5" or "90%"."""
    if not (match := _FRACTION.fullmatch(text.strip().lower())):
        return None
    score, maximum = (float(number.replace(",", ".")) for number in match.groups("100"))
    return (score, maximum) if 0 < maximum >= score else None


def parse_structure(value: Any, column: str) -> Any:
    """A list or mapping, also when a cell holds it as JSON or as pandas prints it."""
    if not isinstance(value, str):
        return value
    if not value.strip():
        return None
    try:
        return parse_json(value)
    except BadRecord:
        pass
    try:
        return _parse_python_literal(value.strip())
    except ValueError, TypeError:
        raise BadRecord(
            "wrong_type", f"'{column}' holds plain text; write it as a JSON list"
        ) from None


def decode_cell(value: Any) -> Any:
    """The list or mapping that a text cell holds. Any other value is returned unchanged."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(BadRecord):
            return parse_structure(value, "")
    return value


def _parse_python_literal(text: str) -> Any:
    # NumPy prints a list with no commas, and Python would then join its texts into one.
    if text.startswith("["):
        text = _LITERAL_ITEM.sub(lambda item: f"{item[1]}," if item[2] else item[1], text)
    match parse_python(text).body:
        case [ast.Expr(value=literal)]:
            value = ast.literal_eval(literal)
            serialize_json(value)  # refuses what JSON cannot hold, such as `...`
            return value
    raise ValueError("not a literal")
