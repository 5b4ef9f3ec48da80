"""Features of a row's text. Gates compute the same features from a draft's files."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dolci_assets.annotate.checks.prompt_intent import is_repetition_requested
from dolci_assets.annotate.content_check import ContentCheck
from dolci_assets.annotate.content_features import extract_content_features
from dolci_assets.annotate.turns import (
    ASSISTANT,
    CHOSEN,
    KEY,
    PROMPT,
    REJECTED,
    SYSTEM,
    TOOL,
    TOOLS,
    USER,
    FlattenedTurns,
)
from dolci_assets.text.kernel import Array, hash_segments
from dolci_assets.text.minhash import compute_fingerprints
from dolci_assets.text.overlap import OverlapIndex, find_overlaps
from dolci_assets.text.repetition import measure_repetition
from dolci_assets.text.tokens import Tokens, tokenize

Columns = dict[str, Any]
# A shorter answer may occur in its prompt legitimately, as an option or inside a passage.
_MIN_LEAKED_ANSWER_LENGTH = 100


class FeatureExtractor:
    """Tokenizes a table's turns once. Each method returns columns with one value per row."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._turns = turns = FlattenedTurns.from_table(table)
        self._tokens: Tokens = tokenize(turns.texts)
        self._sizes = pc.binary_length(turns.texts).to_numpy()
        self._prompt_mask = (turns.parts == PROMPT) | (turns.parts == TOOLS)
        self._word_hashes = hash_segments(self._tokens.hashes, self._tokens.offsets)
        self._exact_hashes = _combine_hashes(
            self._word_hashes, self._tokens.numeric_hashes, self._tokens.accents, turns.roles
        )

    def extract_structure(self) -> Columns:
        turns, turn_indexes = self._turns, np.arange(len(self._sizes))
        empty = (self._sizes == 0) & (turns.roles != TOOL) & (turns.parts != KEY)
        chosen, rejected = (turns.parts == side for side in (CHOSEN, REJECTED))
        identical = np.zeros(turns.row_count, bool)
        if rejected.any():
            identical = pc.equal(turns.join_texts(chosen), turns.join_texts(rejected))
        return {
            "prompt_roles": turns.get_role_letters(PROMPT),
            "chosen_roles": turns.get_role_letters(CHOSEN),
            "rejected_roles": turns.get_role_letters(REJECTED),
            "empty_turn": turns.reduce_by_row(np.logical_or, empty, turn_indexes),
            "empty_prompt_turn": turns.reduce_by_row(
                np.logical_or, empty & self._prompt_mask, turn_indexes
            ),
            "unanswered": self._find_unanswered_rows(),
            "identical_sides": identical,
            "key_in_prompt": self._find_ground_truth_in_prompts(),
            "bytes": turns.reduce_by_row(np.add, self._sizes, turn_indexes),
            "chosen_bytes": turns.reduce_by_row(np.add, self._sizes * chosen, turn_indexes),
            "rejected_bytes": turns.reduce_by_row(np.add, self._sizes * rejected, turn_indexes),
        }

    def compute_content_hashes(self) -> Columns:
        """Return hashes that ignore case, spacing and the punctuation of prose."""
        return {
            "prompt_hash": self._hash_rows(self._exact_hashes, self._prompt_mask),
            "chosen_hash": self._hash_rows(self._exact_hashes, self._turns.parts == CHOSEN),
            "rejected_hash": self._hash_rows(self._exact_hashes, self._turns.parts == REJECTED),
        }

    def measure_overlap(self, index: OverlapIndex) -> Columns:
        _, offsets = self._turns.select_turns(np.ones(len(self._sizes), bool))
        prompt_mask = np.isin(self._turns.roles, (SYSTEM, USER))
        result = find_overlaps(index, self._turns.texts, self._tokens, offsets, prompt_mask)
        return {"protected_item": result.items, "coverage": result.coverage}

    def measure_repetition(self) -> Columns:
        """Measure the chosen answer only. A rejected answer may be repetitive."""
        turns = self._turns
        answers, _ = turns.select_turns((turns.parts == CHOSEN) & (turns.roles == ASSISTANT))
        result = measure_repetition(self._tokens, answers)
        columns = {
            name: turns.reduce_by_row(np.maximum, values, answers)
            for name, values in result._asdict().items()
        }
        counts = np.array([columns[name] for name in columns if name.endswith("repeats")])
        repetitive_rows = np.flatnonzero(counts.max(axis=0) > 2)
        prompts = turns.join_texts(self._prompt_mask, repetitive_rows).to_pylist()
        exempt_rows = [
            row
            for row, prompt in zip(repetitive_rows, prompts, strict=True)
            if is_repetition_requested(prompt, counts[:, row].tolist())
        ]
        for values in columns.values():
            values[exempt_rows] = 0
        return columns

    def extract_content_features(self, checks: Sequence[ContentCheck]) -> Columns:
        return extract_content_features(self._table, self._turns, checks)

    def compute_fingerprints(self) -> Columns:
        turns = self._turns
        dialogue = self._prompt_mask & (turns.roles != SYSTEM)
        result = compute_fingerprints(self._tokens, *turns.select_turns(dialogue))
        user_indexes, offsets = turns.select_turns(self._prompt_mask & (turns.roles == USER))
        opening = np.zeros(len(dialogue), bool)
        opening[user_indexes[offsets[:-1][np.diff(offsets) > 0]]] = True
        frame = np.where(
            dialogue, _combine_hashes(self._tokens.numeric_hashes, turns.roles), self._exact_hashes
        )
        return {
            # Near duplicates must agree on this: system turns, roles, numbers, symbols and keys.
            "frame_hash": self._hash_rows(frame, self._prompt_mask | (turns.parts == KEY)),
            "word_sequence_hash": result.sequence_hashes,
            "opening_hash": self._hash_rows(self._exact_hashes, opening),
            "words": result.lengths,
            "bands": _to_fixed_size_binary(result.bands),
            "sketch": _to_fixed_size_binary(result.sketches),
        }

    def _hash_rows(self, values: Array, turn_mask: Array) -> Array:
        indexes, offsets = self._turns.select_turns(turn_mask)
        return hash_segments(values[indexes], offsets)

    def _find_unanswered_rows(self) -> Any:
        """Mask the conversations with a missing answer. Prompt-only rows are excluded."""
        if "chosen" not in self._table.column_names:
            return np.zeros(len(self._table), bool)
        return pc.equal(pc.list_value_length(self._table["chosen"]), 0).fill_null(False)

    def _find_ground_truth_in_prompts(self) -> Array:
        table = self._table
        if "tests" not in table.column_names or (
            table["tests"].null_count == table["answer"].null_count == len(table)
        ):
            return np.zeros(len(table), bool)
        columns = self._turns.join_texts(self._prompt_mask), table["answer"], table["tests"]
        return np.array(
            list(
                map(
                    _contains_ground_truth, *(column.to_pylist() for column in columns), strict=True
                )
            ),
            bool,
        )


def _combine_hashes(*columns: Array) -> Array:
    values = np.column_stack([column.astype(np.uint64) for column in columns]).ravel()
    return hash_segments(values, np.arange(0, len(values) + 1, len(columns)))


def _to_fixed_size_binary(matrix: Array) -> pa.Array:
    binary_type = pa.binary(matrix.shape[1] * matrix.itemsize)
    return pa.Array.from_buffers(binary_type, len(matrix), [None, pa.py_buffer(matrix)])


def _contains_ground_truth(prompt: str, answer: str | None, tests: str | None) -> bool:
    if answer and len(answer) >= _MIN_LEAKED_ANSWER_LENGTH and answer.strip() in prompt:
        return True
    # Some tests may be shown as examples. With all of them shown, none is left to check with.
    statements = json.loads(tests) if tests and tests.startswith('["') else []
    return bool(statements) and all(
        isinstance(statement, str) and statement.strip() in prompt for statement in statements
    )
