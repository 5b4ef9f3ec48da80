"""The same rows, as pandas, `datasets`, spreadsheets and shells write them."""

import json
import os
import subprocess
import sys
from decimal import Decimal

import datasets
import pyarrow as pa
import pyarrow.feather
import pytest

from dolci_assets.config.labels import normalize_language
from dolci_assets.errors import InputError
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files import read_records
from dolci_assets.sources.records import BadRecord
from dolci_assets.sources.value_parsers import parse_id
from dolci_assets.verify.files import verify_file
from dolci_assets_tests.sources.reading import build_candidates, pick_records, read_source
from dolci_assets_tests.support.project_builder import make_pair, make_pairs, make_turns
from dolci_assets_tests.support.sample_table import JSON_LINES, ROWS, serialize_csv

TABLE = pa.Table.from_pylist(ROWS)
BY_ID = {row["id"]: {"prompt": row["prompt"], "answer": row["answer"]} for row in ROWS}
FILE_CONTENTS = {
    "columns.json": TABLE.to_pandas().to_json(),
    "index.json": TABLE.to_pandas().to_json(orient="index"),
    "split.json": TABLE.to_pandas().to_json(orient="split"),
    "table.json": TABLE.to_pandas().to_json(orient="table"),
    "lists.json": json.dumps(TABLE.to_pydict()),
    "by id.json": json.dumps(BY_ID, indent=1),
    "row a line.json": '{"data": [\n' + ",\n".join(map(json.dumps, ROWS)) + "\n]}",
    "excel.txt": serialize_csv("\t").encode("utf-16"),
    "commas.txt": serialize_csv(),
    "notepad.jsonl.txt": JSON_LINES,
    "joined.csv": serialize_csv().replace("\nx,", "\n\ufeffid,prompt,answer\nx,") + "\x1a",
}


def write_file(directory, name, content):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_reader_returns_same_rows_for_every_json_and_text_layout(tmp_path, name):
    assert pick_records(write_file(tmp_path, name, FILE_CONTENTS[name])) == ROWS


def test_arrow_reader_reads_feather_file(tmp_path):
    pyarrow.feather.write_feather(TABLE, tmp_path / "rows.feather", chunksize=2)
    assert pick_records(tmp_path / "rows.feather") == ROWS


def test_json_reader_keeps_single_pair_as_one_row(tmp_path):
    row = {"chosen": make_turns("u:Q", "a:A"), "rejected": make_turns("u:Q", "a:B")}
    assert pick_records(write_file(tmp_path, "one.json", json.dumps(row)), "preference") == [row]


def test_reader_selects_one_saved_split_without_cache_files(project):
    splits = {name: datasets.Dataset.from_list(make_pairs(name, 2)) for name in ("train", "test")}
    datasets.DatasetDict(splits).save_to_disk(project.root / "saved")
    datasets.load_from_disk(project.root / "saved/train").map(lambda row: {"id": "mapped"})
    assert list(project.root.glob("saved/train/cache-*.arrow"))
    candidates, _ = read_source(project, [], path="saved/train")
    assert [value["source_row_id"] for value in candidates] == ["train0", "train1"]
    assert len(read_source(project, [], path="saved/*")[0]) == 4
    with pytest.raises(InputError, match="contains the splits test, train"):
        read_source(project, [], path="saved")


def test_parquet_reader_decodes_json_feature(tmp_path):
    call = {"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"a": None}}]}
    rows = [{"messages": [*make_turns("u:Q"), call]}]
    features = datasets.Features(messages=datasets.List(datasets.Json()))
    datasets.Dataset.from_list(rows, features).to_parquet(tmp_path / "a.parquet")
    assert pick_records(tmp_path / "a.parquet", "chat") == rows


@pytest.mark.parametrize(
    ("format", "row"),
    [
        ("chat", {"messages": make_turns("u:It's 'Q' \"R\"", "a:{A} 'B'")}),
        ("chat", {"prompt": make_turns("u:Q"), "completion": make_turns("a:A")}),
        ("chat", {"messages": [{"role": "user", "content": "Q", "functions": '[{"name": "f"}]'}]}),
        ("preference", {"chosen": make_turns("u:Q", "a:A"), "rejected": make_turns("u:Q", "a:B")}),
        ("prompts", {"prompt": "Q", "tests": ["assert f('a' 'b')", "assert g()"]}),
        ("prompts", {"prompt": "Q", "instruction_id_list": ["a:b", "c:d"]}),
        ("prompts", {"prompt": "Q", "reward_model": {"ground_truth": "7"}}),
        ("prompts", {"prompt": "Which?", "choices": ["red", "blue"]}),
        ("prompts", {"turns": ["First?", "Second?"]}),
    ],
)
def test_csv_cell_lists_parse_from_json_and_numpy_text(tmp_path, format, row):
    pa.Table.from_pylist([row]).to_pandas().to_csv(tmp_path / "a.csv")
    (csv_row,) = pick_records(tmp_path / "a.csv", format)
    as_json = {name: v if isinstance(v, str) else json.dumps(v) for name, v in row.items()}
    assert (
        build_candidates(format, as_json)
        == build_candidates(format, csv_row)
        == build_candidates(format, row)
    )


def test_csv_reader_ignores_table_inside_cell(tmp_path):
    answer = "Here:\n| id | language | model |\n| 1 | de | small |"
    path = write_file(tmp_path, "a.csv", f'prompt,response\nFirst,One\nSecond,"{answer}"\n')
    assert [value["response"] for value in pick_records(path, "chat")] == ["One", answer]


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("a.txt", "Hello, you\nWell, well\n", [["Hello, you"], ["Well, well"]]),
        ("a.csv", "Stop; think\nGo\n", [["Stop; think"], ["Go"]]),
        ("a.csv", '"Two\nlines",3\n1,2\n', [["Two\nlines", "3"], ["1", "2"]]),
        (
            "a.csv",
            "Yes, or no;1\nWhy;2\nHow;3\n",
            [["Yes, or no", "1"], ["Why", "2"], ["How", "3"]],
        ),
    ],
)
def test_delimited_reader_keeps_all_rows_when_header_is_missing(tmp_path, name, text, rows):
    positions = dict(zip(["prompt", "answer"], range(1, len(rows[0]) + 1), strict=False))
    actual = pick_records(write_file(tmp_path, name, text), **positions)
    assert [list(value.values()) for value in actual] == rows


@pytest.mark.parametrize("mapping", [{"prompt": 1}, {"prompt": 1, "answer": 2}])
@pytest.mark.parametrize("delimiter", ";\t|")
def test_delimited_reader_ignores_commas_in_prose_when_header_is_missing(
    tmp_path, delimiter, mapping
):
    prompts = ["Was ist zwei?", "Wenn x, was dann?", "Sag mir, was y ist."]
    path = tmp_path / "a.csv"
    path.write_text("".join(f"{value}{delimiter}4\n" for value in prompts))
    records = read_records(path, ColumnResolver({"prompt": (), "answer": ()}, mapping), None)
    assert [value.content for value in records] == [{"1": value, "2": "4"} for value in prompts]


def test_byte_order_mark_overrides_declared_encoding(tmp_path):
    path = write_file(tmp_path, "a.csv", "prompt\nCafé\n".encode("utf-8-sig"))
    assert pick_records(path, encoding="cp1252") == [{"prompt": "Café"}]


@pytest.mark.parametrize(
    ("raw_id", "name"),
    [
        *((text, text) for text in ("007", "1.10", "1.2.0", "12e45678", "18446744073709551615")),
        *((value, "12") for value in (12, 12.0, "12.0", Decimal("12.0"), " 12 ")),
        ("1.23456789012E+11", "123456789012"),
        *(("1e+05", "100000"), ("1.2e+07", "12000000")),
        (float("nan"), None),
    ],
)
def test_parse_id_preserves_digits(raw_id, name):
    assert parse_id(raw_id) == name


@pytest.mark.parametrize(
    "raw_id",
    ["1.0E+15", "1,23457E+11", "1.23457e+06", "9007199254740992.0", 2.0**63, Decimal("1e18")],
)
def test_parse_id_raises_when_digits_were_lost(raw_id):
    with pytest.raises(BadRecord, match="lost its last digits"):
        parse_id(raw_id)


def test_rounded_id_drops_only_its_row(project):
    rating_rows = [{"prompt": "Q", "response": name, "score": n} for n, name in enumerate("abcde")]
    rating_rows[0]["id"] = rating_rows[1]["translation_group"] = "1.0E+15"
    (candidate,), unreadable = read_source(project, rating_rows, "ratings")
    assert (candidate["margin"], [bad["cause"] for bad in unreadable]) == (2, ["rounded_id"] * 2)


def test_normalize_language_distinguishes_missing_from_norwegian():
    assert (
        list(map(normalize_language, ["NA", "nan", "None", "no", "NO"])) == [None] * 3 + ["no"] * 2
    )


@pytest.mark.parametrize(("good", "bad"), [("WAHR", "FALSCH"), ("1.0", "0.0"), ("yes", "no")])
def test_flags_parse_from_spreadsheet_and_pandas_values(good, bad):
    rows = [{"prompt": "Q", "completion": "A", "label": label} for label in (good, bad, "NaN")]
    assert [build_candidates("chat", row, rows) == "marked_bad" for row in rows] == [
        False,
        True,
        False,
    ]

    vote = make_pair(1, response_a="A", response_b="B", winner_model_a=bad, winner_model_b=good)
    assert build_candidates("votes", vote)[0].chosen[0][1] == "B"

    root = {"id": 1, "parent_id": "NA", "role": "prompter", "text": "Q"}
    reply = {"id": 2, "parent_id": "1.0", "role": "assistant", "text": "A"}
    assert (
        len(build_candidates("tree", root, [reply | {"deleted": bad, "review_result": good}])) == 1
    )
    assert build_candidates("tree", root, [reply | {"deleted": good}]) == "no_pair"
    assert build_candidates("tree", root, [reply | {"review_result": bad}]) == "no_pair"
    assert build_candidates("tree", root | {"deleted": "perhaps"}) == "invalid_flag"


def test_verify_file_reads_table_and_pipe_and_reports_truncation(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, b'{"response": "NA", "answer": "NA"}\n{"response": "NA", "answer": "None"}')
    os.close(writer)
    table = write_file(tmp_path, "a.csv", "response;answer\nNA;NA\nNA;None\n")
    for path in (table, type(table)(f"/dev/fd/{reader}")):
        assert [value.passed for value in verify_file("short", path)] == [True, False]
    os.close(reader)
    with pytest.raises(InputError, match="truncated"):
        list(verify_file("short", write_file(tmp_path, "a.jsonl.gz", b"\x1f\x8b\x08")))


def test_json_reader_does_not_import_arrow():
    code = "import sys, dolci_assets.sources.files.json_files; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
