"""A record is one input row, as its file holds it."""

import json
from decimal import Decimal
from typing import Any

import msgspec

MAX_RECORD_BYTES = 32 << 20
MAX_DEPTH = 200

# Decimals keep every digit as written: an answer of 1.10 stays 1.10.
_decode_json = msgspec.json.Decoder(float_hook=Decimal).decode
_encode_json = msgspec.json.Encoder(decimal_format="number").encode
PYTHON_JSON = json.JSONDecoder(
    parse_float=Decimal,
    parse_constant=lambda name: None if name == "NaN" else Decimal(name),
    strict=False,
)


class BadRecord(Exception):
    """A record that gives no candidate. `cause` is a short code, `detail` includes the remedy."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(cause, detail)
        self.cause = cause
        self.detail = detail


class Unusable(BadRecord):
    """A record that was read correctly, and gives nothing to train on."""


class AmbiguousColumnError(Unusable):
    """A column whose meaning only the user can decide. It stops the build."""

    def __init__(self, detail: str) -> None:
        super().__init__("ambiguous_column", detail)


TOO_LARGE = ("too_large", f"the row is over {MAX_RECORD_BYTES >> 20} MB; split or remove it")
TOO_DEEP = ("too_deep", f"the row is nested over {MAX_DEPTH} levels deep; flatten it")


class Record(msgspec.Struct, gc=False):
    line: int | None
    size: int
    content: bytes | dict[str, Any] | BadRecord
    """JSON is left as bytes here, so that the workers share the parsing."""


def parse_json(text: bytes | str) -> Any:
    try:
        return _decode_json(text)
    except ValueError, ArithmeticError:
        pass
    try:
        # Invalid JSON that is unambiguous: Python's NaN, a byte-order mark, a closing comma.
        text = text.decode("utf-8-sig") if isinstance(text, bytes) else text
        return PYTHON_JSON.decode(text.strip(" \t\r\n\x1a\xa0").removesuffix(","))
    except UnicodeDecodeError:
        raise BadRecord("not_utf8", "the row is not UTF-8; set the source's `encoding`") from None
    except ArithmeticError:
        raise BadRecord("invalid_json", "a number is too large; write it as text") from None
    except ValueError as error:
        reason = getattr(error, "msg", str(error)).removesuffix(" at").removesuffix(" starting")
        raise BadRecord("invalid_json", f"not valid JSON ({reason}); repair the row") from None


def serialize_json(value: Any) -> str:
    return _encode_json(value).decode()


def serialize_bounded_json(value: Any) -> str:
    """Enforce `MAX_DEPTH`, since later stages parse the value with a deeper call stack."""
    text = serialize_json(value)
    if len(text) > 2 * MAX_DEPTH and exceeds_depth(text, value, MAX_DEPTH):
        raise BadRecord(*TOO_DEEP)
    return text


def exceeds_depth(text: str, value: Any, depth: int) -> bool:
    """Whether a value, whose JSON is `text`, has more levels of lists and objects than this."""
    level = [value] if text.count("{") + text.count("[") > depth else []
    for _ in range(depth):
        if not level:
            break
        inner = (
            container.values() if isinstance(container, dict) else container for container in level
        )
        level = [
            item for container in inner for item in container if isinstance(item, (dict, list))
        ]
    return bool(level)


def parse_record(content: bytes | dict[str, Any] | BadRecord) -> dict[str, Any]:
    if isinstance(content, BadRecord):
        raise content
    fields = parse_json(content) if isinstance(content, bytes) else content
    if not isinstance(fields, dict):
        raise BadRecord("not_an_object", "the row is not a JSON object with named columns")
    return fields
