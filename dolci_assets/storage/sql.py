"""Names and paths as SQL text. Data is passed as parameters or Arrow tables."""

import glob
from collections.abc import Iterable
from pathlib import Path


def quote_literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def build_parquet_scan(paths: Iterable[Path]) -> str:
    # DuckDB would read `[` in a directory name as a glob, and `a=b` as a partition column.
    literals = ", ".join(quote_literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{literals}], hive_partitioning = false)"
