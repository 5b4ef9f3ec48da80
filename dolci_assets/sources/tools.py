"""Tool declarations and calls, as JSON in OpenAI's layout."""

import ast
from typing import Any

from dolci_assets.sources.dialects import anthropic, gemini, responses
from dolci_assets.sources.python_source import parse_python
from dolci_assets.sources.records import BadRecord, parse_json, serialize_bounded_json
from dolci_assets.sources.value_parsers import parse_label, parse_structure

_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_JSON_NAMES = {"true": True, "false": False, "null": None}


def serialize_tools(value: Any) -> str | None:
    tools = parse_structure(value, "tools")
    if isinstance(tools, list):
        tools = [converted for tool in tools for converted in _convert_declaration(tool)]
    return serialize_bounded_json(tools) if tools else None


def _convert_declaration(tool: Any) -> list[Any]:
    if not isinstance(tool, dict):
        return [tool]
    return (
        anthropic.convert_declaration(tool)
        or gemini.convert_declarations(tool)
        or responses.convert_declaration(tool)
        or [tool]
    )


def serialize_calls(value: Any) -> str | None:
    """Reads calls given as objects, as JSON text, or in Python's call syntax."""
    try:
        calls = _parse_call_text(value) if isinstance(value, str) else value
        if not calls:
            return None
        return serialize_bounded_json(
            [_normalize_call(call) for call in (calls if isinstance(calls, list) else [calls])]
        )
    except ValueError, TypeError, KeyError, AttributeError:
        raise BadRecord(
            "invalid_tool_call", "a tool call needs a name and named, literal arguments"
        ) from None


def _parse_call_text(text: str) -> Any:
    try:
        return parse_json(text)
    except BadRecord:
        return parse_python_calls(text)


def parse_python_calls(text: str) -> list[dict[str, Any]]:
    """Calls one to a line, or in a list. Raises ValueError for any other text."""
    nodes: list[ast.AST] = []
    for statement in parse_python(text).body:
        node = statement.value if isinstance(statement, ast.Expr) else statement
        nodes += node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    return [_parse_python_call(node) for node in nodes]


def _parse_python_call(node: ast.AST) -> dict[str, Any]:
    match node:
        case ast.Call(func=name, args=[], keywords=keywords):
            arguments = {
                keyword.arg: _evaluate_literal(keyword.value) for keyword in keywords if keyword.arg
            }
            if len(arguments) == len(keywords):
                return {"name": ast.unparse(name), "arguments": arguments}
        case ast.Dict():
            return dict(_evaluate_literal(node))
    raise ValueError("not a call")


class _JsonConstantTransformer(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_NAMES[node.id]) if node.id in _JSON_NAMES else node


def _evaluate_literal(node: ast.expr) -> Any:
    return ast.literal_eval(_JsonConstantTransformer().visit(node))


def get_name_and_arguments(call: dict[str, Any]) -> tuple[str, Any]:
    """The arguments are left as they were given: a mapping, or JSON text."""
    function = call.get("function") or call
    values = (function.get(key) for key in _ARGUMENT_KEYS)
    return function["name"].strip(), next(
        (value for value in values if value not in (None, "")), {}
    )


def _normalize_call(call: dict[str, Any]) -> dict[str, Any]:
    name, arguments = get_name_and_arguments(call)
    return {
        "id": parse_label(call.get("id")),
        "type": "function",
        "function": {
            "name": name,
            "arguments": arguments
            if isinstance(arguments, str)
            else serialize_bounded_json(arguments or {}),
        },
    }
