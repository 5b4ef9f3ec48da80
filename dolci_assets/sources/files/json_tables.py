"""Extracts the rows from a JSON object, in the layouts that scripts and pandas write."""

from typing import Any

from dolci_assets.sources.columns import ColumnResolver

Rows = list[dict[str, Any]]


def extract_rows(value: Any, columns: ColumnResolver, is_entire_file: bool) -> Rows | None:
    """Return the rows in `value`, or None if it is a single row."""
    if not isinstance(value, dict):
        return None
    if (
        is_entire_file
        and columns.filter_known_names(value)
        and (rows := _extract_columnar_rows(value))
    ):
        return rows
    if columns.pick(value).keys() & {"prompt", "messages", "chosen"}:
        return None
    return (
        _extract_nested_list(value, columns)
        or _extract_split_table(value)
        or _extract_rows_by_id(value, columns)
    )


def _are_rows(rows: list[Any], columns: ColumnResolver) -> bool:
    return all(isinstance(row, dict) for row in rows) and any(
        map(columns.filter_known_names, rows[:100])
    )


def _extract_nested_list(value: dict[str, Any], columns: ColumnResolver) -> Rows | None:
    """{"data": [{"prompt": "Hi"}]}"""
    row_lists = [
        rows
        for name, rows in value.items()
        if isinstance(rows, list)
        and not columns.filter_known_names([name])
        and _are_rows(rows, columns)
    ]
    return row_lists[0] if len(row_lists) == 1 else None


def _extract_split_table(value: dict[str, Any]) -> Rows | None:
    """{"columns": ["prompt"], "data": [["Hi"]]}"""
    match value:
        case {"columns": list(names), "data": list(rows)} if (
            _count_distinct_lengths([names, *rows], list) == 1
        ):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    return None


def _extract_rows_by_id(value: dict[str, Any], columns: ColumnResolver) -> Rows | None:
    """{"a7": {"prompt": "Hi"}}"""
    rows = list(value.values())
    if columns.filter_known_names(value) or not _are_rows(rows, columns):
        return None
    return [row if "id" in columns.pick(row) else row | {"id": key} for key, row in value.items()]


def _extract_columnar_rows(value: dict[str, Any]) -> Rows | None:
    """{"prompt": ["Hi"]}, or {"prompt": {"0": "Hi"}}"""
    cells = list(value.values())
    if _count_distinct_lengths(cells, dict) == 1 and all(map(str.isdecimal, cells[0])):
        cells = [[column.get(index) for index in cells[0]] for column in cells]
    # Lists of messages, and nothing else, are one pair or conversation.
    elif _count_distinct_lengths(cells, list) != 1 or any(
        isinstance(cell, dict) for column in cells for cell in column
    ):
        return None
    return [dict(zip(value, row, strict=True)) for row in zip(*cells, strict=True)]


def _count_distinct_lengths(
    values: list[Any], container_type: type[list[Any] | dict[str, Any]]
) -> int:
    """Return 0 unless all `values` are of `container_type`."""
    return (
        len(set(map(len, values)))
        if all(isinstance(value, container_type) for value in values)
        else 0
    )
