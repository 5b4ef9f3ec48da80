"""Content that is a list of typed parts: OpenAI's, Anthropic's blocks and Mistral's chunks."""

from collections.abc import Iterable
from typing import Any

from dolci_assets.sources.dialects import bedrock
from dolci_assets.sources.records import BadRecord, serialize_bounded_json
from dolci_assets.sources.signals.context import Signal, report_media_part
from dolci_assets.sources.signals.rules import has_signal
from dolci_assets.sources.value_parsers import parse_structure, parse_text

CONTENT_KEYS = ("content", "value", "text")
_TEXT_TYPES = {"text", "input_text", "output_text", "refusal"}
_REASONING_TYPES = {"thinking", "reasoning", "reasoning_text", "summary_text", "thought"}
_TEXTLESS_TYPES = {"redacted_thinking", "step-start"}
_CALL_TYPES = {"tool_use", "tool_call"}
PART_TYPES = {*_TEXT_TYPES, "thinking", "redacted_thinking", "tool_use", "tool_result"}
PART_TYPES |= {"image", "image_url", "input_image", "input_audio", "audio", "video", "input_file"}
"""The types that identify an object without a role as a part."""
_TOOL_ROLES = {"tool", "function", "observation", "environment", "ipython"}
_TOOL_ROLES |= {"function_response", "tool_response"}


def is_part(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("role") or value.get("from"):
        return False
    return isinstance(value.get("type"), str) and value["type"] in PART_TYPES


def join_texts(texts: Iterable[str]) -> str:
    """Insert a line break where two parts would run together."""
    joined: list[str] = []
    for text in filter(None, texts):
        is_separated = not joined or joined[-1][-1].isspace() or text[0].isspace()
        # A citation ends its part before the punctuation.
        is_punctuation = text[0] in ".,;:!?)" and not text[1:2].isalnum()
        joined.append(text if is_separated or is_punctuation else f"\n{text}")
    return "".join(joined)


def convert_parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    """Flatten a message's parts. Each tool result becomes a message of its own."""
    content_key = next((key for key in CONTENT_KEYS if key in message), "content")
    content = message.get(content_key)
    role = str(message.get("role") or message.get("from") or message.get("speaker"))
    if role.strip().lower() in _TOOL_ROLES and not _contains_tool_result(content):
        return [message | {content_key: convert_tool_output(content)}]
    if role.strip().lower() in ("function_call", "tool_call"):
        return [message]
    if is_part(content):
        content = [content]
    if not isinstance(content, list):
        return [message]
    texts, traces, calls, results = [], [], [], []
    for part in map(_normalize_part, content):
        part_type = str(part.get("type") or "text")
        if part_type in _TEXT_TYPES:
            texts.append(_get_part_text(part))
        elif part_type in _REASONING_TYPES:
            traces.append(_get_part_text(part))
        elif part_type in _CALL_TYPES:
            is_inline = "name" in part or "function" in part
            calls.append(part if is_inline else parse_structure(_get_part_text(part), "content"))
        elif part_type == "tool_result":
            output = convert_tool_output(part.get("content"))
            call_id = part.get("tool_use_id")
            results.append({"role": "tool", "content": output, "tool_call_id": call_id})
        elif part_type not in _TEXTLESS_TYPES:
            report_media_part(part_type)
    extracted = {"thinking": join_texts(traces), "tool_calls": calls}
    flattened = message | {key: value for key, value in extracted.items() if value}
    flattened[content_key] = join_texts(texts)
    return results if results and not (texts or calls) else [*results, flattened]


def convert_tool_output(output: Any) -> Any:
    if isinstance(output, list) and output and all(map(is_part, output)):
        return convert_parts({"content": output})[-1]["content"]
    return serialize_bounded_json(output) if isinstance(output, (dict, list)) else output


def _contains_tool_result(content: Any) -> bool:
    parts = content if isinstance(content, list) else []
    return any(is_part(part) and part["type"] == "tool_result" for part in parts)


def _normalize_part(raw_part: Any) -> dict[str, Any]:
    """Remove Parquet's null padding, and give a type to an untyped media part."""
    if not isinstance(raw_part, dict):
        return {"text": raw_part}
    part = {key: value for key, value in raw_part.items() if value is not None}
    if not part or "type" in part:
        return part
    if typed_part := bedrock.convert_block(part):
        return typed_part
    for key in part:
        if has_signal(str(key), Signal.MEDIA):
            return {"type": key}
    if part.keys().isdisjoint(CONTENT_KEYS):
        raise BadRecord("wrong_type", f"a content part has no text (it has {list(part)!s:.80})")
    return part


def _get_part_text(part: dict[str, Any]) -> str:
    keys = (*CONTENT_KEYS, "thinking", "reasoning", "refusal")
    value = next((part[key] for key in keys if key in part), None)
    if isinstance(value, list):
        return join_texts(_get_part_text(_normalize_part(item)) for item in value)
    return parse_text(value, "content") or ""
