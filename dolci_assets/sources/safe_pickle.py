"""Decodes the primitive values of a pickle by opcode. Nothing is unpickled, imported or run."""

import base64
import pickletools
import zlib
from typing import Any

from dolci_assets.sources.records import MAX_RECORD_BYTES, BadRecord

_MAX_OPCODES = 1_000_000
_SCALARS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


def decode_pickled_primitives(encoded: str) -> Any:
    """Decode a base64 and zlib encoded pickle that contains only lists, dicts, text and numbers."""
    try:
        decompressor = zlib.decompressobj()
        data = decompressor.decompress(base64.b64decode(encoded), MAX_RECORD_BYTES)
        if not decompressor.eof:
            raise ValueError(f"it is truncated, or over {MAX_RECORD_BYTES >> 20} MB")
        return _OpcodeInterpreter().read(data)
    except (ValueError, TypeError, LookupError, AttributeError, zlib.error) as error:
        raise BadRecord(
            "pickled_tests", f"the tests are a pickle of more than plain values ({error})"
        ) from None


class _OpcodeInterpreter:
    def __init__(self) -> None:
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        self._referenced_bytes = 0

    def read(self, data: bytes) -> Any:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if count > _MAX_OPCODES:
                raise ValueError(f"it has over {_MAX_OPCODES:,} opcodes")
            self._apply_opcode(opcode.name, argument)
        (value,) = self._stack
        return value

    def _apply_opcode(self, name: str, argument: Any) -> None:
        stack = self._stack
        if name in _SCALARS or name in _CONSTANTS:
            stack.append(_CONSTANTS.get(name, argument))
        elif name in ("EMPTY_LIST", "EMPTY_DICT"):
            stack.append([] if name == "EMPTY_LIST" else {})
        elif name in _TUPLES or name == "TUPLE":
            stack.append(self._pop_values(_TUPLES.get(name)))
        elif name in ("APPEND", "APPENDS"):
            items = self._pop_values(1 if name == "APPEND" else None)
            stack[-1].extend(items)
        elif name in ("SETITEM", "SETITEMS"):
            items = self._pop_values(2 if name == "SETITEM" else None)
            pairs = dict(zip(items[::2], items[1::2], strict=True))  # refuses a list as a key
            stack[-1].update({str(key): value for key, value in pairs.items()})
        elif name == "MARK":
            self._marks.append(len(stack))
        elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            self._memo[len(self._memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(self._dereference(self._memo[argument]))
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"it uses {name}")

    def _pop_values(self, count: int | None) -> list[Any]:
        """Pop the top `count` values, or those above the last mark if it is None."""
        start = self._marks.pop() if count is None else len(self._stack) - count
        items, self._stack[start:] = self._stack[start:], []
        return items

    def _dereference(self, value: Any) -> Any:
        """References could make a small pickle expand to a huge or cyclic value."""
        self._referenced_bytes += len(value) if isinstance(value, str) else MAX_RECORD_BYTES
        if self._referenced_bytes >= MAX_RECORD_BYTES:
            raise ValueError("it repeats a list, or too much text")
        return value
