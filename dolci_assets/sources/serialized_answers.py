"""Extracting an answer from the API response or message that was stored in place of its text."""

import re
from typing import Any

from dolci_assets.sources.candidate import Message
from dolci_assets.sources.dialects.envelopes import unwrap_envelope
from dolci_assets.sources.messages import parse_turns
from dolci_assets.sources.records import BadRecord, Unusable
from dolci_assets.sources.value_parsers import decode_cell

SERIALIZED_PREFIXES = ("{", "[", "ChatCompletion", "AIMessage(", "Message(", "content=")
_JSON_REQUEST = re.compile(
    r"""json|\bapi\b|payload|\bdict|["'`]role["'`]|\brole\b.{0,40}\bcontent\b"""
    r"|(?:chat|messages?|openai|sharegpt|chatml)[ -](?:format|object|list|array)",
    re.IGNORECASE,
)
_STRUCTURE_REQUEST = re.compile(r"[{]|format|\b(?:keys?|fields?|object|schema)\b", re.IGNORECASE)
_ENVELOPE_KEY = re.compile(
    r"""["'](?:role|choices|candidates|content|text|response|output|completion|generated_text)"""
    r"""["']\s*:"""
)
_ASSISTANT_ROLE = re.compile(r"""["']role["']\s*:\s*["'](?:assistant|model)["']""")
_OBJECT_REPR = re.compile(
    r"(?:ChatCompletion\w*|AIMessage|Message)\((?:id|content|role)=|content=.*additional_kwargs=",
    re.DOTALL,
)
_TEXT_KEYS = {"content", "text", "response", "output", "completion"}


def may_request_json(prompt: list[Message]) -> bool:
    return any(_JSON_REQUEST.search(text) for role, text, *_ in prompt if role != "assistant")


def unwrap_answer(turn: Message, prompt: list[Message]) -> list[Message]:
    """Return the turns that the text of `turn` serializes, or `turn` itself.

    Raises `Unusable` if the text is such a serialization and cannot be parsed.
    """
    role, text, calls, _ = turn
    is_repr = _OBJECT_REPR.match(text)
    if role != "assistant" or calls or not (is_repr or _ENVELOPE_KEY.search(text)):
        return [turn]
    if may_request_json(prompt):
        return [turn]
    value = decode_cell(text)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if _is_text_wrapper(value) and not any(_STRUCTURE_REQUEST.search(t[1]) for t in prompt):
        return [(role, next(iter(value.values())), None, None)]
    if isinstance(value, (dict, list)) and (turns := _parse_assistant_turns(value)):
        return turns
    if is_repr or (isinstance(value, str) and _ASSISTANT_ROLE.search(text, 0, 300)):
        raise Unusable("raw_response", "the answer is a serialized API response; extract its text")
    return [turn]


def _is_text_wrapper(value: Any) -> bool:
    if not (isinstance(value, dict) and len(value) == 1):
        return False
    ((key, text),) = value.items()
    return key in _TEXT_KEYS and isinstance(text, str)


def _parse_assistant_turns(value: dict[str, Any] | list[Any]) -> list[Message] | None:
    items = unwrap_envelope(value) if isinstance(value, dict) else value
    if not all(isinstance(item, dict) for item in items):
        return None
    try:
        turns = parse_turns(items, "assistant", "response")
    except Unusable:
        raise
    except BadRecord:
        return None
    is_answer = turns and turns[0][0] == "assistant" and any(turns[-1][1:3])
    return turns if is_answer else None
