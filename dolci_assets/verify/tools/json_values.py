"""Conversion of tool data to primitive JSON values, with its limits and errors."""

import re
from typing import Any, NamedTuple

import msgspec

from dolci_assets.sources.records import BadRecord, exceeds_depth, serialize_json
from dolci_assets.sources.value_parsers import parse_structure

MAX_CHARACTERS = 1 << 20
MAX_DEPTH = 64
MAX_CALLS = 256
TOO_DEEP_MESSAGE = f"a value is nested over {MAX_DEPTH} deep"
PARSE_ERRORS = (BadRecord, ValueError, TypeError, KeyError, AttributeError, ArithmeticError)
_STRING_OR_BRACKET = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|(?P<open>[\[{])|(?P<close>[\]}])""", re.DOTALL
)


class InvalidCallError(Exception):
    """The response contains a malformed call."""


class SizeLimitError(Exception):
    """A size or depth limit was exceeded, so the verdict is undecided."""


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    may_have_null_padding: bool = False
    """The arguments were a mapping, to which Arrow may have added nulls."""


def normalize_json(value: object) -> Any:
    """Parse text and convert to JSON types. Raises one of PARSE_ERRORS, or SizeLimitError."""
    try:
        text = serialize_json(parse_structure(value, "value"))
        if len(text) > MAX_CHARACTERS:
            raise SizeLimitError(f"a value is over {MAX_CHARACTERS:,} characters")
        parsed = msgspec.json.decode(text)
        if not exceeds_depth(text, parsed, MAX_DEPTH):
            return parsed
    except RecursionError:
        pass
    except PARSE_ERRORS:
        if not (isinstance(value, str) and exceeds_max_depth(value)):
            raise
    raise SizeLimitError(TOO_DEEP_MESSAGE)


def exceeds_max_depth(text: str) -> bool:
    """Return whether over `MAX_DEPTH` brackets are open at once in text that may not parse.

    The depth at which a parser raises RecursionError depends on the thread's stack size.
    """
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth > MAX_DEPTH:
            return True
    return False


def remove_nulls(mapping: dict[str, Any]) -> dict[str, Any]:
    """Remove null values. Arrow pads each mapping in a column with the keys of all the others."""
    return {key: value for key, value in mapping.items() if value is not None}
