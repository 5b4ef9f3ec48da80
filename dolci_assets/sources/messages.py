"""Conversations, in the layouts that datasets use."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from dolci_assets.sources.candidate import Message
from dolci_assets.sources.dialects import DIALECT_KEYS, convert_message, harmony
from dolci_assets.sources.dialects.chat_templates import TEMPLATE_START, parse_template
from dolci_assets.sources.dialects.content_parts import CONTENT_KEYS, is_part
from dolci_assets.sources.dialects.envelopes import unwrap_envelope
from dolci_assets.sources.dialects.reasoning import (
    FRAGMENT_ROLES,
    REASONING_ROLE,
    attach_reasoning_column,
    merge_fragments,
    prepend_reasoning,
)
from dolci_assets.sources.reasoning_fields import extract_trace, is_trace_evidence, select_trace
from dolci_assets.sources.records import BadRecord, Unusable
from dolci_assets.sources.signals.context import MEDIA_ONLY, get_parse_context
from dolci_assets.sources.signals.scanner import ScanPlan, SignalScanner
from dolci_assets.sources.tools import serialize_calls
from dolci_assets.sources.value_parsers import decode_cell, parse_label, parse_structure, parse_text
from dolci_assets.text.reasoning import restore_opening_tag

MAX_TURNS = 10_000

_ROLES = {
    role_name: role
    for role, role_names in {
        "system": "system developer",
        "user": "user human prompter",
        "assistant": "assistant gpt chatgpt chatbot bot model ai bard bing",
        "tool": "tool function observation environment ipython function_response tool_response",
        "call": "function_call tool_call",
        REASONING_ROLE: "reasoning thinking",
    }.items()
    for role_name in role_names.split()
} | {role: role for role in FRAGMENT_ROLES}
_ROLE_KEYS = ("role", "from", "speaker")
_CALL_KEYS = ("tool_calls", "function_calls", "function_call")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_READ_KEYS = {*_ROLE_KEYS, *CONTENT_KEYS, *_CALL_KEYS, *_REASONING_KEYS, *DIALECT_KEYS}
_READ_KEYS |= {"tool_call_id", "refusal"}
_ANSWER_ROLES = ("assistant", *FRAGMENT_ROLES)
_ITEM_CONTENT_KEYS = {"human", "user", "assistant", "system", "input", "output", "summary"}
_ITEM_TYPES = (
    "message|reasoning|function_call|(?:input_|output_)?text|thinking|tool_use|image(?:_url)?"
)
# JSON or a Python literal: a list of messages, items or parts, or one message or envelope.
MESSAGES_AS_TEXT = re.compile(
    r"""\s*(?:\[\s*\{\s*["'](?:(?:role|content|from|value|parts|human|channel)["']\s*:"""
    rf"""|type["']\s*:\s*["'](?:{_ITEM_TYPES})["']|id["']\s*:\s*["'](?:msg|rs|fc)_)"""
    r"""|\{\s*["'](?:(?:messages|contents|parts)["']\s*:\s*\[\s*\{"""
    r"""|(?:role|from)["']\s*:\s*["'](?:system|user|human|assistant|gpt|model)["']"""
    r"""|content["']\s*:(?=(?s:.*)["']role["']\s*:\s*["']assistant["'])"""
    r"""|(?:tools|system)["']\s*:(?=(?s:.*)["']messages["']\s*:\s*\[)))"""
)
_TOOL_DECLARATION = re.compile(r"""(?:functions|tools)["']\s*:\s*["'[]""")
# The separators of a transcript's turns. A pattern with a literal prefix is searched faster.
_AFTER_BLANK_LINE = re.compile(r"\n\r?\n(Human|Assistant): ?")
_AFTER_NEW_LINE = re.compile(r"\n(Human|Assistant): ?")
_IN_LOWER_CASE = re.compile(r"\n(user|assistant): ")
_HELPSTEER_TURN = re.compile(r"<extra_id_1>(Assistant|User)\n")
_TRANSCRIPT_START = re.compile(r"\s*Human:|System:(?s:.*?)\nHuman:|user: |system: (?s:.*?)\nuser: ")
_TRANSCRIPT_PREFIXES = ("Human:", "System:", "user: ", "system: ")
_EMBEDDED_TURNS = re.compile(
    f"{_TRANSCRIPT_START.pattern}|{MESSAGES_AS_TEXT.pattern}|{TEMPLATE_START.pattern}"
)


class _KeyLayout(NamedTuple):
    read_keys: list[tuple[Any, str]]
    """Each key with its lower-case form."""
    unread_names: frozenset[str]
    scanner: SignalScanner
    scan_plan: ScanPlan


def message(role: str, content: str | None) -> Message:
    return (role, content or "", None, None)


def parse_turns(value: Any, role: str, column: str) -> list[Message]:
    """The turns in a value. Plain text is one turn by `role`."""
    if isinstance(value, str):
        return [(role, value, None, None)]
    if isinstance(value, dict):
        value = unwrap_envelope(value)
    if not isinstance(value, list):
        return [message(role, parse_text(value, column))]
    if value and is_part(value[0]):
        value = [{"role": role, "content": value}]
    turns: list[Message] = []
    has_fragments = False
    for item in value:
        if isinstance(item, str) and role != "system":
            turns.append((role, item, None, None))
        elif not isinstance(item, dict):
            turns += filter(_is_nonempty, parse_turns(item, role, column))
        elif turn := _parse_simple_message(item):
            turns.append(turn)
        else:
            turns += filter(_is_nonempty, _parse_dialect_message(item, column))
            has_fragments = has_fragments or bool(turns and turns[-1][0] in FRAGMENT_ROLES)
        if len(turns) > MAX_TURNS:
            raise build_turn_limit_error()
    return merge_fragments(turns) if has_fragments else turns


def normalize_answer(turn: Message) -> list[Message]:
    """Convert an assistant turn's harmony tokens, or restore its missing `<think>`."""
    role, text, calls, call_id = turn
    if role != "assistant":
        return [turn]
    if text.startswith(("<|channel|>", "<|start|>assistant")) and "<|message|>" in text:
        return parse_turns(harmony.parse_tokens(text, MAX_TURNS), role, "response") or [turn]
    return [(role, restore_opening_tag(text), calls, call_id)]


def build_turn_limit_error() -> BadRecord:
    return BadRecord("too_many_turns", f"the row has over {MAX_TURNS:,} turns; split it")


def _is_nonempty(turn: Message) -> bool:
    return turn[0] != "system" or bool(turn[1].strip())


def is_single_turn_text(value: Any) -> bool:
    """Return whether `value` is text that serializes no turns."""
    if not isinstance(value, str) or ("<" in value and "<extra_id_1>" in value):
        return False
    # Most texts start with a word that opens no transcript, and need no pattern.
    is_prose = value[:1].isalpha() and not value.startswith(_TRANSCRIPT_PREFIXES)
    return is_prose or not _EMBEDDED_TURNS.match(value)


def parse_embedded_turns(value: Any, column: str, role: str = "user") -> list[Message] | None:
    """The turns of a text that is a transcript or a list of messages. None for any other value.

    `role` is that of content parts, which have none.
    """
    if not isinstance(value, str) or is_single_turn_text(value):
        return None
    if _TRANSCRIPT_START.match(value):
        return _parse_transcript(value)
    if TEMPLATE_START.match(value):
        return parse_turns(parse_template(value, MAX_TURNS + 1), "user", column)
    if "<extra_id_1>" in value and _HELPSTEER_TURN.search(f"{value}\n"):
        return _split_transcript(_HELPSTEER_TURN, "user", f"{value}\n")
    if MESSAGES_AS_TEXT.match(value):
        try:
            return parse_turns(parse_structure(value, column), role, column)
        except Unusable:
            raise
        except BadRecord:
            # A prompt may start with JSON and go on in prose. A whole list must be valid.
            if value.rstrip().endswith("]"):
                raise
    return None


def find_declared_tools(conversation: Any) -> Any:
    """Tools that are declared inside the conversation, as Dolci and OpenAI's pairs do."""
    if isinstance(conversation, str):
        if conversation[:1].isalpha() or not (
            MESSAGES_AS_TEXT.match(conversation) and _TOOL_DECLARATION.search(conversation)
        ):
            return None
        conversation = decode_cell(conversation.lstrip())
    container = conversation[0] if isinstance(conversation, list) and conversation else conversation
    return (
        container.get("functions") or container.get("tools")
        if isinstance(container, dict)
        else None
    )


def split_answer(turns: list[Message]) -> tuple[list[Message], list[Message]]:
    """The turns up to the last one by the user, and those after it."""
    end = len(turns)
    while end and turns[end - 1][0] != "user":
        end -= 1
    return turns[:end], turns[end:]


def _parse_transcript(text: str) -> list[Message]:
    first_role, _, remainder = text.partition(":")
    if first_role.islower():
        separator = _IN_LOWER_CASE
    else:
        separator = _AFTER_BLANK_LINE if _AFTER_BLANK_LINE.search(text, 8) else _AFTER_NEW_LINE
    return _split_transcript(separator, first_role.strip(), remainder)


def _split_transcript(separator: re.Pattern[str], first_role: str, text: str) -> list[Message]:
    parts = [first_role, *separator.split(text, MAX_TURNS)]
    if len(parts) > 2 * MAX_TURNS:
        raise build_turn_limit_error()
    turns: list[Message] = [
        (_ROLES[parts[index].lower()], parts[index + 1].strip(), None, None)
        for index in range(0, len(parts), 2)
    ]
    return turns if _is_nonempty(turns[0]) else turns[1:]


def parse_message(item: dict[str, Any], column: str) -> Message:
    return _parse_simple_message(item) or _parse_dialect_message(item, column)[-1]


def _parse_simple_message(item: dict[str, Any]) -> Message | None:
    """The fast path: a user or assistant turn in which only the role and the text are read."""
    fields, layout = item, None
    if len(item) != 2:
        context = get_parse_context()
        layout = _classify_keys(tuple(item), context.ignored_names)
        fields = {name: item[key] for key, name in layout.read_keys if item[key] is not None}
        if len(fields) != 2:
            return None
    role = fields.get("role") or fields.get("from")
    content = fields["content"] if "content" in fields else fields.get("value")
    if not (isinstance(content, str) and role in ("user", "assistant", "human", "gpt")):
        return None
    turn = (_ROLES[role], content, None, None)
    if layout is None:
        return turn
    for key, _, _ in layout.scan_plan:
        if item[key] is not None:  # Parquet pads each message with the fields of all others
            return _scan_unread_fields(item, layout, [turn])[0]
    context.message_fields |= layout.unread_names
    return turn


@lru_cache(maxsize=256)
def _classify_keys(keys: tuple[Any, ...], ignored_names: frozenset[str]) -> _KeyLayout:
    read_keys = [(key, str(key).lower()) for key in keys if str(key).lower() in _READ_KEYS]
    unread_keys = [key for key in keys if str(key).lower() not in _READ_KEYS]
    scanner = SignalScanner(ignored_names, should_collect=is_trace_evidence)
    scan_plan = scanner.build_plan(unread_keys, "turn.")
    return _KeyLayout(read_keys, frozenset(map(str, unread_keys)), scanner, scan_plan)


def _parse_dialect_message(item: dict[str, Any], column: str) -> list[Message]:
    normalized = {str(key).lower(): value for key, value in item.items() if value is not None}
    turns = [_parse_chat_message(converted, column) for converted in convert_message(normalized)]
    layout = _classify_keys(tuple(item), get_parse_context().ignored_names)
    if normalized.keys().isdisjoint(_ROLE_KEYS):
        # A dialect has read the other keys of an item without a role.
        scan_plan = [entry for entry in layout.scan_plan if entry[0] not in _ITEM_CONTENT_KEYS]
        layout = layout._replace(unread_names=frozenset(), scan_plan=scan_plan)
    return _scan_unread_fields(item, layout, turns)


def _scan_unread_fields(
    item: dict[str, Any], layout: _KeyLayout, turns: list[Message]
) -> list[Message]:
    """Check the unread fields of `item` for signals. Return its `turns` with any trace in them."""
    context = get_parse_context()
    context.message_fields.update(layout.unread_names)
    if not context.signals:
        return turns
    # Masks and labels describe answers: `train: false` on a user turn is the normal case.
    is_answer = not turns or turns[-1][0] in _ANSWER_ROLES
    extras: dict[str, Any] = {}
    signals = context.signals if is_answer else MEDIA_ONLY
    layout.scanner.scan_fields(layout.scan_plan, item, signals, extras)
    if extras and is_answer and turns and "<think>" not in turns[-1][1]:
        trace = select_trace(extras)
        if trace and trace not in turns[-1][1]:
            return attach_reasoning_column(trace, turns)
    return turns


def _parse_chat_message(item: dict[str, Any], column: str) -> Message:
    role = _parse_role(item, column)
    content = next((item[key] for key in (*CONTENT_KEYS, "refusal") if key in item), None)
    if role == "call":
        return ("assistant", "", serialize_calls(content), None)
    calls = next(filter(None, map(item.get, _CALL_KEYS)), None)
    reasoning = next(filter(None, map(item.get, _REASONING_KEYS)), None)
    reasoning = reasoning if isinstance(reasoning, (str, type(None))) else extract_trace(reasoning)
    text = parse_text(content, column) or ""
    text = text or reasoning or "" if role == REASONING_ROLE else prepend_reasoning(reasoning, text)
    return (
        role,
        str(text),
        serialize_calls(calls) if calls else None,
        parse_label(item.get("tool_call_id")),
    )


def _parse_role(item: dict[str, Any], column: str) -> str:
    role_name = next((item[key] for key in _ROLE_KEYS if key in item), None)
    if role_name is None:
        raise BadRecord(
            "wrong_type",
            f"'{column}' holds an object with no role (it has {', '.join(item)[:80]}); write "
            f"role and content, or name the part to use: `columns: {{{column}: outer.inner}}`",
        )
    if role := _ROLES.get(str(role_name).strip().lower()):
        return role
    raise BadRecord(
        "unknown_role", f"the role {str(role_name)[:30]!r} is not system, user, assistant or tool"
    )
