"""Detects unbalanced LaTeX in Markdown text."""

import numpy as np
import pyarrow as pa

from dolci_assets.text.kernel import Array, get_utf8_buffers, kernel

FORMULA_ERRORS = (
    None,
    "a formula never closes",
    "a formula's braces do not match",
    "\\begin and \\end do not match",
    "\\left and \\right do not match",
)
_UNCLOSED, _BRACES, _ENVIRONMENT, _LEFT_RIGHT = range(1, 5)
_BACKSLASH, _DOLLAR, _BACKTICK, _NEWLINE = b"\\$`\n"
_OPEN, _CLOSE = b"{}"
_ROUND, _ROUND_END, _SQUARE, _SQUARE_END = b"()[]"
_BEGIN, _END, _LEFT, _RIGHT, _BOXED, _FRAC, _SQRT = (
    np.frombuffer(name, np.uint8)
    for name in (b"begin", b"end", b"left", b"right", b"boxed", b"frac", b"sqrt")
)
_IS_SYNTAX_BYTE = np.isin(np.arange(256), list(b"\\$`{}"))


def find_formula_errors(texts: pa.Array) -> Array:
    """Return an index into `FORMULA_ERRORS` for each text."""
    return _find_errors(*get_utf8_buffers(texts))


@kernel
def _find_errors(data: Array, bounds: Array) -> Array:
    errors = np.zeros(len(bounds) - 1, np.int8)
    for text_index in range(len(errors)):
        errors[text_index] = _find_error(data[bounds[text_index] : bounds[text_index + 1]])
    return errors


@kernel
def _equals_name(text: Array, offset: int, end: int, name: Array) -> bool:
    is_equal = end - offset == len(name)
    for step in range(len(name)):
        is_equal = is_equal and text[offset + step] == name[step]
    return is_equal


@kernel
def _skip_code(text: Array, offset: int) -> int:
    """Return the end of the code that starts at `offset`. Inline code ends with its line."""
    opening_length = backtick_count = 0
    while offset < len(text) and text[offset] == _BACKTICK:
        offset, opening_length = offset + 1, opening_length + 1
    while (
        offset < len(text)
        and backtick_count < opening_length
        and (opening_length >= 3 or text[offset] != _NEWLINE)
    ):
        offset, backtick_count = offset + 1, backtick_count + 1 if text[offset] == _BACKTICK else 0
    return offset


@kernel
def _is_broken_inline(text: Array, start: int) -> bool:
    """Return True for a single-line $...$ that has a command and unbalanced braces."""
    if start == len(text) or text[start] <= 32 or (start > 1 and text[start - 2] > 32):
        return False
    offset, depth, has_command = start, 0, False
    while offset < len(text) and text[offset] != _DOLLAR and text[offset] != _NEWLINE:
        is_escape = text[offset] == _BACKSLASH and offset + 1 < len(text)
        has_command |= is_escape and 97 <= text[offset + 1] | 32 <= 122
        depth += (text[offset] == _OPEN) - (text[offset] == _CLOSE)
        offset += 1 + is_escape
    is_closed = (
        offset < len(text)
        and text[offset] == _DOLLAR
        and text[offset - 1] > 32
        and text[offset - 1] != _OPEN
    )
    return is_closed and has_command and depth != 0


@kernel
def _find_error(text: Array) -> int:
    """Only a formula with a command counts: $ may be currency, and \\[ an escape."""
    # Not the literal 0, for which Numba would first compile all that it is passed to.
    offset = closing_delimiter = depth = left_right_depth = environment_depth = len(text) * 0
    has_command = in_argument = False
    while offset < len(text):
        byte = text[np.uint64(offset)]
        offset += 1
        if not _IS_SYNTAX_BYTE[byte]:
            continue
        next_byte = text[offset] if offset < len(text) else 0
        delimiter = 0
        if byte == _BACKTICK and not (closing_delimiter and has_command):
            offset, closing_delimiter = _skip_code(text, offset - 1), 0
        elif byte in (_OPEN, _CLOSE) and (closing_delimiter or in_argument):
            depth += 1 if byte == _OPEN else -1
            in_argument = in_argument and (depth > 0 or next_byte == _OPEN)
        elif byte == _DOLLAR and next_byte == _DOLLAR:
            offset, delimiter = offset + 1, _DOLLAR
        elif byte == _DOLLAR and not closing_delimiter and _is_broken_inline(text, offset):
            return _BRACES
        elif byte == _BACKSLASH and not 97 <= next_byte | 32 <= 122:
            offset, delimiter = offset + 1, next_byte if next_byte != _DOLLAR else 0
        elif byte == _BACKSLASH:
            name_start = offset
            while offset < len(text) and 97 <= text[offset] | 32 <= 122:
                offset += 1
            has_command = True
            left_right_depth += _equals_name(text, name_start, offset, _LEFT) - _equals_name(
                text, name_start, offset, _RIGHT
            )
            if offset < len(text) and text[offset] == _OPEN:
                environment_depth += _equals_name(text, name_start, offset, _BEGIN) - _equals_name(
                    text, name_start, offset, _END
                )
                in_argument |= (
                    _equals_name(text, name_start, offset, _BOXED)
                    or _equals_name(text, name_start, offset, _FRAC)
                    or _equals_name(text, name_start, offset, _SQRT)
                )
        if closing_delimiter and delimiter == closing_delimiter:
            if has_command and (depth or left_right_depth):
                return _BRACES if depth else _LEFT_RIGHT
            closing_delimiter, depth, in_argument = 0, 0, False
        elif delimiter in (_DOLLAR, _ROUND, _SQUARE) and not (depth and has_command):
            if closing_delimiter and has_command:
                return _UNCLOSED
            closing_delimiter = (
                _ROUND_END
                if delimiter == _ROUND
                else _SQUARE_END
                if delimiter == _SQUARE
                else delimiter
            )
            left_right_depth, depth, has_command = 0, 0, False
    if has_command and (closing_delimiter or (in_argument and depth)):
        return _BRACES if depth else _UNCLOSED
    return _ENVIRONMENT if environment_depth else 0
