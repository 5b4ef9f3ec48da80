"""A bounded sample of a text's prose, without its code, formulas, links and numbers."""

import numpy as np
import pyarrow as pa

from dolci_assets.text.kernel import Array, get_utf8_buffers, kernel

_PUNCTUATION, _LETTER, _CODE = range(3)
_BYTE_KINDS = np.array(
    [
        _LETTER if byte > 127 or chr(byte).isalpha() else _PUNCTUATION if is_punctuation else _CODE
        for byte in range(256)
        for is_punctuation in [chr(byte) in ".,;:!?'\"()*-"]
    ],
    np.uint8,
)


def sample_prose(texts: pa.Array, max_bytes: int) -> pa.Array:
    """Return at most `max_bytes` bytes of prose from each text."""
    data, bounds = get_utf8_buffers(texts)
    out = np.empty(int(np.minimum(np.diff(bounds) + 1, max_bytes).sum()), np.uint8)
    offsets = np.zeros(len(bounds), np.int64)
    _write_samples(data, bounds, max_bytes, out, offsets)
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(out))


@kernel
def _is_prose(data: Array, first: int, end: int) -> bool:
    letter_count = non_ascii_count = code_count = 0
    for offset in range(first, end):
        kind = _BYTE_KINDS[data[offset]]
        letter_count += kind == _LETTER
        non_ascii_count += data[offset] > 127
        is_inner = first < offset < end - 1 and _BYTE_KINDS[data[offset + 1]] == _LETTER
        code_count += kind == _CODE or (
            is_inner and (data[offset] == 40 or data[offset] == 46)
        )  # f(x), a.b
    # In a script without spaces, one "word" is a whole clause, digits and all.
    return letter_count > 0 and (
        code_count == 0 or (non_ascii_count >= 12 and 2 * non_ascii_count > end - first)
    )


@kernel
def _write_samples(data: Array, bounds: Array, max_bytes: int, out: Array, offsets: Array) -> None:
    size = 0
    for text in range(len(bounds) - 1):
        offset, end, max_size = bounds[text], bounds[text + 1], size + max_bytes
        line_start, prose_size, non_prose_size, in_fence, has_math = size, 0, 0, False, False
        while offset < end and size < max_size:
            first = offset
            while offset < end and data[offset] > 32:
                offset += 1
            has_math |= offset > first and (data[first] == 36 or data[first] == 92)  # $ or \
            if offset - first >= 3 and data[first] == data[first + 2] == 96:
                in_fence = not in_fence
            elif offset - first > has_math and not in_fence and _is_prose(data, first, offset):
                stop = min(offset, first + max_size - size - 1)
                while first < stop < offset and data[stop] & 0xC0 == 0x80:
                    stop -= 1
                for index in range(first, stop):
                    out[size + index - first] = data[index]
                out[size + stop - first] = 32
                size, prose_size = size + stop - first + 1, prose_size + offset - first
                if stop < offset:
                    break
            else:
                non_prose_size += offset - first
            if offset + 1 >= end or data[offset] == 10:
                # A short line that is largely not prose is code, and its words are keywords.
                if 2 * non_prose_size > prose_size and prose_size < 40 and not has_math:
                    size = line_start
                line_start, prose_size, non_prose_size, has_math = size, 0, 0, False
            offset += 1
        offsets[text + 1] = size
