"""Items of OpenAI's Responses API, which NeMo Gym also uses."""

from typing import Any

from dolci_assets.sources.dialects.reasoning import CALL_ROLE, REASONING_ROLE


def convert_item(item: dict[str, Any]) -> list[dict[str, Any]] | None:
    match item.get("type"):
        case "function_call" if "name" in item:
            call = {"id": item.get("call_id"), "function": item}
            return [{"role": CALL_ROLE, "tool_calls": [call]}]
        case "function_call_output":
            output, call_id = item.get("output"), item.get("call_id")
            return [{"role": "tool", "content": output, "tool_call_id": call_id}]
        case "reasoning" if "role" not in item:
            trace = item.get("content") or item.get("summary") or item.get("text")
            return [{"role": REASONING_ROLE, "content": [{"type": "text", "text": trace}]}]
    return None


def convert_declaration(tool: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Nest a function's fields, which this API writes beside `type`."""
    if tool.get("type") != "function" or not tool.get("name") or tool.get("function"):
        return None
    function = {key: value for key, value in tool.items() if key != "type" and value is not None}
    return [{"type": "function", "function": function}]
