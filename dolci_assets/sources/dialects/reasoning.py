"""Reasoning traces, which a release holds in `<think>` tags before the answer."""

import re
from typing import TYPE_CHECKING, Any

from dolci_assets.sources.reasoning_fields import extract_trace
from dolci_assets.sources.records import parse_json, serialize_bounded_json
from dolci_assets.text.reasoning import format_reasoning_trace, parse_reasoning_trace

if TYPE_CHECKING:  # the tool verifier imports this module, and must not load pyarrow
    from dolci_assets.sources.candidate import Message

REASONING_ROLE = "<reasoning>"
"""A message that is the trace of the next assistant turn."""
CALL_ROLE = "<call>"
"""A tool call that belongs to the preceding assistant turn, if there is one."""
FRAGMENT_ROLES = (REASONING_ROLE, CALL_ROLE)

# A column such as `reasoning` may hold a setting: "on", "high" or "true".
_SETTING = re.compile(r"[\w/-]{0,20}", re.ASCII)


def prepend_reasoning(reasoning: Any, text: str) -> str:
    if not (isinstance(reasoning, str) and reasoning):
        return text
    # A stray closing tag is no trace, so `reasoning` must not be discarded for it.
    if parse_reasoning_trace(text).has_tags and ("<think>" in text or "</think>" not in text):
        return text
    return format_reasoning_trace(reasoning, text)


def attach_reasoning_column(reasoning: Any, turns: list[Message]) -> list[Message]:
    """Put the value of a reasoning column before the last assistant turn's text."""
    if isinstance(reasoning, list) and all(isinstance(step, str) for step in reasoning):
        reasoning = "\n".join(reasoning)
    elif isinstance(reasoning, (list, dict)):
        reasoning = extract_trace(reasoning)
    if not isinstance(reasoning, str) or _SETTING.fullmatch(reasoning.strip()):
        return turns
    if not turns or turns[-1][0] != "assistant":
        return turns
    role, text, calls, call_id = turns[-1]
    return [*turns[:-1], (role, prepend_reasoning(reasoning, text), calls, call_id)]


def merge_fragments(turns: list[Message]) -> list[Message]:
    """Join the turns of `FRAGMENT_ROLES` with the assistant turns that they are part of."""
    merged: list[Message] = []
    traces: list[str] = []
    for role, text, calls, call_id in turns:
        if role == REASONING_ROLE:
            traces += [text.strip()] if text.strip() else []
            continue
        if role == CALL_ROLE and merged and merged[-1][0] == "assistant":
            _, text, earlier_calls, _ = merged.pop()
            calls = serialize_bounded_json(
                [*parse_json(earlier_calls or "[]"), *parse_json(calls or "[]")]
            )
        if role in (CALL_ROLE, "assistant"):
            role, text = "assistant", prepend_reasoning("\n\n".join(traces), text)
        else:
            merged += _build_trace_only_turns(traces)
        merged.append((role, text, calls, call_id))
        traces = []
    return merged + _build_trace_only_turns(traces)


def _build_trace_only_turns(traces: list[str]) -> list[Message]:
    """A trace without an answer stays in its tags, and the `cut_off` filter drops the row."""
    return [("assistant", prepend_reasoning("\n\n".join(traces), ""), None, None)] if traces else []
