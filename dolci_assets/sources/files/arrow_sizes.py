"""The decoded size of Parquet and Arrow data, computed without decoding it."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dolci_assets.sources.files.expansion import RECORD_OVERHEAD_BYTES

_VALUE_BYTES = 8
# Only a chunk this small, or with so few bytes per value, is worth an extra pass.
_SMALL_CHUNK_BYTES, _REPETITIVE_VALUE_BYTES = 1 << 20, 4
_FRAME_MAGIC_NUMBERS = (0xFD2FB528, 0x184D2204)  # zstd and LZ4
_MAX_BUFFER_BYTES = 1 << 44
_SCAN_WORD_COUNT = 1 << 20
_INDIRECT_TYPES = ("dictionary<", "run_end_encoded<", "string_view", "binary_view")


def estimate_parquet_bytes(
    path: Path, metadata: pq.FileMetaData, names: list[str], limit: int
) -> int:
    """A lower bound on the decoded size of the columns `names`. It stops counting past `limit`."""
    total: int = metadata.num_rows * RECORD_OVERHEAD_BYTES
    prefixes = tuple(f"{name}." for name in names)
    for group_index in range(metadata.num_row_groups):
        group = metadata.row_group(group_index)
        for chunk in map(group.column, range(group.num_columns)):
            if not f"{chunk.path_in_schema}.".startswith(prefixes):
                continue
            total += max(chunk.total_uncompressed_size, chunk.num_values * _VALUE_BYTES)
            if total > limit:
                return total
            if _may_hide_expansion(chunk):
                total += _measure_dictionary_chunk(
                    path, metadata, group_index, chunk.path_in_schema
                )
    return total


def _may_hide_expansion(chunk: pq.ColumnChunkMetaData) -> bool:
    max_bytes = max(_SMALL_CHUNK_BYTES, _REPETITIVE_VALUE_BYTES * chunk.num_values)
    return bool(
        chunk.physical_type == "BYTE_ARRAY"
        and chunk.has_dictionary_page
        and not any(encoding.startswith("DELTA") for encoding in chunk.encodings)
        and chunk.total_compressed_size < max_bytes
    )


def _measure_dictionary_chunk(
    path: Path, metadata: pq.FileMetaData, group_index: int, column: str
) -> int:
    with pq.ParquetFile(path, metadata=metadata, read_dictionary=[column]) as file:
        try:
            table = file.read_row_group(group_index, [column], use_threads=False)
        except pa.ArrowException:  # a leaf that cannot be read alone is counted while it is decoded
            return 0
    return sum(map(measure_batch_bytes, table.to_batches()))


def estimate_ipc_bytes(path: Path) -> int:
    """The sum of the lengths that the compressed buffers of an Arrow file declare.

    Each is 8-byte aligned: a 64-bit length, then a frame that starts with a magic number.
    pyarrow has no way to read these lengths without decompressing a whole batch.
    """
    total, previous_word = 0, np.zeros(1, "<u8")
    with path.open("rb") as file:
        while len(block := file.read(8 * _SCAN_WORD_COUNT)) >= 8:
            words = np.concatenate([previous_word, np.frombuffer(block, "<u8", len(block) // 8)])
            lengths = words[:-1][np.isin(words[1:].astype("<u4"), _FRAME_MAGIC_NUMBERS)]
            total += int(lengths[lengths < _MAX_BUFFER_BYTES].sum())
            previous_word = words[-1:]
    return total


def measure_batch_bytes(batch: pa.RecordBatch) -> int:
    """Unlike `nbytes`, this counts a shared value each time that it is referenced."""
    return sum(
        int(_measure_values(column).sum()) if _is_indirect(column.type) else column.nbytes
        for column in batch.columns
    )


def _is_indirect(data_type: pa.DataType) -> bool:
    description = str(data_type)
    return any(name in description for name in _INDIRECT_TYPES)


def _measure_values(array: pa.Array) -> NDArray[np.int64]:
    """The decoded size of each element of `array`."""
    sizes: NDArray[np.int64] = np.full(len(array), _VALUE_BYTES, np.int64)
    if array.null_count == len(array):
        return sizes
    if isinstance(array, pa.DictionaryArray):
        is_valid = array.is_valid().to_numpy(zero_copy_only=False)
        sizes[is_valid] = _measure_values(array.dictionary)[array.indices.drop_null().to_numpy()]
    elif isinstance(array, pa.RunEndEncodedArray):
        indexes = np.arange(array.offset, array.offset + len(array))
        sizes = _measure_values(array.values)[
            array.run_ends.to_numpy().searchsorted(indexes, "right")
        ]
    elif isinstance(array, pa.StructArray):
        for child in array.flatten():
            sizes += _measure_values(child)
    elif isinstance(array, pa.ListArray | pa.LargeListArray):
        offsets = array.offsets.to_numpy()
        item_sizes = _measure_values(array.values[offsets[0] : offsets[-1]])
        sizes += np.diff(np.concatenate([[0], item_sizes.cumsum()])[offsets - offsets[0]])
    elif isinstance(array, pa.StringViewArray | pa.BinaryViewArray):
        views = np.frombuffer(array.buffers()[1], "<i4", 4 * (array.offset + len(array)))
        sizes += views[4 * array.offset :: 4] * array.is_valid().to_numpy(zero_copy_only=False)
    elif isinstance(
        array, pa.StringArray | pa.LargeStringArray | pa.BinaryArray | pa.LargeBinaryArray
    ):
        sizes += pc.binary_length(array).fill_null(0).to_numpy()
    return sizes
