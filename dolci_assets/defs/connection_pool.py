"""Reuse of the SQLite connections and compiled statements behind Dagster's event log.

Dagster creates a SQLAlchemy engine for each query, so every event opens and checkpoints two
databases and compiles its statements again. That takes longer than all stages of a small build.
SQLAlchemy's connection events let those engines share connections and one statement cache.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Dialect, Engine, event


class _PooledConnection(sqlite3.Connection):
    idle_connections: list[_PooledConnection]

    def close(self) -> None:
        self.idle_connections.append(self)


class _SharedStatementCache(dict[Any, Any]):
    """A `compiled_cache` for many engines. Their keys differ only in the dialect instance."""

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(_remove_dialect(key), default)

    def __setitem__(self, key: Any, statement: Any) -> None:
        super().__setitem__(_remove_dialect(key), statement)


@contextmanager
def pool_sqlite_connections(directory: Path) -> Iterator[None]:
    """Keep SQLAlchemy's connections to the databases under `directory` open until exit."""
    idle_by_path: defaultdict[str, list[_PooledConnection]] = defaultdict(list)

    statement_cache = _SharedStatementCache()

    def share_statements(connection: Connection) -> None:
        if isinstance(connection.connection.driver_connection, _PooledConnection):
            connection.execution_options(compiled_cache=statement_cache)

    def connect(
        dialect: Dialect, record: object, args: list[Any], kwargs: dict[str, Any]
    ) -> sqlite3.Connection | None:
        if dialect.name != "sqlite" or not args[0].startswith(f"{directory}/"):
            return None
        if idle_connections := idle_by_path[args[0]]:
            return idle_connections.pop()
        kwargs["check_same_thread"] = False
        connection = _PooledConnection(*args, **kwargs)
        connection.idle_connections = idle_connections
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    event.listen(Engine, "do_connect", connect)
    event.listen(Engine, "engine_connect", share_statements)
    try:
        yield
    finally:
        event.remove(Engine, "do_connect", connect)
        event.remove(Engine, "engine_connect", share_statements)
        for connections in idle_by_path.values():
            for connection in connections:
                sqlite3.Connection.close(connection)


def _remove_dialect(key: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part for part in key if not isinstance(part, Dialect))
