"""Runs the content checks on a table's turns. Each yields evidence or null per row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dolci_assets.annotate.broken_answers.finder import (
    BROKEN_ANSWER_REASONS,
    BROKEN_ANSWER_TRIGGERS,
    BrokenAnswerFinder,
)
from dolci_assets.annotate.checks import code, identity
from dolci_assets.annotate.content_check import ContentCheck
from dolci_assets.annotate.turns import ASSISTANT, CALL, CHOSEN, PROMPT, REJECTED, FlattenedTurns
from dolci_assets.text.formulas import FORMULA_ERRORS, find_formula_errors
from dolci_assets.text.kernel import Array, get_utf8_buffers
from dolci_assets.text.reasoning import TAG_TRIGGERS, parse_reasoning_trace
from dolci_assets.text.trigger_search import TriggerMatcher, expand_braces

_TRIGGERS_BY_GROUP: dict[str, Sequence[str]] = {
    "trace": TAG_TRIGGERS,
    "code": code.TRIGGERS,
    "name": identity.NAME_TRIGGERS,
    "date": identity.CUT_OFF_TRIGGERS,
    **BROKEN_ANSWER_TRIGGERS,
}
_WINDOW_BYTES = 240
TurnEvidence = Iterable[tuple[Any, str | None]]
"""Pairs of a turn index and its evidence."""

CONTENT_FEATURE_COLUMNS = [
    *(
        "cut_off",
        "has_trace_tags",
        "has_reasoning",
        "trace_error",
        "formula_error",
        "code_error",
        "tool_call_error",
    ),
    *("providers", "knowledge_cutoff_year"),
    *BROKEN_ANSWER_REASONS,
]


def extract_content_features(
    table: pa.Table, turns: FlattenedTurns, checks: Sequence[ContentCheck]
) -> dict[str, pa.Array]:
    scanner = _ContentScanner(turns, checks)
    answer_mask = (turns.parts == CHOSEN) | (turns.parts == REJECTED)
    assistant_mask = np.isin(turns.roles, [ASSISTANT, CALL]) & (turns.parts != REJECTED)
    columns = scanner.scan_answers(assistant_mask) | {
        "tool_call_error": scanner.collect_first_evidence(_find_tool_call_errors(table, turns)),
        "providers": scanner.collect_all_evidence(
            scanner.check_windows("name", identity.find_provider, assistant_mask)
        ),
        "knowledge_cutoff_year": scanner.collect_first_evidence(
            scanner.check_windows("date", identity.find_cutoff_year, assistant_mask)
        ),
    }
    for check, (side, turn_mask) in product(
        checks, {"prompt": ~answer_mask, "answer": answer_mask}.items()
    ):
        columns[check.get_column_name(side)] = scanner.collect_first_evidence(
            scanner.run_check(check, turn_mask)
        )
    return columns


@cache
def _build_trigger_matcher(groups: tuple[tuple[str, ...], ...]) -> TriggerMatcher:
    return TriggerMatcher(
        [[trigger for pattern in group for trigger in expand_braces(pattern)] for group in groups]
    )


class _ContentScanner:
    def __init__(self, turns: FlattenedTurns, checks: Sequence[ContentCheck]) -> None:
        self._turns = turns
        data, self._bounds = get_utf8_buffers(turns.texts)
        self._data = data.data
        triggers = _TRIGGERS_BY_GROUP | {check.name: check.triggers for check in checks}
        self._group_names = list(triggers)
        matcher = _build_trigger_matcher(tuple(map(tuple, triggers.values())))
        self._matches = matcher.find(turns.texts)

    def scan_answers(self, assistant_mask: Array) -> dict[str, pa.Array]:
        """Check the assistant's turns. Code and formulas are checked only after the trace."""
        turns = self._turns
        chosen = assistant_mask & (turns.parts == CHOSEN)
        traces = {
            index: parse_reasoning_trace(text)
            for index, text in self.get_triggered_texts("trace", assistant_mask)
        }
        formulas = np.zeros(len(assistant_mask), np.int8)
        untraced_mask = chosen & (turns.roles == ASSISTANT)
        traced_indexes = [index for index in traces if untraced_mask[index]]
        code_texts = dict(self.get_triggered_texts("code", untraced_mask))
        code_texts |= {
            index: traces[index].answer or "" for index in traced_indexes if index in code_texts
        }
        untraced_mask[traced_indexes] = False
        formulas[untraced_mask] = find_formula_errors(turns.texts.filter(untraced_mask))
        formulas[traced_indexes] = find_formula_errors(
            pa.array([traces[index].answer or "" for index in traced_indexes], pa.string())
        )
        join_prompts = partial(turns.join_texts, turns.parts == PROMPT)
        prompts = _take_row_values(turns.rows[list(code_texts)], join_prompts)
        code_errors = zip(
            code_texts,
            map(code.find_code_error, code_texts.values(), prompts, strict=True),
            strict=True,
        )
        answers = {index: (trace.answer or "").strip() for index, trace in traces.items()}
        triggered = {
            name: self._matches.texts[self._select_matches(name, assistant_mask)]
            for name in BROKEN_ANSWER_TRIGGERS
        }
        broken_answers = BrokenAnswerFinder(turns, answers).find_all(triggered)
        return {
            **{
                reason: self.collect_first_evidence(evidence)
                for reason, evidence in broken_answers.items()
            },
            "cut_off": self._mask_rows(
                index for index, trace in traces.items() if trace.is_cut_off
            ),
            "has_trace_tags": self._mask_rows(
                index for index, trace in traces.items() if trace.has_tags
            ),
            "has_reasoning": self._mask_rows(
                index for index, trace in traces.items() if trace.reasoning and chosen[index]
            ),
            "trace_error": self.collect_first_evidence(
                (index, trace.error) for index, trace in traces.items()
            ),
            "formula_error": self.collect_first_evidence(
                (index, FORMULA_ERRORS[formulas[index]]) for index in formulas.nonzero()[0]
            ),
            "code_error": self.collect_first_evidence(code_errors),
        }

    def run_check(self, check: ContentCheck, turn_mask: Array) -> TurnEvidence:
        if check.skip_rejected:
            turn_mask = turn_mask & (self._turns.parts != REJECTED)
        if check.reads_complete_turn:
            return (
                (index, check.find(text))
                for index, text in self.get_triggered_texts(check.name, turn_mask)
            )
        return self.check_windows(check.name, check.find, turn_mask)

    def get_triggered_texts(self, group: str, turn_mask: Array) -> Iterator[tuple[int, str]]:
        for index in np.unique(
            self._matches.texts[self._select_matches(group, turn_mask)]
        ).tolist():
            yield index, self._decode_text(self._bounds[index], self._bounds[index + 1])

    def check_windows(
        self, group: str, check: Callable[[str, str], str | None], turn_mask: Array
    ) -> TurnEvidence:
        """Call `check` with the text before each trigger, and the text from the trigger on."""
        match_indexes = self._select_matches(group, turn_mask)
        texts = self._matches.texts[match_indexes]
        offsets = self._bounds[texts] + self._matches.offsets[match_indexes]
        starts = np.maximum(self._bounds[texts], offsets - _WINDOW_BYTES)
        ends = np.minimum(self._bounds[texts + 1], offsets + _WINDOW_BYTES)
        for window in np.column_stack([texts, starts, offsets, ends]):
            index, start, offset, end = window.tolist()
            yield index, check(self._decode_text(start, offset), self._decode_text(offset, end))

    def collect_first_evidence(self, turn_evidence: TurnEvidence) -> pa.Array:
        """Each row's first evidence."""
        values: list[str | None] = [None] * self._turns.row_count
        for index, evidence in turn_evidence:
            if evidence:
                row = self._turns.rows[index]
                values[row] = values[row] or evidence
        return pa.array(values, pa.string())

    def collect_all_evidence(self, turn_evidence: TurnEvidence) -> pa.Array:
        """All of each row's evidence."""
        values: dict[int, set[str]] = {}
        for index, evidence in turn_evidence:
            if evidence:
                values.setdefault(int(self._turns.rows[index]), set()).add(evidence)
        rows = range(self._turns.row_count)
        return pa.array(
            [sorted(values[row]) if row in values else None for row in rows], pa.list_(pa.string())
        )

    def _mask_rows(self, indexes: Iterable[int]) -> pa.Array:
        return self.collect_first_evidence((index, "yes") for index in indexes).is_valid()

    def _select_matches(self, group: str, turn_mask: Array) -> Array:
        return np.flatnonzero(
            (self._matches.groups == self._group_names.index(group))
            & turn_mask[self._matches.texts]
        )

    def _decode_text(self, start: int, end: int) -> str:
        return str(self._data[start:end], "utf-8", "ignore")


def _find_tool_call_errors(table: pa.Table, turns: FlattenedTurns) -> TurnEvidence:
    for part, name in {PROMPT: "messages", CHOSEN: "chosen"}.items():
        call_indexes = np.flatnonzero((turns.roles == CALL) & (turns.parts == part))
        if len(call_indexes):
            calls = pc.struct_field(pc.list_flatten(table[name]), "tool_calls").drop_null()
            tools = _take_row_values(turns.rows[call_indexes], table["tools"].take)
            errors = map(code.find_tool_call_error, calls.to_pylist(), tools, strict=True)
            yield from zip(call_indexes, errors, strict=True)


def _take_row_values(rows: Array, take: Callable[[Array], pa.Array]) -> list[Any]:
    """Return a value for each of `rows`. Repeated rows share one Python object."""
    distinct, inverse = np.unique(rows, return_inverse=True)
    values = take(distinct).to_pylist()
    return [values[index] for index in inverse.tolist()]
