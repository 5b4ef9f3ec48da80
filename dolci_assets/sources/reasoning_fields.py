"""Finding a reasoning trace in a column or message field that has no standard name."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from dolci_assets.sources.records import AmbiguousColumnError
from dolci_assets.sources.signals import vocabulary
from dolci_assets.sources.signals.vocabulary import parse_words, split_words
from dolci_assets.sources.value_parsers import decode_cell

_REASONING = parse_words("reasoning thinking think thought cot scratchpad monologue rationale")
_SUFFIXES = vocabulary.SIDES | parse_words(
    "content text trace trajectory process step chain detail block summary output path a b"
)
_RATING = vocabulary.QUALITY | vocabulary.FEEDBACK | parse_words("grade winner preference")
# With these words, the trace is a rater's or the reference answer's, or the value is a flag.
_OTHER_SUBJECTS = _RATING | parse_words(
    "judge grader critic critique eval evaluation verifier verification review reviewer annotator "
    "annotation label difficulty safety moderation classification filter gt gold golden truth "
    "reference expected original is has use enable require need prompt system"
)
_TEXT_KEYS = ("text", "thinking", "reasoning", "summary", "content")


@lru_cache(maxsize=4096)
def is_reasoning_path(path: str) -> bool:
    words = split_words(path.rpartition(".")[2])
    last_word = next((word for word in reversed(words) if word not in _SUFFIXES), None)
    return last_word in _REASONING and _OTHER_SUBJECTS.isdisjoint(split_words(path))


@lru_cache(maxsize=4096)
def is_trace_evidence(path: str) -> bool:
    """Return whether `select_trace` needs the value at `path`."""
    return is_reasoning_path(path) or not _RATING.isdisjoint(split_words(path))


def is_model_trace_path(path: str) -> bool:
    """Beside several answers, a `rationale` is usually the rater's or the reference answer's."""
    return is_reasoning_path(path) and "rationale" not in split_words(path)


def select_trace(values_by_path: Mapping[str, Any], column: str = "reasoning") -> str | None:
    """Return the only trace among the values. Raises AmbiguousColumnError if several differ."""
    is_rated = not all(map(is_reasoning_path, values_by_path))
    paths_by_trace = {
        trace: path
        for path, value in values_by_path.items()
        if is_reasoning_path(path)
        and (is_model_trace_path(path) or not is_rated)  # a rationale may explain the rating
        and not any(path.startswith(f"{parent}.") for parent in values_by_path)
        and (trace := extract_trace(value))
    }
    if len(paths_by_trace) > 1:
        first_path, second_path, *_ = paths_by_trace.values()
        raise AmbiguousColumnError(
            f"'{first_path}' and '{second_path}' may each hold the answer's reasoning; select one "
            f"with `columns: {{{column}: NAME}}`, or set the others to null"
        )
    return next(iter(paths_by_trace), None)


def extract_trace(value: Any) -> str:
    """Accepts text, a list of steps, or typed parts such as OpenRouter's `reasoning_details`."""
    value = decode_cell(value)
    if isinstance(value, dict):
        return extract_trace(next(filter(None, map(value.get, _TEXT_KEYS)), None))
    if isinstance(value, list):
        return "\n".join(filter(None, map(extract_trace, value)))
    is_text = isinstance(value, str) and (" " in value.strip() or not value.isascii())
    return value.strip() if is_text else ""
