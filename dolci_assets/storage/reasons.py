"""The reason why a candidate was not released, as a Python, Arrow and SQL value."""

from typing import NamedTuple

import pyarrow as pa

UNUSED_STAGE = "mix"
"""The stage of a reason that is no defect of the row, whose status is then `unused`."""


class Reason(NamedTuple):
    stage: str
    code: str
    detail: str
    """For people to read. No code may parse it."""
    protected_item: int | None = None
    """For contamination, the `item` in the table `protected_items`."""
    score: float | None = None
    """For contamination, the 8-gram coverage or the semantic score."""
    kept_row: int | None = None
    """For a duplicate, the `row` of the copy that was kept."""


REASON_TYPE = pa.struct(
    dict.fromkeys(["stage", "code", "detail"], pa.string())
    | {"protected_item": pa.int64(), "score": pa.float64(), "kept_row": pa.uint64()}
)
REASON_MACROS = """
    CREATE MACRO make_reason(
        stage, code, detail, protected_item := NULL, score := NULL, kept_row := NULL
    ) AS {'stage': stage::TEXT, 'code': code::TEXT, 'detail': detail::TEXT,
        'protected_item': protected_item::BIGINT, 'score': score::DOUBLE,
        'kept_row': kept_row::UBIGINT};
    CREATE MACRO format_reason(reason) AS
        struct_extract(reason, 'code') || ': ' || struct_extract(reason, 'detail');"""
