"""Interprets decimal and grouping separators by the row's language."""

import re
from typing import NamedTuple

from dolci_assets.verify.math.keywords import get_base_language

_DOT_GROUPS = {"da", "de", "el", "es", "hr", "it", "nl", "pt", "ro", "sl", "ca", "id", "is", "tr"}
_SPACE_GROUPS = {"bg", "cs", "et", "fi", "fr", "hu", "lt", "lv", "pl", "sk", "sv"}
_SPACE_GROUPS |= {"nb", "nn", "no", "ru", "uk"}
_POINT_REGIONS = {"de-ch", "de-li", "it-ch", "es-mx", "es-us"}

_SPACED = re.compile(r"(?<![\d^_])(?<!\d\.)(?<!\^\{)[1-9]\d{0,2}(?:[ '’]\d{3})+(?!\d)")
_RUN = re.compile(r"\d+(?:[.,]\d+)+")
_COMMA_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|[1-9]\d?(?:,\d\d)+,\d{3}")
_DOT_GROUPED = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")
_AMBIGUOUS_SEPARATOR = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SINGLE_COMMA_NUMBER = re.compile(r"[^\d,;()\[\]{}]*\d+,\d+[^\d,;]*")


class NumberInterpretation(NamedTuple):
    text: str
    """The text with decimal points and no grouping separators."""
    is_certain: bool = True


def interpret_numbers(
    text: str, language: str | None, *, is_ground_truth: bool
) -> list[NumberInterpretation]:
    """Return each interpretation of the separators, most likely first.

    A comma may also delimit a list.
    """
    text = _SPACED.sub(lambda match: re.sub(r"\D", "", match[0]), text)
    if not _RUN.search(text):
        return [NumberInterpretation(text)]
    point, comma = (
        _RUN.sub(style, text) for style in (_convert_decimal_point, _convert_decimal_comma)
    )
    mixed = _RUN.sub(_convert_either_separator, text)
    base = get_base_language(language)
    if not language:
        return _deduplicate(point, text, _RUN.sub(_convert_unambiguous_comma, text))
    if base not in _DOT_GROUPS | _SPACE_GROUPS or _normalize_locale(language) in _POINT_REGIONS:
        return _deduplicate(point, text)
    listed = (
        []
        if _SINGLE_COMMA_NUMBER.fullmatch(text) and not is_ground_truth
        else [text]
        if "," in text
        else []
    )
    if is_ground_truth:
        # The ground truth often remains in English notation when a problem is translated.
        likely = _deduplicate(_RUN.sub(_convert_ground_truth_number, text), *listed)
        return [
            *likely,
            NumberInterpretation(comma, is_certain=False),
            NumberInterpretation(point, is_certain=False),
        ]
    return _deduplicate(comma, *([mixed] if base in _SPACE_GROUPS else []), *listed)


def _normalize_locale(language: str) -> str:
    return language.lower().replace("_", "-")


def _deduplicate(*texts: str) -> list[NumberInterpretation]:
    return [NumberInterpretation(text) for text in dict.fromkeys(texts)]


def _convert_decimal_point(match: re.Match[str]) -> str:
    run = match[0]
    if _COMMA_GROUPED.fullmatch(run):
        return run.replace(",", "")
    return run.replace(".", "") if run.count(".") > 1 and _is_grouped(run) else run


def _is_grouped(run: str) -> bool:
    return "," not in run and _DOT_GROUPED.fullmatch(run) is not None


def _convert_decimal_comma(match: re.Match[str]) -> str:
    run = match[0]
    if _DOT_GROUPED.fullmatch(run) or _DECIMAL_COMMA.fullmatch(run):
        return run.replace(".", "").replace(",", ".")
    return _convert_decimal_point(match)


def _convert_either_separator(match: re.Match[str]) -> str:
    """Treat a single dot or comma as the decimal separator."""
    return (
        match[0].replace(",", ".")
        if _AMBIGUOUS_SEPARATOR.fullmatch(match[0])
        else _convert_decimal_comma(match)
    )


def _convert_unambiguous_comma(match: re.Match[str]) -> str:
    return (
        _convert_decimal_point(match)
        if _AMBIGUOUS_SEPARATOR.fullmatch(match[0])
        else _convert_decimal_comma(match)
    )


def _convert_ground_truth_number(match: re.Match[str]) -> str:
    """Treat three final digits that end in 0 as a thousands group, since decimals omit that 0."""
    run = match[0]
    return (
        re.sub(r"\D", "", run)
        if _AMBIGUOUS_SEPARATOR.fullmatch(run) and run[-1] == "0"
        else _convert_either_separator(match)
    )
