"""The artifact store: immutable directories of Parquet files, each named by its cache key."""

import logging
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pyarrow.parquet as pq

from dolci_assets.file_utils import get_file_signature, hash_file, hash_json, list_files
from dolci_assets.storage.checksummed_json import (
    read_checksummed_json,
    serialize_with_checksum,
    write_checksummed_json,
)

ARTIFACT_MANIFEST_NAME = "artifact.json"
type TableFiles = dict[str, list[Path]]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredFile:
    """One file of an artifact."""

    name: str
    path: Path
    key: str
    """The file's SHA-256."""


@dataclass(frozen=True)
class Artifact[Metadata]:
    """The output of one task. A table is NAME.parquet, or all Parquet files under NAME/."""

    path: Path
    file_hashes: dict[str, str]
    row_counts: dict[str, int]
    """By table name."""
    metadata: Metadata

    @property
    def key(self) -> str:
        return self.path.name

    def get_file(self, name: str) -> StoredFile:
        return StoredFile(name, self.path / name, self.file_hashes[name])

    def list_table_files(self, table: str) -> list[StoredFile]:
        return [self.get_file(name) for name in self.file_hashes if _get_table_name(name) == table]


def collect_table_files(artifacts: Iterable[Artifact[Any]]) -> TableFiles:
    tables: TableFiles = {}
    for artifact in artifacts:
        for name in artifact.file_hashes:
            if table := _get_table_name(name):
                tables.setdefault(table, []).append(artifact.path / name)
    return tables


class _ArtifactManifest(msgspec.Struct):
    key: str
    metadata: Any
    file_hashes: dict[str, str]
    file_signatures: dict[str, list[int]]
    row_counts: dict[str, int]


class ArtifactStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.temporary_root = root / "tmp"
        self._commit_lock = threading.Lock()

    def get_artifact[Metadata](
        self, namespace: str, key: str, metadata_type: type[Metadata]
    ) -> Artifact[Metadata] | None:
        """Return the artifact if it is intact. Delete a corrupt one, so that it is recomputed."""
        directory = self.root / namespace / key
        if not directory.exists():
            return None
        manifest = read_checksummed_json(directory / ARTIFACT_MANIFEST_NAME, _ArtifactManifest)
        if manifest and manifest.key == key and _verify_files(directory, manifest):
            metadata = msgspec.convert(manifest.metadata, metadata_type, str_keys=True)
            return Artifact(directory, manifest.file_hashes, manifest.row_counts, metadata)
        logger.warning("%s was altered after it was written. Recomputing it.", directory)
        shutil.rmtree(directory)
        return None

    @contextmanager
    def create_temporary_directory(self) -> Iterator[Path]:
        """The directory is on the store's file system, so that a commit can rename it."""
        directory = self.temporary_root / uuid.uuid4().hex
        directory.mkdir(parents=True)
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)

    def commit_artifact[Metadata](
        self,
        temporary_directory: Path,
        namespace: str,
        key: str,
        metadata: Metadata,
        *,
        is_content_addressed: bool = False,
    ) -> Artifact[Metadata]:
        """Move a finished directory into the store.

        With `is_content_addressed`, the stored key also covers the files and `metadata`.
        """
        paths = list_files(temporary_directory)
        file_hashes = {name: hash_file(path) for name, path in paths.items()}
        if is_content_addressed:
            key = hash_json([key, file_hashes, msgspec.to_builtins(metadata)])[: len(key)]
        signatures = {name: get_file_signature(path) for name, path in paths.items()}
        manifest = _ArtifactManifest(key, metadata, file_hashes, signatures, _count_rows(paths))
        manifest_path = temporary_directory / ARTIFACT_MANIFEST_NAME
        manifest_path.write_bytes(serialize_with_checksum(manifest))
        directory = self.root / namespace / key
        directory.parent.mkdir(exist_ok=True)
        # Two shards with the same content are two tasks with one key.
        with self._commit_lock:
            if existing_artifact := self.get_artifact(namespace, key, type(metadata)):
                return existing_artifact
            temporary_directory.rename(directory)
        return Artifact(directory, file_hashes, manifest.row_counts, metadata)

    def remove_temporary_directories(self) -> None:
        """Remove what killed builds left behind. The caller must hold the project lock."""
        shutil.rmtree(self.temporary_root, ignore_errors=True)


def _get_table_name(file_name: str) -> str | None:
    is_table = file_name.endswith(".parquet")
    return file_name.split("/")[0].removesuffix(".parquet") if is_table else None


def _count_rows(paths: dict[str, Path]) -> dict[str, int]:
    row_counts: dict[str, int] = {}
    for name, path in paths.items():
        if table := _get_table_name(name):
            row_counts[table] = row_counts.get(table, 0) + pq.read_metadata(path).num_rows
    return row_counts


def _verify_files(directory: Path, manifest: _ArtifactManifest) -> bool:
    """Hash only the files whose signature changed, as all do in a copy, and save the new ones."""
    try:
        signatures = {name: get_file_signature(directory / name) for name in manifest.file_hashes}
    except FileNotFoundError:
        return False
    modified = [name for name in signatures if signatures[name] != manifest.file_signatures[name]]
    if any(hash_file(directory / name) != manifest.file_hashes[name] for name in modified):
        return False
    if modified:
        manifest.file_signatures = signatures
        with suppress(OSError):  # a reviewer may have no write permission
            write_checksummed_json(directory / ARTIFACT_MANIFEST_NAME, manifest)
    return True
