"""The gate on the ledger."""

import pyarrow as pa

from dolci_assets.gates.gate import build_violations, gate, query_violations
from dolci_assets.sources.read_stage import ReadSourceStage
from dolci_assets.storage.context import TaskContext
from dolci_assets.storage.ledger import LedgerStage

_COUNT_ENTRIES = """
    SELECT source_id, count(*), count(DISTINCT (file, record)) FROM ledger
    WHERE status = 'released' OR (stage IS NOT NULL AND reason IS NOT NULL) GROUP BY 1"""
_FIND_UNMATCHED_ROWS = """
    WITH written AS (
        SELECT source_id, source_row_id, min(id) AS id, count(*) AS row_count
        FROM inspected GROUP BY ALL),
    released AS (
        SELECT source_id, source_row_id, count(*) AS record_count
        FROM ledger WHERE names_released_row GROUP BY ALL)
    SELECT id, concat(source_id, '/', source_row_id,
        if(record_count IS NULL, ' is not marked released', ' is released, but in no file'))
    FROM written FULL JOIN released USING (source_id, source_row_id)
    WHERE record_count IS NULL OR coalesce(row_count, 0) < record_count ORDER BY ALL"""


@gate(
    "ledger_balance",
    version=2,
    rule="Each record read is in the ledger once, and those marked released are the ones written.",
)
def check_ledger_balance(
    task: TaskContext, ledger: LedgerStage, reads: list[ReadSourceStage]
) -> pa.Table:
    entry_counts = {source_id: counts for source_id, *counts in task.sql.fetch_rows(_COUNT_ENTRIES)}
    messages = []
    for read in reads:
        record_count = task.get_output(read).metadata.record_count
        entry_count, distinct_count = entry_counts.get(read.source_id, (0, 0))
        if not record_count == entry_count == distinct_count:
            messages.append(
                f"'{read.source_id}' has {record_count:,} records, "
                f"and the ledger has entries for {entry_count:,}"
            )
    return pa.concat_tables(
        [build_violations(messages), query_violations(task.sql, _FIND_UNMATCHED_ROWS)]
    )
