"""Two responses and a verdict, as in Chatbot Arena."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, ClassVar

from dolci_assets.sources.candidate import Candidate, Message
from dolci_assets.sources.columns import Names
from dolci_assets.sources.formats import base
from dolci_assets.sources.labels.numbered_sides import map_numbered_sides
from dolci_assets.sources.labels.pair_evidence import (
    find_scored_side,
    is_reversal_path,
    validate_side_order,
    validate_side_scores,
)
from dolci_assets.sources.labels.verdicts import (
    ANSWER_NAMES,
    Outcome,
    Verdict,
    find_model_outcome,
    normalize_label,
    parse_verdict,
)
from dolci_assets.sources.messages import MAX_TURNS, build_turn_limit_error, message, parse_turns
from dolci_assets.sources.reasoning_fields import is_model_trace_path
from dolci_assets.sources.records import BadRecord, Unusable
from dolci_assets.sources.signals.vocabulary import split_words
from dolci_assets.sources.value_parsers import parse_flag, parse_structure

_RESPONSE_COLUMNS = ("response_a", "response_b")
_CONVERSATION_COLUMNS = ("conversation_a", "conversation_b")
_INDEXED_RESPONSE_COLUMNS = ("response_0", "response_1")
_INDEX_OUTCOMES: dict[object, Outcome] = {0: "first", 1: "second"}
_HISTORY_SIDE_KEYS = ("model_side_a", "model_side_b")
_FLAG_OUTCOMES: dict[str, Outcome] = {
    "winner_model_a": "first",
    "winner_model_b": "second",
    "winner_tie": "tie",
}
_COMPARIA_COLUMNS = ("chosen_model_name", "model_a_name", "model_b_name")
_WINNER_PATTERN = (
    rf"^((human|user|judge)_)?(winner|winning|preferred|better|best)(_({ANSWER_NAMES}|side))?"
    "(_(id|idx|index))?"
)


def _build_side_pattern(side: str) -> str:
    return rf"^({ANSWER_NAMES})_?({side})|(model_?)?({side})_({ANSWER_NAMES})"


class VotesFormat(base.Format):
    kinds = ("dpo", "sft", "rl")
    names: ClassVar[Names] = {
        **base.PROMPT_NAMES,
        "response_a": ("response_a", "answer_a", _build_side_pattern("a|left|first")),
        "response_b": ("response_b", "answer_b", _build_side_pattern("b|right|second")),
        **{f"response_{n}": (f"response_{n}", _build_side_pattern(str(n))) for n in range(3)},
        **{f"model_{n}": (f"model_{n}",) for n in range(3)},
        "response_a_reasoning": (
            "response_a_reasoning",
            "reasoning_content_a",
            "reasoning_a",
            "thinking_a",
        ),
        "response_b_reasoning": (
            "response_b_reasoning",
            "reasoning_content_b",
            "reasoning_b",
            "thinking_b",
        ),
        "winner": ("winner", "vote", "verdict", _WINNER_PATTERN),
        **{
            column: (column,)
            for column in (
                *_CONVERSATION_COLUMNS,
                "full_conversation",
                "evaluation_order",
                "model_a",
                "model_b",
                *_FLAG_OUTCOMES,
                *_COMPARIA_COLUMNS,
                "both_equal",
                "better_response_id",
            )
        },
    }

    @staticmethod
    def is_extra_path(path: str) -> bool:
        return is_model_trace_path(path) or is_reversal_path(path) or bool(find_scored_side(path))

    def apply_extras(self, fields: base.Fields, extras: Mapping[str, Any]) -> Iterable[str]:
        validate_side_order(extras)
        fields["side_scores"] = {path: extras[path] for path in filter(find_scored_side, extras)}
        read_paths = []
        for side in "ab":
            if traces := {path: extras[path] for path in extras if side in split_words(path)}:
                read_paths += base.apply_trace(fields, f"response_{side}_reasoning", traces)
        return read_paths

    def candidates(self, fields: base.Fields) -> list[Candidate]:
        first, second = _prepend_history(fields, _parse_conversations(fields))
        verdict = _parse_vote(fields)
        if verdict.outcome == "both_bad":
            raise Unusable("both_bad", "the voter found both responses bad")
        if side_scores := fields.get("side_scores"):
            validate_side_scores(side_scores, verdict.outcome)
        chosen, rejected = (second, first) if verdict.outcome == "second" else (first, second)
        candidate = base.build_pair(fields, chosen, rejected)
        candidate.margin = verdict.margin
        candidate.preference_origin = "votes"
        model_columns = _COMPARIA_COLUMNS[1:] if _is_comparia(fields) else ("model_a", "model_b")
        candidate.models = base.list_model_names(*map(fields.get, model_columns))
        return [candidate]

    def get_protected_turns(self, fields: base.Fields) -> list[Message]:
        conversations = _parse_conversations(fields)
        try:
            return _prepend_history(fields, conversations)[0]
        except BadRecord:  # The turns of this vote are protected even without their history.
            return conversations[0]


def _parse_conversations(fields: base.Fields) -> list[list[Message]]:
    if "conversation_a" in fields and "conversation_b" in fields:
        return [
            parse_turns(parse_structure(fields[column], column), "user", column)
            for column in _CONVERSATION_COLUMNS
        ]
    if _is_indexed(fields):
        return [
            base.parse_context_turns(fields) + base.parse_answer_turns(fields, column)
            for column in _INDEXED_RESPONSE_COLUMNS
        ]
    if "response_a" not in fields:
        fields = fields | map_numbered_sides(fields)
    base.validate_columns(fields, *_RESPONSE_COLUMNS)
    # Arena 55k stores a list with one text per turn, as JSON inside a string.
    if prompts := base.parse_text_list(fields.get("prompt")):
        sides = [base.parse_text_list(fields[column]) for column in _RESPONSE_COLUMNS]
        if sides != [None, None]:
            return [_interleave_turns(prompts, responses or []) for responses in sides]
    prompt = base.parse_context_turns(fields)
    return [prompt + base.parse_answer_turns(fields, column) for column in _RESPONSE_COLUMNS]


def _interleave_turns(prompts: list[str | None], responses: list[str | None]) -> list[Message]:
    if len(prompts) != len(responses):
        raise BadRecord("uneven_turns", f"{len(prompts)} prompts but {len(responses)} responses")
    if 2 * len(prompts) > MAX_TURNS:
        raise build_turn_limit_error()
    return list(
        chain.from_iterable(
            (message("user", prompt), message("assistant", response))
            for prompt, response in zip(prompts, responses, strict=True)
        )
    )


def _prepend_history(
    fields: base.Fields, conversations: list[list[Message]]
) -> list[list[Message]]:
    """Prepend to each side its turns before the previous vote, from `full_conversation`.

    In Arena 140k, `conversation_a` and `conversation_b` start after the session's previous vote.
    """
    vote_number = normalize_label(fields.get("evaluation_order"))
    if vote_number == 1:
        return conversations
    exchanges = parse_structure(fields.get("full_conversation"), "full_conversation")
    if not _is_exchange_list(exchanges):
        if isinstance(vote_number, float) and vote_number > 1:
            raise Unusable(
                "missing_context",
                f"'evaluation_order' is {vote_number:g}, but the earlier turns are not in "
                "'full_conversation'; add that column",
            )
        return conversations
    if 2 * len(exchanges) > MAX_TURNS:
        raise build_turn_limit_error()
    histories = [
        [_parse_exchange(exchange, side_key) for exchange in exchanges]
        for side_key in _HISTORY_SIDE_KEYS
    ]
    start_index = _find_vote_start(histories, conversations)
    return [
        [turn for turn in conversation if turn[0] == "system"]
        + list(chain.from_iterable(history[:start_index]))
        + [turn for turn in conversation if turn[0] != "system"]
        for history, conversation in zip(histories, conversations, strict=True)
    ]


def _is_exchange_list(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(exchange, dict) and "user" in exchange for exchange in value)
    )


def _parse_exchange(exchange: dict[str, Any], side_key: str) -> list[Message]:
    turns = []
    for key, role in (("user", "user"), (side_key, "assistant")):
        value = exchange.get(key)
        if isinstance(value, dict):
            value = [value | {"role": role}]
        turns += parse_turns(value, role, "full_conversation") or [message(role, "")]
    return turns


def _find_vote_start(
    histories: list[list[list[Message]]], conversations: list[list[Message]]
) -> int:
    """Return the index of the last exchange at which both `conversations` start."""
    expected = [[turn for turn in turns if turn[0] != "system"] for turns in conversations]
    exchange_count = sum(turn[0] == "user" for turn in expected[0])
    for index in range(len(histories[0]) - exchange_count, -1, -1):
        actual = [list(chain(*history[index : index + exchange_count])) for history in histories]
        if actual == expected:
            return index
    if len(histories[0]) <= exchange_count:
        return 0
    raise Unusable(
        "missing_context",
        "'full_conversation' does not contain 'conversation_a' and 'conversation_b', so the "
        "earlier turns are unknown",
    )


def _is_comparia(fields: base.Fields) -> bool:
    return "chosen_model_name" in fields and fields.keys().isdisjoint(("winner", "winner_model_a"))


def _is_indexed(fields: base.Fields) -> bool:
    """PKU-SafeRLHF's layout, where the verdict is the index in the response column's name."""
    return fields.keys() >= {*_INDEXED_RESPONSE_COLUMNS, "better_response_id"}


def _parse_vote(fields: base.Fields) -> Verdict:
    if _is_indexed(fields):
        if outcome := _INDEX_OUTCOMES.get(normalize_label(fields["better_response_id"])):
            return Verdict(outcome)
        raise BadRecord("invalid_verdict", "'better_response_id' must be 0 or 1")
    if "winner" in fields:
        return parse_verdict(fields, "winner")
    if _is_comparia(fields):
        if parse_flag(fields.get("both_equal"), "both_equal"):
            return Verdict.from_outcome("tie")
        if outcome := find_model_outcome(*map(fields.get, _COMPARIA_COLUMNS)):
            return Verdict(outcome)
        raise Unusable("invalid_verdict", "'chosen_model_name' does not name one of the two models")
    if "winner_model_a" not in fields:
        raise base.build_missing_column_error("winner")
    true_flags = [flag for flag in _FLAG_OUTCOMES if parse_flag(fields.get(flag), flag)]
    if len(true_flags) != 1:
        raise BadRecord("invalid_verdict", f"exactly one of {', '.join(_FLAG_OUTCOMES)} must be 1")
    return Verdict.from_outcome(_FLAG_OUTCOMES[true_flags[0]])
