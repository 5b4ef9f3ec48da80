"""Matches the items that 8-grams miss: short tasks, and questions with their options."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dolci_assets.text.kernel import (
    ZERO,
    Array,
    combine_hash,
    compute_offsets,
    get_utf8_buffers,
    hash_segments,
    kernel,
)
from dolci_assets.text.prompt_wrappers import PhraseContext, TokenizedTurn
from dolci_assets.text.tokens import NGRAM_SIZE, Tokens

_FILTER_SLOTS_PER_PHRASE, _MAX_FILTER_BITS = 256, 24
# Options are searched for this many tokens from the question, beyond their own length.
_TOKENS_PER_LABEL, _WINDOW_MARGIN = 4, 24


class Phrase(NamedTuple):
    """The token hashes of an item's question, and of each of its options, if it has any."""

    item: int
    question: Array
    options: Sequence[Array]


class PhraseIndex(NamedTuple):
    anchor_keys: Array
    """For each phrase, in ascending order: the hash of its first `NGRAM_SIZE` tokens."""
    prefix_filter: Array
    """True at the low bits of the hash of every prefix of an anchor."""
    phrase_items: Array
    phrase_offsets: Array
    """The parts of each phrase: its question, then its options."""
    part_offsets: Array
    part_hashes: Array

    @classmethod
    def from_phrases(cls, phrases: Sequence[Phrase]) -> PhraseIndex:
        bits = min((len(phrases) * _FILTER_SLOTS_PER_PHRASE).bit_length(), _MAX_FILTER_BITS)
        prefix_filter = np.zeros(1 << bits, np.bool_)
        prefixes = [
            phrase.question[:size] for phrase in phrases for size in range(1, NGRAM_SIZE + 1)
        ]
        prefix_keys = hash_segments(*_flatten_arrays(prefixes))
        prefix_filter[prefix_keys & np.uint64(len(prefix_filter) - 1)] = True
        keys = prefix_keys[NGRAM_SIZE - 1 :: NGRAM_SIZE]
        order = np.argsort(keys, kind="stable")
        ordered = [phrases[index] for index in order]
        parts = [part for phrase in ordered for part in (phrase.question, *phrase.options)]
        part_hashes, part_offsets = _flatten_arrays(parts)
        items = np.array([phrase.item for phrase in ordered], np.int32)
        offsets = compute_offsets(np.array([1 + len(phrase.options) for phrase in ordered]))
        return cls(keys[order], prefix_filter, items, offsets, part_offsets, part_hashes)

    def get_phrase(self, index: int) -> Phrase:
        bounds = self.part_offsets[self.phrase_offsets[index] : self.phrase_offsets[index + 1] + 1]
        question, *options = (self.part_hashes[start:end] for start, end in pairwise(bounds))
        return Phrase(int(self.phrase_items[index]), question, options)


def find_phrases(
    index: PhraseIndex, texts: pa.Array, tokens: Tokens, prompt_mask: Array
) -> Iterator[tuple[int, int, float]]:
    """Yield the text index, the item and its coverage for each copy of a phrase."""
    if not len(index.anchor_keys):
        return
    arguments = index.anchor_keys, index.prefix_filter, tokens.hashes, tokens.offsets
    anchors = np.empty((len(tokens.offsets), 3), np.int64)
    if (anchor_count := _find_anchors(*arguments, anchors)) > len(anchors):
        anchors = np.empty((anchor_count, 3), np.int64)
        _find_anchors(*arguments, anchors)
    utf8, byte_offsets = get_utf8_buffers(texts)
    for text_index, start, phrase_index in anchors[:anchor_count].tolist():
        token_range = slice(*tokens.offsets[text_index : text_index + 2])
        turn = TokenizedTurn(
            utf8[byte_offsets[text_index] : byte_offsets[text_index + 1]],
            tokens.hashes[token_range],
            tokens.flags[token_range],
            tokens.starts[token_range],
            prompt_mask[text_index],
        )
        phrase = index.get_phrase(phrase_index)
        if coverage := _compute_coverage(phrase, turn, start):
            yield text_index, phrase.item, coverage


def _compute_coverage(phrase: Phrase, turn: TokenizedTurn, start: int) -> float:
    hashes, end = turn.hashes, start + len(phrase.question)
    if not np.array_equal(hashes[start:end], phrase.question):
        return 0
    context = PhraseContext(turn, start, end)
    has_option_labels = context.has_option_labels()
    if not phrase.options:
        return float(context.is_task() or context.is_calculation() or has_option_labels)
    if context.is_task() and not has_option_labels:
        return 1
    # With other options, a stem such as "Which is true?" is another item.
    window = _WINDOW_MARGIN + sum(len(option) + _TOKENS_PER_LABEL for option in phrase.options)
    sides = hashes[max(0, start - window) : start].tobytes(), hashes[end : end + window].tobytes()
    match_count = max(sum(option.tobytes() in side for option in phrase.options) for side in sides)
    is_posed = context.is_sentence() or has_option_labels
    if match_count == len(phrase.options) or (is_posed and 2 * match_count > len(phrase.options)):
        return (1 + match_count) / (1 + len(phrase.options))
    return 0


def _flatten_arrays(arrays: Sequence[Array]) -> tuple[Array, Array]:
    values = np.concatenate([np.empty(0, np.uint64), *arrays])
    return values, compute_offsets(np.array([len(array) for array in arrays]))


@kernel
def _find_anchors(
    keys: Array, prefix_filter: Array, hashes: Array, offsets: Array, anchors: Any
) -> int:
    """Write (text, token, phrase) to `anchors` while they fit, and return their total count."""
    mask, count = np.uint64(len(prefix_filter) - 1), 0
    for text in range(len(offsets) - 1):
        for start in range(offsets[text], offsets[text + 1]):
            key = ZERO
            for position in range(start, min(start + NGRAM_SIZE, offsets[text + 1])):
                key = combine_hash(key, hashes[position])
                if not prefix_filter[key & mask]:
                    break
                low, high = 0, len(keys)
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
                while low < len(keys) and keys[low] == key:
                    if count < len(anchors):
                        anchors[count, 0], anchors[count, 1] = text, start - offsets[text]
                        anchors[count, 2] = low
                    low, count = low + 1, count + 1
    return count
