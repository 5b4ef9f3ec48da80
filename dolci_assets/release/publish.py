"""Publishes a draft, if and only if its gates passed on exactly its files."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path

from dolci_assets.config.project import Project
from dolci_assets.errors import Blocked, InputError
from dolci_assets.file_utils import fsync_file, hash_file, hash_json, write_atomically, write_json
from dolci_assets.release.card import render_card
from dolci_assets.release.evaluations import load_evaluations
from dolci_assets.release.integrity import (
    MANIFEST,
    Manifest,
    compute_manifest_digest,
    find_integrity_errors,
    get_data_files,
    get_data_hashes,
)
from dolci_assets.release.manifest import build_manifest
from dolci_assets.release.release_stages import ReleaseStages
from dolci_assets.storage.artifacts import ArtifactStore
from dolci_assets.storage.runner import Runner

_CARD_NAME = "README.md"


def publish_release(runner: Runner, project: Project, stages: ReleaseStages) -> Manifest:
    """Raise `Blocked` unless every gate passed on exactly the files that would be published."""
    if reason := format_block_reason(runner, stages):
        raise Blocked(reason)
    draft = runner.get_output(stages.draft).artifact
    if not draft.file_hashes:
        raise Blocked(f"Release '{stages.name}' has no rows. That cannot be waived.")
    manifest = build_manifest(runner, project.config, stages)
    digests = {runner.get_output(stage).metadata.files_digest for stage in stages.gates}
    if digests | {hash_json(get_data_hashes(manifest))} != {hash_json(draft.file_hashes)}:
        raise _build_altered_draft_error(stages.name)
    return write_release_version(project, runner.store, manifest, draft.path)


def write_release_version(
    project: Project, store: ArtifactStore, manifest: Manifest, source_directory: Path
) -> Manifest:
    """Copy the manifest's data files, add the card, and update the release's symlink."""
    evaluations = load_evaluations(project, manifest)
    manifest = manifest | {"files": get_data_files(manifest), "evaluations": evaluations}
    # The JSON round trip makes a build render the same card as `attach`, which reads the file.
    manifest = dict(json.loads(json.dumps(manifest, sort_keys=True)))
    card = render_card(manifest).encode()
    manifest["files"][_CARD_NAME] = {"sha256": hashlib.sha256(card).hexdigest()}
    manifest["digest"] = compute_manifest_digest(manifest)
    name = manifest["name"]
    version_directory = project.output_directory / "versions" / name / manifest["digest"][:16]
    if not _is_intact(version_directory, manifest):
        with store.create_temporary_directory() as temporary_directory:
            staging_directory = temporary_directory / "new"
            _write_files(staging_directory, manifest, card, source_directory)
            version_directory.parent.mkdir(parents=True, exist_ok=True)
            if version_directory.exists():
                version_directory.rename(temporary_directory / "damaged")
            staging_directory.rename(version_directory)
    _update_symlink(project.get_release_directory(name), version_directory)
    return manifest


def format_block_reason(runner: Runner, stages: ReleaseStages) -> str | None:
    gates = stages.list_blocking_gates(runner)
    return f"Release '{stages.name}' is blocked by {', '.join(gates)}." if gates else None


def _build_altered_draft_error(name: str) -> Blocked:
    return Blocked(
        f"Release '{name}' is not published: a file of its draft was altered after it was "
        "written, so its hash differs from the one that the gates checked. Build again."
    )


def _is_intact(directory: Path, manifest: Manifest) -> bool:
    try:
        stored_manifest = json.loads((directory / MANIFEST).read_bytes())
        return stored_manifest == manifest and not find_integrity_errors(directory)
    except FileNotFoundError, ValueError:
        return False


def _write_files(directory: Path, manifest: Manifest, card: bytes, source_directory: Path) -> None:
    for name, expected_hash in get_data_hashes(manifest).items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # With a hard link, a later change to the store would alter the published release.
        shutil.copyfile(source_directory / name, path)
        fsync_file(path)
        if hash_file(path) != expected_hash:
            raise _build_altered_draft_error(manifest["name"])
    (directory / _CARD_NAME).write_bytes(card)
    fsync_file(directory / _CARD_NAME)
    write_json(directory / MANIFEST, manifest)


def _update_symlink(link: Path, version_directory: Path) -> None:
    """Replacing a symlink is atomic, also on cluster file systems. Replacing a directory is not."""
    target = Path(os.path.relpath(version_directory, link.parent))
    if link.is_symlink() and link.readlink() == target:
        return
    with write_atomically(link) as temporary_path:
        temporary_path.symlink_to(target)
        if link.exists() and not link.is_symlink():
            _archive_copied_release(link, version_directory.parent)


def _archive_copied_release(directory: Path, versions_directory: Path) -> None:
    """A copy of a project that dereferenced symlinks has a directory instead of the symlink."""
    if not (directory / MANIFEST).exists():
        raise InputError(
            f"Cannot create the release symlink: {directory} exists and has no {MANIFEST}. "
            "Move or delete it."
        )
    directory.rename(versions_directory / f"copied-{uuid.uuid4().hex[:8]}")
