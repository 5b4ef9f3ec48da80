"""Opens a file in any supported compression and encoding."""

import io
import json
from pathlib import Path, PurePath
from typing import TextIO

from xopen import xopen

from dolci_assets.sources.files.expansion import LimitedDecompressor

HEAD_BYTES = 1 << 20
"""The size of the sample from which a file's layout is detected."""
_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zstd"}
_COMPRESSION_MAGIC = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\x00", b"\x28\xb5\x2f\xfd")


def get_file_type(path: PurePath) -> str:
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if is_compressed(path) else name.suffix


def is_compressed(path: PurePath) -> bool:
    return path.suffix.lower() in _COMPRESSION_SUFFIXES


def open_bytes(path: Path) -> io.BufferedReader:
    if path.is_file() and (is_compressed(path) or _has_compression_magic(path)):
        return io.BufferedReader(LimitedDecompressor(path), HEAD_BYTES)
    return io.BufferedReader(xopen(path, "rb", threads=0), HEAD_BYTES)  # type: ignore[arg-type]


def _has_compression_magic(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6).startswith(_COMPRESSION_MAGIC)


def detect_encoding(file: io.BufferedReader, declared_encoding: str | None) -> str:
    """Return the Unicode encoding that the first bytes indicate, else `declared_encoding`."""
    detected_encoding = json.detect_encoding(file.peek()[:4])
    return (
        declared_encoding
        if declared_encoding and detected_encoding == "utf-8"
        else detected_encoding
    )


def open_text(path: Path, encoding: str | None, errors: str = "strict") -> TextIO:
    file = open_bytes(path)
    return io.TextIOWrapper(file, detect_encoding(file, encoding), errors)
