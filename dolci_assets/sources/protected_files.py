"""Decides by content whether a file with a metadata-like name holds items of a protected set."""

from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dolci_assets.config.source import SourceConfig
from dolci_assets.errors import InputError
from dolci_assets.sources.files import READERS, get_file_type, read_records, starts_with_json
from dolci_assets.sources.protected_columns import PROBLEM_ROLE, ProtectedColumns, extract_texts
from dolci_assets.sources.records import BadRecord, parse_record

_SAMPLE_RECORD_COUNT = 100
_MIN_ITEM_WORDS = 4
_MIN_UNSPACED_ITEM_BYTES = 24
_MAX_YAML_BYTES = 1 << 20
_YAML_TYPES = (".yaml", ".yml")
# Binary files that macOS and Microsoft Office write under a data file's extension.
_SIDECAR_PREFIXES = ("._", "~$")
# A mapping with one of these keys describes a dataset, so its `description` is no problem text.
_DATASET_KEYS = frozenset({"citation", "features", "homepage", "license", "splits", "version"})


def contains_items(path: Path, name: str, source: SourceConfig) -> bool:
    """Whether the file `name`, stored at `path`, must be read as part of `source`.

    An unreadable data file counts, so that the build stops and does not skip it.
    """
    file_type = get_file_type(PurePosixPath(name))
    if file_type in _YAML_TYPES:
        return _has_yaml_items(path)
    is_data_type = file_type in READERS
    if not is_data_type and not (path.is_file() and starts_with_json(path)):
        return False
    try:
        records = _sample_records(path, source)
    except BadRecord, InputError:
        return is_data_type and not PurePosixPath(name).name.startswith(_SIDECAR_PREFIXES)
    # A single JSON object of another type, such as a notebook, must name a problem column.
    requires_problem_column = not is_data_type and len(records) == 1
    columns = ProtectedColumns({}, source.columns)
    return any(
        columns.pick(record).keys() & {"prompt", "messages"}
        or _has_item_text(record, requires_problem_column=requires_problem_column)
        for record in records
    )


def _sample_records(path: Path, source: SourceConfig) -> list[dict[str, Any]]:
    columns = ProtectedColumns({"prompt": ("prompt",)}, source.columns)
    records = read_records(path, columns, source.encoding, ".json")
    return [parse_record(record.content) for record in islice(records, _SAMPLE_RECORD_COUNT)]


def _has_yaml_items(path: Path) -> bool:
    """YAML has no reader, so a file that lists several problems is refused."""
    try:
        with path.open("rb") as file:
            events = list(YAML(typ="safe").parse(file.read(_MAX_YAML_BYTES)))
    except YAMLError, OSError:
        return False
    # Events, unlike the loaded document, do not expand aliases.
    scalars = (getattr(event, "value", "") for event in events)
    keys = [
        key
        for key, value in pairwise(scalars)
        if key and _has_item_text({key: value}, requires_problem_column=True)
    ]
    return len(keys) > len(set(keys))


def _has_item_text(record: dict[str, Any], *, requires_problem_column: bool) -> bool:
    for role, text, *_ in extract_texts(dict(_remove_dataset_metadata(record))):
        is_prose = len(text.split()) >= _MIN_ITEM_WORDS or (
            not text.isascii() and len(text.encode()) >= _MIN_UNSPACED_ITEM_BYTES
        )
        if role == PROBLEM_ROLE or (is_prose and not requires_problem_column):
            return True
    return False


def _remove_dataset_metadata(mapping: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    describes_dataset = not _DATASET_KEYS.isdisjoint(mapping)
    for key, value in mapping.items():
        if key not in _DATASET_KEYS and not (describes_dataset and key == "description"):
            yield key, dict(_remove_dataset_metadata(value)) if isinstance(value, dict) else value
        elif key == "splits":
            yield key, value
