"""Tracking the columns that a format does not read, and scanning them for signals."""

from typing import Any, NamedTuple

from dolci_assets.sources.columns import ColumnPlan, ColumnResolver, apply_plan, get_nested
from dolci_assets.sources.formats.base import Fields, Format
from dolci_assets.sources.signals.scanner import ScanPlan, SignalScanner

MAX_LISTED_NAMES = 200
_MAX_LAYOUTS = 1024


class _Layout(NamedTuple):
    column_plan: ColumnPlan
    scan_plan: ScanPlan
    pending_fallbacks: list[tuple[str, str, tuple[str, ...]]]
    """The fallbacks of `column_plan` from which no value has been read yet."""


class ColumnTracker:
    def __init__(self, columns: ColumnResolver, format_class: type[Format]) -> None:
        self._columns = columns
        self._scanner = SignalScanner(
            columns.ignored_names, columns.nested_paths, format_class.is_extra_path
        )
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        self.canonical_names: set[str] = set()
        self.present_names: set[str] = set()
        self.read_names: set[str] = set()

    def resolve_record(self, record: dict[str, Any]) -> tuple[Fields, ScanPlan]:
        """Return the canonical fields, and the plan for `scan_record`."""
        keys = tuple(record)
        column_plan, scan_plan, pending_fallbacks = self._layouts.get(keys) or self._build_layout(
            keys
        )
        fields = apply_plan(column_plan, record)
        for fallback in tuple(pending_fallbacks):
            name, key, path = fallback
            if name in fields:
                self.canonical_names.add(name)
                value = fields[name]
                if key in self.read_names or (
                    value is not None and value == get_nested(record[key], path)
                ):
                    self.read_names.add(key)
                    pending_fallbacks.remove(fallback)
        return fields, scan_plan

    def scan_record(
        self, plan: ScanPlan, record: dict[str, Any], adapter: Format, fields: Fields
    ) -> None:
        """Raise `Unusable` if an unread column excludes the record. `fields` may gain values."""
        extras: dict[str, Any] = {}
        self._scanner.scan_fields(plan, record, adapter.select_column_signals(fields), extras)
        if extras:
            self.read_names.update(adapter.apply_extras(fields, extras))

    def _build_layout(self, keys: tuple[str, ...]) -> _Layout:
        primary, fallback = column_plan = self._columns.get_plan(keys)
        self.present_names.update(keys)
        self.canonical_names.update(name for name, _ in primary)
        read_keys = {key for _, key in primary}
        self.read_names.update(read_keys)
        read_keys.update(key for _, key, path in fallback if not path)
        read_keys.discard("completions")  # its objects have fields that no format reads
        scan_plan = self._scanner.build_plan(key for key in keys if key not in read_keys)
        layout = _Layout(column_plan, scan_plan, list(fallback))
        if len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[keys] = layout
        return layout
