"""Checking the unread fields of a record or message for signals, at every nesting level."""

import re
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from dolci_assets.sources.columns import normalize_column_name
from dolci_assets.sources.signals import vocabulary
from dolci_assets.sources.signals.context import MEDIA_ONLY, Signal
from dolci_assets.sources.signals.rules import (
    FILE_REFERENCE,
    POSSIBLE_MEDIA,
    Rule,
    find_rules,
    is_entity_name,
)
from dolci_assets.sources.signals.validation import build_signal_error, validate_rule
from dolci_assets.sources.signals.vocabulary import parse_words, split_words
from dolci_assets.sources.value_parsers import decode_cell

_MAX_DEPTH = 8
_MAX_CACHED_PLANS = 1024
_NUMBER_TYPES = frozenset({bool, int, float, Decimal})
_SCANNED_PREFIXES = ("{", "[", "http", "data:")
_METADATA_PREFIX = re.compile(r"(?:meta(?:_?data)?|extra|(?:extra_)?info)\.", re.IGNORECASE)
_TYPE_WORDS = parse_words("mime mimetype modality")
# These hold schemas, settings or user profiles, which say nothing about the row.
_SKIPPED_WORDS = parse_words(
    "propertie parameter param argument arg kwarg schema config setting usage logprob avatar icon "
    "logo thumbnail author profile account function tool"
)
_MEDIA_EXTENSION = (
    r"\.(?:png|jpe?g|gif|webp|bmp|tiff?|heic|dcm"
    r"|wav|mp3|flac|ogg|opus|m4a|aac|mp4|mov|avi|mkv|webm)"
)
_MEDIA_SUFFIX = re.compile(rf"{_MEDIA_EXTENSION}\Z", re.IGNORECASE)
_MEDIA_URL = re.compile(
    rf"data:(?:image|audio|video)/|https?://[^\s?]+{_MEDIA_EXTENSION}\?", re.IGNORECASE
)
_MEDIA_TYPE = re.compile(r"(?:input_)?(?:image|audio|video)(?:_url|/[\w.+-]+)?")
_MEDIA_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"fLaC", b"OggS", b"ID3")


class _Field(NamedTuple):
    path: str
    rules: tuple[Rule, ...]
    is_collected: bool
    is_answer: bool
    is_media_type: bool
    is_file_name: bool
    is_entity: bool


type ScanPlan = list[tuple[Any, _Field, bool]]
"""Each key, its classification, and whether `_apply_field` has anything to do."""


class SignalScanner:
    """Classifies the keys of each object once, so that an ordinary value costs a type check."""

    def __init__(
        self,
        ignored_names: Collection[str] = (),
        read_paths: Collection[str] = (),
        should_collect: Callable[[str], object] = lambda path: False,
    ) -> None:
        """`ignored_names` and `read_paths` are normalized. Values at those are not checked."""
        self._ignored_names, self._read_paths = ignored_names, read_paths
        self._should_collect = should_collect
        self._plans: dict[tuple[str, tuple[Any, ...]], ScanPlan] = {}

    def build_plan(self, keys: Iterable[Any], prefix: str = "") -> ScanPlan:
        plan = []
        for key in keys:
            name, path = str(key), f"{prefix}{key}"
            words = frozenset(split_words(name))
            normalized_path = normalize_column_name(path)
            if (
                normalized_path in self._read_paths
                or normalized_path in self._ignored_names
                or normalize_column_name(name) in self._ignored_names
                # LangChain keeps a message's other fields in `additional_kwargs`.
                or (words & _SKIPPED_WORDS and "additional" not in words)
            ):
                continue
            rules = find_rules(name)
            # In other objects, an answer belongs to an example or another model.
            may_be_answer = not prefix or (
                _METADATA_PREFIX.fullmatch(prefix) and name.lower() != "label"
            )
            field = _Field(
                path,
                tuple(rule for rule in rules if may_be_answer or rule.signal is not Signal.ANSWER),
                is_collected=bool(self._should_collect(path)),
                is_answer=bool(words) and words <= vocabulary.ANSWER,
                is_media_type=bool(words & _TYPE_WORDS or (prefix and "type" in words)),
                is_file_name=bool(words & (FILE_REFERENCE | POSSIBLE_MEDIA)),
                is_entity=is_entity_name(words),
            )
            plan.append(
                (key, field, bool(field.rules or field.is_collected or field.is_media_type))
            )
        return plan

    def scan_fields(
        self,
        plan: ScanPlan,
        mapping: dict[Any, Any],
        signals: frozenset[Signal],
        collected: dict[str, Any],
        depth: int = 0,
    ) -> None:
        """Raise `Unusable` for an excluding value. Put what is to be collected in `collected`."""
        for key, field, is_significant in plan:
            value = mapping[key]
            if value is None:
                continue
            if is_significant:
                _apply_field(field, value, signals, collected, is_nested=depth > 0)
            value_type = type(value)
            if value_type is str:
                if value.startswith(_SCANNED_PREFIXES):
                    self._scan_value(field, decode_cell(value), signals, collected, depth)
                elif "." in value[-5:-3]:
                    _validate_not_media(field, value, signals)
            elif value_type not in _NUMBER_TYPES:
                self._scan_value(field, value, signals, collected, depth)

    def _scan_value(
        self,
        field: _Field,
        value: Any,
        signals: frozenset[Signal],
        collected: dict[str, Any],
        depth: int,
    ) -> None:
        if depth > _MAX_DEPTH or not value:
            return
        if isinstance(value, dict):
            keys = tuple(value)
            plan = self._plans.get((field.path, keys)) or self._cache_plan(field.path, keys)
            if "sampling_rate" in value and "array" in value and Signal.MEDIA in signals:
                raise build_signal_error(Signal.MEDIA, field.path)  # decoded audio
            if field.is_entity or ("role" in value and value["role"] in ("user", "system")):
                signals &= MEDIA_ONLY
            elif Signal.LABEL in signals and _has_unread_answer(plan, value):
                signals -= {Signal.LABEL}  # the labels describe that answer
            self.scan_fields(plan, value, signals, collected, depth + 1)
        elif not isinstance(value, (list, tuple)):
            _validate_not_media(field, value, signals)
        elif isinstance(value[0], (dict, list)):
            for item in value:
                self._scan_value(field, item, signals, collected, depth + 1)
        else:  # The first element stands for a list of scalars, which may be a long vector.
            _validate_not_media(field, value[0], signals)

    def _cache_plan(self, path: str, keys: tuple[Any, ...]) -> ScanPlan:
        plan = self._plans.get((path, keys))  # an empty plan is cached too
        if plan is None:
            plan = self.build_plan(keys, f"{path}.")
            if len(self._plans) < _MAX_CACHED_PLANS:  # each row may have keys of its own
                self._plans[path, keys] = plan
        return plan


def _apply_field(
    field: _Field,
    value: Any,
    signals: frozenset[Signal],
    collected: dict[str, Any],
    *,
    is_nested: bool,
) -> None:
    # A nested numeric `label` is the class of a task.
    if not (is_nested and type(value) is int and field.path.endswith(".label")):
        for rule in field.rules:
            if rule.signal in signals:
                validate_rule(rule, field.path, value)
        if field.is_collected:
            collected.setdefault(field.path, value)
    is_media = field.is_media_type and isinstance(value, str) and _MEDIA_TYPE.fullmatch(value)
    if is_media and Signal.MEDIA in signals:
        raise build_signal_error(Signal.MEDIA, field.path)


def _has_unread_answer(plan: ScanPlan, mapping: dict[Any, Any]) -> bool:
    return any(field.is_answer and isinstance(mapping[key], str) for key, field, _ in plan)


def _validate_not_media(field: _Field, value: Any, signals: frozenset[Signal]) -> None:
    if isinstance(value, bytes):
        is_media = value.startswith(_MEDIA_SIGNATURES)
    elif not isinstance(value, str):
        return
    elif "." in value[-5:-3] and _MEDIA_SUFFIX.search(value[-5:]):
        # Under any other name, a value with spaces is a sentence that mentions a file.
        is_media = "\n" not in value and (field.is_file_name or " " not in value)
    else:
        is_media = bool(_MEDIA_URL.match(value))
    if is_media and Signal.MEDIA in signals:
        raise build_signal_error(Signal.MEDIA, field.path)
