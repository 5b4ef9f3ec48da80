"""The limit on how far a compressed or encoded file may expand."""

import io
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from dolci_assets.errors import InputError

MIN_EXPANSION_LIMIT_BYTES = 256 << 20
MAX_EXPANSION_RATIO = 200
RECORD_OVERHEAD_BYTES = 128
"""Counted for each record, so that millions of empty records also reach the limit."""


def get_expansion_limit(stored_bytes: int) -> int:
    return max(MIN_EXPANSION_LIMIT_BYTES, MAX_EXPANSION_RATIO * stored_bytes)


def validate_expansion(path: Path, expanded_bytes: int, stored_bytes: int) -> None:
    if expanded_bytes > get_expansion_limit(stored_bytes):
        raise InputError(
            f"{path} expands to over {MIN_EXPANSION_LIMIT_BYTES >> 20} MB, and to over "
            f"{MAX_EXPANSION_RATIO} times its size. If its content is meant to be this "
            "repetitive, save it as uncompressed JSON Lines."
        )


class LimitedDecompressor(io.RawIOBase):
    """Decompresses a file, and compares the output with the input that was consumed so far."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._expanded_bytes = 0
        self._compressed = path.open("rb")
        self._decompressed: BinaryIO | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._decompressed is None:
            self._decompressed = xopen(self._compressed, "rb", threads=0)
        data = self._decompressed.read(len(buffer))
        buffer[: len(data)] = data
        self._expanded_bytes += len(data)
        validate_expansion(self._path, self._expanded_bytes, self._compressed.tell())
        return len(data)

    def close(self) -> None:
        if self._decompressed is not None:
            self._decompressed.close()
        self._compressed.close()
        super().close()
