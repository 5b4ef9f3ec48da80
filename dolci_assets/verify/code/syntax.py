"""Parses and compiles Python source without running it."""

import ast
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from dolci_assets.sources.python_source import compile_python

MAX_CHARACTERS = 1 << 22
_MAX_FINALLY_DEPTH = 4
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


def parse_source(source: str) -> list[ast.stmt]:
    if len(source) > MAX_CHARACTERS:
        raise SyntaxError(f"it has over {MAX_CHARACTERS:,} characters")
    statements: list[ast.stmt] = compile_python(source, ast.PyCF_ONLY_AST).body
    if _may_nest_finally(source):
        _validate_finally_depth(statements)
    return statements


def parse_or_empty(source: str) -> list[ast.stmt]:
    try:
        return parse_source(source)
    except SyntaxError:
        return []


def compile_source(source: str | list[ast.stmt]) -> CodeType:
    if isinstance(source, str) and _may_nest_finally(source):
        source = parse_source(source)
    code: CodeType = compile_python(source if isinstance(source, str) else ast.Module(source, []))
    return code


def _may_nest_finally(source: str) -> bool:
    return source.count("finally") > _MAX_FINALLY_DEPTH


def _validate_finally_depth(statements: list[ast.stmt]) -> None:
    """Limit nested `finally` blocks. Python compiles each twice, so the cost doubles per level."""
    for _ in range(_MAX_FINALLY_DEPTH + 1):
        if not (statements := list(_iter_finally_statements(statements))):
            return
    raise SyntaxError("its `finally` blocks are nested too deeply")


def _iter_finally_statements(statements: list[Any]) -> Iterator[ast.stmt]:
    """Yield the statements of the outermost `finally` blocks."""
    for statement in statements:
        yield from getattr(statement, "finalbody", ())
        for part in ("body", "orelse", "handlers", "cases"):
            yield from _iter_finally_statements(getattr(statement, part, []))


def walk_statements(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for statement in statements for node in ast.walk(statement))


def get_names_read(statements: Iterable[ast.AST]) -> set[str]:
    name_nodes = (node for node in walk_statements(statements) if isinstance(node, ast.Name))
    return {node.id for node in name_nodes if isinstance(node.ctx, ast.Load)}


def get_names_defined(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Import() | ast.ImportFrom():
            return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
        case ast.Assign() | ast.AnnAssign():
            name_nodes = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            return {node.id for node in name_nodes if isinstance(node.ctx, ast.Store)}
    return set()
