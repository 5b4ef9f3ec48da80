"""Content blocks of Amazon Bedrock's Converse API, where a block's only key is its type."""

from typing import Any

from dolci_assets.sources.records import serialize_bounded_json


def convert_block(block: dict[str, Any]) -> dict[str, Any] | None:
    """Return the typed part for a reasoning or tool block, or None for any other block."""
    match block:
        case {"reasoningContent": {"reasoningText": {"text": text}}}:
            return {"type": "thinking", "text": text}
        case {"reasoningContent": _} | {"cachePoint": _}:
            return {"type": "redacted_thinking"}
        case {"toolUse": dict(call)}:
            return call | {"type": "tool_use", "id": call.get("toolUseId")}
        case {"toolResult": {"content": list(blocks)} as result}:
            outputs = list(map(_convert_output, blocks))
            return {
                "type": "tool_result",
                "tool_use_id": result.get("toolUseId"),
                "content": outputs,
            }
    return None


def _convert_output(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    block = {key: value for key, value in block.items() if value is not None}
    if "json" in block:
        return {"type": "text", "text": serialize_bounded_json(block["json"])}
    return block | {"type": next(iter(block), "text")}
