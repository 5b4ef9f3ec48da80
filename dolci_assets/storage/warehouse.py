"""dolci.duckdb: a view over the store for each asset, the ledger, and the gate results."""

import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import msgspec

from dolci_assets.file_utils import get_file_signature, hash_json, write_atomically
from dolci_assets.storage.checksummed_json import read_checksummed_json, write_checksummed_json
from dolci_assets.storage.database import connect_duckdb
from dolci_assets.storage.sql import build_parquet_scan, quote_identifier, quote_literal
from dolci_assets.storage.stage import Stage, StageOutput

type GateRow = tuple[str, str, int]
"""A gate's name, status and violation count."""

_CREATE_GATES = "CREATE TABLE gates (release TEXT, gate TEXT, status TEXT, offending BIGINT)"
# Rows that the mix selected count as released only if no gate blocked the release.
_CREATE_LEDGER_DETAIL = """
    CREATE VIEW ledger_detail AS
    WITH blocked AS (
        SELECT release, string_agg(gate, ', ' ORDER BY gate) AS blocking_gates FROM gates
        WHERE status = 'blocked' GROUP BY release),
    entries AS (
        SELECT *, status = 'released' AND blocking_gates IS NOT NULL AS is_blocked
        FROM ({ledgers}) LEFT JOIN blocked USING (release))
    SELECT release, source_id, source_row_id, if(is_blocked, 'unused', status) AS status,
        if(is_blocked, 'gate', stage) AS stage,
        if(is_blocked, 'blocked: by ' || blocking_gates, reason) AS reason, file, record, line,
        if(is_blocked, 'blocked', code) AS code, protected_item, score, kept_row
    FROM entries"""
_CREATE_LEDGER = """
    CREATE VIEW ledger AS
    SELECT release, source_id, source_row_id, status, stage, reason FROM ledger_detail"""


class _WarehouseState(msgspec.Struct):
    views_by_stage: dict[str, dict[str, list[str]]] = {}
    """Each view's files, relative to the directory of the database."""
    gates_by_release: dict[str, list[GateRow]] = {}
    content_hash: str = ""
    file_signature: list[int] = []


class Warehouse:
    """Remembers each stage's latest files, so that building one release keeps the others' views."""

    def __init__(self, path: Path, store_directory: Path) -> None:
        self._path = path
        self._state_path = store_directory / "warehouse.json"
        self._state = read_checksummed_json(self._state_path, _WarehouseState) or _WarehouseState()

    def register_output(self, stage: Stage[Any], output: StageOutput[Any]) -> None:
        """An asset with one table is a view of its own name. Others are ASSET/TABLE."""
        view_names = {asset.table: asset.name for asset in stage.secondary_assets}
        tables = output.tables.keys() - view_names.keys()
        for table in tables:
            view_names[table] = stage.name if len(tables) == 1 else f"{stage.name}/{table}"
        self._state.views_by_stage[stage.name] = {
            view_names[table]: [path.relative_to(self._path.parent).as_posix() for path in paths]
            for table, paths in output.tables.items()
        }

    def register_gate_results(self, release: str, gates: Iterable[GateRow]) -> None:
        self._state.gates_by_release[release] = list(gates)

    def list_files(self) -> list[Path]:
        """Return the files that the views read."""
        return [path for paths in self._get_views().values() for path in paths]

    def write(self, current_stages: Collection[str]) -> None:
        """Replace the file atomically, so that an open notebook never blocks a build."""
        state = self._state
        for name in state.views_by_stage.keys() - set(current_stages):
            del state.views_by_stage[name]
        content_hash = hash_json([str(self._path), state.views_by_stage, state.gates_by_release])
        with suppress(FileNotFoundError):
            is_unmodified = state.file_signature == get_file_signature(self._path)
            if is_unmodified and state.content_hash == content_hash:
                return
        # DuckDB cannot write under a directory that has `?` in its name.
        with TemporaryDirectory() as directory, write_atomically(self._path) as temporary_path:
            database_path = Path(directory, temporary_path.name)
            with connect_duckdb(database_path) as connection:
                connection.begin()
                self._create_ledger(connection, self._create_views(connection))
                connection.commit()
            shutil.copyfile(database_path, temporary_path)
            # DuckDB would replay a write-ahead log of the old file into the new one.
            Path(f"{self._path}.wal").unlink(missing_ok=True)
        state.content_hash, state.file_signature = content_hash, get_file_signature(self._path)
        write_checksummed_json(self._state_path, state)

    def _get_views(self) -> dict[str, list[Path]]:
        return {
            view: [self._path.parent / name for name in file_names]
            for views in self._state.views_by_stage.values()
            for view, file_names in views.items()
        }

    def _create_views(self, connection: duckdb.DuckDBPyConnection) -> set[str]:
        created_views = set()
        for view, paths in sorted(self._get_views().items()):
            if all(path.exists() for path in paths):
                scan = build_parquet_scan(paths)
                connection.execute(f"CREATE VIEW {quote_identifier(view)} AS FROM {scan}")
                created_views.add(view)
        return created_views

    def _create_ledger(self, connection: duckdb.DuckDBPyConnection, views: set[str]) -> None:
        connection.execute(_CREATE_GATES)
        ledger_queries = []
        for release, gates in sorted(self._state.gates_by_release.items()):
            if (view := f"releases/{release}/ledger") in views:
                connection.execute(
                    "INSERT INTO gates SELECT ?, unnest(?), unnest(?), unnest(?)",
                    [release, *map(list, zip(*gates, strict=True))],
                )
                ledger_queries.append(
                    f"SELECT {quote_literal(release)} AS release, * FROM {quote_identifier(view)}"
                )
        connection.execute(_CREATE_LEDGER_DETAIL.format(ledgers=" UNION ALL ".join(ledger_queries)))
        connection.execute(_CREATE_LEDGER)
