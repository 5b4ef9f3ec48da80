"""Removal of unused artifacts, and of the temporary files that killed builds left behind."""

import re
import shutil
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from dolci_assets.config.project import Project
from dolci_assets.file_utils import find_temporary_files, list_files
from dolci_assets.storage.artifacts import ARTIFACT_MANIFEST_NAME, ArtifactStore
from dolci_assets.storage.build_records import get_build_record_path, load_build_records

_KEY_PATTERN = re.compile("[0-9a-f]{32}")


def collect_garbage(
    store: ArtifactStore, releases: Collection[str], used_files: Collection[Path], *, dry_run: bool
) -> dict[str, Any]:
    """Remove artifacts that are older than the last finished build, unless the last build of one
    of `releases` used them or they hold one of `used_files`. The caller must hold the project lock.
    """
    records = load_build_records(store)
    used_directories = {
        store.root / directory
        for name in records.keys() & set(releases)
        for directories in records[name].artifacts_by_stage.values()
        for directory in directories
    } | {parent for path in used_files for parent in path.parents}
    record_paths = {name: get_build_record_path(store, name) for name in records}
    last_build_time = max((path.stat().st_mtime_ns for path in record_paths.values()), default=0)
    sizes = {directory: _compute_size(directory) for directory in _find_artifacts(store)}
    unused_directories = [
        directory
        for directory in sizes.keys() - used_directories
        if (directory / ARTIFACT_MANIFEST_NAME).stat().st_mtime_ns <= last_build_time
    ]
    if not dry_run:
        for name in records.keys() - set(releases):
            record_paths[name].unlink()
        _remove_artifacts(store, unused_directories)
    freed_bytes = sum(sizes[directory] for directory in unused_directories)
    return {
        "dry_run": dry_run,
        "removed": {"artifacts": len(unused_directories), "bytes": freed_bytes},
        "kept": {
            "artifacts": len(sizes) - len(unused_directories),
            "bytes": sum(sizes.values()) - freed_bytes,
        },
    }


def remove_temporary_files(project: Project) -> None:
    """Remove only files that builds write. The caller must hold the project lock."""
    ArtifactStore(project.store_directory).remove_temporary_directories()
    output_directory = project.output_directory
    build_directories = [output_directory / name for name in ("dagster", "releases", "reports")]
    for path in chain(
        *map(find_temporary_files, [project.batch_directory, *build_directories]),
        find_temporary_files(project.state_directory, "dolci.*"),
        find_temporary_files(output_directory, "dolci.*"),
    ):
        path.unlink(missing_ok=True)


def format_gc_result(result: dict[str, Any]) -> Iterator[str]:
    verb = "Would remove" if result["dry_run"] else "Removed"
    for label, totals in ((verb, result["removed"]), ("Kept", result["kept"])):
        yield f"{label} {totals['artifacts']:,} artifacts, {totals['bytes'] / 1e6:,.1f} MB."


def _find_artifacts(store: ArtifactStore) -> Iterator[Path]:
    """Skip symlinks, which may lead out of the store to files that others use."""
    for manifest_path in store.root.glob(f"*/*/{ARTIFACT_MANIFEST_NAME}"):
        directory = manifest_path.parent
        is_symlink = directory.is_symlink() or directory.parent.is_symlink()
        is_temporary = directory.parent == store.temporary_root
        if _KEY_PATTERN.fullmatch(directory.name) and not (is_temporary or is_symlink):
            yield directory


def _compute_size(directory: Path) -> int:
    return sum(path.stat().st_size for path in list_files(directory).values())


def _remove_artifacts(store: ArtifactStore, directories: list[Path]) -> None:
    """Rename each directory first, so that an interruption leaves no partial artifact."""
    store.remove_temporary_directories()
    store.temporary_root.mkdir(parents=True, exist_ok=True)
    for directory in directories:
        shutil.rmtree(directory.rename(store.temporary_root / directory.name))
