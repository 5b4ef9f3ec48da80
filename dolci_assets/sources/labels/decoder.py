"""Rewriting a record's labels and scores in canonical form, before its format reads it.

A source is first read under its own settings, while `LabelStatistics` are collected. If they imply
other settings, `infer_decoder` returns a decoder for those and the source is read again.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from dolci_assets.config.source import LabelMeaning, SourceConfig
from dolci_assets.errors import InputError
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.formats.base import Fields, Format
from dolci_assets.sources.labels.inference import LabelCounts, infer_labels
from dolci_assets.sources.labels.mapping import LabelMapping, Labels
from dolci_assets.sources.labels.numbered_sides import (
    find_first_number,
    map_numbered_sides,
    resolve_numbered_name,
)
from dolci_assets.sources.labels.numbers import (
    DecimalSeparator,
    Notation,
    ScaleStatistics,
    infer_decimal_separator,
    parse_number,
)
from dolci_assets.sources.labels.verdicts import Verdict, normalize_label
from dolci_assets.sources.records import BadRecord
from dolci_assets.sources.signals.validation import find_one_based_ratings, find_quantity_paths
from dolci_assets.sources.value_parsers import parse_fraction, parse_structure

_RANK_COLUMN_NAME = re.compile(r"(?!.*score)(.*[^a-z])?(rank(ing)?s?|position)([^a-z].*)?")


class _LabelColumns(NamedTuple):
    scores: frozenset[str] = frozenset()
    verdict: str | None = None
    sides: tuple[str, ...] = ()


_COLUMNS_BY_FORMAT = {
    "preference": _LabelColumns(frozenset({"chosen_score", "rejected_score", "margin"})),
    "ratings": _LabelColumns(
        frozenset({"score", "scores", "rank"}), "preference", ("response_1", "response_2")
    ),
    "votes": _LabelColumns(verdict="winner", sides=("response_a", "response_b")),
}


class _Example(NamedTuple):
    file: str
    record: int
    column: str
    value: str

    def __str__(self) -> str:
        return f"{self.file}, record {self.record}: '{self.column}' is {self.value[:30]!r}"


@dataclass
class LabelStatistics:
    verdicts: LabelCounts = field(default_factory=LabelCounts)
    verdict_example: _Example | None = None
    score_examples: dict[Notation, _Example] = field(default_factory=dict)
    scales: ScaleStatistics = field(default_factory=ScaleStatistics)
    rating_values: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    """The values of the unread ratings, by path."""

    def merge(self, other: LabelStatistics) -> None:
        """Merge the statistics of a later shard. The earliest examples are kept."""
        self.verdicts.merge(other.verdicts)
        self.verdict_example = self.verdict_example or other.verdict_example
        self.score_examples = other.score_examples | self.score_examples
        self.scales.merge(other.scales)
        for path, values in other.rating_values.items():
            self.rating_values[path] |= values


@dataclass(frozen=True)
class LabelDecoder:
    columns: _LabelColumns
    labels: Labels | None = None
    """None selects the format's default, under which `preference` is a signed scale."""
    decimal_separator: DecimalSeparator | None = None
    side_names: Labels = field(default_factory=dict)
    """The source's own names of the two response columns, which a label may refer to."""
    common_maximum: float | None = None
    """Set if fractions such as "4/5" and "7/10" must be scaled to one maximum."""
    one_based_ratings: frozenset[str] = frozenset()
    quantity_paths: frozenset[str] = frozenset()

    @classmethod
    def from_source(cls, source: SourceConfig, format_class: type[Format]) -> LabelDecoder:
        """A protected source gets a decoder that does nothing: only its prompts are read."""
        if source.protected:
            return cls(_LabelColumns())
        columns = _get_label_columns(format_class)
        if source.labels and not columns.verdict:
            raise InputError("`labels` applies only to the formats 'ratings' and 'votes'.")
        if source.decimal_separator and not columns.scores:
            raise InputError("`decimal_separator` applies only to 'ratings' and 'preference'.")
        LabelMapping(source.labels)  # validates the keys
        if "rank" in columns.scores:
            _validate_score_direction(source.columns)
        outcomes: tuple[LabelMeaning, ...] = ("first", "second")
        side_names = {
            name: outcome
            for side, outcome in zip(columns.sides, outcomes, strict=False)
            if isinstance(name := source.columns.get(side), str) and not name.isdecimal()
        }
        return cls(columns, source.labels or None, source.decimal_separator, side_names)

    @classmethod
    def from_format(cls, format_class: type[Format]) -> LabelDecoder:
        return cls(_get_label_columns(format_class))

    @cached_property
    def _mapping(self) -> LabelMapping:
        return LabelMapping(self.labels or {})

    @cached_property
    def _side_mapping(self) -> dict[float | str, LabelMeaning]:
        return {normalize_label(name): outcome for name, outcome in self.side_names.items()}

    def decode_fields(
        self, fields: Fields, statistics: LabelStatistics, file: str = "", record: int = 0
    ) -> None:
        """Rewrite the labels and scores of `fields` in place, and record them in `statistics`."""
        for column in self.columns.scores:
            if isinstance(value := fields.get(column), (str, bool, list)):
                example = _Example(file, record, column, "")
                fields[column] = self._decode_score(value, statistics, example)
            elif column == "score":
                statistics.scales.record_bare_score(value, column)
        verdict_column = self.columns.verdict
        if verdict_column is None or verdict_column not in fields:
            return
        value = fields[verdict_column]
        first_number = find_first_number(fields) if verdict_column == "winner" else None
        if first_number is not None:
            fields.update(map_numbered_sides(fields))
            statistics.verdicts.first_numbers[first_number] += 1
            if not self._mapping.has_value(value):
                value = fields[verdict_column] = resolve_numbered_name(value, first_number)
            if isinstance(value, Verdict):
                return
        if self.side_names and not self.labels:
            value = fields[verdict_column] = self._side_mapping.get(normalize_label(value), value)
        if self.labels is not None:
            fields[verdict_column] = self._mapping.resolve_verdict(fields, verdict_column)
        elif statistics.verdicts.record_label(value, fields.get("model_a"), fields.get("model_b")):
            example = _Example(file, record, verdict_column, str(value))
            statistics.verdict_example = statistics.verdict_example or example

    def _decode_score(self, value: Any, statistics: LabelStatistics, example: _Example) -> Any:
        if example.column == "scores" and isinstance(value, str) and value.startswith("["):
            with suppress(BadRecord):
                value = parse_structure(value, "scores")
        if isinstance(value, list):
            return [self._decode_score(element, statistics, example) for element in value]
        if not isinstance(value, (str, bool)):
            statistics.scales.record_bare_score(value, example.column)
            return value
        notation, number = parse_number(str(value), self.decimal_separator or ".")
        if notation is None:
            if fraction := parse_fraction(str(value)):
                return self._decode_fraction(
                    *fraction, statistics, example._replace(value=str(value))
                )
            label = normalize_label(value)
            is_boolean = label in ("true", "false") and example.column != "rank"
            return int(label == "true") if is_boolean else value
        if notation not in statistics.score_examples:
            statistics.score_examples[notation] = example._replace(value=str(value))
        statistics.scales.record_bare_score(float(number), example.column)
        return number

    def _decode_fraction(
        self, score: float, maximum: float, statistics: LabelStatistics, example: _Example
    ) -> float:
        if example.column == "rank":  # "2 of 4" is second, however many responses there are
            return score
        statistics.scales.maximum_examples.setdefault(maximum, str(example))
        return round(score * (self.common_maximum or maximum) / maximum, 9)

    def infer_decoder(self, statistics: LabelStatistics) -> LabelDecoder:
        """Return the decoder that the whole source implies, which equals `self` if it was right.

        Raises InputError if the labels or the scores are ambiguous.
        """
        labels, separator = self.labels, self.decimal_separator
        if labels is None and (example := statistics.verdict_example):
            labels = infer_labels(statistics.verdicts, example.column, str(example))
        examples = {notation: str(score) for notation, score in statistics.score_examples.items()}
        if separator is None and infer_decimal_separator(examples) == ",":
            separator = ","
        return replace(
            self,
            labels=labels,
            decimal_separator=separator,
            common_maximum=statistics.scales.infer_common_maximum(),
            one_based_ratings=find_one_based_ratings(statistics.rating_values),
            quantity_paths=find_quantity_paths(statistics.rating_values),
        )


def _get_label_columns(format_class: type[Format]) -> _LabelColumns:
    for name, columns in _COLUMNS_BY_FORMAT.items():
        if issubclass(format_class, FORMATS[name]):
            return columns
    return _LabelColumns()


def _validate_score_direction(columns: Mapping[str, int | str | None]) -> None:
    for score_column, rank_column in (("score", "rank"), ("scores", "ranks")):
        name = str(columns.get(score_column))
        if _RANK_COLUMN_NAME.fullmatch(name.lower()) and rank_column not in columns:
            raise InputError(
                f"`columns` maps '{score_column}' to {name!r}, which may hold ranks. Write "
                f"`columns: {{{rank_column}: {name}}}` if lower is better, or "
                f"`columns: {{{score_column}: {name}, {rank_column}: null}}` if higher is better."
            )
