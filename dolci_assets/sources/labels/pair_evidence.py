"""Checking `chosen` and `rejected` against a record's other verdicts, ranks and scores."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from dolci_assets.sources.labels.verdicts import find_keyword_outcome, normalize_label
from dolci_assets.sources.records import AmbiguousColumnError, Unusable
from dolci_assets.sources.signals import vocabulary
from dolci_assets.sources.signals.vocabulary import parse_words, split_words
from dolci_assets.sources.value_parsers import decode_cell, parse_fraction, parse_label

_RANK = parse_words("rank ranking")
_HIGHER_IS_BETTER = (
    vocabulary.QUALITY | vocabulary.APPROVAL | parse_words("vote grade label win winner won better")
)
_LOWER_IS_BETTER = _RANK | vocabulary.DISAPPROVAL | parse_words("toxicity harm")
_VERDICT = _RANK | parse_words(
    "winner winning win preferred preference prefer better best choice pick picked selected "
    "selection vote verdict label judgment judgement decision outcome"
)
_REVERSAL = parse_words("flip flipped swap swapped reversed inverted")
_ORDER = parse_words("order position")
_OVERALL_SCORE = parse_words("score reward rating")
_DIFFERENCE = parse_words("diff difference delta gap")
_VERDICT_QUALIFIERS = (
    vocabulary.FILLER | vocabulary.RATER | parse_words("side option id idx index majority tag pair")
)
_SIDE_SUFFIXES = parse_words("a b 0 1 2")
_MAX_LABEL_LENGTH = 40


class _Measure(NamedTuple):
    side: str
    words: frozenset[str]
    """The words that the paths of both sides share."""


@lru_cache(maxsize=4096)
def is_pair_evidence(path: str) -> bool:
    predicates = (_find_measure, _is_verdict_path, _is_original_side, _is_score_difference)
    return any(predicate(path) for predicate in (*predicates, is_reversal_path, find_scored_side))


@lru_cache(maxsize=4096)
def is_reversal_path(path: str) -> bool:
    core_words = frozenset(split_words(path.rpartition(".")[2])) - _VERDICT_QUALIFIERS
    return bool(core_words & _REVERSAL) and core_words <= _REVERSAL | _VERDICT | _ORDER


@lru_cache(maxsize=4096)
def find_scored_side(path: str) -> str | None:
    """Return "a" or "b" for a path such as `score_a`. `model_a_rating` describes a model."""
    words = (
        frozenset(split_words(path)) - vocabulary.ANSWER - vocabulary.RATER.difference({"model"})
    )
    sides = words - _OVERALL_SCORE
    return min(sides) if words & _OVERALL_SCORE and sides in ({"a"}, {"b"}) else None


def validate_side_scores(values_by_path: Mapping[str, Any], outcome: str) -> None:
    """Raise `Unusable` if the winner of a vote has the lower score."""
    scores = {
        side: (path, score)
        for path, value in values_by_path.items()
        if (side := find_scored_side(path)) and (score := _parse_measure(value)) is not None
    }
    if len(scores) == 2 and outcome in ("first", "second"):
        winner, loser = (scores[side] for side in ("ab" if outcome == "first" else "ba"))
        if winner[1] < loser[1]:
            detail = f"'{winner[0]}' is {winner[1]:g} and '{loser[0]}' is {loser[1]:g}"
            raise _build_contradiction(detail, winner[0])


def validate_side_order(values_by_path: Mapping[str, Any]) -> None:
    """Raise if a flag such as `swapped` is set: the verdict may refer to either order."""
    for path, value in values_by_path.items():
        if is_reversal_path(path) and normalize_label(value) in ("true", 1):
            raise AmbiguousColumnError(
                f"'{path}' is true, so the verdict may refer to the responses in reverse order. "
                "If it does, read these rows as a separate source with `where` and `labels`. "
                f"Otherwise ignore it with `columns: {{{path.rpartition('.')[2]}: null}}`"
            )


@lru_cache(maxsize=256)
def list_measure_keys(side: str, keys: tuple[Any, ...]) -> list[tuple[str, Any]]:
    """Return the path and key of each score or rank in a message of `side`."""
    return [(f"{side}.{key}", key) for key in keys if _find_measure(f"{side}.{key}")]


def validate_pair_evidence(
    fields: Mapping[str, Any], values_by_path: Mapping[str, Any], margin: float | None
) -> None:
    """Raise `Unusable` if the values contradict `chosen`. `margin` is the pair's own."""
    # Beside `model_a` or `response_1`, a verdict such as "b" refers to those columns.
    original_sides = {
        path: value for path, value in values_by_path.items() if _is_original_side(path)
    }
    measures: dict[frozenset[str], dict[str, tuple[str, float]]] = defaultdict(dict)
    for path, value in values_by_path.items():
        if (measure := _find_measure(path)) and (number := _parse_measure(value)) is not None:
            measures[measure.words][measure.side] = (path, number)
        if _is_score_difference(path) and (_parse_measure(value) or 0) < 0:
            raise AmbiguousColumnError(
                f"'{path}' is negative, which may contradict 'chosen'. If it is chosen minus "
                f"rejected, set `columns: {{margin: {path}}}`; otherwise ignore it with "
                f"`columns: {{{path.rpartition('.')[2]}: null}}`"
            )
        if _is_verdict_path(path):
            _validate_verdict(fields, path, value, original_sides)
    contradictions, is_supported = [], margin is not None and margin > 0
    for words, sides in measures.items():
        if len(sides) < 2:
            continue
        (chosen_path, chosen), (rejected_path, rejected) = sides["chosen"], sides["rejected"]
        advantage = rejected - chosen if words & _LOWER_IS_BETTER else chosen - rejected
        detail = f"'{chosen_path}' is {chosen:g} and '{rejected_path}' is {rejected:g}"
        if words & _RANK and advantage <= 0:
            raise _build_contradiction(detail, chosen_path, is_tie=advantage == 0)
        is_supported = is_supported or advantage > 0
        if advantage < 0:
            contradictions.append(_build_contradiction(detail, chosen_path))
    # A better answer may lose on one aspect.
    if contradictions and not is_supported:
        raise contradictions[0]


@lru_cache(maxsize=4096)
def _find_measure(path: str) -> _Measure | None:
    words = frozenset(split_words(path))
    sides, shared_words = words & vocabulary.SIDES, words - vocabulary.SIDES
    name_words = frozenset(split_words(path.rpartition(".")[2])) - sides or shared_words
    is_measure = name_words & (_HIGHER_IS_BETTER | _LOWER_IS_BETTER)
    if len(sides) != 1 or not is_measure or name_words & {"token", "length", "id", "original"}:
        return None
    return _Measure(min(sides), shared_words)


@lru_cache(maxsize=4096)
def _is_verdict_path(path: str) -> bool:
    words = frozenset(split_words(path.rpartition(".")[2]))
    core_words = words - _VERDICT_QUALIFIERS - {"chosen"}
    if _find_measure(path):  # `chosen_is_better` is also a verdict
        core_words -= {"prob", "probability"}
        return "chosen" in words and core_words in ({"better"}, {"win"}, {"preferred"})
    return bool(core_words) and core_words <= _VERDICT | _REVERSAL | {"tie"}


@lru_cache(maxsize=4096)
def _is_score_difference(path: str) -> bool:
    words = frozenset(split_words(path.rpartition(".")[2]))
    return len(words) == 2 and bool(words & _OVERALL_SCORE and words & _DIFFERENCE)


@lru_cache(maxsize=4096)
def _is_original_side(path: str) -> bool:
    *stem, suffix = split_words(path.rpartition(".")[2]) or ("",)
    stems = vocabulary.ANSWER | {"model", "conversation"}
    return len(stem) == 1 and stem[0] in stems and suffix in _SIDE_SUFFIXES


def _parse_measure(value: Any) -> float | None:
    if value is None or isinstance(value, (list, dict)):
        return None
    label = normalize_label(value)
    if isinstance(label, float):
        return label
    if fraction := parse_fraction(label):
        return fraction[0] / (fraction[1] or 1)
    return {"true": 1.0, "false": 0.0}.get(label)


def _validate_verdict(
    fields: Mapping[str, Any], path: str, value: Any, original_sides: Mapping[str, Any]
) -> None:
    name = path.rpartition(".")[2]
    name_words = frozenset(split_words(name))
    value = decode_cell(value)
    if isinstance(value, list) and value and isinstance(value[0], str) and name_words & _RANK:
        value = value[0]
    if isinstance(value, (list, dict)):
        return
    label, text = normalize_label(value), parse_label(value) or ""
    detail = f"'{path}' is {text[:_MAX_LABEL_LENGTH]!r}"
    outcome = find_keyword_outcome(label)
    if name_words & (_REVERSAL | {"tie"}):
        is_ambiguous = label in ("true", 1)
        if is_ambiguous and "tie" in name_words:
            raise _build_contradiction(detail, path, is_tie=True)
    elif outcome in ("tie", "both_bad"):
        raise _build_contradiction(detail, path, is_tie=True)
    elif any(
        _is_rejected_reference(fields, reference)
        for reference in [text, *_list_side_values(original_sides, outcome)]
    ):
        raise _build_contradiction(detail, path)
    else:
        is_second = outcome == "second" or label in ("false", 0, -1, 2)
        is_probability = isinstance(label, float) and label < 0.5
        is_rank = isinstance(label, float) and name_words & _RANK
        is_ambiguous = (is_second or is_probability) and not (original_sides or is_rank)
    if is_ambiguous:
        raise AmbiguousColumnError(
            f"{detail}, which may contradict 'chosen'. If it names the better side, use `format: "
            "votes` with `columns: {response_a: chosen, response_b: rejected, winner: "
            f"{path}}}`; otherwise ignore it with `columns: {{{name}: null}}`"
        )


def _list_side_values(original_sides: Mapping[str, Any], outcome: str | None) -> list[str]:
    """Return the text and the model of the lettered side that `outcome` names."""
    letter = {"first": "a", "second": "b"}.get(outcome or "")
    values = (value for path, value in original_sides.items() if split_words(path)[-1] == letter)
    return list(filter(None, map(parse_label, values)))


def _is_rejected_reference(fields: Mapping[str, Any], text: str) -> bool:
    """Return whether `text` is the name, the model or the text of the rejected side."""
    if len(text) <= _MAX_LABEL_LENGTH:
        words = set(split_words(text)) - vocabulary.FILLER - _VERDICT
        if words in ({"rejected"}, {"reject"}):
            return True
    return bool(text) and any(
        text == parse_label(fields.get(f"rejected{suffix}")) != fields.get(f"chosen{suffix}")
        for suffix in ("", "_model")
    )


def _build_contradiction(detail: str, path: str, *, is_tie: bool = False) -> Unusable:
    return Unusable(
        "tie" if is_tie else "flipped_label",
        f"{detail}, so 'chosen' is not the better answer; if it means something else, set "
        f"`columns: {{{path.rpartition('.')[2]}: null}}`",
    )
