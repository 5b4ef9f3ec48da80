"""Extracts the program from a response."""

import ast
import re
import textwrap
import typing
from collections.abc import Callable, Iterator
from types import CodeType
from typing import NamedTuple

from dolci_assets.verify.code import syntax

_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*([\w+#.-]*)")
_PYTHON = re.compile(r"(?:py|python|pypy)[\d.]*|", re.IGNORECASE)
_READS_STDIN = re.compile(r"\binput\s*\(|\bstdin\b|\b(?:open|read)\(0|\bfileinput\b")
_WRITES_STDOUT = re.compile(r"\bprint\s*\(|\bstdout\b")
_DEFINES = re.compile(r"^[ \t]*(?:def|class|async def) +(\w+)", re.MULTILINE)
_ASSIGNS = re.compile(r"^(\w+) *=", re.MULTILINE)
_SOLUTION = re.compile(r"^class Solution\b", re.MULTILINE)
_HINTS = frozenset(typing.__all__) - {"Counter", "OrderedDict"}
_CAPITALISED = re.compile(r"\b[A-Z]\w+")
# The imports that LeetCode provides to its solutions.
_LEETCODE = syntax.compile_source(
    "import bisect, collections, functools, heapq, itertools, math, operator, re, string, sys\n"
    + "".join(f"from {name} import *\n" for name in ("typing", "bisect", "collections"))
    + "".join(f"from {name} import *\n" for name in ("functools", "heapq", "itertools", "math"))
    + "del pow"
)


class Program(NamedTuple):
    source: str
    """The code block that contains the answer."""
    code_objects: list[CodeType]
    """That block and its dependencies from the prompt and other blocks, in execution order."""


def extract_blocks(text: str) -> list[str]:
    """Return the fenced blocks that may be Python, or else `text`."""
    text = text.replace("\r\n", "\n").removeprefix("\ufeff")
    if ("```" not in text and "~~~" not in text) or syntax.parse_or_empty(text):
        return [text]
    fenced = list(_iter_fenced_blocks(text.split("\n")))
    blocks = [block for language, block in fenced if _PYTHON.fullmatch(language) and block.strip()]
    # A completion may close a fence that its prompt opened.
    before = text.partition("```")[0]
    is_completion = before[:1].isspace() or _DEFINES.search(before)
    return [before, *blocks] if is_completion and not any(entry[0] for entry in fenced) else blocks


def _iter_fenced_blocks(lines: list[str]) -> Iterator[tuple[str, str]]:
    rest = iter(lines)
    for line in rest:
        if not (match := _FENCE.search(line)) or "`" in line[match.end() :]:
            continue
        lead, (fence, language) = line[: match.start()], match.groups()
        if not lead.strip() or language.startswith("py"):
            yield language, "\n".join(_iter_block_lines(fence, "" if lead.strip() else lead, rest))


def _iter_block_lines(fence: str, indent: str, lines: Iterator[str]) -> Iterator[str]:
    is_in_string = False
    for line in lines:
        if not is_in_string and line.rstrip().endswith(fence) and not line.lstrip().startswith("#"):
            yield line.rstrip().rstrip(fence[0]).removeprefix(indent)
            return
        if line.rstrip() == indent + fence:
            return
        is_in_string ^= bool((line.count('"""') + line.count("'''")) % 2)
        yield line.removeprefix(indent)


def reads_input(blocks: list[str]) -> bool:
    return any(map(_READS_STDIN.search, blocks))


def extract_stub(prompt: str | None) -> str:
    """Return the code that `prompt` gives for the response to complete."""
    blocks = [block for block in extract_blocks(prompt or "") if _DEFINES.search(block)]
    return blocks[-1] if blocks and parse_stub(blocks[-1]) else ""


def parse_stub(stub: str) -> list[ast.stmt]:
    if not stub:
        return []
    return syntax.parse_or_empty(stub) or syntax.parse_or_empty(stub.rstrip() + " ...")


def build_script(blocks: list[str]) -> Program:
    index = _find_last_block(blocks, _READS_STDIN.search, _WRITES_STDOUT.search)
    source = _remove_indentation(blocks[index])
    if blocks[index + 1 :] and _has_only_definitions(source):
        names = set(_DEFINES.findall(source))
        calls = (block for block in blocks[index + 1 :] if names & _get_source_names_read(block))
        source += "\n" + next(calls, "")
    return _assemble_program(blocks, index, source, [], set(), source)


def _has_only_definitions(source: str) -> bool:
    return all(map(syntax.get_names_defined, syntax.parse_or_empty(source)))


def _get_source_names_read(source: str) -> set[str]:
    return syntax.get_names_read(syntax.parse_or_empty(source))


def build_module(
    blocks: list[str], required_names: list[str], stub: str, entry_point: str | None
) -> Program:
    """Build from the last block that defines a required name, not a draft or an example."""
    names = {entry_point} if entry_point in required_names else set(required_names)

    def find_definitions(block: str) -> set[str]:
        return names.intersection(_DEFINES.findall(block))

    def find_assignments(block: str) -> set[str]:
        return names.intersection(_ASSIGNS.findall(block))

    index = _find_last_block(
        blocks, find_definitions, find_assignments, _is_indented, _DEFINES.search
    )
    source, stub_body = blocks[index], parse_stub(stub)
    if (
        _is_indented(source)
        and not find_definitions(source.lstrip().partition("\n")[0])
        and _is_incomplete(stub_body)
    ):
        return _assemble_program(
            blocks, index, f"{stub.rstrip()}\n{source}", [], set(required_names), stub
        )
    # The prompt may contain a working version to improve. It must not pass the tests for the
    # response.
    defined_names = find_definitions(source) or names
    stub_body = [
        statement
        for statement in stub_body
        if not syntax.get_names_defined(statement) & defined_names
    ]
    return _assemble_program(
        blocks, index, _remove_indentation(source), stub_body, set(required_names), stub or source
    )


def _is_incomplete(statements: list[ast.stmt]) -> bool:
    """Return whether the last statement is a function that does not end in `return`."""
    if not statements or not isinstance(last := statements[-1], syntax.Definition):
        return False
    if isinstance(last, ast.ClassDef):
        return _is_incomplete(last.body)
    return not isinstance(last.body[-1], ast.Return)


def _is_indented(source: str) -> bool:
    return source.lstrip("\n")[:1].isspace()


def _remove_indentation(source: str) -> str:
    """Dedent `source`, including a space left after the reasoning trace."""
    return textwrap.dedent(source).lstrip() if _is_indented(source) else source


def _find_last_block(blocks: list[str], *predicates: Callable[[str], object]) -> int:
    backwards = range(len(blocks) - 1, -1, -1)
    return next(
        (index for predicate in predicates for index in backwards if predicate(blocks[index])),
        len(blocks) - 1,
    )


def _assemble_program(
    blocks: list[str],
    index: int,
    source: str,
    stub_body: list[ast.stmt],
    required_names: set[str],
    hint_source: str,
) -> Program:
    code_objects = [syntax.compile_source(source)]
    if stub_body or len(blocks) > 1:
        before = stub_body + [
            statement for block in blocks[:index] for statement in syntax.parse_or_empty(block)
        ]
        after = [
            statement for block in blocks[index + 1 :] for statement in syntax.parse_or_empty(block)
        ]
        needed = _find_dependencies(syntax.parse_source(source), after + before, required_names)
        first, last = (
            [statement for statement in side if statement in needed] for side in (before, after)
        )
        code_objects = [
            *(syntax.compile_source([statement]) for statement in first),
            *code_objects,
            syntax.compile_source(last),
        ]
    return Program(source, [*_build_implicit_imports(source, hint_source), *code_objects])


def _build_implicit_imports(source: str, hint_source: str) -> list[CodeType]:
    """Import the `typing` names in `hint_source`, which prompts often use without an import."""
    if _SOLUTION.search(source):
        return [_LEETCODE]
    hints = sorted(_HINTS.intersection(_CAPITALISED.findall(hint_source)))
    return [syntax.compile_source(f"from typing import {', '.join(hints)}")] if hints else []


def _find_dependencies(
    main: list[ast.stmt], others: list[ast.stmt], required_names: set[str]
) -> set[ast.stmt]:
    """Return the statements in `others` that define names which `main` reads and does not bind."""
    definitions = {
        name: statement for statement in others for name in syntax.get_names_defined(statement)
    }
    needed = {definitions["*"]} if "*" in definitions else set()
    resolved = _get_bound_names(main)
    pending = syntax.get_names_read(main) | required_names
    while pending := pending - resolved:
        resolved |= pending
        dependencies = {definitions[name] for name in pending if name in definitions}
        needed |= dependencies
        pending = syntax.get_names_read(dependencies) - _get_bound_names(list(dependencies))
    return needed


def _get_bound_names(statements: list[ast.stmt]) -> set[str]:
    names = {name for statement in statements for name in syntax.get_names_defined(statement)}
    for node in syntax.walk_statements(statements):
        match node:
            case ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
    return names
