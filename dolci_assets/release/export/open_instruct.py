"""The layouts of open-instruct. Tool use is written as Dolci's own data has it."""

import json
from typing import Any

import pyarrow as pa

from dolci_assets.config.field_types import ReleaseKind
from dolci_assets.release.export.export_format import (
    TEXT,
    TEXT_ONLY_TURNS,
    ExportFormat,
    Row,
    Turn,
    UnsupportedRowError,
    WarningCallback,
    uses_tools,
)
from dolci_assets.release.export.ground_truth import build_ground_truth
from dolci_assets.release.export.tool_use import (
    ensure_system_turn,
    parse_call_arguments,
    serialize_tool_declarations,
)

_TOOL_TURNS = pa.list_(
    pa.struct(dict.fromkeys(["role", "content", "functions", "function_calls"], TEXT))
)


def build_export_format(kind: ReleaseKind, tool_use: bool) -> ExportFormat:
    turns = _TOOL_TURNS if tool_use else TEXT_ONLY_TURNS
    # Two lists, as in Dolci: a list beside a string would be wrapped twice.
    verifier_columns = dict.fromkeys(["dataset", "ground_truth"], pa.list_(TEXT))
    return {
        "sft": ExportFormat({"messages": turns}, _convert_conversation),
        "dpo": ExportFormat({"chosen": turns, "rejected": turns}, _convert_pair),
        "rl": ExportFormat({"messages": turns} | verifier_columns, _convert_prompt),
    }[kind]


def _convert_conversation(row: Row, record_warning: WarningCallback) -> Row:
    if not uses_tools(row):
        return {"messages": row["messages"]}
    record_warning(
        "use tools, which only a template that reads `function_calls` renders, such as `olmo`"
    )
    turns = list(map(_convert_turn, row["messages"]))
    if tools := serialize_tool_declarations(row):
        system, *rest = ensure_system_turn(turns)
        turns = [system | {"functions": tools}, *rest]
    return {"messages": turns}


def _convert_pair(row: Row, record_warning: WarningCallback) -> Row:
    if len(row["chosen"]) > 1 or len(row["rejected"]) > 1:
        raise UnsupportedRowError(
            "an answer has several turns, and open-instruct compares only the last"
        )
    conversations = {
        side: _convert_conversation(row | {"messages": row["messages"] + row[side]}, record_warning)
        for side in ("chosen", "rejected")
    }
    return {side: conversation["messages"] for side, conversation in conversations.items()}


def _convert_prompt(row: Row, record_warning: WarningCallback) -> Row:
    verifier, ground_truth = build_ground_truth(row)
    if verifier.startswith("general-"):
        record_warning("are rewarded by open-instruct's judge, so set its --llm_judge_model")
    return _convert_conversation(row, record_warning) | {
        "dataset": [verifier],
        "ground_truth": [ground_truth],
    }


def _convert_turn(turn: Turn) -> Turn:
    return {
        "role": "environment" if turn["role"] == "tool" else turn["role"],
        "content": turn["content"],
        "function_calls": "\n".join(map(_format_call, turn["tool_calls"] or ())) or None,
    }


def _format_call(call: dict[str, Any]) -> str:
    argument_items = parse_call_arguments(call).items()
    arguments = (
        f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in argument_items
    )
    return f"{call['function']['name']}({', '.join(arguments)})"
