"""Tool declarations and calls, in the form that chat templates expect."""

import json
import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pyarrow as pa

from dolci_assets.config.field_types import ensure_list
from dolci_assets.release.export.export_format import (
    TEXT_ONLY_TURNS,
    Row,
    Turn,
    UnsupportedRowError,
    WarningCallback,
)
from dolci_assets.sources.records import serialize_json
from dolci_assets.verify.tools.json_values import PARSE_ERRORS, SizeLimitError, normalize_json

_TOOL_PROMPT = (
    "You may call these tools:\n<tools>\n{tools}\n</tools>\n"
    'Write each call as <tool_call>{{"name": ..., "arguments": {{...}}}}</tool_call>'
)
_FEW_DECIMALS = re.compile(r"(\d+)\.(\d{1,15})")
_INT64 = range(-(2**63), 2**63)


def get_turns_type(tool_use: bool) -> pa.DataType:
    """As JSON each turn keeps its own keys. A struct would give it all the others', as nulls."""
    return pa.list_(pa.json_()) if tool_use else TEXT_ONLY_TURNS


def serialize_turns(turns: list[Turn], tool_use: bool) -> list[Any]:
    return list(map(_serialize_turn, turns)) if tool_use else turns


def serialize_tool_declarations(row: Row) -> str | None:
    """Return the row's tools as a JSON list in OpenAI's format."""
    if not row.get("tools"):
        return None
    try:
        parsed_tools = normalize_json(row["tools"])
        tools = [
            _normalize_declaration(normalize_json(tool))
            for tool in ensure_list(parsed_tools)
            if tool is not None
        ]
    except (*PARSE_ERRORS, SizeLimitError):
        raise UnsupportedRowError("its tools are not a list of named functions") from None
    return json.dumps(tools, ensure_ascii=False)


def parse_call_arguments(call: dict[str, Any]) -> dict[str, Any]:
    try:
        return {**normalize_json(call["function"]["arguments"])}
    except (*PARSE_ERRORS, SizeLimitError):
        raise UnsupportedRowError("a call's arguments are not a JSON object") from None


def build_prompt_with_tools(row: Row, record_warning: WarningCallback) -> list[Turn]:
    """RL trainers render one set of tools for all rows, so a row's own go in its system turn."""
    if not (tools := serialize_tool_declarations(row)):
        return list(row["messages"])
    system, *rest = ensure_system_turn(row["messages"])
    if "<tools>" in system["content"]:  # the source's own prompt declares them
        return [system, *rest]
    record_warning(
        "have their tools written into the system turn, since the trainer reads no such column"
    )
    content = "\n\n".join(filter(None, [system["content"], _TOOL_PROMPT.format(tools=tools)]))
    return [system | {"content": content}, *rest]


def ensure_system_turn(turns: list[Turn]) -> list[Turn]:
    return turns if turns[0]["role"] == "system" else [{"role": "system", "content": ""}, *turns]


def serialize_exact_json(value: Any) -> str:
    """Return JSON that `datasets` parses back to exactly `value`."""
    match value:
        case dict():
            items = (
                f"{serialize_exact_json(key)}:{serialize_exact_json(element)}"
                for key, element in value.items()
            )
            return f"{{{','.join(items)}}}"
        case list():
            return f"[{','.join(map(serialize_exact_json, value))}]"
        case float():
            return _format_exact_float(value)
        case int() if value not in _INT64:
            raise UnsupportedRowError(
                "a call has an integer over 64 bits, which `datasets` cannot read"
            )
    return json.dumps(value, ensure_ascii=False)


def _format_exact_float(number: float) -> str:
    """`datasets` multiplies digits by a power of ten, and so reads 0.3 as 0.30000000000000004.

    Return an equal literal that it parses exactly, such as 30e-2.
    """
    if _round_trips_in_datasets(number):
        return repr(number)
    sign, shortest = "-" * (math.copysign(1, number) < 0), Decimal(repr(abs(number)))
    for power in range(int(shortest.as_tuple().exponent), shortest.adjusted() - 18, -1):
        nearest = round(Decimal(abs(number)).scaleb(-power))
        for digits in (nearest, nearest - 1, nearest + 1):
            if digits * 10.0**power == abs(number) == float(f"{digits}e{power}"):
                return f"{sign}{digits}e{power}"
    raise UnsupportedRowError("a call has a number that `datasets` would read as another")


def _round_trips_in_datasets(number: float) -> bool:
    """Whether `datasets` parses `repr(number)` exactly, with and without fused multiply-add."""
    if not (match := _FEW_DECIMALS.fullmatch(repr(abs(number)))):
        return False
    integer_part, fraction_digits, unit = int(match[1]), int(match[2]), float(f"1e-{len(match[2])}")
    return (
        integer_part + fraction_digits * unit
        == abs(number)
        == float(integer_part + fraction_digits * Fraction(unit))
    )


def _serialize_turn(turn: Turn) -> str:
    calls = [
        _drop_nulls(call)
        | {"function": call["function"] | {"arguments": parse_call_arguments(call)}}
        for call in turn.get("tool_calls") or ()
    ]
    turn_fields = _drop_nulls(turn | {"tool_calls": calls or None})
    return serialize_exact_json(turn_fields) if calls else serialize_json(turn_fields)


def _normalize_declaration(tool: dict[str, Any]) -> dict[str, Any]:
    function = tool.get("function") or {key: tool[key] for key in tool if key != "type"}
    function_fields = {
        "parameters" if key == "input_schema" else key: function[key] for key in function
    }
    return {"type": "function", "function": {"name": function["name"]} | function_fields}


def _drop_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
