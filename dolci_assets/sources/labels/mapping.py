"""A source's `labels` setting, applied to single values."""

from collections.abc import Mapping
from typing import Any

from dolci_assets.config.source import LabelMeaning
from dolci_assets.errors import InputError
from dolci_assets.sources.labels.verdicts import (
    UnknownLabelError,
    Verdict,
    find_model_outcome,
    normalize_label,
    parse_verdict,
)

Labels = Mapping[str, LabelMeaning]


class LabelMapping:
    """A key is a value, or a bound such as `<3`. Values take precedence over bounds."""

    def __init__(self, labels: Labels) -> None:
        self._meanings: dict[float | str, LabelMeaning] = {}
        self._bounds: dict[str, tuple[float, LabelMeaning]] = {}
        for key, meaning in labels.items():
            if key.startswith(("<", ">")) and isinstance(bound := normalize_label(key[1:]), float):
                if key[0] in self._bounds:
                    raise InputError(f"`labels` has two keys that start with '{key[0]}'. Keep one.")
                self._bounds[key[0]] = (bound, meaning)
            elif self._meanings.setdefault(normalize_label(key), meaning) != meaning:
                raise InputError(f"`labels` gives the value {key!r} two meanings. Keep one.")
        if len(self._bounds) == 2 and self._bounds["<"][0] > self._bounds[">"][0]:
            raise InputError("the '<' and '>' ranges in `labels` overlap. Correct their bounds.")

    def has_value(self, value: Any) -> bool:
        return normalize_label(value) in self._meanings

    def resolve_verdict(self, fields: Mapping[str, Any], column: str) -> Verdict:
        """Keywords and model names keep their default meaning unless they are mapped."""
        value = fields[column]
        meaning, margin = self._find_meaning(normalize_label(value))
        if meaning is None:
            return parse_verdict(fields, column)
        if meaning == "model_name":
            if outcome := find_model_outcome(value, fields.get("model_a"), fields.get("model_b")):
                return Verdict(outcome)
            raise UnknownLabelError.from_value(column, value)
        return Verdict(meaning, 0 if meaning == "tie" else margin)

    def _find_meaning(self, label: float | str) -> tuple[LabelMeaning | None, float | None]:
        """Return the meaning of `label`, and its distance from the bound that it matched."""
        if label in self._meanings or isinstance(label, str):
            return self._meanings.get(label), None
        for operator, (bound, meaning) in self._bounds.items():
            if (distance := bound - label if operator == "<" else label - bound) > 0:
                return meaning, distance
        return None, None
