"""dolci.splits.parquet: the split group of every prompt that a project has seen."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dolci_assets.config.parsing import validate_format_version
from dolci_assets.errors import InputError
from dolci_assets.file_utils import fsync_file, hash_file, write_atomically

FORMAT_VERSION = 1
_SCHEMA = pa.schema(
    {"prompt_id": pa.uint64(), "split_group": pa.uint64()},
    metadata={"format_version": str(FORMAT_VERSION)},
)


class SplitAssignmentFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def get_fingerprint(self) -> str | None:
        return hash_file(self.path) if self.path.exists() else None

    def read(self) -> pa.Table:
        if not self.path.exists():
            return _SCHEMA.empty_table()
        try:
            with pq.ParquetFile(self.path, page_checksum_verification=True) as file:
                assignments = file.read()
            version = assignments.schema.metadata[b"format_version"].decode()
            validate_format_version(self.path, version, FORMAT_VERSION)
        except (OSError, pa.ArrowException, KeyError, TypeError) as error:
            raise InputError(
                f"{self.path} is damaged ({error}). Restore it. Deleting it assigns the splits "
                "again, which may move rows that were trained on into validation."
            ) from None
        return assignments

    def write(self, assignments: pa.Table) -> None:
        with write_atomically(self.path) as path:
            pq.write_table(
                assignments.cast(_SCHEMA), path, use_dictionary=False, write_page_checksum=True
            )
            fsync_file(path)
