"""Parquet and Arrow files. Only the columns that the format knows are decoded."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dolci_assets.errors import InputError
from dolci_assets.sources.column_selection import select_decoded_columns
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files import arrow_sizes
from dolci_assets.sources.files.expansion import (
    RECORD_OVERHEAD_BYTES,
    get_expansion_limit,
    validate_expansion,
)
from dolci_assets.sources.files.file_io import is_compressed, open_bytes
from dolci_assets.sources.records import MAX_RECORD_BYTES, TOO_LARGE, BadRecord, Record, parse_json

_BATCH_ROWS, _BATCH_BYTES = 512, 4 << 20
# A value cannot be decoded partially, so a larger mean row size in the metadata is refused.
_MAX_MEAN_BYTES = 4 * MAX_RECORD_BYTES
_TOOL_CALL_STRUCT = re.compile(r"\b(arguments|parameters|args|input|input_schema|response): struct")


def read_parquet(path: Path, columns: ColumnResolver, encoding: str | None) -> Iterator[Record]:
    with (
        _open_seekable(path) as seekable_path,
        pq.ParquetFile(seekable_path, buffer_size=1 << 20, pre_buffer=False) as file,
    ):
        names = file.schema_arrow.names
        decoded_names, stored_bytes = (
            select_decoded_columns(columns, file.schema_arrow),
            path.stat().st_size,
        )
        limit = get_expansion_limit(stored_bytes)
        estimate = arrow_sizes.estimate_parquet_bytes(
            seekable_path, file.metadata, decoded_names, limit
        )
        validate_expansion(path, estimate, stored_bytes)
        yield from _convert_batches(_read_parquet_batches(path, file, decoded_names), names)


def read_arrow(path: Path, columns: ColumnResolver, encoding: str | None) -> Iterator[Record]:
    """`datasets` writes Arrow's stream format, and pandas and Polars its file format."""
    with _open_seekable(path) as seekable_path, pa.OSFile(str(seekable_path)) as file:
        validate_expansion(path, arrow_sizes.estimate_ipc_bytes(seekable_path), path.stat().st_size)
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
        batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        names = reader.schema.names
        decoded_names = select_decoded_columns(columns, reader.schema)
        selected = (batch.select(decoded_names) for batch in batches)
        yield from _convert_batches(_validate_batches(path, selected), names)


def _validate_batches(path: Path, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    stored_bytes, expanded_bytes = path.stat().st_size, 0
    for batch in batches:
        # The row count comes first, since measuring allocates an array of that length.
        expanded_bytes += len(batch) * RECORD_OVERHEAD_BYTES
        validate_expansion(path, expanded_bytes, stored_bytes)
        expanded_bytes += arrow_sizes.measure_batch_bytes(batch)
        validate_expansion(path, expanded_bytes, stored_bytes)
        yield batch


def _read_parquet_batches(
    path: Path, file: pq.ParquetFile, names: list[str]
) -> Iterator[pa.RecordBatch]:
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        if group.total_byte_size > _MAX_MEAN_BYTES * max(1, group.num_rows):
            raise InputError(f"{path}: {TOO_LARGE[1]}.")
    # A dictionary hides how large the rows are, so batches grow only while they stay small.
    for batch in file.iter_batches(1, columns=names, use_threads=False):
        row_count = len(batch) * _BATCH_BYTES // max(1, batch.nbytes)
        file.reader.set_batch_size(max(1, min(row_count, 4 * len(batch), _BATCH_ROWS)))
        yield batch


def _convert_batches(batches: Iterable[pa.RecordBatch], names: list[str]) -> Iterator[Record]:
    # The other names stay, without their values, so that an error can list them.
    null_fields = dict.fromkeys(names)
    for batch in (part for full_batch in batches for part in _split_batch(full_batch)):
        size = arrow_sizes.measure_batch_bytes(batch) // len(batch)
        if size > MAX_RECORD_BYTES:
            yield Record(None, 0, BadRecord(*TOO_LARGE))
            continue
        rows = [null_fields.copy() for _ in range(len(batch))]
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            for fields, value in zip(rows, _convert_column(column), strict=True):
                fields[name] = value
        for fields in rows:
            yield Record(None, size, fields)


def _split_batch(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Halve `batch` until each part is within the size limit or has one row."""
    if len(batch) > 1 and arrow_sizes.measure_batch_bytes(batch) > 2 * _BATCH_BYTES:
        yield from _split_batch(batch[: len(batch) // 2])
        yield from _split_batch(batch[len(batch) // 2 :])
    elif len(batch):
        yield batch


def _convert_column(column: pa.Array) -> list[Any]:
    type_name = str(column.type)
    # Converting maps makes every other type several times slower.
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy" if "map<" in type_name else None)
    if _TOOL_CALL_STRUCT.search(type_name):
        values = list(map(_remove_null_padding, values))
    return (
        [_parse_json_values(item, column.type) for item in values]
        if "arrow.json" in type_name
        else values
    )


def _remove_null_padding(value: Any) -> Any:
    """A struct column gives every tool call the arguments of all the others, as nulls."""
    if isinstance(value, dict):
        return {key: _remove_null_padding(item) for key, item in value.items() if item is not None}
    return list(map(_remove_null_padding, value)) if isinstance(value, list) else value


def _parse_json_values(value: Any, data_type: pa.DataType) -> Any:
    """`datasets` keeps values of mixed shape, such as messages with tool calls, as JSON text."""
    if isinstance(value, dict) and pa.types.is_struct(data_type):
        return {
            key: _parse_json_values(item, data_type.field(key).type) for key, item in value.items()
        }
    if isinstance(value, list) and hasattr(data_type, "value_type"):
        return [_parse_json_values(item, data_type.value_type) for item in value]
    return parse_json(value) if value and isinstance(data_type, pa.JsonType) else value


@contextmanager
def _open_seekable(path: Path) -> Iterator[Path]:
    """Decompress to a temporary file, because Parquet and Arrow readers seek to the footer."""
    if not is_compressed(path):
        yield path
        return
    with tempfile.NamedTemporaryFile() as copy, open_bytes(path) as compressed:
        shutil.copyfileobj(compressed, copy)
        copy.flush()
        yield Path(copy.name)
