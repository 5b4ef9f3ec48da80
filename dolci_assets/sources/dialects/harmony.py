"""The channels of gpt-oss's harmony format, as message fields or as tokens in text."""

import re
from typing import Any

from dolci_assets.sources.dialects.content_parts import convert_parts
from dolci_assets.sources.dialects.reasoning import CALL_ROLE, REASONING_ROLE

_FUNCTION_PREFIX = "functions."
_END_TOKEN = re.compile(r"<\|(?:end|return|call)\|>")
_CHANNEL = re.compile(r"<\|channel\|>(\w+)")
_RECIPIENT = re.compile(r"\bto=([\w.-]+)")
_AUTHOR = re.compile(r"<\|start\|>([\w.-]+)")


def convert_message(message: dict[str, Any]) -> list[dict[str, Any]] | None:
    role, recipient = str(message.get("role")), str(message.get("recipient") or "all")
    if role.startswith(_FUNCTION_PREFIX):
        return [message | {"role": "tool"}]
    if role != "assistant":
        return None
    if recipient not in ("all", "user", "assistant"):
        arguments = convert_parts(message)[-1].get("content")
        call = {"name": recipient.removeprefix(_FUNCTION_PREFIX), "arguments": arguments}
        return [{"role": CALL_ROLE, "tool_calls": [call]}]
    if message.get("channel") == "analysis" and not message.get("tool_calls"):
        return [message | {"role": REASONING_ROLE}]
    return None


def parse_tokens(text: str, max_message_count: int) -> list[dict[str, Any]]:
    """Split rendered messages. A completion starts after `<|start|>assistant`."""
    messages = []
    for segment in filter(str.strip, _END_TOKEN.split(text, max_message_count)):
        header, _, content = segment.partition("<|message|>")
        patterns = {"role": _AUTHOR, "channel": _CHANNEL, "recipient": _RECIPIENT}
        matches = {key: pattern.search(header) for key, pattern in patterns.items()}
        fields = {key: match[1] for key, match in matches.items() if match}
        messages.append({"role": "assistant", "content": content} | fields)
    return messages
