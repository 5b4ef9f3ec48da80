"""Hashing and replacing files."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    """Return the SHA-256 of a JSON value, independent of key order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def get_file_signature(path: Path) -> list[int]:
    """Return values that change with the file. They include ctime, which tools cannot reset."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def list_files(directory: Path) -> dict[str, Path]:
    """Return every file under `directory`, by relative path."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path for path in paths}


def fsync_file(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and then atomically rename it to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}-{path.name}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def find_temporary_files(directory: Path, name_pattern: str = "*") -> Iterator[Path]:
    """Return the temporary files of `write_atomically`, including those of killed processes."""
    return directory.glob(f".{'[0-9a-f]' * 32}-{name_pattern}")


def write_json(path: Path, value: object) -> None:
    """Replace `path`, unless it already contains `value`."""
    content = (json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode()
    if not path.exists() or path.read_bytes() != content:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
            fsync_file(temporary_path)


def get_resource_path(name: str) -> Path:
    """Return a resource's path: inside the package in a wheel, or next to it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).exists() else package.parent / name
