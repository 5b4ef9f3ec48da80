"""dolci.responses.sqlite: the model responses of a project, by request key."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from dolci_assets.config.parsing import validate_format_version
from dolci_assets.errors import InputError, OutsideError, find_storage_error
from dolci_assets.file_utils import write_atomically
from dolci_assets.models.completion import StoredResponse

FORMAT_VERSION = 1
_CREATE_TABLES = f"""
    BEGIN;
    CREATE TABLE responses (key BLOB NOT NULL UNIQUE, record TEXT NOT NULL);
    CREATE TABLE failures (key BLOB PRIMARY KEY, detail TEXT NOT NULL);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT"""
# With a rollback journal and no cache spill, the main file has all committed data and no other.
# Leaving WAL mode checkpoints an existing -wal file. The empty transaction acquires the lock.
_CONFIGURE_CONNECTION = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE; PRAGMA cache_spill = OFF;
    BEGIN EXCLUSIVE; COMMIT"""
_SKIP_FAILED = """
    INSERT OR IGNORE INTO responses
    SELECT key, json_object('error', 'request_failed', 'detail', detail) FROM failures"""
_DELETE_ERRORS = """
    DELETE FROM responses WHERE record LIKE '{"error":%' OR is_altered(key, CAST(record AS BLOB))"""


class ResponseStore:
    """A write outside `open_transaction` is committed immediately."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            _create_store(path)
        if not path.stat().st_size:
            raise self._build_corruption_error("it is empty")
        path.open("ab").close()  # SQLite would report a read-only file as an I/O error
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            with self._translate_errors():
                self._db.executescript(_CONFIGURE_CONNECTION)
            validate_format_version(path, self._fetch_value("PRAGMA user_version"), FORMAT_VERSION)
        except BaseException:
            self.close()
            raise

    def get_response(self, key: bytes) -> StoredResponse | None:
        content = self._fetch_value("SELECT CAST(record AS BLOB) FROM responses WHERE key = ?", key)
        if content is None:
            return None
        if response := _deserialize_response(key, content):
            return response
        raise InputError(
            f"A response in {self._path} was altered. Restore the file, or run "
            "`dolci responses retry` to request the altered responses again."
        )

    def save_response(self, key: bytes, response: StoredResponse) -> bool:
        """Return whether `key` was new. A response is never replaced: a release may use it."""
        content = json.dumps(response | {"crc32": _compute_checksum(key, response)})
        return bool(self._execute("INSERT OR IGNORE INTO responses VALUES (?, ?)", key, content))

    def convert_to_failure(self, key: bytes, detail: str) -> None:
        """Replace a stored error response by a failure, so that its request is resent."""
        self._execute("""DELETE FROM responses WHERE key = ? AND record LIKE '{"error":%'""", key)
        self.save_failure(key, detail)

    def has_responses(self) -> bool:
        return bool(self._fetch_value("SELECT EXISTS (SELECT 1 FROM responses)"))

    def save_failure(self, key: bytes, detail: str) -> None:
        self._execute("INSERT OR REPLACE INTO failures VALUES (?, ?)", key, detail)

    def get_failure(self, key: bytes) -> str | None:
        detail: str | None = self._fetch_value("SELECT detail FROM failures WHERE key = ?", key)
        return detail

    def skip_failed_requests(self) -> int:
        """Store `request_failed` for each request that has only failed, which drops its row."""
        return self._execute(_SKIP_FAILED)

    def delete_errors(self) -> int:
        """Delete error responses and altered responses, so that their requests are resent."""
        self._db.create_function(
            "is_altered", 2, lambda key, content: not _deserialize_response(key, content)
        )
        with self.open_transaction():
            self.set_metadata("epoch", str(self.epoch + 1))
            self._execute("DELETE FROM failures")
            return self._execute(_DELETE_ERRORS)

    @property
    def epoch(self) -> int:
        """Incremented by `delete_errors`, to invalidate the stages that used those responses."""
        return int(self.get_metadata("epoch") or 0)

    def get_metadata(self, name: str) -> str | None:
        value: str | None = self._fetch_value("SELECT value FROM notes WHERE name = ?", name)
        return value

    def set_metadata(self, name: str, value: str) -> None:
        self._execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        self._execute("BEGIN")
        with self._translate_errors(), self._db:
            yield

    def close(self) -> None:
        self._db.close()

    def _fetch_value(self, query: str, *parameters: object) -> Any:
        with self._translate_errors():
            row = self._db.execute(query, parameters).fetchone()
        return row and row[0]

    def _execute(self, statement: str, *parameters: object) -> int:
        with self._translate_errors():
            return self._db.execute(statement, parameters).rowcount

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise OutsideError(f"Another program has {self._path} open. Close it.") from None
            storage_error = find_storage_error(error, self._path)
            raise storage_error or self._build_corruption_error(str(error)) from None

    def _build_corruption_error(self, detail: str) -> InputError:
        return InputError(
            f"{self._path} is damaged ({detail}). Restore it, or save what is left with SQLite's "
            "`.recover`. Deleting it means paying for every response again."
        )


def _create_store(path: Path) -> None:
    """Create the file atomically, so that an empty file always indicates corruption."""
    for suffix in ("-wal", "-journal"):  # SQLite would apply a deleted store's log to the new one
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    with write_atomically(path) as temporary_path, closing(sqlite3.connect(temporary_path)) as db:
        db.executescript(_CREATE_TABLES)


def _compute_checksum(key: bytes, response: StoredResponse) -> int:
    return zlib.crc32(key + json.dumps(response).encode())


def _deserialize_response(key: bytes, content: bytes) -> StoredResponse | None:
    """Return None if `content` was altered. The checksum is optional in this format version."""
    with suppress(ValueError, TypeError):
        response: StoredResponse = {**json.loads(content)}
        if response.pop("crc32", None) in (None, _compute_checksum(key, response)):
            return response
    return None
