"""What a running stage has access to: its declared inputs, and the build's compute resources."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from dolci_assets.storage.artifacts import ArtifactStore, TableFiles
from dolci_assets.storage.database import Database, SqlSession
from dolci_assets.storage.executors import ThreadExecutor
from dolci_assets.storage.stage import Stage, StageOutput
from dolci_assets.storage.tables import write_table


class UndeclaredInputError(LookupError):
    """A stage requested the output of a stage that is not one of its fields."""


class OutputReader(Protocol):
    def get_output[Metadata](self, stage: Stage[Metadata]) -> StageOutput[Metadata]: ...


@dataclass(frozen=True)
class StageContext:
    stage: Stage[Any]
    worker_count: int
    partition_keys: Collection[str] | None
    """The partitions to compute, or None for all."""
    get_executor: Callable[[int], ThreadExecutor]
    """Returns the executor for a given number of remote calls."""
    report_progress: Callable[[float, float], None]
    """Takes the completed and the total amount of work."""
    _inputs: Mapping[Stage[Any], StageOutput[Any]]
    _store: ArtifactStore
    _database: Database

    def get_output[Metadata](self, stage: Stage[Metadata]) -> StageOutput[Metadata]:
        if stage not in self._inputs:
            raise UndeclaredInputError(f"'{stage.name}' is not an input of '{self.stage.name}'.")
        return self._inputs[stage]

    def open_sql_session(self, tables: TableFiles | None = None) -> SqlSession:
        return self._database.open_session(tables or {})

    def create_temporary_directory(self) -> AbstractContextManager[Path]:
        return self._store.create_temporary_directory()


@dataclass
class TaskContext:
    """One task's empty output directory, and SQL over the tables of its inputs."""

    context: StageContext
    directory: Path
    tables: TableFiles
    remote_result: Any = None
    """The return value of `Task.remote_function`, whose files are in `directory`."""

    @cached_property
    def sql(self) -> SqlSession:
        return self.context.open_sql_session(self.tables)

    def get_output[Metadata](self, stage: Stage[Metadata]) -> StageOutput[Metadata]:
        return self.context.get_output(stage)

    def get_table_path(self, table: str) -> Path:
        return self.directory / f"{table}.parquet"

    def write_table(self, table: str, rows: pa.Table) -> None:
        write_table(rows, self.get_table_path(table))

    def write_query(self, table: str, query: str, /, **parameters: Any) -> int:
        """Write the result of `query` as an output table, and return its row count."""
        return self.sql.write_parquet(self.get_table_path(table), query, **parameters)

    def close(self) -> None:
        if session := vars(self).pop("sql", None):
            session.close()
