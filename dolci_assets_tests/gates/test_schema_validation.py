import pyarrow as pa
import pytest

from dolci_assets.gates.schema_validation import find_unexpected_fields, validate_table
from dolci_assets.storage.release_schema import build_arrow_schema
from dolci_assets_tests.support.project_builder import make_turns

TEXT = pa.string()


def make_table(kind="dpo", *, tool_use=False, **overrides):
    schema = build_arrow_schema(kind, tool_use=tool_use)
    row = {field.name: "0" * 16 for field in schema if field.type == TEXT}
    row |= {"language": "en", "transformation_log": ["mix:all"], "messages": make_turns("u:Hi")}
    row |= {"chosen": make_turns("a:Yes"), "rejected": make_turns("a:No")}
    return pa.Table.from_pylist([row, row | overrides], schema)


def replace_messages(turn_fields, turn):
    messages = pa.array([[turn]] * 2, pa.list_(pa.struct(turn_fields)))
    return make_table().set_column(1, "messages", messages)


def swap_columns(table, left, right):
    names = {left: right, right: left}
    return table.select([names.get(name, name) for name in table.column_names])


INVALID_COLUMNS = {
    "nested type": replace_messages({"role": TEXT, "content": pa.int64()}, ("user", 1)),
    "missing turn field": replace_messages({"role": TEXT}, ("user",)),
    "extra turn field": replace_messages(
        dict.fromkeys(["role", "content", "name"], TEXT), ("user", "Hi", "Ada")
    ),
    "reordered turn fields": replace_messages({"content": TEXT, "role": TEXT}, ("Hi", "user")),
    "text for turns": make_table().set_column(1, "messages", pa.array(["Hi"] * 2)),
    "list item type": make_table().set_column(14, "transformation_log", pa.array([[1]] * 2)),
    "scalar type": make_table().set_column(12, "preference_margin", pa.array([1] * 2)),
    "missing column": make_table().drop_columns("domain"),
    "missing nullable column": make_table().drop_columns("rollout_model"),
    "extra column": make_table().append_column("hashed_ip", pa.array(["c0ffee"] * 2)),
    "reordered columns": swap_columns(make_table(), "chosen", "rejected"),
    "tools without tool turns": make_table().append_column("tools", pa.array(["[]"] * 2)),
}


@pytest.mark.parametrize("tool_use", [False, True])
@pytest.mark.parametrize("kind", ["sft", "dpo", "rl"])
def test_validate_table_accepts_release_schema(kind, tool_use):
    table = make_table(kind, tool_use=tool_use)
    assert validate_table(kind, table) == ([], True)
    assert find_unexpected_fields(kind, table) == []


@pytest.mark.parametrize("case", INVALID_COLUMNS)
def test_validate_table_rejects_invalid_columns(case):
    report = validate_table("dpo", INVALID_COLUMNS[case])
    assert report.errors
    assert not report.has_expected_columns


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("messages", None),
        ("chosen", None),
        ("rejected", None),
        ("transformation_log", None),
        ("source_license", None),
        ("language", "English"),
        ("pair_id", "1"),
        ("split_group", "0" * 17),
    ],
)
def test_validate_table_names_column_with_invalid_value(column, value):
    (error,), has_expected_columns = validate_table("dpo", make_table(**{column: value}))
    assert column in error
    assert has_expected_columns


@pytest.mark.parametrize(
    ("case", "expected"), [("extra column", "hashed_ip"), ("extra turn field", "messages.name")]
)
def test_find_unexpected_fields_includes_turn_fields(case, expected):
    assert find_unexpected_fields("dpo", INVALID_COLUMNS[case]) == [expected]
