"""Verifies a published release against its manifest."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dolci_assets.config.parsing import validate_format_version
from dolci_assets.errors import Blocked, InputError
from dolci_assets.file_utils import hash_file, hash_json, list_files

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

type Manifest = dict[str, Any]
"""The content of manifest.json, which any version of dolci may have written."""


def compute_manifest_digest(manifest: Manifest) -> str:
    """Hash every key but `digest`. The result identifies the version and detects edits."""
    return hash_json({key: value for key, value in manifest.items() if key != "digest"})


def get_data_files(manifest: Manifest) -> dict[str, Any]:
    return {name: entry for name, entry in manifest["files"].items() if name.startswith("data/")}


def get_data_hashes(manifest: Manifest) -> dict[str, str]:
    return {name: entry["sha256"] for name, entry in get_data_files(manifest).items()}


def group_files_by_split(manifest: Manifest) -> dict[str, list[str]]:
    names_by_split: dict[str, list[str]] = {}
    for name in sorted(get_data_files(manifest)):
        names_by_split.setdefault(name.split("/")[1], []).append(name)
    return names_by_split


def list_visible_files(directory: Path) -> dict[str, Path]:
    """Omit the hidden files that Git and the Hub's client add to a downloaded copy."""
    return {name: path for name, path in list_files(directory).items() if not name.startswith(".")}


def load_verified_manifest(directory: Path) -> Manifest:
    """Raise `Blocked` if the release has an integrity error."""
    if errors := find_integrity_errors(directory):
        raise Blocked("\n".join([f"{directory} differs from the published release:", *errors]))
    return dict(json.loads((directory / MANIFEST).read_bytes()))


def find_integrity_errors(directory: Path) -> list[str]:
    """Return the differences between `directory` and the release that passed its gates."""
    directory = directory.resolve()  # a concurrent build may replace the symlink
    path = directory / MANIFEST
    if not path.is_file():
        if (directory / "data").is_dir():
            return [f"{MANIFEST} is missing"]
        raise InputError(
            f"{directory} has no {MANIFEST}. Pass a directory such as out/releases/NAME."
        )
    try:
        manifest = json.loads(path.read_bytes())
        validate_format_version(path, manifest["format_version"], FORMAT_VERSION)
        if manifest["digest"] != compute_manifest_digest(manifest):
            return [f"{MANIFEST} was edited"]
    except ValueError, KeyError, TypeError:
        return [f"{MANIFEST} is damaged"]
    gates = manifest["gates"].items()
    gate_errors = [f"gate {name} blocked" for name, gate in gates if gate["status"] == "blocked"]
    return sorted(_find_file_errors(directory, manifest)) + gate_errors


def _find_file_errors(directory: Path, manifest: Manifest) -> Iterator[str]:
    paths = list_visible_files(directory)
    for name in paths.keys() - {MANIFEST, *manifest["files"]}:
        yield f"{name} is not in the manifest"
    for name, entry in manifest["files"].items():
        if name not in paths:
            yield f"{name} is missing"
        elif hash_file(paths[name]) != entry["sha256"]:
            yield f"{name} was altered"
