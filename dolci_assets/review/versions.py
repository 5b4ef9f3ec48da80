"""A release's published versions, addressed as NAME, NAME~1 for the previous one, or NAME@HASH."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from dolci_assets.config.project import Project
from dolci_assets.errors import InputError, format_suggestion
from dolci_assets.release.integrity import MANIFEST
from dolci_assets.review.formatting import JsonObject

_ADDRESS_PATTERN = re.compile(r"(?P<name>.+?)(~(?P<offset>\d{1,9})|@(?P<hash>[\w-]+))?")
_MAX_LISTED_VERSION_COUNT = 10


class Version(NamedTuple):
    release: str
    directory: Path
    publication_time: str | None
    """Of the last build that published it. None if the run log has no such build."""

    @property
    def address(self) -> str:
        return f"{self.release}@{self.directory.name}"


class _Publication(NamedTuple):
    run_index: int = -1
    time: str | None = None


def list_release_versions(project: Project, name: str) -> list[Version]:
    """Return the current version first, and then the others from the last published one."""
    publications = _read_publications(project, name)
    current_directory = project.get_release_directory(name).resolve()
    manifest_paths = (project.output_directory / "versions" / name).glob(f"*/{MANIFEST}")

    def get_publication(directory: Path) -> _Publication:
        return publications.get(directory.name, _Publication())

    def get_sort_key(directory: Path) -> tuple[bool, int, int]:
        is_current = directory.resolve() == current_directory
        return is_current, get_publication(directory).run_index, directory.stat().st_mtime_ns

    directories = sorted((path.parent for path in manifest_paths), key=get_sort_key, reverse=True)
    return [Version(name, directory, get_publication(directory).time) for directory in directories]


def find_version(project: Project, address: str) -> Version:
    match, names = _ADDRESS_PATTERN.fullmatch(address), _list_published_releases(project)
    if not match or match["name"] not in names:
        hint = (
            format_suggestion(address, names)
            if names
            else f"Nothing is published in {project.output_directory}."
        )
        raise InputError(f"'{address}' is not a release name or a release directory. {hint}")
    versions = list_release_versions(project, match["name"])
    if prefix := match["hash"]:
        matches = [version for version in versions if version.directory.name.startswith(prefix)]
    else:
        offset = int(match["offset"] or 0)
        matches = versions[offset : offset + 1]
    if len(matches) != 1:
        newest = ", ".join(version.address for version in versions[:_MAX_LISTED_VERSION_COUNT])
        raise InputError(f"'{address}' matches {len(matches)} versions. The newest are: {newest}.")
    return matches[0]


def list_versions(project: Project) -> dict[str, list[JsonObject]]:
    return {
        name: [
            {
                "version": version.address,
                "folder": str(version.directory),
                "published": version.publication_time,
            }
            for version in list_release_versions(project, name)
        ]
        for name in _list_published_releases(project)
    }


def format_versions(versions_by_release: dict[str, list[JsonObject]]) -> Iterator[str]:
    for name, versions in versions_by_release.items():
        for offset, version in enumerate(versions):
            relative_address = f"{name}~{offset}" if offset else name
            yield f"{relative_address:<24}{version['version']}  {version['published'] or ''}"
    if not versions_by_release:
        yield "Nothing is published yet."


def find_released_row(release_directory: Path, row_id: str) -> JsonObject | None:
    """Return the row whose first column is `row_id`, with its split."""
    for path in sorted(release_directory.glob("data/*/*.parquet")):
        with pq.ParquetFile(path) as file:
            if (index := file.read(file.schema_arrow.names[:1])[0].index(row_id).as_py()) >= 0:
                return {**file.read().slice(index, 1).to_pylist()[0], "split": path.parent.name}
    return None


def _list_published_releases(project: Project) -> list[str]:
    """This includes releases that were since removed from the project file."""
    paths = project.output_directory.glob("versions/*")
    return sorted(path.name for path in paths if path.is_dir())


def _read_publications(project: Project, name: str) -> dict[str, _Publication]:
    """Return the last run that published each version, by the version's directory name."""
    publications = {}
    with suppress(FileNotFoundError), (project.output_directory / "runs.jsonl").open("rb") as log:
        for run_index, line in enumerate(log):
            with suppress(ValueError, KeyError):
                run = json.loads(line)
                publications[run["published"][name][:16]] = _Publication(run_index, run["finished"])
    return publications
