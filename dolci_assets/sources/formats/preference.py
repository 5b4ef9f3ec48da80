"""A prompt with a better and a worse answer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from dolci_assets.sources.candidate import Candidate, Message
from dolci_assets.sources.columns import Names
from dolci_assets.sources.formats import base
from dolci_assets.sources.formats.ratings import RatingsFormat, has_ranked_completions
from dolci_assets.sources.labels.pair_evidence import (
    is_pair_evidence,
    list_measure_keys,
    validate_pair_evidence,
)
from dolci_assets.sources.messages import is_single_turn_text, parse_embedded_turns
from dolci_assets.sources.reasoning_fields import is_model_trace_path
from dolci_assets.sources.records import BadRecord
from dolci_assets.sources.signals.vocabulary import split_words
from dolci_assets.sources.value_parsers import (
    parse_label,
    parse_score,
)

_SIDES = ("chosen", "rejected")
_OPENING_ROLES = ("user", "system")
_CONTEXT_COLUMNS = {
    "input",
    "messages",
    "system",
    "history",
    "tools",
    "contents",
    "chosen_reasoning",
    "rejected_reasoning",
}
_EXTRAS = "unread values"
# Other words for the two sides. They apply alone, or with a word for an answer.
_SIDE_WORDS = {
    "chosen": "chosen|positive|pos|good|better|best|preferred|accepted|winning|win",
    "rejected": "rejected|reject|negative|neg|bad|worse|worst|(dis|non_?|un)preferred|losing|lose",
}
_PROVENANCE_COLUMNS = {"preference_origin", "judge", "chosen_model", "rejected_model"}
_INSIDE_WORD = re.compile("[a-z]{2}")


def _list_side_names(side: str) -> tuple[str, ...]:
    return (side, f"response_{side}", f"{side}_response", f"{side}_answer", f"answer_{side}")


def _build_side_pattern(side: str) -> str:
    answer = "(response|answer|output|completion|generation|reply|text|message|conversation)s?"
    return f"^({answer}_)?({_SIDE_WORDS[side]})(_{answer})?"


def _list_reasoning_names(side: str) -> tuple[str, ...]:
    return tuple(
        name for word in base.REASONING_NAMES for name in (f"{side}_{word}", f"{word}_{side}")
    )


def _list_score_names(side: str) -> tuple[str, ...]:
    words = ("score", "rating", "reward")
    names = [name for word in words for name in (f"{side}_{word}", f"{word}_{side}")]
    return (*names, f"metadata.{side}_score", f"metadata.score_{side}")


class PreferenceFormat(base.Format):
    kinds = ("dpo", "sft", "rl")
    names: ClassVar[Names] = {
        **base.PROMPT_NAMES,
        "chosen": (*_list_side_names("chosen"), "preferred_output", _build_side_pattern("chosen")),
        "rejected": (
            *_list_side_names("rejected"),
            "non_preferred_output",
            "rejected_messages",
            _build_side_pattern("rejected"),
        ),
        "response": ("response",),
        "chosen_reasoning": _list_reasoning_names("chosen"),
        "rejected_reasoning": _list_reasoning_names("rejected"),
        "chosen_score": _list_score_names("chosen"),
        "rejected_score": _list_score_names("rejected"),
        "margin": ("margin", "preference_margin"),
        "preference_origin": ("preference_origin", "preference_type"),
        "judge": ("judge_or_verifier",),
        "chosen_model": ("chosen_model",),
        "rejected_model": ("rejected_model",),
        "label": ("label", "kto_tag"),
        "completions": ("completions",),
    }

    def __init__(self, first_records: Sequence[base.Fields] = ()) -> None:
        # A prompt may ask to be repeated, so one record cannot show that the layout repeats it.
        repeating_count = sum(map(_has_repeated_prompt, first_records))
        self._sides_repeat_prompt = 2 * repeating_count > len(first_records)

    @staticmethod
    def is_extra_path(path: str) -> bool:
        return is_pair_evidence(path) or is_model_trace_path(path)

    def apply_extras(self, fields: base.Fields, extras: Mapping[str, Any]) -> Iterable[str]:
        fields[_EXTRAS] = extras
        read_paths = []
        for side in _SIDES:
            paths = filter(is_model_trace_path, extras)
            if traces := {path: extras[path] for path in paths if side in split_words(path)}:
                read_paths += base.apply_trace(fields, f"{side}_reasoning", traces)
        return read_paths

    def candidates(self, fields: base.Fields) -> list[Candidate]:
        if "chosen" not in fields or "rejected" not in fields:
            if has_ranked_completions(fields):
                return RatingsFormat().candidates(fields)
            fields = _convert_swift_pair(fields)
        margin = _compute_margin(fields)
        _validate_evidence(fields, margin)
        changes = None
        if self._sides_repeat_prompt and _has_repeated_prompt(fields):
            fields = fields | {
                side: _remove_prompt_prefix(fields["prompt"], fields[side]) for side in _SIDES
            }
            changes = ["read:cut the repeated prompt from both answers"]
        pair = _build_text_pair(fields) or base.build_pair(fields, *_parse_conversations(fields))
        pair.margin, pair.changes = margin, changes
        pair.preference_origin = "upstream_label" if pair.margin is None else "upstream_scores"
        if not _PROVENANCE_COLUMNS.isdisjoint(fields):
            origin = parse_label(fields.get("preference_origin"))
            pair.preference_origin = origin or pair.preference_origin
            pair.judge_or_verifier = parse_label(fields.get("judge"))
            pair.models = base.list_model_names(
                fields.get("chosen_model"), fields.get("rejected_model")
            )
        return [pair]


def _validate_evidence(fields: base.Fields, margin: float | None) -> None:
    """Check the pair against its unread columns, `label`, and the last message of each side."""
    evidence = fields.get(_EXTRAS, {})
    if "label" in fields:
        evidence = {**evidence, "label": fields["label"]}
    for side in () if isinstance(fields["chosen"], str) else _SIDES:
        value = fields[side]
        last_message = value[-1] if value and isinstance(value, list) else value
        if isinstance(last_message, dict) and len(last_message) > 2:
            for path, key in list_measure_keys(side, tuple(last_message)):
                if last_message[key] is not None:
                    evidence = {**evidence, path: last_message[key]}
    if evidence:
        validate_pair_evidence(fields, evidence, margin)


def _convert_swift_pair(fields: base.Fields) -> base.Fields:
    """In ms-swift's layout, the chosen answer is `response`, or the last turn of `messages`."""
    if "rejected" not in fields:
        raise _build_missing_side_error(fields)
    if "response" in fields:
        return fields | {"chosen": fields["response"]}
    turns = base.parse_conversation_turns(fields)
    if not turns or turns[-1][0] != "assistant":
        raise _build_missing_side_error(fields)
    keys = ("role", "content", "tool_calls", "tool_call_id")
    *context, answer = (dict(zip(keys, turn, strict=True)) for turn in turns)
    tools = base.extract_tools(fields)
    remaining = {name: value for name, value in fields.items() if name != "prompt"}
    return remaining | {"messages": context, "chosen": [answer], "tools": tools}


def _build_missing_side_error(fields: base.Fields) -> BadRecord:
    if "label" in fields and "chosen" not in fields:
        return BadRecord(
            "unpaired",
            "one answer with a label, as KTO uses, is not a pair; `format: chat` takes "
            "the good ones, or map two answers with `columns: {chosen: A, rejected: B}`",
        )
    return base.build_missing_column_error("rejected" if "chosen" in fields else "chosen")


def _build_text_pair(fields: base.Fields) -> Candidate | None:
    """The fast path for a prompt and two answers that are single texts."""
    prompt, chosen, rejected = fields.get("prompt"), fields["chosen"], fields["rejected"]
    is_text = (
        is_single_turn_text(rejected)
        and is_single_turn_text(chosen)
        and is_single_turn_text(prompt)
    )
    if not (is_text and _CONTEXT_COLUMNS.isdisjoint(fields)):
        return None
    return Candidate(
        [("user", prompt, None, None)],  # type: ignore[list-item]
        [("assistant", chosen, None, None)],
        [("assistant", rejected, None, None)],
    )


def _has_repeated_prompt(fields: base.Fields) -> bool:
    prompt = fields.get("prompt", "")
    if not (prompt and is_single_turn_text(prompt)):
        return False
    sides = [fields.get(side) for side in _SIDES]
    return all(
        isinstance(side, str)
        and side.startswith(prompt)
        and not _INSIDE_WORD.match(side, len(prompt) - 1)
        for side in sides
    )


def _remove_prompt_prefix(prompt: str, side: str) -> str:
    """Remove `prompt` and the separator after it, but keep the answer's indentation."""
    answer = side[len(prompt) :]
    return (answer if prompt.endswith("\n") else answer.lstrip(" ")).lstrip("\r\n")


def _parse_conversations(fields: base.Fields) -> list[list[Message]]:
    """Return each side as a complete conversation, with its own context."""
    first = parse_embedded_turns(fields["chosen"], "chosen", "assistant")
    second = first and parse_embedded_turns(fields["rejected"], "rejected", "assistant")
    # If only one side parses as a transcript, both are read as answers.
    if not (first and second):
        first, second = (
            base.parse_answer_turns(fields, "chosen"),
            base.parse_answer_turns(fields, "rejected"),
        )
    prompt = base.parse_prompt_turns(fields)
    is_conversation = first[0][0] in _OPENING_ROLES, second[0][0] in _OPENING_ROLES
    if all(is_conversation):
        return (
            [_prepend_missing_turns(prompt, first), _prepend_missing_turns(prompt, second)]
            if prompt
            else [first, second]
        )
    prompt = base.parse_conversation_turns(fields) if _has_context(fields) else prompt
    if prompt is None:
        raise base.build_missing_column_error("prompt")
    return [
        first if is_conversation[0] else prompt + first,
        second if is_conversation[1] else prompt + second,
    ]


def _has_context(fields: base.Fields) -> bool:
    """Beside a prompt, `messages` is often the chosen conversation again, answer included."""
    turns = base.parse_conversation_turns(fields)
    return bool(turns and (turns[-1][0] != "assistant" or not fields.get("prompt")))


def _prepend_missing_turns(prompt: list[Message], side: list[Message]) -> list[Message]:
    """Keeps earlier turns of the prompt, such as its system turn, that a whole side leaves out."""
    return prompt[: prompt.index(side[0])] + side if side[0] in prompt else side


def _compute_margin(fields: base.Fields) -> float | None:
    chosen = parse_score(fields.get("chosen_score"), "chosen_score")
    rejected = parse_score(fields.get("rejected_score"), "rejected_score")
    if chosen is None or rejected is None:
        return parse_score(fields.get("margin"), "margin")
    return chosen - rejected
