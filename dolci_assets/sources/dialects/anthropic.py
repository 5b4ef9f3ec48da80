"""Tool declarations of Anthropic, Bedrock and MCP. Content blocks are in `content_parts`."""

from typing import Any


def convert_declaration(tool: dict[str, Any]) -> list[dict[str, Any]] | None:
    tool = tool["toolSpec"] if isinstance(tool.get("toolSpec"), dict) else tool
    schema = tool.get("inputSchema") if tool.get("input_schema") is None else tool["input_schema"]
    if schema is None:
        return None
    if isinstance(schema, dict) and schema.keys() == {"json"}:
        schema = schema["json"]
    function = {key: tool[key] for key in ("name", "description") if tool.get(key) is not None}
    return [{"type": "function", "function": function | {"parameters": schema}}]
