"""Words as hashes, blind to case, accents, punctuation, spacing and Unicode form.

A token is a run of letters, a run of digits, or one character of a script without spaces.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dolci_assets.text import characters as kinds
from dolci_assets.text.kernel import (
    HASH_MULTIPLIER,
    ZERO,
    Array,
    combine_hash,
    get_utf8_buffers,
    kernel,
    mix_bits,
)

NUMBER = 1
UNSPACED = 2
GLUED = 4
"""Only punctuation separates the token from the previous one."""
SENTENCE_START = 8
VERBATIM = 16
"""Inside a code fence or a table row."""

NGRAM_SIZE = 8
_ONE = np.uint64(1)
_PRIME = np.uint64(0x100000001B3)
# Upper bound: a three-byte ligature may expand to six kana.
_TOKENS_PER_BYTE = 2


class Tokens(NamedTuple):
    hashes: Array
    flags: Array
    starts: Array
    """The byte offset of each token in its text."""
    offsets: Array
    """Text `t` has the tokens from `offsets[t]` to `offsets[t + 1]`."""
    letters: Array
    """Per text, a hash of its letters and digits, ignoring word boundaries."""
    numeric_hashes: Array
    """Per text, a hash of its numbers and symbols, which distinguish similar problems."""
    accents: Array
    """Per text, a hash of the accents that the tokens leave out."""


def tokenize(texts: pa.Array, *, join_at_punctuation: bool = False) -> Tokens:
    data, bounds = get_utf8_buffers(texts)
    capacity = _TOKENS_PER_BYTE * int(bounds[-1] - bounds[0]) + 1
    tokens = Tokens(
        np.empty(capacity, np.uint64),
        np.empty(capacity, np.uint8),
        np.empty(capacity, np.int32),
        np.zeros(len(texts) + 1, np.int64),
        *(np.empty(len(texts), np.uint64) for _ in range(3)),
    )
    _tokenize(data, bounds, *kinds.build_character_table(), join_at_punctuation, tokens)
    token_count = tokens.offsets[-1]
    return Tokens(
        tokens.hashes[:token_count],
        tokens.flags[:token_count],
        tokens.starts[:token_count],
        *tokens[3:],
    )


@kernel
def compute_ngram_hashes(hashes: Array, first: int, end: int, ngrams: Array) -> int:
    """Fill `ngrams` with the hash of each n-gram of tokens, and return their count."""
    count = max(0, end - first - NGRAM_SIZE + 1)
    window = hashes[first:end]
    for index in range(count):
        ngram = ZERO
        for step in range(NGRAM_SIZE):
            ngram = ((ngram << np.uint64(7)) | (ngram >> np.uint64(57))) + window[index + step]
        ngrams[index] = ngram
    return count


@kernel
def _decode_utf8(data: Array, offset: int) -> tuple[Any, int]:
    """Return the code point and byte length of the multi-byte character at `offset`."""
    lead = np.int64(data[offset])
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code = lead & (0x7F >> length)
    for step in range(1, length):
        code = code << 6 | data[offset + step] & 0x3F
    return code, length


@kernel
def _is_formula_symbol(
    kind: int, code: Any, previous_kind: int, next_byte: Any, follows_variable: bool
) -> bool:
    """Return True if the symbol or punctuation mark `code` is part of a formula."""
    if kind == kinds.SYMBOL:
        return not (
            code == 45 and previous_kind == kinds.LETTER and (next_byte | 32) >= 97
        )  # a hyphen
    if code == 33:  # a factorial, or !=
        return (
            follows_variable
            or previous_kind == kinds.DIGIT
            or previous_kind == kinds.SYMBOL
            or next_byte == 61
        )
    if code == 39:  # f'(x)
        return (next_byte == 40 and previous_kind != kinds.SPACE) or (
            follows_variable and (next_byte | 32) < 97
        )
    return 48 <= next_byte <= 57 and (
        previous_kind == kinds.DIGIT or (code == 46 and previous_kind != kinds.LETTER)
    )


@kernel
def _tokenize(
    data: Array, bounds: Array, starts: Array, parts: Array, join: bool, out: Any
) -> None:
    hashes, flags, token_starts = out.hashes, out.flags, out.starts
    count: Any = 0
    for text in range(len(bounds) - 1):
        start, end, first = bounds[text], bounds[text + 1], count
        offset = start
        word = letters = numeric_hash = accents = ZERO
        open_kind = last_kind = 0  # of the token being read, and of the latest one
        previous_kind = kinds.NEWLINE
        pending_flags, follows_space, follows_terminator, expects_operand = (
            SENTENCE_START,
            True,
            False,
            False,
        )
        in_fence = in_table = False
        while offset < end:
            begin, code = offset, np.int64(data[offset])
            if code < 0x80:
                offset += 1
            else:
                code, length = _decode_utf8(data, offset)
                offset += length
            in_range = code < kinds.TABLE_END
            low = starts[code] if in_range else 0
            high = starts[code + 1] if in_range else int(code < kinds.IDEOGRAPHS_END)
            for index in range(low, high):
                kind = parts[index] >> kinds.KIND_SHIFT if in_range else kinds.UNSPACED
                code = parts[index] & kinds.CODE_MASK if in_range else code

                if kind <= kinds.UNSPACED:
                    if kind != open_kind or kind == kinds.UNSPACED:
                        is_glued = (
                            kind == last_kind and kind != kinds.UNSPACED and not follows_space
                        )
                        flags[count] = (
                            pending_flags
                            | (NUMBER if kind == kinds.DIGIT else 0)
                            | (UNSPACED if kind == kinds.UNSPACED else 0)
                            | (GLUED if is_glued else 0)
                            | (VERBATIM if in_fence or in_table else 0)
                        )
                        token_starts[count] = begin - start
                        count += 1
                        word, open_kind, last_kind = HASH_MULTIPLIER, kind, kind
                        pending_flags, follows_space, follows_terminator = 0, False, False
                        is_single_letter = offset == end or not 97 <= data[offset] | 32 <= 122
                        if kind == kinds.DIGIT or (
                            expects_operand and is_single_letter and kind == kinds.LETTER
                        ):
                            numeric_hash = combine_hash(numeric_hash, code)
                        expects_operand = False
                    elif kind == kinds.DIGIT:
                        numeric_hash = (numeric_hash ^ np.uint64(code)) * _PRIME
                    word = (word ^ np.uint64(code)) * _PRIME
                    letters = (letters ^ np.uint64(code)) * _PRIME
                    if kind == kinds.LETTER and index == high - 1:
                        # Most text is plain words with one space between them. This reads those
                        # with no branch at each word's end, which the processor cannot predict.
                        word_flags = VERBATIM if in_fence or in_table else 0
                        byte_offset, token_index = np.uint64(offset), np.uint64(count - 1)
                        while byte_offset + _ONE < np.uint64(end):
                            is_space = data[byte_offset] == 32
                            letter = np.uint64(data[byte_offset + np.uint64(is_space)] | 32)
                            if letter - np.uint64(97) > np.uint64(25):
                                break
                            hashes[token_index] = word
                            flags[token_index + _ONE] = word_flags
                            token_starts[token_index + _ONE] = np.int64(byte_offset) + 1 - start
                            token_index += np.uint64(is_space)
                            word = HASH_MULTIPLIER if is_space else (word ^ letter) * _PRIME
                            letters = letters if is_space else (letters ^ letter) * _PRIME
                            byte_offset += _ONE
                        offset, count = np.int64(byte_offset), np.int64(token_index) + 1
                    hashes[count - 1] = word
                elif kind == kinds.SPACE:
                    open_kind, follows_space = 0, True
                    pending_flags |= SENTENCE_START if follows_terminator else 0
                    if previous_kind == kinds.NEWLINE:
                        continue
                elif kind == kinds.NEWLINE:
                    open_kind, follows_space, in_table, pending_flags = (
                        0,
                        True,
                        False,
                        SENTENCE_START,
                    )
                elif kind == kinds.FORM:
                    numeric_hash = combine_hash(numeric_hash, code)
                    continue
                elif kind == kinds.MARK or kind == kinds.ACCENT:
                    # Added, so that the order of stacked marks does not matter.
                    if kind == kinds.ACCENT:
                        accents += combine_hash(letters, code)
                    elif open_kind:
                        word += mix_bits(np.uint64(code))
                        letters += mix_bits(np.uint64(code))
                        hashes[count - 1] = word
                    continue
                else:
                    open_kind = open_kind if join else 0
                    next_byte = np.int64(data[offset]) if offset < end else 0
                    follows_variable = (
                        previous_kind == kinds.LETTER
                        and token_starts[count - 1] == begin - start - 1
                    )
                    if _is_formula_symbol(kind, code, previous_kind, next_byte, follows_variable):
                        numeric_hash, expects_operand = combine_hash(numeric_hash, code), code != 41
                    if previous_kind == kinds.NEWLINE:
                        in_table = code == 124
                        in_fence ^= code == 96 and next_byte == 96
                    follows_terminator |= code == 46 or code == 33 or code == 63 or code == 58
                    pending_flags |= SENTENCE_START if code == 0x3002 else 0
                previous_kind = kind
        if count == first:
            # A text with no token is identified by its punctuation.
            for offset in range(start, end):
                numeric_hash = (
                    combine_hash(numeric_hash, data[offset]) if data[offset] > 32 else numeric_hash
                )
        out.offsets[text + 1] = count
        out.letters[text] = mix_bits(letters) if count > first else numeric_hash
        out.numeric_hashes[text], out.accents[text] = numeric_hash, accents
    for token in range(count):
        hashes[token] = mix_bits(hashes[token])
