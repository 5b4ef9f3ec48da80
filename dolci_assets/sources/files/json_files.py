"""JSON Lines and JSON documents. The content decides which, because the extension is unreliable."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from dolci_assets.errors import InputError
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files.file_io import detect_encoding, open_bytes
from dolci_assets.sources.files.json_tables import extract_rows
from dolci_assets.sources.records import (
    MAX_RECORD_BYTES,
    PYTHON_JSON,
    TOO_DEEP,
    TOO_LARGE,
    BadRecord,
    Record,
)

MAX_OBJECT_BYTES = 256 << 20
_BLOCK_SIZE = 1 << 20
_BLANK = b"\xef\xbb\xbf\x1a \t\r\n"
_SEPARATORS = re.compile(r"[\s,\ufeff\x1a]*")
_ONE_OBJECT_PER_LINE = re.compile(r"^\{.*\},?[ \t\r]*$", re.MULTILINE)
# A list of objects, or an object whose first line opens one.
_DOCUMENT_START = re.compile(r"\[\s*(\{|\]\s*\Z)|\{\s*\n\s*\"|\{[^\n{]*\[[ \r]*\n")


def read_json(path: Path, columns: ColumnResolver, encoding: str | None) -> Iterator[Record]:
    # It is opened once, since it may be a pipe.
    with open_bytes(path) as file:
        encoding = detect_encoding(file, encoding)
        head = file.peek().decode(encoding, "replace").strip()
        has_cr_line_endings = "\n" not in head and "\r" in head
        text = io.TextIOWrapper(file, encoding)
        if _is_document(head.replace("\r", "\n") if has_cr_line_endings else head, path):
            yield from _JsonStreamReader(path, text).read_records(columns)
        elif encoding.startswith("utf-8") and not has_cr_line_endings:
            # UTF-8 stays bytes: that is faster, and an invalid byte then affects only its line.
            yield from _read_lines(path, partial(file.readline, MAX_RECORD_BYTES + 1))
        else:
            yield from _read_lines(path, lambda: text.readline(MAX_RECORD_BYTES + 1).encode())


def _is_document(head: str, path: Path) -> bool:
    if _DOCUMENT_START.match(head):
        return True
    if "\n" not in head:
        return head.startswith(("{", "[")) and not re.search(r"\.(jsonl|ndjson)", path.name.lower())
    return head[0] in "{[" and not _ONE_OBJECT_PER_LINE.search(head)


def _read_lines(path: Path, read_line: Callable[[], bytes]) -> Iterator[Record]:
    for line_number, line in enumerate(iter(read_line, b""), 1):
        if (size := len(line)) > MAX_RECORD_BYTES:
            while line and not line.endswith(b"\n"):
                if size > MAX_OBJECT_BYTES:
                    raise InputError(f"{path}, line {line_number}: {TOO_LARGE[1]}.")
                size += len(line := read_line())
            yield Record(line_number, 0, BadRecord(*TOO_LARGE))
        elif line[0] == 123 or line.strip(_BLANK):  # 123 is "{"
            yield Record(line_number, size, line)


class _JsonStreamReader:
    """Streams the items of a list, or a series of objects, without loading the entire file."""

    def __init__(self, path: Path, file: TextIO) -> None:
        self._path = path
        self._file = file
        self._text = ""
        self._position = 0
        self._line_number = 1

    def read_records(self, columns: ColumnResolver) -> Iterator[Record]:
        in_list, is_first = False, True
        while character := self._peek_character():
            if character == ("]" if in_list else "["):
                in_list, is_first = not in_list, False
                self._advance_to(self._position + 1)
                continue
            line = self._line_number
            value, text = self._decode_value(MAX_RECORD_BYTES if in_list else MAX_OBJECT_BYTES)
            is_only_value, is_first = is_first and not self._peek_character(), False
            if not in_list and (rows := extract_rows(value, columns, is_only_value)):
                yield from (_build_record(None, len(str(row)), row) for row in rows)
            else:
                yield _build_record(line, len(text), text.encode())
        if in_list:
            raise InputError(f"{self._path} ends before its list does. Copy it again.")

    def _peek_character(self) -> str:
        while True:
            self._advance_to(_SEPARATORS.match(self._text, self._position).end())  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._read_block(_BLOCK_SIZE):
                return self._text[self._position : self._position + 1]

    def _decode_value(self, limit: int) -> tuple[Any, str]:
        while True:
            try:
                value, end = PYTHON_JSON.raw_decode(self._text, self._position)
            except RecursionError:
                raise InputError(
                    f"{self._path}, line {self._line_number}: {TOO_DEEP[1]}."
                ) from None
            except json.JSONDecodeError as error:
                line = self._line_number + self._text.count("\n", self._position, error.pos)
                buffered_size = len(self._text) - self._position
                if buffered_size >= limit or not self._read_block(
                    min(max(_BLOCK_SIZE, buffered_size), limit - buffered_size)
                ):
                    size = (
                        f", or one object over {limit >> 20} MB" if buffered_size >= limit else ""
                    )
                    raise InputError(
                        f"{self._path}, line {line}: not valid JSON ({error.msg}){size}. "
                        "Repair it, or save it as JSON Lines."
                    ) from None
            else:
                text = self._text[self._position : end]
                self._advance_to(end)
                return value, text

    def _advance_to(self, position: int) -> None:
        self._line_number += self._text.count("\n", self._position, position)
        self._position = position

    def _read_block(self, size: int) -> bool:
        block = self._file.read(size)
        self._text, self._position = self._text[self._position :] + block, 0
        return bool(block)


def _build_record(line: int | None, size: int, content: bytes | dict[str, Any]) -> Record:
    if size > MAX_RECORD_BYTES:
        return Record(line, 0, BadRecord(*TOO_LARGE))
    return Record(line, size, content)
