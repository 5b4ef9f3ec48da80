"""Python's parser, for source that is never run here."""

import ast
import re
import sys
import warnings
from typing import Any

MAX_CHARACTERS = 1 << 20
_FILE = "<verified>"
_IGNORE_FILTER = ("ignore", None, Warning, re.compile(_FILE), 0)


def _ignore_source_warnings() -> None:
    """Put the filter for `_FILE` first, ahead of any that the application added since.

    It is never removed: `catch_warnings` would restore global state, which races between threads.
    """
    if sys.flags.context_aware_warnings or _IGNORE_FILTER not in warnings.filters[:1]:
        warnings.filterwarnings("ignore", module=_FILE)


def compile_python(source: str | ast.Module, flags: int = 0) -> Any:
    """Raises SyntaxError, whatever is wrong with the source."""
    _ignore_source_warnings()
    try:
        return compile(source, _FILE, "exec", flags, dont_inherit=True, optimize=0)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def parse_python(text: str) -> ast.Module:
    """Raises ValueError if the text is not Python."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError("too long")
    try:
        module: ast.Module = compile_python(text.strip(), ast.PyCF_ONLY_AST)
    except SyntaxError as error:
        raise ValueError(str(error).replace(f"{_FILE}, ", "")) from None
    return module
