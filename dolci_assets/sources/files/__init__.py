"""Readers that stream the records of a file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from pkgutil import resolve_name

from dolci_assets.errors import InputError
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files.expansion import (
    RECORD_OVERHEAD_BYTES,
    get_expansion_limit,
    validate_expansion,
)
from dolci_assets.sources.files.file_io import get_file_type, is_compressed, open_text
from dolci_assets.sources.records import MAX_RECORD_BYTES, TOO_LARGE, Record

__all__ = ["READERS", "get_file_type", "read_records", "starts_with_json"]

Reader = Callable[[Path, ColumnResolver, str | None], Iterator[Record]]

# Imported by name, so that reading JSON does not import Arrow.
READERS = {
    ".jsonl": "json_files:read_json",
    ".ndjson": "json_files:read_json",
    ".json": "json_files:read_json",
    ".parquet": "arrow:read_parquet",
    ".arrow": "arrow:read_arrow",
    ".feather": "arrow:read_arrow",
    ".csv": "delimited:read_delimited",
    ".tsv": "delimited:read_delimited",
}
_REMEDIES = {
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"): 'Save the sheet as "CSV UTF-8"',
    (".zip", ".tar", ".tgz", ".7z", ".rar"): "Unpack it",
}


def read_records(
    path: Path, columns: ColumnResolver, encoding: str | None, default_type: str | None = None
) -> Iterator[Record]:
    """`default_type` is used for a file with an unknown extension."""
    file_type = get_file_type(path)
    try:
        if file_type not in READERS:
            file_type = _infer_file_type(path, encoding, default_type)
        reader: Reader = resolve_name(f"{__name__}.{READERS[file_type]}")
        records = reader(path, columns, encoding)
        is_encoded = is_compressed(path) or READERS[file_type].startswith("arrow:")
        yield from _limit_expansion(path, records) if is_encoded else records
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as UTF-8, or set the "
            "source's `encoding`, such as `encoding: cp1252` for Excel in Western Europe."
        ) from None
    except InputError, MemoryError:
        raise
    except Exception as error:  # each decompressor has its own error class
        raise InputError(
            f"{path} cannot be read as {file_type}: {error}. "
            "If it is truncated or damaged, copy it again."
        ) from None


def _limit_expansion(path: Path, records: Iterator[Record]) -> Iterator[Record]:
    stored_bytes, expanded_bytes = path.stat().st_size, 0
    limit = get_expansion_limit(stored_bytes)
    for record in records:
        # A record that was over the row limit has no size.
        is_oversized = not record.size and getattr(record.content, "cause", None) == TOO_LARGE[0]
        expanded_bytes += MAX_RECORD_BYTES if is_oversized else record.size + RECORD_OVERHEAD_BYTES
        if expanded_bytes > limit:
            validate_expansion(path, expanded_bytes, stored_bytes)
        yield record


def starts_with_json(path: Path, encoding: str | None = None) -> bool:
    """Whether the file starts with a JSON object or a list of objects."""
    with open_text(path, encoding, "replace") as file:
        return "".join(file.read(200).split()).startswith(('{"', '[{"'))


def _infer_file_type(path: Path, encoding: str | None, default_type: str | None) -> str:
    file_type = get_file_type(path)
    remedy = next((text for types, text in _REMEDIES.items() if file_type in types), None)
    if default_type and not remedy:
        return default_type
    if file_type == ".txt":
        return ".json" if starts_with_json(path, encoding) else ".tsv"
    remedy = remedy or (
        f"Save it as {', '.join(READERS)}, plain or compressed with gzip, bzip2, xz or zstd"
    )
    raise InputError(
        f"{path} is not a type of file that dolci reads. {remedy}, or leave it out of `path`."
    )
