"""Finds the function under test when the tests do not use the program's name for it."""

import ast
import re

from dolci_assets.verify.code import syntax


def find_entry_points(
    source: str, name: str | None, argument_count: int | None, prompt: str
) -> list[str]:
    """Return an expression for each possible entry point, most likely last."""
    functions = _find_functions(syntax.parse_source(source))
    if name:
        methods = [path for path, function in functions.items() if function.name == name]
        return [name] if name in functions or not methods else methods
    compatible = {
        path: function
        for path, function in functions.items()
        if _accepts_argument_count(function, path, argument_count)
    }
    uses = {
        path: _get_referenced_names(function) - {function.name}
        for path, function in compatible.items()
    }
    used = set().union(*uses.values())
    outermost = [
        path for path, function in compatible.items() if function.name not in used
    ] or list(compatible)
    names_in_prompt = set(re.findall(r"\b(\w+)[(`]", prompt))
    return [
        path for path, function in compatible.items() if function.name in names_in_prompt
    ] or outermost


def _find_functions(statements: list[ast.stmt]) -> dict[str, ast.FunctionDef]:
    functions = {}
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            functions[statement.name] = statement
        elif isinstance(statement, ast.ClassDef) and statement.name == "Solution":
            methods = _find_functions(statement.body).items()
            functions |= {
                f"Solution().{name}": method for name, method in methods if name[0] != "_"
            }
    return functions


def _accepts_argument_count(function: ast.FunctionDef, path: str, count: int | None) -> bool:
    parameters = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    max_count = len(parameters) - ("." in path and parameters[:1] in (["self"], ["cls"]))
    min_count = max_count - len(function.args.defaults)
    return count is None or (
        min_count <= count and (count <= max_count or bool(function.args.vararg))
    )


def _get_referenced_names(function: ast.FunctionDef) -> set[str]:
    attributes = {node.attr for node in ast.walk(function) if isinstance(node, ast.Attribute)}
    return attributes | syntax.get_names_read([function])
