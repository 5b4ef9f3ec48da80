"""Reads rows through the file readers and the shard writer, without opening a build."""

import csv
import json
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dolci_assets.config.source import SourceConfig
from dolci_assets.sources.batches import iter_record_batches
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.labels.decoder import LabelDecoder
from dolci_assets.sources.row_builder import RowBuilder
from dolci_assets.sources.shards import write_shard

FILE_TYPES = ("jsonl", "parquet", "csv")


class ShardResult(NamedTuple):
    candidates: list
    causes: list


def write_rows(path, rows):
    names = list(dict.fromkeys(name for row in rows for name in row))
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        pq.write_table(pa.table({n: build_array([r.get(n) for r in rows]) for n in names}), path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            cells = ([serialize_cell(row.get(name)) for name in names] for row in rows)
            csv.writer(file).writerows([names, *cells])
    return path


def serialize_cell(value):
    return json.dumps(value) if isinstance(value, list | dict) else value


def build_array(values):
    try:
        return pa.array(values)
    except pa.ArrowException:  # values of mixed types are stored as JSON text
        return pa.array(map(serialize_cell, values))


def read_shard(directory, rows, format, file_type="jsonl", **settings):
    path = write_rows(directory / f"rows.{file_type}", rows)
    source = SourceConfig(
        **{"path": str(path), "format": format, "decision": "recommended"} | settings
    )
    decoder = LabelDecoder.from_source(source, FORMATS[format])
    row_builder = RowBuilder("data", source, FORMATS[format], {}, None, decoder)
    (batch,) = iter_record_batches(row_builder, {path.name: path})
    write_shard(row_builder, batch, directory, "shard.parquet")
    candidates, unreadable = (
        pq.read_table(directory / table / "shard.parquet") for table in ("candidates", "unreadable")
    )
    return ShardResult(candidates.to_pylist(), unreadable["cause"].to_pylist())


def format_turns(turns):
    """Each turn as its role's first letter, its text and its calls."""
    lines = []
    for turn in turns or ():
        calls = [call["function"] for call in json.loads(turn["tool_calls"] or "[]")]
        suffix = "".join(f"{call['name']}{json.loads(call['arguments'])}" for call in calls)
        lines.append(f"{turn['role'][0]}:{turn['content']}{suffix}")
    return lines


def build_row(format, context, answer):
    """A row of `format` whose best answer is `answer`."""
    other = [{"role": "assistant", "content": "No."}]
    return {
        "chat": {"input": context, "output": answer},
        "preference": {"prompt": context, "chosen": answer, "rejected": other},
        "votes": {"prompt": context, "response_a": other, "response_b": answer, "winner": "b"},
        "ratings": {"prompt": context, "response_1": answer, "response_2": other, "preference": -2},
        "rollouts": {"prompt": context, "response": answer},
        "prompts": {"prompt": context},
    }[format]
