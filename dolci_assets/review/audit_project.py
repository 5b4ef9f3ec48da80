"""The temporary project of an audit: one dataset, its benchmarks, and a release of all rows."""

import glob
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from dolci_assets.config.catalogue import find_entry, load_catalogue_file
from dolci_assets.config.project import Project
from dolci_assets.config.settings import ProjectConfig
from dolci_assets.config.source import SourceConfig
from dolci_assets.errors import InputError, format_suggestion
from dolci_assets.review.format_detection import detect_format, list_column_names
from dolci_assets.sources.catalogues import resolve_catalogue_entries
from dolci_assets.sources.files import READERS, get_file_type
from dolci_assets.sources.formats import find_format
from dolci_assets.sources.pinning import PinResolver

type SourceDocument = dict[str, Any]
"""A source's section of dolci.yaml, before validation."""

DATASET_NAME = "data"
"""The name of the audited source, of the release and of its component."""
# An audit ignores licences, so every row gets this one, and the project allows it.
_PLACEHOLDER_LICENSE = "unchecked"
_READER_KEYS = {"format", "columns", "encoding", "language", "labels", "decimal_separator"}
_HUB_ID_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MAX_COLUMN_LIST_LENGTH = 300


@dataclass(frozen=True)
class AuditOptions:
    source_settings: SourceDocument
    """Of the audited dataset. An empty value selects the default."""
    per_prompt: int | str = 1
    semantic: bool = True


class AuditProject(NamedTuple):
    project: Project
    arguments_by_source: dict[str, str]
    """The path, Hub id or catalogue name that the user passed for each source id."""


def create_audit_project(
    dataset: str, benchmarks: Sequence[str], options: AuditOptions, directory: Path
) -> AuditProject:
    arguments = {DATASET_NAME: dataset}
    for benchmark in dict.fromkeys(benchmarks):
        arguments[_create_source_id(benchmark, arguments)] = benchmark
    documents = {
        source_id: _resolve_location(argument) | {"decision": "protected_eval"}
        for source_id, argument in arguments.items()
    }
    documents[DATASET_NAME] = _describe_dataset(dataset, options)

    # Format detection needs the files, and pinning them needs a valid project.
    provisional_documents = {
        source_id: document if "catalogue" in document else {"format": "prompts"} | document
        for source_id, document in documents.items()
    }
    provisional_project = resolve_catalogue_entries(
        _build_project(provisional_documents, AuditOptions({}), directory)
    )
    pins = PinResolver(provisional_project)
    for source_id, document in documents.items():
        source = provisional_project.config.sources[source_id]
        with pins.open_files(source_id) as paths:
            document["format"] = (
                document.get("format")
                or (source.catalogue and source.format)
                or _detect_source_format(source_id, arguments[source_id], source, paths)
            )
            if source_id == DATASET_NAME:
                local_document = _to_local_source(source, document["format"], paths, directory)
    pins.save_lock()
    documents[DATASET_NAME] = local_document
    return AuditProject(_build_project(documents, options, directory), arguments)


def _create_source_id(argument: str, existing_ids: Collection[str]) -> str:
    stem = Path(argument).name.split(".")[0]
    source_id = re.sub(r"[^\w-]+", "_", stem).strip("_").lower() or "eval"
    return f"{source_id}_{len(existing_ids)}" if source_id in existing_ids else source_id


def _describe_dataset(argument: str, options: AuditOptions) -> SourceDocument:
    settings = {key: value for key, value in options.source_settings.items() if value}
    if ".py:" in settings.get("format", ""):
        settings["format"] = str(Path(settings["format"]).absolute())
    document = _resolve_location(argument) | settings
    return document if "catalogue" in document else document | {"decision": "recommended"}


def _resolve_location(argument: str) -> SourceDocument:
    """A local path takes precedence. A name with a data file's extension is never a Hub id."""
    path = Path(argument).expanduser()
    if path.exists() or glob.has_magic(argument):
        return {"path": str(path.absolute())}
    if entry := find_entry(argument):
        return {"catalogue": entry[0]}
    is_hub_id = _HUB_ID_PATTERN.fullmatch(argument) and get_file_type(path) not in READERS
    if is_hub_id and not path.parent.is_dir():
        return {"hub": argument}
    message = f"{argument} is not a file, directory, Hub dataset or catalogue entry."
    if not path.suffix and "/" not in argument:
        message += f" {format_suggestion(argument, load_catalogue_file('benchmarks'))}"
    raise InputError(message.strip())


def _detect_source_format(
    source_id: str, argument: str, source: SourceConfig, paths: Mapping[str, Path]
) -> str:
    if format_name := detect_format(source, paths):
        return format_name
    if not (column_names := ", ".join(list_column_names(source, paths))):
        raise InputError(f"{argument} does not start with a row that dolci can read.")
    remedy = (
        "Map them, as in `--column prompt=NAME --column response=NAME`, or set `--format`."
        if source_id == DATASET_NAME
        else "Rename its question column to 'prompt'."
    )
    raise InputError(
        f"Cannot detect the format of {argument}. "
        f"Its columns are: {column_names[:_MAX_COLUMN_LIST_LENGTH]}. {remedy}"
    )


def _to_local_source(
    source: SourceConfig, format_name: str, paths: Mapping[str, Path], directory: Path
) -> SourceDocument:
    """Symlink a Hub dataset's files, because its catalogue decision could drop every row."""
    link_directory = directory / "hub"
    for name, path in paths.items() if source.hub else ():
        (link_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (link_directory / name).symlink_to(path)
    document = source.model_dump(include=_READER_KEYS, exclude_none=True)
    canonical_names = find_format(format_name, Path.cwd()).names
    ignored_columns = dict.fromkeys(canonical_names.keys() & {"license", "domain"})
    return document | {
        "path": source.path or str(link_directory),
        "format": format_name,
        "columns": document["columns"] | ignored_columns,
        "license": _PLACEHOLDER_LICENSE,
        "decision": "recommended",
    }


def _build_project(
    sources: dict[str, SourceDocument], options: AuditOptions, directory: Path
) -> Project:
    format_name = sources[DATASET_NAME].get("format", "prompts")
    # Ranking rollouts would run their verifiers, so only their prompts are audited.
    kind = "rl" if format_name == "rollouts" else find_format(format_name, Path.cwd()).kinds[0]
    mix = {DATASET_NAME: {"sources": [DATASET_NAME], "per_prompt": options.per_prompt}}
    document = {
        "sources": sources,
        "allowed_licenses": [_PLACEHOLDER_LICENSE],
        "decontamination": {"semantic": options.semantic and len(sources) > 1},
        "releases": {DATASET_NAME: {"kind": kind, "size": "all", "mix": mix}},
    }
    try:
        config = ProjectConfig.model_validate(document)
    except ValidationError as error:
        first_error = error.errors()[0]
        message = first_error["msg"].removeprefix("Value error, ")
        raise InputError(f"{first_error['input']!r:.60}: {message}") from None
    return Project(config, directory, directory / "out", directory)
