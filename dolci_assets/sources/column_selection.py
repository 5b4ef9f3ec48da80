"""Selecting the columns of a Parquet or Arrow file that must be decoded."""

import re

import pyarrow as pa

from dolci_assets.sources.columns import ColumnResolver, normalize_column_name
from dolci_assets.sources.labels.pair_evidence import is_pair_evidence
from dolci_assets.sources.protected_columns import ProtectedColumns
from dolci_assets.sources.reasoning_fields import is_trace_evidence
from dolci_assets.sources.signals.rules import FILE_REFERENCE, POSSIBLE_MEDIA, find_rules
from dolci_assets.sources.signals.vocabulary import SIDES, parse_words, split_words

_NESTED_FIELD_NAME = re.compile(r"([^\s<>,:]+): ")
# A text column with one of these words may hold a file name, or JSON with fields of its own.
_SCANNED_TEXT_WORDS = (
    FILE_REFERENCE
    | POSSIBLE_MEDIA
    | SIDES
    | parse_words("meta metadata info detail extra json attribute raw additional")
)


def select_decoded_columns(columns: ColumnResolver, schema: pa.Schema) -> list[str]:
    """Return the columns that are read, and those in which the scanner may find a signal."""
    read_names = columns.list_decoded_columns(schema.names)
    if isinstance(columns, ProtectedColumns):
        return read_names
    return [
        field.name
        for field in schema
        if field.name in read_names
        or (normalize_column_name(field.name) not in columns.ignored_names and _is_scanned(field))
    ]


def _is_scanned(field: pa.Field) -> bool:
    type_name = str(field.type)
    names = [field.name, *_NESTED_FIELD_NAME.findall(type_name)]
    paths = [field.name, *(f"{field.name}.{name}" for name in names[1:])]
    if any(map(find_rules, names)) or "map<" in type_name or "json" in type_name:
        return True
    if "sampling_rate" in names[1:]:
        return True
    if any(is_pair_evidence(path) or is_trace_evidence(path) for path in paths):
        return True
    words = {word for name in names for word in split_words(name)}
    is_textual = "string" in type_name or "binary" in type_name
    return is_textual and bool(words & _SCANNED_TEXT_WORDS)
