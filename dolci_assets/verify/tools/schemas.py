"""Converts nonstandard parameter declarations to JSON Schema."""

import re
from typing import Any

from dolci_assets.verify.tools.json_values import MAX_DEPTH, remove_nulls

Schema = dict[str, Any]

_TYPE_NAMES = {
    "string": "string str char",
    "integer": "integer int long short byte bigint",
    "number": "number float double decimal",
    "boolean": "boolean bool",
    "array": "array list tuple set sequence arraylist",
    "object": "object dict dictionary map mapping hashmap",
    "null": "null none nonetype",
}
_TYPES = {name: kind for kind, names in _TYPE_NAMES.items() for name in names.split()}
_SUBSCHEMA_KEYWORDS = {"allOf", "anyOf", "oneOf", "prefixItems", "items", "additionalProperties"}
_SUBSCHEMA_KEYWORDS |= {"not", "if", "then", "else", "contains"}
_SCHEMA_MAP_KEYWORDS = {"properties", "patternProperties", "$defs", "definitions"}
_COMBINATOR_KEYWORDS = {"allOf", "anyOf", "oneOf", "$ref", "if"}
_EXTRA_PROPERTY_KEYWORDS = {"additionalProperties", "unevaluatedProperties"}
_INTEGER_KEYWORDS = {
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
}
_TYPE_SUFFIX = re.compile(r",\s*+(optional|default)", re.IGNORECASE)


def build_arguments_schema(parameters: Schema) -> Schema:
    """Build a schema that rejects undeclared arguments, unless `parameters` has a rule for them."""
    parameters = remove_nulls(parameters)
    schema: Schema = _normalize_schema(
        _wrap_flat_parameters(parameters) if _is_flat(parameters) else parameters
    )
    if schema.keys() & _EXTRA_PROPERTY_KEYWORDS:
        return schema
    if schema.keys() & _COMBINATOR_KEYWORDS:
        return schema | {"unevaluatedProperties": False}
    if "properties" not in schema:
        return schema
    required_properties: Schema = {name: {} for name in schema.get("required", ())}
    return schema | {
        "properties": required_properties | schema["properties"],
        "additionalProperties": False,
    }


def _is_flat(parameters: Schema) -> bool:
    """Detect xLAM's format, which has no enclosing object. A parameter may be named `type`."""
    if isinstance(parameters.get("type"), str | list) or parameters.keys() & _COMBINATOR_KEYWORDS:
        return False
    inner = parameters.get("properties")
    return not isinstance(inner, dict) or isinstance(inner.get("type"), str)


def _wrap_flat_parameters(parameters: Schema) -> Schema:
    declared = {
        name: {"type": parameter} if isinstance(parameter, str) else remove_nulls(parameter)
        for name, parameter in parameters.items()
    }
    required = [name for name, parameter in declared.items() if _is_required(parameter)]
    return {"type": "object", "properties": declared, "required": required}


def _is_required(parameter: Schema) -> bool:
    if isinstance(parameter.get("required"), bool):
        return bool(parameter["required"])
    type_name = str(parameter.get("type")).lower()
    return not ("default" in parameter or "optional" in type_name or "default" in type_name)


def _normalize_schema(raw_schema: Any) -> Any:
    if isinstance(raw_schema, list):
        return [_normalize_schema(item) for item in raw_schema]
    if not isinstance(raw_schema, dict):
        return raw_schema
    schema = {
        key: _normalize_keyword(key, value) for key, value in remove_nulls(raw_schema).items()
    }
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    if required_names := _find_required_properties(raw_schema):
        schema["required"] = list(dict.fromkeys([*schema.get("required", ()), *required_names]))
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
    for bound in ("Minimum", "Maximum"):
        if isinstance(schema.get(flag := f"exclusive{bound}"), bool) and schema.pop(flag):
            schema[flag] = schema.pop(bound.lower())
    schema.pop("$schema", None)
    type_names = schema.pop("type", "any")
    schema = (
        _parse_type(type_names if isinstance(type_names, str) else " | ".join(type_names)) | schema
    )
    return {"anyOf": [schema, {"type": "null"}]} if schema.get("nullable") is True else schema


def _normalize_keyword(key: str, value: Any) -> Any:
    if key in _SCHEMA_MAP_KEYWORDS:
        subschemas = remove_nulls(value).items()
        return {
            name: _parse_type(subschema)
            if isinstance(subschema, str)
            else _normalize_schema(subschema)
            for name, subschema in subschemas
        }
    if key in _INTEGER_KEYWORDS and isinstance(value, float):
        return int(value)
    return _normalize_schema(value) if key in _SUBSCHEMA_KEYWORDS else value


def _find_required_properties(schema: Schema) -> list[str]:
    properties = (schema.get("properties") or {}).items()
    return [
        name
        for name, subschema in properties
        if isinstance(subschema, dict) and subschema.get("required") is True
    ]


def _parse_type(text: str, depth: int = 0) -> Schema:
    """Parse `str, optional`, `List[int]` and similar. An unknown type name allows any value."""
    text = _TYPE_SUFFIX.split(text)[0].strip()
    head, _, inner = text.removesuffix("]").partition("[")
    head = head.strip().lower().removeprefix("typing.")
    if depth > MAX_DEPTH:
        return {}
    if len(options := _split_top_level(text, "|")) > 1:
        return _build_union([_parse_type(part, depth + 1) for part in options])
    members = [
        _parse_type(part, depth + 1) for part in _split_top_level(inner, ",") if part.strip(". ")
    ]
    if head in ("union", "optional") and members:
        return _build_union(members + [{"type": "null"}] * (head == "optional"))
    schema: Schema = {"type": _TYPES[head]} if head in _TYPES else {}
    if head == "tuple" and len(members) > 1:
        return schema | {"prefixItems": members, "minItems": len(members), "items": False}
    return schema | {"items": members[0]} if members and _TYPES.get(head) == "array" else schema


def _build_union(options: list[Schema]) -> Schema:
    if all(option.keys() == {"type"} and isinstance(option["type"], str) for option in options):
        return {"type": sorted({option["type"] for option in options})}
    return {"anyOf": options}


def _split_top_level(text: str, separator: str) -> list[str]:
    """Split `text` at each `separator` outside square brackets."""
    parts, start, depth = [], 0, 0
    for index, character in enumerate(text):
        depth += (character == "[") - (character == "]")
        if character == separator and not depth:
            parts.append(text[start:index])
            start = index + 1
    return [*parts, text[start:]]
