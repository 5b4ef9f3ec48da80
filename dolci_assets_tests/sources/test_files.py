import bz2
import csv
import gzip
import json
import lzma

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dolci_assets.errors import InputError
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files import json_files, read_records
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.records import parse_record
from dolci_assets_tests.sources.reading import read_source
from dolci_assets_tests.support.project_builder import make_pair, make_pairs
from dolci_assets_tests.support.sample_table import (
    JSON_LINES,
    ROWS,
    serialize_csv,
    serialize_parquet,
)

FILE_CONTENTS = {
    "plain.jsonl": JSON_LINES,
    "bom.jsonl": JSON_LINES.encode("utf-8-sig"),
    "wide.jsonl": JSON_LINES.encode("utf-16"),
    "crlf.jsonl": JSON_LINES.replace("\n", "\r\n"),
    "cr.jsonl": JSON_LINES.replace("\n", "\r"),
    "commas.jsonl": JSON_LINES.replace("}\n", "},\n"),
    "gaps.jsonl": "\n \n" + JSON_LINES.replace("\n", "\n\n").rstrip(),
    "lines.json": JSON_LINES,
    "list.jsonl": json.dumps(ROWS, indent=1),
    "pretty.jsonl": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "list.json": json.dumps(ROWS).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"version": 2, "data": ROWS}, indent=1),
    "CAPITALS.JSONL": JSON_LINES.replace('"prompt"', '"Prompt "').replace('"id"', '"ID"'),
    "a.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "a.jsonl.bz2": bz2.compress(JSON_LINES.encode()),
    "a.json.xz": lzma.compress(json.dumps(ROWS).encode()),
    "a.csv.zst": pa.compress(serialize_csv().encode(), "zstd", asbytes=True),
    "a.parquet": serialize_parquet(ROWS),
    "a.parquet.gz": gzip.compress(serialize_parquet(ROWS)),
    "plain.csv": serialize_csv(),
    "excel.csv": serialize_csv(";").replace("\n", "\r\n").encode("utf-8-sig"),
    "quoted.csv": serialize_csv(quoting=csv.QUOTE_ALL),
    "titled.csv": "sep=;\nOur prompts, March;;\n;;\n" + serialize_csv(";") + ";;\n\n",
    "headers.csv": serialize_csv(header=(" ID", "Question ", "ANSWER")),
    "tabs.csv": serialize_csv("\t"),
    "excel.tsv": serialize_csv("\t").encode("utf-16"),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_reader_returns_same_rows_for_every_encoding_and_format(project, name):
    candidates, unreadable = read_source(project, FILE_CONTENTS[name], "prompts", file=name)
    actual = [
        (candidate["source_row_id"], candidate["messages"][0]["content"], candidate["answer"])
        for candidate in candidates
    ]
    assert actual == [tuple(row.values()) for row in ROWS]
    assert [candidate["record"] for candidate in candidates] == [1, 2, 3]
    assert not unreadable


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.fixed_dictionaries({"prompt": st.text()}), min_size=1), st.sampled_from([None, 2])
)
def test_json_reader_streams_list_with_any_block_size(tmp_path, monkeypatch, rows, indent):
    monkeypatch.setattr(json_files, "_BLOCK_SIZE", 7)
    path = tmp_path / "rows.json"
    path.write_text(json.dumps(rows, indent=indent))
    records = read_records(path, ColumnResolver(FORMATS["prompts"].names, {}), None)
    assert [parse_record(record.content) for record in records] == rows


def test_json_reader_preserves_number_digits(project):
    text = """{"id": 9007199254740993, "prompt": "a", "answer": 0.00000010}
        {"id": 123456789012345678901234567890, "prompt": 42, "answer": 0, "score": NaN}
        {"id": null, "prompt": "c", "answer": false}"""
    candidates, _ = read_source(project, text, "prompts")
    assert [(candidate["source_row_id"], candidate["answer"]) for candidate in candidates] == [
        ("9007199254740993", "0.00000010"),
        ("123456789012345678901234567890", "0"),
        ("data.jsonl:3", "false"),
    ]


def test_delimited_reader_maps_columns_by_position(project):
    text = '"Stop," she said.\t3\nA 5" nail\t4\n'
    candidates, _ = read_source(
        project, text, "prompts", file="a.tsv", columns={"prompt": 1, "answer": 2}
    )
    actual = [
        (candidate["messages"][0]["content"], candidate["answer"]) for candidate in candidates
    ]
    assert actual == [('"Stop," she said.', "3"), ('A 5" nail', "4")]


def test_delimited_reader_uses_declared_encoding(project):
    text = "prompt\nCafé €\n".encode("cp1252")
    (candidate,), _ = read_source(project, text, "prompts", file="a.csv", encoding="cp1252")
    assert candidate["messages"][0]["content"] == "Café €"


@pytest.mark.parametrize("wider_shard", ["0", "2"])
def test_parquet_reader_accepts_shards_with_different_columns(project, wider_shard):
    row = {"tags": ["a"], "system": "Be brief.", **make_pair(2), "x": 1}
    project.write(f"in/{wider_shard}.parquet", serialize_parquet([row]))
    project.write("in/dataset_info.json", '{"features": {}}')
    project.write("in/.hidden/3.jsonl", "not data")
    first = serialize_parquet([{**make_pair(1), "system": None, "tags": []}])
    candidates, unreadable = read_source(project, first, file="in/1.parquet", path="in")
    assert {candidate["source_row_id"]: len(candidate["messages"]) for candidate in candidates} == {
        "1": 1,
        "2": 2,
    }
    assert not unreadable


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"prompt": "cut', "invalid_json"),
        (b"[1, 2]", "not_an_object"),
        (b'{"prompt": 1e99999999999999999999}', "invalid_json"),
        (b'{"prompt": "caf\xe9"}', "not_utf8"),
        (b'{"prompt": "\\ud83d", "chosen": "a", "rejected": "b"}', "invalid_unicode"),
        (b'{"id": "\\ud83d", "prompt": "p", "chosen": "a", "rejected": "b"}', "invalid_unicode"),
        (b'{"prompt": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "too_deep"),
        (b'{"prompt": "' + b"x" * (33 << 20) + b'"}', "too_large"),
        (b'{"prompt": "p", "chosen": "a"}', "missing_column"),
        (b'{"prompt": {"a": 1}, "chosen": "a", "rejected": "b"}', "wrong_type"),
        (json.dumps(make_pair(0, chosen_score="good", rejected_score=1)).encode(), "invalid_score"),
        (json.dumps(make_pair(0, chosen_score=-1e999, rejected_score=1)).encode(), "invalid_score"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("position", [0, 1])
def test_reader_records_location_of_bad_row_and_continues(project, line, cause, position):
    lines = [json.dumps(row).encode() for row in make_pairs("p", 2)]
    lines.insert(position, line)
    candidates, (unreadable,) = read_source(project, b"\n" + b"\n".join(lines))
    assert [candidate["source_row_id"] for candidate in candidates] == ["p0", "p1"]
    assert (unreadable["cause"], unreadable["record"]) == (cause, position + 1)
    assert unreadable["detail"].startswith(f"data.jsonl, line {position + 2}: ")


@pytest.mark.parametrize(
    ("file", "content", "settings", "message"),
    [
        ("a.jsonl", [{"q": "a", "note": "b"}] * 3, {}, "3 of 3 rows.*no 'chosen'.*has: q, note"),
        ("a.jsonl", [{"prompt": "a", "completion": "b", "label": True}], {}, "KTO"),
        (
            "a.jsonl",
            [make_pair(1)],
            {"columns": {"chosen_score": "scroe"}},
            "no row has that column",
        ),
        ("a.jsonl", [make_pair(1)], {"columns": {"question": "prompt"}}, "ours: theirs"),
        ("a.jsonl", "", {}, "has no rows"),
        ("a.jsonl", "version https://git-lfs.github.com/spec/v1\nsize 5\n", {}, "not valid JSON"),
        ("a.jsonl", [make_pair(1)], {"path": "b.jsonl"}, "no data file at .*b.jsonl"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())[:-12], {}, "truncated"),
        ("a.json", '[{"prompt": "a"},\n{"prompt" "b"}]', {}, "line 2: not valid JSON"),
        ("a.json", '[{"prompt": "a"},', {}, "ends before its list"),
        ("a.parquet", b"PAR1", {}, "cannot be read as .parquet"),
        ("a.xlsx", b"PK", {}, 'Save the sheet as "CSV UTF-8"'),
        ("a.zip", b"PK", {}, "Unpack it"),
        ("a.txt", "Some notes.", {}, "no header with a known column"),
        ("a.csv", "prompt,chosen,rejected\né,b,c\n".encode("cp1252"), {}, "encoding: cp1252"),
        ("a.csv", 'prompt,chosen,rejected\n"a,b,c\nd,e,f\n', {}, "line 2: .*close the quote"),
        ("a.csv", "prompt,chosen,Chosen\na,b,c\n", {}, "two columns named 'chosen'"),
        ("a.csv", "a,b,c\nd,e,f\n", {}, "no header with a known column"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_reader_raises_with_cause_when_source_is_unreadable(
    project, file, content, settings, message
):
    with pytest.raises(InputError, match=message):
        read_source(project, content, file=file, **settings)


@pytest.mark.parametrize(
    ("text", "prompts", "unreadable_count"),
    [
        (
            '"Hello there\t1\nWhat is 2+2?\t4\nIs 5 ft 3"\t160\n',
            ['"Hello there', "What is 2+2?", 'Is 5 ft 3"'],
            0,
        ),
        ('"Roses\nare red"\t1\n"Stop" she said\t2\nPlain\t3\n', ["Roses\nare red", "Plain"], 1),
        ("One\t1\nShort\nTwo\t2\n", ["One", "Two"], 1),
    ],
)
def test_tsv_reader_preserves_row_boundaries(project, text, prompts, unreadable_count):
    candidates, unreadable = read_source(
        project, f"prompt\tanswer\n{text}", "prompts", file="a.tsv"
    )
    assert ([candidate["messages"][0]["content"] for candidate in candidates], len(unreadable)) == (
        prompts,
        unreadable_count,
    )


def test_reader_raises_when_directory_has_unknown_file_type(project):
    project.write("in/README.md", "# Notes")
    assert len(read_source(project, [make_pair(1)], file="in/a.jsonl", path="in")[0]) == 1
    project.write("in/b.dat", json.dumps(make_pair(2)))
    with pytest.raises(InputError, match=r"b\.dat is not a type of file"):
        read_source(project, [make_pair(1)], file="in/a.jsonl", path="in")
