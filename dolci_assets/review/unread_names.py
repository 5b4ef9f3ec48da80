"""The columns and message fields that were not read, as `audit`, `plan` and `build` list them."""

from collections.abc import Iterable, Iterator

from dolci_assets.pipeline.build import Build

type UnreadNames = dict[str, list[str]]
_LABELS = {"columns": "Columns", "message_fields": "Message fields"}


def get_unread_names(build: Build, source_id: str) -> UnreadNames:
    metadata = build.runner.get_output(build.pipeline.shared.reads[source_id]).metadata
    return {"columns": metadata.unread_columns, "message_fields": metadata.unread_message_fields}


def collect_unread_names(build: Build, releases: Iterable[str]) -> dict[str, UnreadNames]:
    """Return the unread names of each source of `releases` that has any."""
    config = build.pipeline.project.config
    components = (
        component for name in releases for component in config.releases[name].mix.values()
    )
    source_ids = sorted({source_id for component in components for source_id in component.sources})
    unread = {source_id: get_unread_names(build, source_id) for source_id in source_ids}
    return {source_id: names for source_id, names in unread.items() if any(names.values())}


def format_unread_names(names: UnreadNames, source_id: str | None = None) -> Iterator[str]:
    location = f" in '{source_id}'" if source_id else ""
    for key, label in _LABELS.items():
        if names[key]:
            yield f"{label} not read{location}: {', '.join(names[key])}"


def format_unread_sources(unread: dict[str, UnreadNames]) -> Iterator[str]:
    for source_id, names in unread.items():
        yield from format_unread_names(names, source_id)
