"""Records of the artifacts that each release's last build used, for review commands and `gc`."""

import logging
from pathlib import Path
from typing import Any

import msgspec

from dolci_assets.errors import InputError
from dolci_assets.storage.artifacts import Artifact, ArtifactStore
from dolci_assets.storage.checksummed_json import read_checksummed_json, write_checksummed_json
from dolci_assets.storage.stage import StageOutput

logger = logging.getLogger(__name__)


class BuildRecord(msgspec.Struct, frozen=True):
    """It stays valid when sources or settings are edited, or another release is built."""

    release: str
    artifacts_by_stage: dict[str, list[str]]
    """Directories relative to the store."""
    revisions: dict[str, str]
    blocking_gates: list[str]

    def save(self, store: ArtifactStore) -> None:
        write_checksummed_json(get_build_record_path(store, self.release), self)

    def load_artifacts(self, store: ArtifactStore, stage_name: str) -> list[Artifact[Any]]:
        artifacts: list[Artifact[Any]] = []
        for directory in self.artifacts_by_stage[stage_name]:
            namespace, key = directory.split("/")
            if (artifact := store.get_artifact(namespace, key, object)) is None:
                raise InputError(f"{store.root / directory} is gone. Build '{self.release}' again.")
            artifacts.append(artifact)
        return artifacts


def list_artifact_directories(output: StageOutput[Any]) -> list[str]:
    return [f"{artifact.path.parent.name}/{artifact.key}" for artifact in output.artifacts.values()]


def get_build_record_path(store: ArtifactStore, release: str) -> Path:
    return store.root / "builds" / f"{release}.json"


def load_build_records(store: ArtifactStore) -> dict[str, BuildRecord]:
    records = {}
    for path in sorted((store.root / "builds").glob("[!.]*.json")):
        if record := read_checksummed_json(path, BuildRecord):
            records[path.stem] = record
        else:
            logger.warning("%s cannot be read. Build '%s' again, or delete it.", path, path.stem)
    return records
