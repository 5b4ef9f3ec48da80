"""Applies the broken-answer checks to a table. Vectorized tests select the turns to check."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dolci_assets.annotate.broken_answers import (
    error_messages,
    error_wording,
    missing_content,
    prompt_echo,
    truncation,
)
from dolci_assets.annotate.broken_answers.answer_turn import AnswerTurn
from dolci_assets.annotate.turns import ASSISTANT, CALL, REJECTED, TOOL, USER, FlattenedTurns
from dolci_assets.text.kernel import Array, get_utf8_buffers, kernel

BROKEN_ANSWER_REASONS = ("truncated", "prompt_echo", "no_content", "api_error")
BROKEN_ANSWER_TRIGGERS = {
    "truncated": truncation.TRUNCATION_TRIGGERS,
    "api_error": error_messages.API_ERROR_TRIGGERS,
}
# Bounds the work on a row with thousands of turns. The first turn is always included.
_MAX_CONTEXT_TURNS = 32
# An answer may be an echo if it has about the prompt's size, or the prompt's start near its own.
_MAX_ECHO_SIZE_DIFFERENCE = 24
_PROMPT_PREFIX_BYTES, _MAX_TEMPLATE_BYTES = 24, 400


class BrokenAnswerFinder:
    """Checks the assistant's turns, except the rejected side of a pair."""

    def __init__(self, turns: FlattenedTurns, answers_after_trace: dict[int, str]) -> None:
        """`answers_after_trace` has the text to check for each turn index with a trace."""
        self._turns = turns
        self._answers_after_trace = answers_after_trace
        self._sizes = pc.binary_length(turns.texts).to_numpy()
        self._answer_mask = (turns.roles == ASSISTANT) & (turns.parts != REJECTED)

    def find_all(self, triggered: dict[str, Array]) -> dict[str, Iterator[tuple[int, str | None]]]:
        """Return turn indexes with evidence, by reason. `triggered` has the turns with triggers."""
        texts = self._turns.texts
        no_content_mask = _match_pattern(texts, missing_content.NO_CONTENT_PATTERN)
        error_mask = _match_pattern(texts, error_messages.API_ERROR_PATTERN)
        short_mask = self._answer_mask & (self._sizes <= error_wording.MAX_REPORT_BYTES)
        error_mask[short_mask] |= _match_pattern(
            texts.filter(short_mask), error_wording.REPORT_PATTERN
        )
        error_mask[triggered["api_error"]] = True
        endings = pc.utf8_slice_codeunits(texts, -truncation.MAX_NOTICE_LENGTH)
        marker_mask = _match_pattern(endings, truncation.NOTICE_PATTERN)
        marker_mask[triggered["truncated"]] = True
        return {
            "truncated": (
                (index, truncation.find_truncation_marker(self._get_turn(index, with_trace=True)))
                for index in np.flatnonzero(marker_mask & self._answer_mask).tolist()
            ),
            "prompt_echo": self._find_echoes(),
            "no_content": (
                (index, missing_content.find_missing_content(self._get_turn(index)))
                for index in self._select_turns(no_content_mask)
            ),
            "api_error": (
                (index, error_messages.find_api_error(self._get_turn(index)))
                for index in self._select_turns(error_mask)
            ),
        }

    def _find_echoes(self) -> Iterator[tuple[int, str | None]]:
        turns = self._turns
        follows_user = (turns.roles[:-1] == USER) & (np.diff(turns.rows) == 0)
        answer_indexes = np.flatnonzero(follows_user & self._answer_mask[1:]) + 1
        echo_mask = np.zeros(len(self._sizes), bool)
        echo_mask[1:] = np.abs(np.diff(self._sizes)) <= _MAX_ECHO_SIZE_DIFFERENCE
        for index, text in self._answers_after_trace.items():
            prompt_prefix = turns.texts[index - 1].as_py()[1:_PROMPT_PREFIX_BYTES]
            echo_mask[index] = prompt_prefix.lower() in text[:_MAX_TEMPLATE_BYTES].lower()
        _mark_prompt_prefixes(*get_utf8_buffers(turns.texts), answer_indexes, echo_mask)
        answer_indexes = answer_indexes[echo_mask[answer_indexes]]
        prompts = turns.texts.take(answer_indexes - 1).to_pylist()
        for index, prompt in zip(answer_indexes.tolist(), prompts, strict=True):
            yield index, prompt_echo.find_prompt_echo(self._get_turn(index), prompt)

    def _select_turns(self, mask: Array) -> list[int]:
        """A pattern saw the trace and not the answer, so every turn with a trace is included."""
        mask[list(self._answers_after_trace)] = True
        indexes: list[int] = np.flatnonzero(mask & self._answer_mask).tolist()
        return indexes

    def _get_turn(self, index: int, *, with_trace: bool = False) -> AnswerTurn:
        text = None if with_trace else self._answers_after_trace.get(index)
        if text is None:
            text = self._turns.texts[index].as_py()
        return AnswerTurn(
            text, partial(self._get_context, index), self._turns.roles[index - 1] == TOOL
        )

    def _get_context(self, index: int) -> list[str]:
        turns = self._turns
        first = int(np.searchsorted(turns.rows, turns.rows[index]))
        indexes = [first, *range(max(first + 1, index - _MAX_CONTEXT_TURNS), index)]
        return [turns.texts[i].as_py() for i in indexes if turns.roles[i] not in (ASSISTANT, CALL)]


@kernel
def _mark_prompt_prefixes(data: Array, bounds: Array, answer_indexes: Array, mask: Array) -> None:
    """Set `mask` for each answer that has the previous turn's first bytes near its start."""
    for index in answer_indexes:
        prompt_start, answer_start = bounds[index - 1], bounds[index]
        prefix_size = min(_PROMPT_PREFIX_BYTES, answer_start - prompt_start)
        last_offset = min(answer_start + _MAX_TEMPLATE_BYTES, bounds[index + 1] - prefix_size)
        for offset in range(answer_start, last_offset + 1):
            size = 0
            while size < prefix_size and data[offset + size] == data[prompt_start + size]:
                size += 1
            if size == prefix_size:
                mask[index] = True
                break


def _match_pattern(texts: pa.Array, pattern: str) -> Array:
    return np.array(pc.match_substring_regex(texts, pattern))
