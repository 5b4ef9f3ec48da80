"""Code blocks that do not parse, and tool calls that do not fit their declarations."""

import json
import re
import textwrap
from collections.abc import Iterator

from dolci_assets.sources.python_source import parse_python
from dolci_assets.verify.tools import call_fault

TRIGGERS = ["```"]

_MAX_BLOCK_LENGTH = 100_000
_FENCE = re.compile(r"(```(?<!````)`*)([^`\n]*)$", re.MULTILINE)
_PLACEHOLDER = r"\.\.\.|…|<[A-Za-z][\w -]{0,40}>"
# Sessions, notebooks, commands, diffs, templates, Python 2, and Python newer than 3.11.
_NOT_A_PROGRAM = re.compile(
    rf"{_PLACEHOLDER}|^[ \t]*(?:>>>|In ?\[|[!%$+]|(?:pip3?|python3?|conda) |Traceback|print [\"'\w]"
    r"|type \w+(?:\[| =)|(?:def|class) \w+\[)|\{%|\{\{ ",
    re.MULTILINE,
)
_STRING = re.compile(r""""[^"\n]{0,200}"|'[^'\n]{0,200}'|#.*""")
_FRAGMENT = re.compile(r"\s*(?:elif|else|except|finally|case)\b")
_COMMENT_AS_BODY = re.compile(r":[ \t]*(?:\n\s*)?#|:\s*\Z")
_NOT_A_DOCUMENT = re.compile(rf"{_PLACEHOLDER}|(?<!:)//|/\*|\s#|\{{\{{")


def find_code_error(answer: str, prompt: str) -> str | None:
    """Check only each language's last block: an earlier one may show a bug to be fixed."""
    last_blocks = {}
    for language, block in _parse_code_blocks(answer):
        if block is None:
            return "a code block never closes"
        last_blocks[_CHECKS.get(language)] = block
    for check, block in last_blocks.items():
        is_quoted = block.strip() in prompt
        if check and not is_quoted and len(block) <= _MAX_BLOCK_LENGTH and (error := check(block)):
            return error
    return None


def find_tool_call_error(calls: str, tools: str | None) -> str | None:
    if tools:
        return call_fault(calls, tools)
    # The tools may be described in prose. Then only the form of a call can be checked.
    names = sorted({call["function"]["name"] for call in json.loads(calls)})
    open_schema = {"type": "object", "additionalProperties": True}
    return call_fault(calls, [{"name": name, "parameters": open_schema} for name in names])


def _parse_code_blocks(text: str) -> Iterator[tuple[str, str | None]]:
    """Yield each block's language and content. The content is None if it never closes."""
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            line_prefix = text[text.rfind("\n", 0, fence.start()) + 1 : fence.start()]
            opening = None if line_prefix.strip(" \t-*.0123456789") else fence
        elif not fence[2].strip() and len(fence[1]) >= len(opening[1]):
            yield opening[2].strip().lower(), text[opening.end() + 1 : fence.start()]
            opening = None
    if opening and opening[2].strip().isalnum() and "```" not in text[opening.end() :]:
        yield "", None


def _find_python_error(block: str) -> str | None:
    try:
        parse_python(f"if 1:\n{block}" if block[:1] in " \t" else block)
    except ValueError as error:
        return None if _is_intentional_fragment(block, str(error)) else f"Python: {error}"
    return None


def _is_intentional_fragment(block: str, error: str) -> bool:
    if "expected an indented block" in error:
        return bool(_COMMENT_AS_BODY.search(block)) or not block.strip()
    if "indent" in error:  # an excerpt may start at any depth
        return block != textwrap.dedent(block) or block[0] in " \t\n"
    return bool(
        "f-string" in error
        or _FRAGMENT.match(block)
        or _NOT_A_PROGRAM.search(_STRING.sub("''", block))
    )


def _find_json_error(block: str) -> str | None:
    if not block.lstrip().startswith(("{", "[")):
        return None
    try:
        json.loads(block, strict=False, parse_int=str)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and not _NOT_A_DOCUMENT.search(block):
            return f"JSON: {error.msg} (line {error.lineno})"
    except RecursionError:
        return "JSON: it is nested too deeply"
    return None


_CHECKS = dict.fromkeys(["python", "python3", "py"], _find_python_error) | {
    "json": _find_json_error
}
