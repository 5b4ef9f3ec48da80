"""Measure the CPU time per row of each format and file type, without a build."""

import argparse
import csv
import gzip
import json
import tempfile
import time
import timeit
from collections import defaultdict
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files import read_records
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.records import parse_record
from dolci_assets_tests.support.project_builder import make_random_text, make_turns

REPEAT_COUNT = 3
TOOLS = [
    {"name": "find", "parameters": {"type": "object", "properties": {"q": {"type": "string"}}}}
]
# Messages in Dolci's Parquet files have these keys, nearly always with null values.
NULL_FIELDS = dict.fromkeys(
    ["function_calls", "functions", "country", "hashed_ip", "toxic", "header"]
)


def make_texts(number):
    """Return a prompt and two answers, with characters that CSV quotes and JSON escapes."""
    answers = (
        f'{make_random_text((number, side), 30)}\n\n"Café", {make_random_text((side, number), 25)}'
        for side in "ab"
    )
    return make_random_text(number, 20), *answers


def make_text_pair(number, prompt, first, second):
    scores = {"chosen_score": 8.5, "rejected_score": number % 7}
    return {"prompt": prompt, "chosen": first, "rejected": second, **scores}


def make_message_pair(number, prompt, first, second, **message_fields):
    return {"prompt": prompt} | {
        side: [turn | message_fields for turn in make_turns(f"u:{prompt}", f"a:{answer}")]
        for side, answer in {"chosen": first, "rejected": second}.items()
    }


def make_transcript_pair(number, prompt, first, second):
    answers = {"chosen": first, "rejected": second}
    return {side: f"\n\nHuman: {prompt}\n\nAssistant: {text}" for side, text in answers.items()}


def make_alpaca_row(number, prompt, first, second):
    return {"instruction": prompt, "input": "", "output": first}


def make_sharegpt_row(number, prompt, first, second):
    turns = zip(["human", "gpt"] * 2, [prompt, first, "And then?", second], strict=True)
    return {"conversations": [{"from": role, "value": text} for role, text in turns]}


def make_tool_use_row(number, prompt, first, second):
    call = {"role": "assistant", "tool_calls": [{"name": "find", "arguments": {"q": prompt}}]}
    messages = [*make_turns(f"u:{prompt}"), call, *make_turns(f"t:{second}", f"a:{first}")]
    return {"tools": TOOLS, "messages": messages}


def make_problem(number, prompt, first, second):
    return {"question": prompt, "answer": number}


def make_vote(number, prompt, first, second):
    return {"prompt": prompt, "response_a": first, "response_b": second, "winner": "model_a"}


def make_rating(number, prompt, first, second):
    scores = {"helpfulness": number % 4, "correctness": 3, "coherence": 4}
    return {"prompt": f"Question {number // 4}?", "response": first, **scores}


def make_tree_message(number, prompt, first, second):
    root_id, rank = f"m{number - number % 4}", number % 4
    fields = (
        {"role": "assistant", "text": first, "parent_id": root_id, "rank": rank}
        if rank
        else {"role": "prompter", "text": prompt, "parent_id": None}
    )
    return {"message_id": f"m{number}", "message_tree_id": root_id, "lang": "en", **fields}


def make_rollout(number, prompt, first, second):
    return {"prompt": f"Question {number // 4}?", "answer": "7", "response": first}


ROW_FACTORIES = {
    ("preference", "text"): make_text_pair,
    ("preference", "messages"): make_message_pair,
    ("preference", "messages as Dolci's"): partial(make_message_pair, **NULL_FIELDS),
    ("preference", "transcripts"): make_transcript_pair,
    ("chat", "Alpaca"): make_alpaca_row,
    ("chat", "ShareGPT"): make_sharegpt_row,
    ("chat", "tool calls"): make_tool_use_row,
    ("prompts", "with an answer"): make_problem,
    ("votes", "text"): make_vote,
    ("ratings", "HelpSteer"): make_rating,
    ("tree", "flat"): make_tree_message,
    ("rollouts", "4 per prompt"): make_rollout,
}


def convert_records(format_name, records):
    columns, groups = ColumnResolver(FORMATS[format_name].names, {}), defaultdict(list)
    source_format = FORMATS[format_name]([columns.pick(record) for record in records[:64]])
    for record in records:
        fields = columns.pick(record)
        if (key := source_format.group(fields)) is None:
            source_format.candidates(fields)
        else:
            groups[key].append(fields)
    for members in groups.values():
        source_format.combine(members)


def read_file(path):
    for record in read_records(path, ColumnResolver(FORMATS["preference"].names, {}), None):
        parse_record(record.content)


def write_files(rows, directory):
    content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    (directory / "rows.jsonl").write_bytes(content)
    (directory / "rows.jsonl.gz").write_bytes(gzip.compress(content, 6))
    (directory / "rows.jsonl.zst").write_bytes(pa.compress(content, "zstd", asbytes=True))
    (directory / "rows.json").write_text(json.dumps(rows, indent=1))
    for extension, delimiter in {"csv": ",", "tsv": "\t"}.items():
        with (directory / f"rows.{extension}").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([rows[0], *map(dict.values, rows)])
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, directory / "rows.parquet")
    with pa.ipc.new_stream(directory / "rows.arrow", table.schema) as stream:
        stream.write_table(table, 1000)
    return sorted(directory.iterdir())


def print_throughput(label, rows, operation):
    timer = timeit.Timer(operation, "import gc; gc.enable()", time.process_time)
    seconds = min(timer.repeat(REPEAT_COUNT, number=1))
    byte_count = len(json.dumps(rows, ensure_ascii=False).encode())
    per_row = f"{byte_count / len(rows):,.0f} | {seconds / len(rows) * 1e6:.1f}"
    print(f"| {label} | {per_row} | {byte_count / seconds / 1e6:,.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    texts_by_number = list(map(make_texts, range(parser.parse_args().rows)))
    rows_by_layout = {
        layout: [
            {"id": f"row-{number}", "source": "made", **make_row(number, *texts)}
            for number, texts in enumerate(texts_by_number)
        ]
        for layout, make_row in ROW_FACTORIES.items()
    }
    print("| Reader | JSON bytes per row | CPU µs per row | MB per CPU-second |")
    print("|---|--:|--:|--:|")
    for (format_name, variant), rows in rows_by_layout.items():
        records = [parse_record(json.dumps(row).encode()) for row in rows]
        operation = partial(convert_records, format_name, records)
        print_throughput(f"`{format_name}`, {variant}", rows, operation)
    text_pairs = rows_by_layout["preference", "text"]
    message_pairs = rows_by_layout["preference", "messages"]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "messages.parquet")
        pq.write_table(pa.Table.from_pylist(message_pairs), path)
        print_throughput("`.parquet`, messages", message_pairs, partial(read_file, path))
        path.unlink()
        for path in write_files(text_pairs, Path(directory)):
            print_throughput(f"`{''.join(path.suffixes)}`", text_pairs, partial(read_file, path))


if __name__ == "__main__":
    main()
