"""`dolci attach`: adds evaluation results to a published release, without changing its data."""

from collections.abc import Sequence
from pathlib import Path

from dolci_assets.config.project import Project
from dolci_assets.release.evaluations import load_evaluations, parse_evaluation, save_evaluations
from dolci_assets.release.integrity import Manifest, load_verified_manifest
from dolci_assets.release.publish import write_release_version
from dolci_assets.storage.artifacts import ArtifactStore


def attach_evaluations(
    project: Project, name: str, paths: Sequence[Path], model: str | None, *, clear: bool = False
) -> Manifest:
    """Publish the version that a rebuild would give. The caller holds the project lock."""
    new_evaluations = [parse_evaluation(path, model) for path in paths]
    directory = project.get_release_directory(name).resolve()
    manifest = load_verified_manifest(directory)
    existing_evaluations = [] if clear else load_evaluations(project, manifest)
    save_evaluations(project, manifest, existing_evaluations + new_evaluations)
    store = ArtifactStore(project.store_directory)
    return write_release_version(project, store, manifest, directory)
