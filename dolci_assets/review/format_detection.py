"""Detecting a file's format, by trying each format's own reader on its first records."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dolci_assets.config.source import SourceConfig
from dolci_assets.errors import InputError
from dolci_assets.sources.candidate import Candidate
from dolci_assets.sources.columns import ColumnResolver, normalize_column_name
from dolci_assets.sources.files import read_records
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.formats.base import Fields, Format
from dolci_assets.sources.labels.decoder import LabelDecoder, LabelStatistics
from dolci_assets.sources.labels.verdicts import UnknownLabelError, normalize_label
from dolci_assets.sources.records import BadRecord, Unusable, parse_record
from dolci_assets.sources.signals import vocabulary
from dolci_assets.sources.signals.vocabulary import parse_words, split_words

# Those that demand the most come first. `rollouts` look like `chat`, and must be named.
_DETECTION_ORDER = ("preference", "votes", "tree", "ratings", "chat", "prompts")
_SIDE_WORDS = parse_words(
    "a b 0 1 2 left right first second w l j k good better best win winner winning preferred "
    "positive accepted chosen"
)
_WORSE_WORDS = parse_words(
    "rejected reject dispreferred unpreferred bad worse worst loser losing lose negative"
)
_ANSWER_WORDS = vocabulary.ANSWER | parse_words("summary conversation candidate")
_SAMPLE_SIZE = 200
# Low, so that a damaged file of pairs is reported as such, and does not pass for prompts.
_MIN_READABLE_FRACTION = 0.25
_RECORD_ERRORS = (BadRecord, UnicodeError, RecursionError)


def detect_format(source: SourceConfig, paths: Mapping[str, Path]) -> str | None:
    """None if no format reads the files. An evaluation's own answers are of no interest."""
    format_name = _find_matching_format(source, paths)
    if format_name in ("chat", "prompts") and not source.protected:
        decided_names = {
            normalize_column_name(str(name)) for item in source.columns.items() for name in item
        }
        names = [
            n
            for n in list_column_names(source, paths)
            if normalize_column_name(n) not in decided_names
        ]
        _validate_no_pair_columns(names, next(iter(paths.values())))
    return "prompts" if source.protected and format_name == "chat" else format_name


def _validate_no_pair_columns(column_names: list[str], path: Path) -> None:
    """Read as `chat` or `prompts`, a file of pairs would pass with its answers unchecked."""
    side_names, worse_names = [], []
    for name in column_names:
        words = set(split_words(name)) - {"model", "text"}
        qualifiers = words - _ANSWER_WORDS
        if len(qualifiers) != 1:
            continue
        if qualifiers <= _WORSE_WORDS and (words & _ANSWER_WORDS or qualifiers != {"bad"}):
            worse_names.append(name)
        elif qualifiers <= _SIDE_WORDS and words & _ANSWER_WORDS:
            side_names.append(name)
    if worse_names or len(side_names) > 1:
        listed_names = ", ".join(side_names + worse_names)
        raise InputError(
            f"{path} seems to hold pairs ({listed_names}) in an unknown layout. Map "
            "them with `--column chosen=NAME --column rejected=NAME`, or with `--column "
            "response_a=NAME --column response_b=NAME --column winner=NAME`. To check only the "
            "prompts, pass `--format prompts`."
        )


def _find_matching_format(source: SourceConfig, paths: Mapping[str, Path]) -> str | None:
    errors = []
    mapped_names = {name for name, value in source.columns.items() if value is not None}
    for name in _DETECTION_ORDER:
        format_class = FORMATS[name]
        if mapped_names <= format_class.names.keys():
            try:
                records = _read_first_records(
                    source, paths, ColumnResolver(format_class.names, source.columns)
                )
            except InputError as error:  # a table's header is found by the expected columns
                errors.append(error)
                continue
            if _count_readable_records(
                format_class(records), records
            ) > _MIN_READABLE_FRACTION * len(records):
                return name
    if len(errors) == len(_DETECTION_ORDER):
        raise errors[0]
    return None


def list_column_names(source: SourceConfig, paths: Mapping[str, Path]) -> list[str]:
    columns = ColumnResolver(FORMATS["prompts"].names, source.columns)
    with suppress(*_RECORD_ERRORS):
        for record in read_records(next(iter(paths.values())), columns, source.encoding):
            return list(parse_record(record.content))
    return []


def _read_first_records(
    source: SourceConfig, paths: Mapping[str, Path], columns: ColumnResolver
) -> list[Fields]:
    records = (r for path in paths.values() for r in read_records(path, columns, source.encoding))
    picked = []
    for record in islice(records, _SAMPLE_SIZE):
        with suppress(*_RECORD_ERRORS):
            picked.append(columns.pick(parse_record(record.content)))
    return picked


def _has_answer(candidate: Candidate) -> bool:
    return any(text or calls for _, text, calls, _ in candidate.chosen or ())


def _has_scores_as_sides(fields: Fields) -> bool:
    """Beside a response, columns such as `pos` and `neg` may be sentiment scores or flags."""
    labels = [normalize_label(fields.get(side)) for side in ("chosen", "rejected")]
    are_scores = all(isinstance(label, float) or label in ("true", "false") for label in labels)
    return "response" in fields and are_scores


def _count_readable_records(adapter: Format, records: list[Fields]) -> int:
    readable_count, group_keys = 0, []
    label_decoder = LabelDecoder.from_format(type(adapter))
    for fields in records:
        if _has_scores_as_sides(fields):
            continue
        try:
            label_decoder.decode_fields(fields, LabelStatistics())
            if (key := adapter.group(fields)) is not None:
                group_keys.append(key)
            else:
                candidates = adapter.candidates(fields)
                readable_count += adapter.kinds == ("rl",) or any(map(_has_answer, candidates))
        except Unusable, UnknownLabelError:
            readable_count += 1
        except _RECORD_ERRORS:
            pass
    # Answers with a score are ratings only if some prompt has several.
    return readable_count + (len(group_keys) if len(set(group_keys)) < len(group_keys) else 0)
