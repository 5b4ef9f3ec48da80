"""Gemini's `contents` and function declarations, in camel case or snake case."""

from typing import Any

from dolci_assets.sources.dialects.content_parts import convert_tool_output


def convert_content(content: dict[str, Any]) -> list[dict[str, Any]] | None:
    if not isinstance(parts := content.get("parts"), list) or "content" in content:
        return None
    return [{"role": "user"} | content | {"content": [_convert_part(part) for part in parts]}]


def _convert_part(part: Any) -> Any:
    if not isinstance(part, dict) or part.get("type"):  # the AI SDK's `parts` are typed
        return part
    part = {str(k).replace("_", "").lower(): v for k, v in part.items() if v is not None}
    if isinstance(call := part.get("functioncall"), dict):
        return call | {"type": "tool_use"}
    if isinstance(result := part.get("functionresponse"), dict):
        output = convert_tool_output(result.get("response"))
        return {"type": "tool_result", "tool_use_id": result.get("id"), "content": output}
    if "text" in part:
        return {"type": "thinking" if part.get("thought") else "text", "text": part["text"]}
    return {"type": next((key for key in part if not key.startswith("thought")), "text")}


def convert_declarations(tool: dict[str, Any]) -> list[dict[str, Any]] | None:
    declarations = tool.get("functionDeclarations") or tool.get("function_declarations")
    if not isinstance(declarations, list):
        return None
    return [{"type": "function", "function": _lowercase_types(item)} for item in declarations]


def _lowercase_types(schema: Any) -> Any:
    """Gemini writes JSON Schema's types in upper case."""
    if not isinstance(schema, dict):
        return [_lowercase_types(item) for item in schema] if isinstance(schema, list) else schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _lowercase_types(value)
        for key, value in schema.items()
    }
