"""Writing pending requests to OpenAI batch files."""

import hashlib
import re
import shlex
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from dolci_assets.config.models import ModelConfig
from dolci_assets.file_utils import write_atomically
from dolci_assets.models.batch_results import RESULTS_SUFFIX
from dolci_assets.models.request import KEY_BYTES, Request, find_request_error
from dolci_assets.models.response_store import ResponseStore

REQUESTS_SUFFIX = ".requests.jsonl"
# OpenAI's limits for one file.
MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000
# Token estimates: per byte of a request, and per completion if the model has no `max_tokens`.
_BYTES_PER_TOKEN, _DEFAULT_OUTPUT_TOKENS = 4, 2048
_LINE = b'{"custom_id": "%s", "method": "POST", "url": "/v1/chat/completions", "body": %s}\n'
_KEY_SLICE = slice(_LINE.index(b"%"), _LINE.index(b"%") + 2 * KEY_BYTES)
_BODY_SLICE = slice(_LINE.rindex(b"%") - len(b"%s") + 2 * KEY_BYTES, -len(b"}\n"))
# An abbreviated hash must contain a letter, to exclude dates and step numbers.
_COMMIT_HASH = re.compile(r"[0-9a-f]{40}|(?=\d*[a-f])[0-9a-f]{7,39}")


class BatchRequestQueue:
    """The pending requests of one build, buffered on disk until they are written to files."""

    def __init__(
        self,
        batch_directory: Path,
        temporary_directory: Path,
        configs: Mapping[str, ModelConfig],
        prepare_body: Callable[[str, bytes], bytes],
    ) -> None:
        """`prepare_body(model_name, body)` returns the body to write."""
        self._batch_directory = batch_directory
        self._configs = configs
        self._prepare_body = prepare_body
        self._written_paths: list[Path] = []
        temporary_directory.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(temporary_directory / "requests.sqlite", check_same_thread=False)
        self._db.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE requests (key BLOB UNIQUE, model TEXT, body BLOB, file_name TEXT)""")

    def add_request(self, model_name: str, request: Request) -> bool:
        """Return whether the request was new."""
        insert = "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, NULL)"
        return bool(self._db.execute(insert, (request.key, model_name, request.body)).rowcount)

    def write_files(self, store: ResponseStore) -> list[tuple[str, Path]]:
        """Return the (model name, path) pairs to run. They replace those of an earlier call."""
        for path in self._written_paths:
            path.unlink()
        self._db.execute("UPDATE requests SET file_name = NULL")
        for path in list(self._batch_directory.glob(f"*{REQUESTS_SUFFIX}")):
            self._reuse_or_delete_file(path, store)
        query = "SELECT DISTINCT model, file_name FROM requests WHERE file_name IS NOT NULL"
        reused = [(model, self._batch_directory / name) for model, name in self._db.execute(query)]
        names = [name for (name,) in self._db.execute("SELECT DISTINCT model FROM requests")]
        written = [(name, path) for name in names for path in self._write_model_files(name)]
        self._written_paths = [path for _, path in written]
        return sorted(reused + written)

    def close(self) -> None:
        self._db.close()

    def _reuse_or_delete_file(self, path: Path, store: ResponseStore) -> None:
        """Reuse a valid file that has no results, since a scheduled job may still run it."""
        lines = path.read_bytes().splitlines(keepends=True)
        try:
            keys = [bytes.fromhex(line[_KEY_SLICE].decode()) for line in lines]
        except ValueError:
            return  # not written by dolci
        if any(map(store.get_response, keys)) or self._is_outdated(keys, lines):
            path.unlink()
        else:
            update = "UPDATE requests SET file_name = ? WHERE key = ?"
            self._db.executemany(update, ((path.name, key) for key in keys))

    def _is_outdated(self, keys: list[bytes], lines: list[bytes]) -> bool:
        """Return whether a line is invalid or has changed, or `max_batch_tokens` was lowered."""
        model_names = set()
        for key, line in zip(keys, lines, strict=True):
            query = "SELECT model, body FROM requests WHERE key = ?"
            if row := self._db.execute(query, [key]).fetchone():
                model_names.add(row[0])
                if line != self._format_line(key, *row):
                    return True
            elif find_request_error(line[_BODY_SLICE]):
                return True
        return any(
            "max_batch_tokens" in config.model_fields_set
            and len(list(_split_lines(lines, config))) > 1
            for config in map(self._configs.__getitem__, model_names)
        )

    def _format_line(self, key: bytes, model_name: str, body: bytes) -> bytes:
        return _LINE % (key.hex().encode(), self._prepare_body(model_name, body))

    def _write_model_files(self, model_name: str) -> Iterator[Path]:
        query = """
            SELECT key, model, body FROM requests
            WHERE model = ? AND file_name IS NULL ORDER BY key"""
        lines = (self._format_line(*row) for row in self._db.execute(query, [model_name]))
        stem = re.sub(r"[^\w-]", "_", model_name)
        for chunk in _split_lines(lines, self._configs[model_name]):
            content = b"".join(chunk)
            digest = hashlib.sha256(content).hexdigest()[:8]
            path = self._batch_directory / f"{stem}-{digest}{REQUESTS_SUFFIX}"
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)
            yield path


def format_run_command(config: ModelConfig, path: Path) -> str:
    """Return the shell command for a file. `revision` is passed only if it is a commit hash."""
    commit_hash = _COMMIT_HASH.fullmatch(config.revision or "")
    results_path = str(path).removesuffix(REQUESTS_SUFFIX) + RESULTS_SUFFIX
    arguments = ["vllm", "run-batch", "--model", config.model]
    arguments += ["--revision", commit_hash[0]] if commit_hash else []
    return shlex.join([*arguments, "-i", str(path), "-o", results_path])


def format_revision_warnings(configs: Mapping[str, ModelConfig]) -> Iterator[str]:
    for name, config in configs.items():
        if config.revision and not _COMMIT_HASH.fullmatch(config.revision):
            yield (
                f"The revision of '{name}', {config.revision!r}, is not a commit hash, so its "
                "command omits it. Make sure that the command loads those weights."
            )


def _split_lines(lines: Iterable[bytes], config: ModelConfig) -> Iterator[list[bytes]]:
    """Yield chunks within `MAX_REQUESTS`, `MAX_BYTES` and `config.max_batch_tokens`."""
    output_tokens = config.max_output_tokens or _DEFAULT_OUTPUT_TOKENS
    chunk: list[bytes] = []
    byte_count = 0
    for line in lines:
        byte_count += len(line)
        token_count = byte_count // _BYTES_PER_TOKEN + (len(chunk) + 1) * output_tokens
        exceeds_limit = byte_count > MAX_BYTES or token_count > config.max_batch_tokens
        if chunk and (exceeds_limit or len(chunk) == MAX_REQUESTS):
            yield chunk
            chunk, byte_count = [], len(line)
        chunk.append(line)
    if chunk:
        yield chunk
