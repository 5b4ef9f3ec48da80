"""Choosing the meaning of a column of pairwise labels from the counts of its values."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dolci_assets.config.source import LabelMeaning
from dolci_assets.errors import InputError
from dolci_assets.sources.labels.mapping import Labels
from dolci_assets.sources.labels.verdicts import (
    find_keyword_outcome,
    find_model_outcome,
    normalize_label,
)

SIGNED_SCALE_LIMIT = 3
"""HelpSteer's scale, the default for `preference`, is -3 to 3."""
_WIDE_SCALE_LIMIT = 10
_SCALE_MAXIMA = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 100)
# With fewer votes, a column of 1 and 2 may be zero-based and have no 0 by chance.
_MIN_ONE_BASED_VOTES = 20
_MAX_LISTED_VALUES = 12
_WINNER_NUMBERS: Labels = {"1": "first", "2": "second"}


class _Interpretation(NamedTuple):
    description: str
    labels: Labels


@dataclass
class LabelCounts:
    """Counts over one column. Merging is commutative, so row order and sharding have no effect."""

    numbers: Counter[float] = field(default_factory=Counter)
    keywords: Counter[str] = field(default_factory=Counter)
    """Keyed by outcome."""
    booleans: Counter[str] = field(default_factory=Counter)
    model_conflicts: Counter[str] = field(default_factory=Counter)
    """Values that name one side as a keyword or a number, and may name another as a model."""
    references: Counter[str] = field(default_factory=Counter)
    """Rows whose value can only be a "model" name, or only a "side"."""

    first_numbers: Counter[int] = field(default_factory=Counter)
    """Rows by the number in the name of their first response column."""

    def record_label(self, value: Any, model_a: Any = None, model_b: Any = None) -> bool:
        """Count `value`. Return whether its meaning depends on the rest of the column."""
        label = normalize_label(value)
        keyword_outcome = find_keyword_outcome(label)
        model_outcome = find_model_outcome(value, model_a, model_b)
        if model_outcome and not keyword_outcome and label not in (0, 1, 2):
            self.references["model"] += 1
            return False
        is_conflict = model_outcome not in (None, keyword_outcome)
        if is_conflict:
            self.model_conflicts[_format_label(label)] += 1
        elif not model_outcome and (keyword_outcome in ("first", "second") or label in (0, 1, 2)):
            self.references["side"] += 1
        if keyword_outcome:
            self.keywords[keyword_outcome] += 1
            return is_conflict
        if isinstance(label, float):
            # Rounding bounds the memory that a column of probabilities takes.
            self.numbers[label + 0.0 if label.is_integer() else float(f"{label:.3g}")] += 1
        elif label in ("true", "false"):
            self.booleans[label] += 1
        else:
            return False
        return True

    def merge(self, other: LabelCounts) -> None:
        for name, counter in vars(self).items():
            counter.update(getattr(other, name))


def infer_labels(counts: LabelCounts, column: str, example: str) -> Labels | None:
    """Return the `labels` that the column implies, or None if the format's default applies.

    Raises InputError with each possible setting if the column is ambiguous. `example` describes
    one of its values.
    """
    if conflicts := sorted(counts.model_conflicts):
        by_name: Labels = dict.fromkeys(conflicts, "model_name")
        if bool(counts.references["model"]) == bool(counts.references["side"]):
            by_side: Labels = {
                label: find_keyword_outcome(label) or _WINNER_NUMBERS.get(label, "tie")
                for label in conflicts
            }
            interpretations = [
                _Interpretation("it is the name of the better model", by_name),
                _Interpretation("it is the side of the better response", by_side),
            ]
            raise _build_ambiguity_error(example, conflicts, interpretations)
        if counts.references["model"]:
            return by_name

    numbers = counts.numbers
    if column == "preference" and _is_signed_scale(numbers):
        return _build_scale_labels(0) if _is_wide_scale(numbers) else None
    side_keyword_count = counts.keywords["first"] + counts.keywords["second"]
    if not (numbers or counts.booleans):
        return None
    if side_keyword_count > numbers.total() + counts.booleans.total():
        return {}  # The column holds keywords, so each stray number is an invalid row.
    if len(counts.first_numbers) == 1 and not counts.booleans:
        (first,) = counts.first_numbers
        if numbers.keys() == {first, first + 1}:
            return {str(first): "first", str(first + 1): "second"}
    if numbers.keys() == {1, 2} and not (counts.booleans or counts.first_numbers[0]):
        has_tie_keyword = counts.keywords["tie"] or counts.keywords["both_bad"]
        if has_tie_keyword or (column == "winner" and numbers.total() >= _MIN_ONE_BASED_VOTES):
            return _WINNER_NUMBERS
    values = [*map(_format_label, sorted(numbers)), *sorted(counts.booleans)]
    raise _build_ambiguity_error(example, values, list(_list_interpretations(counts)))


def _is_signed_scale(numbers: Counter[float]) -> bool:
    """A negative value shows a signed scale, unless it may be a code for a tie or for no label."""
    negatives = {number for number in numbers if -SIGNED_SCALE_LIMIT <= number < 0}
    if _is_wide_scale(numbers):
        return True
    above_scale_count = sum(numbers[number] for number in numbers if number > SIGNED_SCALE_LIMIT)
    if above_scale_count > sum(numbers[number] for number in negatives):
        return False
    if all(abs(number) <= 1 for number in numbers):  # +1 as often favours the first response
        return False
    if negatives != {-1}:
        return bool(negatives)
    positives = {number for number in numbers if number > 0}
    return (
        min(positives, default=0) > 1
        and sum(numbers[number] for number in positives) <= 2 * numbers[-1]
    )


def _is_wide_scale(numbers: Counter[float]) -> bool:
    """Whether the values pass the default scale at both ends, as on a scale of -5 to 5."""
    return (
        any(-5 <= number < -SIGNED_SCALE_LIMIT for number in numbers)
        and max(numbers) > SIGNED_SCALE_LIMIT
        and max(map(abs, numbers)) <= _WIDE_SCALE_LIMIT
    )


def _list_interpretations(counts: LabelCounts) -> Iterator[_Interpretation]:
    if counts.booleans:
        yield _Interpretation("true favours the first", {"true": "first", "false": "second"})
        yield _Interpretation("true favours the second", {"true": "second", "false": "first"})
    if not (numbers := set(counts.numbers)):
        return
    for first, second, description in [
        (1, 2, "it is the number of the better response"),
        (0, 1, "it is the zero-based index of the better response"),
        (1, 0, "1 means that the first response is better"),
    ]:
        tie_codes = numbers - {first, second}
        if len(tie_codes) <= 1 and numbers != tie_codes and all(n % 0.5 == 0 for n in tie_codes):
            labels: dict[str, LabelMeaning] = {str(first): "first", str(second): "second"}
            labels |= dict.fromkeys(map(_format_label, tie_codes), "tie")
            yield _Interpretation(description, labels)
    maximum = next((limit for limit in _SCALE_MAXIMA if limit >= max(numbers)), max(numbers))
    minimum = 0 if 0 in numbers or maximum in (1, 100) or any(0 < n < 1 for n in numbers) else 1
    is_fractional = any(not number.is_integer() for number in numbers)
    if is_fractional or maximum > 2:
        midpoint = (minimum + maximum) / 2
        scale = f"it is a scale of {minimum} to {maximum:g}"
        negative_codes: Labels = {_format_label(n): "tie" for n in sorted(numbers) if n < 0}
        if len(negative_codes) <= 1:
            for side in ("second", "first"):
                yield _Interpretation(
                    f"{scale}, where {maximum:g} favours the {side}",
                    {**_build_scale_labels(midpoint, side == "first"), **negative_codes},
                )
    yield _Interpretation("it is signed, and above 0 favours the second", _build_scale_labels(0))
    if min(numbers) < 0:
        yield _Interpretation(
            "it is signed, and above 0 favours the first", _build_scale_labels(0, True)
        )


def _build_scale_labels(midpoint: float, is_reversed: bool = False) -> Labels:
    return {
        f"<{midpoint:g}": "second" if is_reversed else "first",
        f"{midpoint:g}": "tie",
        f">{midpoint:g}": "first" if is_reversed else "second",
    }


def _format_label(label: float | str) -> str:
    return label if isinstance(label, str) else f"{label:.15g}"


def _build_ambiguity_error(
    example: str, values: list[str], interpretations: list[_Interpretation]
) -> InputError:
    if len(values) > _MAX_LISTED_VALUES:
        values = [*values[:3], "...", *values[-3:]]
    lines = [
        f"{example}, and the column's values ({', '.join(values)}) are ambiguous. Add the right "
        "`labels` to the source, or pass the options to `dolci audit`:"
    ]
    for description, labels in interpretations:
        entries = (f"{json.dumps(key)}: {meaning}" for key, meaning in labels.items())
        options = (f"--label={shlex.quote(f'{key}={meaning}')}" for key, meaning in labels.items())
        lines += [
            f"  if {description}:",
            f"    labels: {{{', '.join(entries)}}}",
            f"    {' '.join(options)}",
        ]
    return InputError("\n".join(lines))
