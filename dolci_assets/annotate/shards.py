"""The shards of candidates, for stages that read text one shard at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dolci_assets.sources.read_stage import ReadSourceStage
from dolci_assets.storage.context import OutputReader
from dolci_assets.storage.tables import read_table
from dolci_assets.text.kernel import compute_offsets


@dataclass(frozen=True)
class Shard:
    name: str
    path: Path
    key: str
    """The file's SHA-256, so a shard's results outlive edits to the source's other shards."""
    source_id: str


def list_shards(outputs: OutputReader, reads: Sequence[ReadSourceStage]) -> list[Shard]:
    return [
        Shard(f"{read.source_id}/{file.name}", file.path, file.key, read.source_id)
        for read in reads
        for file in outputs.get_output(read).artifact.list_table_files("candidates")
    ]


def join_shard_rows(
    shard_path: Path, requests: pa.Table, columns: list[str] | None = None
) -> pa.Table | None:
    """Inner-join a shard's `row` with `origin` of `requests`. Return None if nothing matches.

    `requests` must be sorted by `origin`, which may repeat.
    """
    rows = read_table(shard_path, ["row"])["row"].to_numpy()
    origins = requests["origin"].to_numpy()
    starts = np.searchsorted(origins, rows)
    counts = np.searchsorted(origins, rows, "right") - starts
    if not counts.any():
        return None
    shard_indexes = np.repeat(np.arange(len(rows)), counts)
    repeat_indexes = np.arange(len(shard_indexes)) - compute_offsets(counts)[shard_indexes]
    matched_requests = requests.take(starts[shard_indexes] + repeat_indexes)
    table = read_table(shard_path, columns).take(shard_indexes)
    for field, column in zip(requests.schema, matched_requests.columns, strict=True):
        table = table.append_column(field, column)
    return table.combine_chunks()
