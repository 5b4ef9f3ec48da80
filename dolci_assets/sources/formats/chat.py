"""A conversation that ends with the answer to train on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from dolci_assets.sources.candidate import Candidate, Message
from dolci_assets.sources.columns import Names
from dolci_assets.sources.dialects.headings import parse_headings
from dolci_assets.sources.dialects.reasoning import attach_reasoning_column
from dolci_assets.sources.formats import base
from dolci_assets.sources.messages import (
    MAX_TURNS,
    build_turn_limit_error,
    parse_embedded_turns,
    parse_turns,
    split_answer,
)
from dolci_assets.sources.reasoning_fields import is_trace_evidence
from dolci_assets.sources.records import Unusable
from dolci_assets.sources.signals.context import DEFAULT_SIGNALS, Signal
from dolci_assets.sources.signals.rules import NEGATIVE_VERDICTS
from dolci_assets.sources.tagged_calls import (
    parse_glaive_system,
    parse_glaive_turns,
    parse_hermes_tools,
    parse_tool_tags,
)
from dolci_assets.sources.tools import serialize_calls, serialize_tools
from dolci_assets.sources.value_parsers import FALSE_WORDS, TRUE_WORDS, normalize_flag_text

_GOOD = {*TRUE_WORDS, "", "1", "t", "yes", "good", "desirable", "correct", "accepted", "chosen"}
_BAD = {*FALSE_WORDS, "0", "-1", "f", "no", "bad", "undesirable", "incorrect", "wrong", "rejected"}
# With these prefixes, a column holds a ground truth, the worse side of a pair, or a count.
_OTHER_PREFIXES = (
    "expected|reference|gold|golden|target|sample|example|test|rejected|bad|wrong|incorrect|worse"
    "|negative|judge|num|n|has|is|max"
)
_RESPONSE_PATTERN = (
    rf"^(?!({_OTHER_PREFIXES})_)((\S+_)?(response|reply|output|completion|generation)"
    r"|(model|ai|bot|llm|assistant|generated|(chat)?gpt\S*)_answer|assistant(_message)?|bot"
    r"|(answer|generated)(?=_text))(_text|_content)?"
)


class ChatFormat(base.Format):
    kinds = ("sft", "rl")
    signals = DEFAULT_SIGNALS | {Signal.LABEL}
    names: ClassVar[Names] = {
        **base.PROMPT_NAMES,
        "response": (
            "response",
            "output",
            "completion",
            "solution",
            "answer",
            "targets",
            _RESPONSE_PATTERN,
        ),
        "reasoning": base.REASONING_NAMES,
        "text": ("text", "chat"),
        "calls": ("answers",),
        "model": ("model", "generator"),
        "label": ("label",),
    }

    def __init__(self, first_records: Sequence[base.Fields] = ()) -> None:
        # With more values than yes and no, a label is a class, and 0 is no verdict.
        is_verdict = {
            normalize_flag_text(record.get("label")) for record in first_records
        } <= _GOOD | _BAD
        self._bad_labels = NEGATIVE_VERDICTS | (_BAD if is_verdict else FALSE_WORDS)
        self._has_responses = any("response" in record for record in first_records)

    is_extra_path = staticmethod(is_trace_evidence)

    def apply_extras(self, fields: base.Fields, extras: Mapping[str, Any]) -> Iterable[str]:
        return base.apply_trace(fields, "reasoning", extras)

    def candidates(self, fields: base.Fields) -> list[Candidate]:
        if "label" in fields and normalize_flag_text(fields["label"]) in self._bad_labels:
            raise Unusable(
                "marked_bad",
                f"'label' is {fields['label']}, which marks the answer as bad; if it means "
                "something else, set `columns: {label: null}`",
            )
        if _is_glaive(fields) and isinstance(fields.get("system"), str):
            fields = fields | dict(
                zip(("system", "tools"), parse_glaive_system(fields["system"]), strict=True)
            )
        if self._has_responses and "response" not in fields and "prompt" in fields:
            fields = fields | {"response": None}  # JSON Lines may omit a null value
        turns, tools = _parse_conversation(fields), base.extract_tools(fields)
        if "reasoning" in fields:
            turns = attach_reasoning_column(fields["reasoning"], turns)
        if not tools and turns and turns[0][0] == "system":
            tools = serialize_tools(parse_hermes_tools(turns[0][1]))
        if tools or "tool" in [turn[0] for turn in turns]:
            turns = [parsed_turn for turn in turns for parsed_turn in parse_tool_tags(turn)]
        if len(turns) > MAX_TURNS:
            raise build_turn_limit_error()
        prompt, answer = split_answer(turns)
        models = base.list_model_names(fields["model"]) if "model" in fields else None
        return [
            Candidate(base.add_context_columns(fields, prompt), answer, tools=tools, models=models)
        ]

    def get_protected_turns(self, fields: base.Fields) -> list[Message]:
        return _parse_conversation(fields)


def _is_glaive(fields: base.Fields) -> bool:
    return isinstance(fields.get("text"), str) and fields["text"].lstrip().startswith("USER:")


def _parse_conversation(fields: base.Fields) -> list[Message]:
    if _is_glaive(fields):
        return parse_glaive_turns(fields["text"])
    turns = base.parse_conversation_turns(fields)
    if turns and (turns[-1][0] == "assistant" or "response" not in fields):
        return turns
    turns = (
        turns
        or base.parse_prompt_turns(fields)
        or parse_embedded_turns(fields.get("text"), "text")
        or parse_turns(parse_headings(fields.get("text"), MAX_TURNS + 1), "user", "text")
    )
    if not turns:
        raise base.build_missing_column_error("prompt" if "response" in fields else "messages")
    if "response" in fields:
        return turns + base.parse_answer_turns(fields, "response")
    if "calls" in fields and fields.get("tools"):  # xLAM
        return [*turns, ("assistant", "", serialize_calls(fields["calls"]), None)]
    if turns[-1][0] != "assistant":
        raise base.build_missing_column_error("response")
    return turns
