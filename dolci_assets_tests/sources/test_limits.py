"""A row over a limit is rejected in bounded memory, and any other is parsed in linear time."""

import base64
import gzip
import tracemalloc
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dolci_assets.errors import InputError
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files import arrow, delimited, json_files, read_records
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.messages import MAX_TURNS
from dolci_assets.sources.records import MAX_DEPTH
from dolci_assets_tests.sources.reading import build_candidates, pick_records
from dolci_assets_tests.support.project_builder import make_turns

MB = 1 << 20


@pytest.fixture
def small_limits(monkeypatch):
    for reader in (arrow, delimited, json_files):
        monkeypatch.setattr(reader, "MAX_RECORD_BYTES", MB)
    monkeypatch.setattr(json_files, "MAX_OBJECT_BYTES", 4 * MB)
    monkeypatch.setattr(arrow, "_BATCH_BYTES", MB // 8)
    monkeypatch.setattr(arrow, "_MAX_MEAN_BYTES", 4 * MB)


@pytest.mark.parametrize(
    ("name", "prefix", "payload"),
    [
        ("a.jsonl", b'{"prompt": "', b"x"),
        ("a.json", b'[{"prompt": "', b"x"),
        ("a.json", b'{"data": [', b'"xxxxxxxxxxxxx",'),
        ("a.csv", b"prompt\n", b"x"),
        ("a.csv", b'prompt\n"', b'xxxxxxxxxxxx\n","'),
        ("a.tsv", b"prompt\t", b"x"),
    ],
)
def test_reader_rejects_gigabyte_row_in_bounded_memory(
    tmp_path, small_limits, name, prefix, payload
):
    path = tmp_path / f"{name}.gz"
    path.write_bytes(gzip.compress(prefix) + gzip.compress(payload * (MB // len(payload))) * 1024)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"line \d+: .*over \d+ MB"):
            pick_records(path)
        assert tracemalloc.get_traced_memory()[1] < 40 * MB
    finally:
        tracemalloc.stop()


def test_arrow_readers_reject_oversized_row(tmp_path, small_limits):
    table = pa.table({"prompt": ["a"] * 9 + ["x" * 2 * MB] + ["b"] * 9})
    pq.write_table(table, tmp_path / "a.parquet")
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as stream:
        stream.write_table(table)
    expected = [{"prompt": "a"}] * 9 + ["too_large"] + [{"prompt": "b"}] * 9
    assert pick_records(tmp_path / "a.parquet") == pick_records(tmp_path / "a.arrow") == expected

    pq.write_table(pa.table({"prompt": ["x" * 5 * MB]}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"over \d+ MB"):
        pick_records(tmp_path / "a.parquet")


def test_parquet_reader_decodes_dictionary_incrementally(tmp_path):
    payload = pa.DictionaryArray.from_arrays([0] * 60, ["x" * 2 * MB])
    pq.write_table(pa.table({"prompt": payload}), tmp_path / "a.parquet", store_schema=False)
    initial_bytes = pa.total_allocated_bytes()
    records = read_records(
        tmp_path / "a.parquet", ColumnResolver(FORMATS["prompts"].names, {}), None
    )
    allocated_sizes = [pa.total_allocated_bytes() - initial_bytes for _ in records]
    assert (len(allocated_sizes), max(allocated_sizes) < 40 * MB) == (60, True)


def test_json_reader_reports_line_when_nesting_is_too_deep(tmp_path):
    (tmp_path / "a.json").write_text('[{"prompt": "a"},\n{"prompt": ' + "[" * 100_000)
    with pytest.raises(InputError, match="line 2: the row is nested"):
        pick_records(tmp_path / "a.json")


def make_nested_list(depth):
    return [make_nested_list(depth - 1)] if depth else 1


def make_thread(length, role="prompter"):
    reply_role = "assistant" if role == "prompter" else "prompter"
    return {
        "role": role,
        "text": "a",
        "replies": [make_thread(length - 1, reply_role)] if length > 1 else [],
    }


NESTED_RECORDS = {
    "tools": lambda depth: ("prompts", {"prompt": "Q", "tools": make_nested_list(depth)}),
    "tests": lambda depth: ("prompts", {"prompt": "Q", "tests": make_nested_list(depth)}),
    "tree": lambda depth: ("tree", {"prompt": make_thread((depth + 1) // 2)}),
}


@pytest.mark.parametrize("name", NESTED_RECORDS)
def test_format_enforces_depth_limit(name):
    assert isinstance(build_candidates(*NESTED_RECORDS[name](MAX_DEPTH)), list)
    assert build_candidates(*NESTED_RECORDS[name](MAX_DEPTH + 1)) == "too_deep"


EXCHANGES = {
    "list": lambda count: ("chat", {"messages": make_turns("u:Q", "a:A") * count}),
    "lists in a list": lambda count: ("prompts", {"prompt": [make_turns("u:Q", "a:A")] * count}),
    "transcript": lambda count: ("chat", {"text": "\n\nHuman: Q\n\nAssistant: A" * count}),
    "glaive": lambda count: ("chat", {"chat": "USER: Q\nASSISTANT: A\n" * count}),
    "history": lambda count: (
        "chat",
        {"prompt": "Q", "output": "A", "history": [["Q", "A"]] * (count - 1)},
    ),
    "arena": lambda count: (
        "votes",
        {"winner": "a"} | dict.fromkeys(["prompt", "response_a", "response_b"], ["Q"] * count),
    ),
}


@pytest.mark.parametrize("name", EXCHANGES)
def test_format_enforces_turn_limit(name):
    assert isinstance(build_candidates(*EXCHANGES[name](MAX_TURNS // 2)), list)
    assert build_candidates(*EXCHANGES[name](MAX_TURNS // 2 + 1)) == "too_many_turns"


def test_format_rejects_record_that_expands_past_limit():
    replies = [{"role": "assistant", "text": str(rank), "rank": rank} for rank in range(100)]
    tree = {"role": "prompter", "text": "x" * MB, "replies": replies}
    assert build_candidates("tree", {"prompt": tree}) == "too_large"
    assert (
        build_candidates("rollouts", {"prompt": "x" * MB, "responses": ["a"] * 5000}) == "too_large"
    )


def test_pickle_decoder_rejects_exponential_expansion():
    self_keyed_pickle = b"}" * 60 + b"\x8c\x01'" + b"Ns" * 60 + b"."
    tests = base64.b64encode(zlib.compress(self_keyed_pickle)).decode()
    assert build_candidates("prompts", {"prompt": "Q", "tests": tests}) == "pickled_tests"


TRANSCRIPT_PREFIX = "USER: Q\nASSISTANT: "
REPEATED_MARKER_RECORDS = {
    "arguments": {"chat": f"{TRANSCRIPT_PREFIX}<functioncall> " + '"arguments": \'' * 100_000},
    "declarations": {
        "chat": f"{TRANSCRIPT_PREFIX}A",
        "system": '{"a": "%s"} ' % ("x" * 100) * 100_000,
    },
    "tool tags": {"messages": make_turns("s:" + "<tools>" * 200_000, "u:Q", "a:A")},
    "quotes": {"messages": "['" + "\\'" * 200_000},
    "system markers": {"text": "System:" + "\nHuman" * 200_000},
}


@pytest.mark.timeout(60)  # a quadratic search would take many minutes
@pytest.mark.parametrize("name", REPEATED_MARKER_RECORDS)
def test_chat_format_parses_repeated_markers_in_linear_time(name):
    outcome = build_candidates("chat", REPEATED_MARKER_RECORDS[name])
    assert outcome in ("invalid_tool_call", "wrong_type", "missing_column") or len(outcome) == 1
