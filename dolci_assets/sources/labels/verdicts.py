"""Parsing one label that compares two responses."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from dolci_assets.sources.records import BadRecord
from dolci_assets.sources.value_parsers import (
    FALSE_WORDS,
    TRUE_WORDS,
    normalize_flag_text,
    parse_label,
    parse_score,
)

Outcome = Literal["first", "second", "tie", "both_bad"]

ANSWER_NAMES = "response|answer|output|completion|generation|reply|candidate|summary|text"


def _build_side_keywords(*sides: str) -> str:
    stems = ["model", "assistant", *ANSWER_NAMES.split("|")]
    compounds = [f"{stem}{side} {side}{stem}" for stem in stems for side in sides]
    return " ".join([*filter(str.isalpha, sides), *compounds])


_KEYWORDS: dict[Outcome, str] = {
    "first": _build_side_keywords("a", "left", "first", "1"),
    "second": _build_side_keywords("b", "right", "second", "2"),
    "tie": "tie tied draw equal equally same both bothgood botharegood bothequal tiebothgood "
    "nopreference aboutthesame equallygood",
    "both_bad": "bothbad botharebad tiebothbad equallybad neither",
}
_KEYWORD_OUTCOMES = {
    keyword: outcome for outcome, keywords in _KEYWORDS.items() for keyword in keywords.split()
}
_SYMBOL_OUTCOMES: dict[str, Outcome] = {
    "=": "tie",
    "a=b": "tie",
    "a>b": "first",
    "a>>b": "first",
    "b>a": "second",
    "b>>a": "second",
    "b<a": "first",
    "b<<a": "first",
    "a<b": "second",
    "a<<b": "second",
}
_PUNCTUATION = re.compile(r"[\W_]")
# The words around a side in "A is much better" and "Prefer B", once punctuation is removed.
_PREFERENCE_PHRASE = re.compile(
    r"\A(?:strongly|slightly)?prefer"
    r"|(?:is|was)?(?:much|slightly|significantly|clearly)?(?:better|preferred|wins|won)\Z"
)
_BOOLEANS = dict.fromkeys([*TRUE_WORDS, "yes"], "true")
_BOOLEANS |= dict.fromkeys([*FALSE_WORDS, "no"], "false")


class Verdict(NamedTuple):
    outcome: Outcome
    margin: float | None = None

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> Verdict:
        return cls(outcome, 0 if outcome == "tie" else None)


class UnknownLabelError(BadRecord):
    """The record has the format's layout, but the meaning of its label is unknown."""

    @classmethod
    def from_value(cls, column: str, value: Any) -> UnknownLabelError:
        return cls(
            "invalid_verdict" if column == "winner" else "invalid_score",
            f"'{column}' is {str(value)[:30]!r}, which has no known meaning; correct it, or map "
            "it to first, second or tie in the source's `labels`",
        )


def normalize_label(value: Any) -> float | str:
    """Return a number as a float, a boolean as "true" or "false", and other text in lower case."""
    try:
        number = parse_score(value, "label")
    except BadRecord:
        text = normalize_flag_text(value)
        return _BOOLEANS.get(text, text)
    return "" if number is None else number


def find_keyword_outcome(label: float | str) -> Outcome | None:
    """Return the outcome that a normalized label names, as `model_a` and `tie` do."""
    if not isinstance(label, str):
        return None
    keyword = _PUNCTUATION.sub("", label)
    return (
        _KEYWORD_OUTCOMES.get(keyword)
        or _SYMBOL_OUTCOMES.get(label.strip("[]").replace(" ", ""))
        or _KEYWORD_OUTCOMES.get(_PREFERENCE_PHRASE.sub("", keyword))
    )


def find_model_outcome(value: Any, model_a: Any, model_b: Any) -> Outcome | None:
    """Return the side whose model is named `value`, or None unless exactly one is."""
    if (name := parse_label(value)) is None:
        return None
    model_names = [parse_label(model_a) or "", parse_label(model_b) or ""]
    if name not in model_names:
        name, model_names = name.lower(), [model_name.lower() for model_name in model_names]
    if model_names.count(name) != 1:
        return None
    return "first" if name == model_names[0] else "second"


def parse_verdict(fields: Mapping[str, Any], column: str) -> Verdict:
    """Parse a keyword or a model name. A value that `LabelMapping` resolved is returned as is."""
    value = fields[column]
    if isinstance(value, Verdict):
        return value
    outcome = find_keyword_outcome(normalize_label(value)) or find_model_outcome(
        value, fields.get("model_a"), fields.get("model_b")
    )
    if outcome is None:
        raise UnknownLabelError.from_value(column, value)
    return Verdict.from_outcome(outcome)
