"""Merging catalogue entries into the sources that name them."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from dolci_assets.config.catalogue import (
    DESCRIPTIVE_KEYS,
    Entry,
    find_entry,
    load_catalogue_entries,
)
from dolci_assets.config.licenses import combine_licenses
from dolci_assets.config.project import Project
from dolci_assets.config.settings import CATALOGUE_PREFIX
from dolci_assets.config.source import SourceConfig
from dolci_assets.errors import InputError, format_suggestion
from dolci_assets.sources.columns import ColumnResolver, Names, normalize_column_name
from dolci_assets.sources.files import read_records
from dolci_assets.sources.pinning import PinResolver
from dolci_assets.sources.records import BadRecord, parse_record
from dolci_assets.sources.value_parsers import parse_label, parse_structure

_COLUMN_NAMES: Names = {
    "source_id": ("source_id", "id", "name"),
    "hub": ("hub", "repo_id", "dataset_id", "hf_id"),
    "license": ("license", "licence"),
    **{key: (key,) for key in ("revision", "decision", "format", "overlap_family", "config")},
    "split": ("split",),
    "required_actions": ("required_actions",),
}
# A project may narrow how a source is used, and never widen it.
_STRICTER_DECISIONS: dict[str | None, set[str]] = {
    "recommended": {"conditional", "prompt_seed_only"},
    "conditional": {"prompt_seed_only"},
}
_LAYOUT_REVIEW_ACTION = "review_layout_and_terms"
_LOCATION_KEYS = ("hub", "revision", "config", "split", "files")
_READER_KEYS = (
    "format",
    "columns",
    "config",
    "split",
    "files",
    "prefer_parquet",
    "translated",
    "labels",
)


def resolve_catalogue_entries(project: Project, *, use_latest: bool = False) -> Project:
    """Return `project` with each `catalogue:` entry merged in. A source's own keys override it."""
    settings = project.config
    external_catalogues = {
        name: _read_catalogue(project, name, use_latest) for name in settings.catalogues
    }
    sources = {
        name: _resolve_source(name, source, external_catalogues)
        for name, source in settings.sources.items()
    }
    # An external catalogue's exclusions apply under any source name, like the project's.
    for catalogue, catalogue_entries in external_catalogues.items():
        for source_id, entry in catalogue_entries.items():
            if entry["decision"] in ("exclude", "protected_eval"):
                location = {key: entry.get(key) for key in ("hub", "config", "split")}
                excluded_source = SourceConfig.model_validate(
                    location | {"format": "prompts", "decision": "exclude"}
                )
                sources.setdefault(f"{catalogue}:{source_id}", excluded_source)
    return replace(project, config=settings.model_copy(update={"sources": sources}))


def _resolve_source(
    name: str, source: SourceConfig, external_catalogues: dict[str, dict[str, Entry]]
) -> SourceConfig:
    if source.catalogue:
        return _merge_entry(name, source, _get_entry(name, source.catalogue, external_catalogues))
    # An entry's required actions also apply to a source that names its repository with `hub`.
    # Such a source declares its own format and licence, so that review is not required.
    _, entry = (source.hub and find_entry(source.hub)) or ("", {})
    actions = [
        action for action in entry.get("required_actions", []) if action != _LAYOUT_REVIEW_ACTION
    ]
    overrides = {
        "translated": source.translated or entry.get("translated", False),
        "required_actions": list(dict.fromkeys(actions + source.required_actions)),
    }
    return source.model_copy(update=overrides)


def _get_entry(
    name: str, entry_name: str, external_catalogues: dict[str, dict[str, Entry]]
) -> Entry:
    catalogue, _, source_id = entry_name.partition(":")
    if source_id in external_catalogues.get(catalogue, {}):
        entry = external_catalogues[catalogue][source_id]
        # The bundled entry supplies the reader settings that an external entry omits.
        _, bundled_entry = find_entry(entry.get("hub", "")) or ("", {})
        return {key: bundled_entry[key] for key in _READER_KEYS if key in bundled_entry} | entry
    if match := find_entry(entry_name):
        return match[1]
    known_names = [
        *load_catalogue_entries(),
        *(f"{prefix}:{key}" for prefix, keys in external_catalogues.items() for key in keys),
    ]
    raise InputError(
        f"Source '{name}': no catalogue has '{entry_name}'. "
        + format_suggestion(entry_name, known_names)
    )


def _merge_entry(name: str, source: SourceConfig, entry: Entry) -> SourceConfig:
    source_settings = source.model_dump(exclude_unset=True)
    omitted_keys = {*DESCRIPTIVE_KEYS, *(_LOCATION_KEYS if source.path else ())}
    if source.config or source.split:
        omitted_keys.add("files")  # `files` would override the source's `config` and `split`
    try:
        entry_source = SourceConfig.model_validate(
            {"catalogue": source.catalogue, "path": source.path}
            | {k: v for k, v in entry.items() if k not in omitted_keys}
        )
        merged = entry_source.model_dump(exclude_unset=True) | source_settings
        merged["columns"] = entry_source.columns | source.columns
        merged["required_actions"] = list(
            dict.fromkeys(entry_source.required_actions + source.required_actions)
        )
        if entry_source.license:
            merged["license"] = combine_licenses(entry_source.license, source.license)
        merged["translated"] = entry_source.translated or source.translated
        merged_source = SourceConfig.model_validate(merged)
        merged_source.validate_required_keys()
    except ValidationError as error:
        details = "; ".join(f"{detail['loc']}: {detail['msg']}" for detail in error.errors())
        raise InputError(f"Source '{name}': its catalogue entry is not valid: {details}") from None
    except ValueError as error:
        raise InputError(f"Source '{name}': {error} Its catalogue entry does not say.") from None
    allowed = {
        entry_source.decision,
        "exclude",
        "protected_eval",
        *_STRICTER_DECISIONS.get(entry_source.decision, ()),
    }
    if "decision" in entry and merged_source.decision not in allowed:
        raise InputError(
            f"Source '{name}': the catalogue's decision is {entry_source.decision}, "
            f"and a project cannot widen it to {merged_source.decision}."
        )
    return merged_source


def _read_catalogue(project: Project, name: str, use_latest: bool) -> dict[str, Entry]:
    mapping = project.config.catalogues[name].columns
    for column in mapping.keys() - _COLUMN_NAMES.keys():
        raise InputError(
            f"A catalogue has no column '{column}'. {format_suggestion(column, _COLUMN_NAMES)}"
        )
    columns, entries_by_id = ColumnResolver(_COLUMN_NAMES, mapping), {}
    with PinResolver(project, use_latest=use_latest).open_files(CATALOGUE_PREFIX + name) as paths:
        for file, path in paths.items():
            for number, record in enumerate(read_records(path, columns, None), 1):
                try:
                    source_id, entry = _parse_entry(columns.pick(parse_record(record.content)))
                except BadRecord as error:
                    raise InputError(
                        f"Catalogue '{name}', {file}, row {number}: {error.detail}."
                    ) from None
                entries_by_id[source_id] = entry
    return entries_by_id


def _parse_entry(fields: dict[str, Any]) -> tuple[str, Entry]:
    actions = fields.pop("required_actions", None) or []
    entry: Entry = {
        key: value for key, raw_value in fields.items() if (value := parse_label(raw_value))
    }
    if "source_id" not in entry or "decision" not in entry:
        raise BadRecord(
            "missing_column", "it needs a source_id and a decision; map them with `columns`"
        )
    if isinstance(actions, str):
        actions = (
            parse_structure(actions, "required_actions")
            if actions[0] == "["
            else actions.split(";")
        )
    source_id, entry["decision"] = entry.pop("source_id"), normalize_column_name(entry["decision"])
    return source_id, {"hub": source_id} | entry | {"required_actions": actions}
