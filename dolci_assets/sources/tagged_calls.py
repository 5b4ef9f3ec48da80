"""Conversations that embed tool calls in their text, as Glaive and Hermes do."""

import re
from contextlib import suppress
from typing import Any

from dolci_assets.sources.candidate import Message
from dolci_assets.sources.messages import MAX_TURNS
from dolci_assets.sources.records import PYTHON_JSON, BadRecord, parse_json
from dolci_assets.sources.tools import serialize_calls
from dolci_assets.sources.value_parsers import parse_structure

_GLAIVE_ROLES = {"USER": "user", "ASSISTANT": "assistant", "FUNCTION RESPONSE": "tool"}
_GLAIVE_TURN = re.compile(r"(?:\A\s*|\n)(USER|ASSISTANT|FUNCTION RESPONSE): ?")
# Glaive wraps the arguments in single quotes, which is not JSON.
_QUOTED_ARGUMENTS = re.compile(r"""\A(?>(.*?"arguments":\s*)')(.*)'(\s*\}\s*)\Z""", re.DOTALL)
_SPACE = re.compile(r"\s*")


def parse_glaive_turns(chat: str) -> list[Message]:
    _, *parts = _GLAIVE_TURN.split(chat, MAX_TURNS + 1)
    turns: list[Message] = []
    for role, text in zip(parts[::2], parts[1::2], strict=True):
        content, _, call = text.replace("<|endoftext|>", "").partition("<functioncall>")
        calls = serialize_calls(_QUOTED_ARGUMENTS.sub(r"\1\2\3", call.strip())) if call else None
        turns.append((_GLAIVE_ROLES[role], content.strip(), calls, None))
    return turns


def parse_glaive_system(system: str) -> tuple[str, list[Any]]:
    """Return the instructions, and the tools that follow them as JSON objects."""
    instructions, brace, remainder = system.removeprefix("SYSTEM:").partition("{")
    tools, remainder, offset = [], brace + remainder, 0
    with suppress(ValueError, ArithmeticError):
        while remainder.startswith("{", offset):
            tool, end = PYTHON_JSON.raw_decode(remainder, offset)
            tools.append(tool)
            offset = _SPACE.match(remainder, end).end()  # type: ignore[union-attr]
    return (instructions + remainder[offset:]).strip(), tools


def parse_hermes_tools(system: str) -> list[Any]:
    """The tools in a system turn's last <tools> block. Earlier ones are only mentions."""
    closed = system.split("</tools>")[:-1]
    blocks = [part.rpartition("<tools>")[2] for part in closed if "<tools>" in part]
    with suppress(BadRecord):
        if blocks and isinstance(tools := parse_structure(blocks[-1], "tools"), list):
            return tools
    return []


def parse_tool_tags(turn: Message) -> list[Message]:
    """<tool_call> blocks at the end of an answer, and <tool_response> blocks, as structure."""
    role, text, calls, call_id = turn
    if role == "tool" and text.lstrip().startswith("<tool_response>"):
        results = (
            block.strip().removesuffix("</tool_response>")
            for block in text.split("<tool_response>")[1:]
        )
        return [(role, result.strip(), calls, call_id) for result in results]
    if role != "assistant" or calls or not text.rstrip().endswith("</tool_call>"):
        return [turn]
    content, *blocks = text.split("<tool_call>")
    try:
        parsed_calls = [parse_json(block.strip().removesuffix("</tool_call>")) for block in blocks]
    except BadRecord:
        raise BadRecord("invalid_tool_call", "a <tool_call> block is not JSON") from None
    return [(role, content.strip(), serialize_calls(parsed_calls), call_id)]
