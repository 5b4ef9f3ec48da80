"""Writes docs/reference.md from the code: `python -m dolci_assets_tests.reference`."""

import json
from pathlib import Path

from dolci_assets.config.settings import ProjectConfig
from dolci_assets.gates import GATES
from dolci_assets.gates.gate import INTERNAL_ERROR_REMEDY
from dolci_assets.steps import build_step_keys_model

REFERENCE_PATH = Path(__file__).parents[1] / "docs" / "reference.md"
_GATES_HEADER = """\
# Reference

`python -m dolci_assets_tests.reference` writes this page from the code.

## Gates

| Gate | On failure | Passes when | Remedy |
|---|---|---|---|
"""
_KEYS_HEADER = """
## Keys of `dolci.yaml`

For examples, see [the project file](project-file.md), [models](models.md), [steps](steps.md) and
[filters](curation.md#built-in-filters). A key with no value takes its default. A list may be
written as a single value, and a fraction as a percentage, such as `5%`.
"""
_TYPE_NAMES = {"object": "map", "array": "list"}
# A field's own bound has pydantic's keyword, and overrides its base type's JSON Schema keyword.
_LOWER_BOUNDS = {"gt": ">", "ge": "≥", "exclusiveMinimum": ">", "minimum": "≥"}
_UPPER_BOUNDS = {"lt": "<", "le": "≤", "exclusiveMaximum": "<", "maximum": "≤"}


def get_model_schemas():
    """Return the JSON schema of each config model by name, including the keys that steps define."""
    project, step_keys = (
        model.model_json_schema() for model in (ProjectConfig, build_step_keys_model())
    )
    schemas = project["$defs"] | step_keys.get("$defs", {})
    schemas["ComponentConfig"]["properties"] |= step_keys["properties"]
    models = {name: schemas[name] for name in sorted(schemas) if "properties" in schemas[name]}
    return {"Top level": project} | models


def render_reference():
    sections = [_format_section(name, schema) for name, schema in get_model_schemas().items()]
    return "".join([_GATES_HEADER, *map(_format_gate_row, GATES), _KEYS_HEADER, *sections])


def _format_row(*cells):
    return f"| {' | '.join(' '.join(cell.split()).replace('|', r'\|') for cell in cells)} |\n"


def _format_gate_row(gate):
    blocking_effect = "blocks" if gate.is_waivable else "blocks, with no waiver"
    remedy = "Report it as a bug in dolci." if gate.remedy == INTERNAL_ERROR_REMEDY else gate.remedy
    return _format_row(
        f"`{gate.name}`", blocking_effect if gate.is_blocking else "warns", gate.rule, remedy
    )


def _format_section(name, model_schema):
    title = name.removesuffix("Config")
    header = f"\n### {title}\n\n| Key | Type | Default | Description |\n|---|---|---|---|\n"
    return header + "".join(
        _format_row(
            f"`{key}`",
            _format_type(schema),
            "required" if key in model_schema.get("required", ()) else _format_default(schema),
            schema.get("description", ""),
        )
        for key, schema in model_schema["properties"].items()
    )


def _format_type(schema):
    if name := schema.get("$ref", "").rpartition("/")[2].removesuffix("Config"):
        return "any value" if name == "JsonValue" else f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if option.get("type") != "null"]
        return " or ".join(map(_format_type, options))
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices)
    type_name = _TYPE_NAMES.get(schema["type"], schema["type"])
    if isinstance(item_schema := schema.get("items") or schema.get("additionalProperties"), dict):
        return f"{type_name} of {_format_type(item_schema)}"
    bounds = (_format_bound(schema, symbols) for symbols in (_LOWER_BOUNDS, _UPPER_BOUNDS))
    return f"{type_name} {', '.join(filter(None, bounds))}"


def _format_bound(schema, symbols):
    return next((f"{symbols[key]} {schema[key]:.3g}" for key in symbols if key in schema), None)


def _format_default(schema):
    if "$ref" in schema:
        return "its keys' defaults"
    return "unset" if schema["default"] in (None, "") else f"`{json.dumps(schema['default'])}`"


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), "utf-8")
