"""Opening a project's response store."""

import logging
from contextlib import suppress
from pathlib import Path

from dolci_assets.config.project import Project
from dolci_assets.file_utils import get_file_signature
from dolci_assets.models.batch_results import RESULTS_SUFFIX, import_results
from dolci_assets.models.response_store import ResponseStore

log = logging.getLogger(__name__)


def open_response_store(project: Project) -> ResponseStore:
    """Open or create the store, and import new or modified batch result files."""
    store = ResponseStore(project.responses_file)
    if store.has_responses():
        mark_store_used(project)
    elif _was_store_used(project):
        log.warning(
            "Earlier builds stored model responses in %s, which was deleted or replaced by an "
            "empty file. Restore it, or its requests will be sent and paid for again.",
            project.responses_file,
        )
    # The two directories differ for the bundled sample, whose root is read-only.
    for directory in dict.fromkeys([project.root / "batches", project.batch_directory]):
        for path in sorted(directory.glob(f"*{RESULTS_SUFFIX}*")):
            if store.get_metadata(path.name) != (signature := str(get_file_signature(path))):
                counts = import_results(path, store)
                log.info("Imported %s: %s", path.name, dict(counts))
                store.set_metadata(path.name, signature)
                if counts["new"]:
                    mark_store_used(project)
    return store


def mark_store_used(project: Project) -> None:
    """Create a marker file in `out/`, by which a later build detects a deleted store."""
    if not (marker_path := _get_marker_path(project)).exists():
        marker_path.parent.mkdir(parents=True, exist_ok=True)
        marker_path.touch()


def _was_store_used(project: Project) -> bool:
    # Versions without the marker file logged a token count when they received responses.
    with suppress(FileNotFoundError):
        if b'"tokens": ' in (project.output_directory / "runs.jsonl").read_bytes():
            return True
    return _get_marker_path(project).exists()


def _get_marker_path(project: Project) -> Path:
    return project.store_directory / "responses.used"
