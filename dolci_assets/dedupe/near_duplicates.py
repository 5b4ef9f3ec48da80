"""Verifies the candidate pairs that MinHash proposes."""

from array import array
from functools import partial
from itertools import pairwise, starmap
from pathlib import Path

import numpy as np
import pyarrow as pa

from dolci_assets.annotate.turns import FlattenedTurns
from dolci_assets.dedupe.edit_classification import Edit, TokenizedTurn, compare_prompts
from dolci_assets.sources.shards import build_table
from dolci_assets.storage.context import TaskContext
from dolci_assets.storage.executors import RemoteCall
from dolci_assets.storage.tables import read_table
from dolci_assets.text.kernel import Array
from dolci_assets.text.lsh import find_candidate_pairs
from dolci_assets.text.minhash import BANDS, SKETCH_WORDS
from dolci_assets.text.tokens import tokenize

# With this many distinct replacements, a context is a template slot: its rows are no duplicates.
_MIN_SLOT_REPLACEMENTS = 3
# With this many distinct values, its rows do not share a split group either.
_MIN_UNRELATED_SLOT_VALUES = 10
_PAIR_BATCH_SIZE = 1024

_EDIT_TYPE = pa.struct(dict(zip(Edit._fields, [*[pa.int64()] * 3, pa.bool_()], strict=True)))
_RELATED_SCHEMA = pa.schema(
    {
        "left_hash": pa.uint64(),
        "right_hash": pa.uint64(),
        "is_minor_edit": pa.bool_(),
        "edits": pa.list_(_EDIT_TYPE),
    }
)
_PAIR_TEXTS_SQL = """
    WITH texts AS MATERIALIZED (
        SELECT row, list_filter(messages, lambda turn: turn.role <> 'system') AS messages
        FROM candidates WHERE row IN (SELECT unnest([left_row, right_row])
            FROM candidate_pairs))
    SELECT left_hash, right_hash, same_frame, a.messages AS first, b.messages AS second
    FROM candidate_pairs
    JOIN texts AS a ON a.row = left_row JOIN texts AS b ON b.row = right_row"""
_NEAR_DUPLICATES_SQL = f"""
    WITH edits AS (SELECT left_hash, right_hash, unnest(edits, recursive := true) FROM related),
    contexts AS (
        SELECT context_hash, count(DISTINCT filling) AS fillings,
            count(DISTINCT filling) FILTER (replaces) AS replacements
        FROM (SELECT context_hash, replaces, unnest([before, after]) AS filling FROM edits)
        GROUP BY 1),
    slots AS (
        SELECT left_hash, right_hash,
            bool_or(fillings >= {_MIN_UNRELATED_SLOT_VALUES}) AS unrelated,
            bool_or(replaces AND replacements >= {_MIN_SLOT_REPLACEMENTS}) AS in_slot
        FROM edits JOIN contexts USING (context_hash) GROUP BY ALL)
    SELECT left_hash, right_hash, is_minor_edit AND in_slot IS NOT true AS duplicate
    FROM related LEFT JOIN slots USING (left_hash, right_hash) WHERE unrelated IS NOT true"""


def find_near_duplicates(task: TaskContext) -> pa.Table:
    """Return the hash pairs of prompts in one split group, and whether they are duplicates.

    `task` must have the tables `fingerprints` and `candidates`.
    """
    candidate_pairs = _read_candidate_pairs(task.tables["fingerprints"])
    related = [_RELATED_SCHEMA.empty_table()]
    if len(candidate_pairs):
        task.sql.register("candidate_pairs", candidate_pairs)
        batches = task.sql.fetch_batches(_PAIR_TEXTS_SQL, _PAIR_BATCH_SIZE)
        calls = (RemoteCall(partial(_compare_pairs, batch)) for batch in batches)
        executor = task.context.get_executor(1 + len(candidate_pairs) // _PAIR_BATCH_SIZE)
        related += executor.map(partial(executor.run, output_directory=task.directory), calls)
    task.sql.register("related", pa.concat_tables(related))
    return task.sql.fetch_table(_NEAR_DUPLICATES_SQL)


def _read_candidate_pairs(fingerprints: list[Path]) -> pa.Table:
    """Read one column at a time, to limit the peak memory of a large build."""

    def read_column(name: str, dtype: type[np.generic] = np.uint64) -> Array:
        parts = (read_table(file, [name])[0].combine_chunks() for file in fingerprints)
        return np.concatenate([_view_as_numpy(part, dtype) for part in parts])

    # One row for each prompt, in an order that does not depend on that of the input.
    hashes, frames = read_column("prompt_hash"), read_column("frame_hash")
    order = np.lexsort([frames, read_column("prompt_id"), hashes])
    hashes, first_indexes = np.unique(hashes[order], return_index=True)
    distinct = order[first_indexes]
    rows, frames = read_column("row")[distinct], frames[distinct]
    left, right = find_candidate_pairs(
        read_column("bands", np.uint32).reshape(-1, BANDS)[distinct],
        read_column("sketch").reshape(-1, SKETCH_WORDS)[distinct],
        read_column("words", np.int32)[distinct],
        frames,
    ).T
    return pa.table(
        [rows[left], rows[right], hashes[left], hashes[right], frames[left] == frames[right]],
        ["left_row", "right_row", "left_hash", "right_hash", "same_frame"],
    )


def _view_as_numpy(values: pa.Array, dtype: type[np.generic]) -> Array:
    size = len(values) * values.type.byte_width
    return np.frombuffer((values.buffers()[1] or b"")[:size], dtype)


def _compare_pairs(pairs: pa.RecordBatch, _: Path) -> pa.Table:
    hashes = (pairs[name].to_pylist() for name in ("left_hash", "right_hash"))
    dialogues = map(_tokenize_dialogues, (pairs["first"], pairs["second"]))
    comparisons = map(compare_prompts, *dialogues, pairs["same_frame"].to_pylist(), strict=True)
    results = zip(*hashes, comparisons, strict=True)
    return build_table(
        [(left, right, *comparison) for left, right, comparison in results if comparison],
        _RELATED_SCHEMA,
    )


def _tokenize_dialogues(messages: pa.Array) -> list[list[TokenizedTurn]]:
    turns = FlattenedTurns.from_table(pa.table({"messages": messages}))
    tokens = tokenize(turns.texts)
    hashes, starts = array("Q", tokens.hashes.tobytes()), array("i", tokens.starts.tobytes())
    flags, spans = tokens.flags.tobytes(), starmap(slice, pairwise(tokens.offsets.tolist()))
    texts = turns.texts.cast(pa.large_binary()).to_pylist()
    dialogues: list[list[TokenizedTurn]] = [[] for _ in range(len(messages))]
    for row, span, text in zip(turns.rows.tolist(), spans, texts, strict=True):
        dialogues[row].append(TokenizedTurn(hashes[span], flags[span], starts[span], text))
    return dialogues
