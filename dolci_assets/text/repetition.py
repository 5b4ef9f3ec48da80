"""Repetition statistics of a text."""

from typing import Any, NamedTuple

import numpy as np

from dolci_assets.text.hash_table import allocate_hash_table, clear_hash_table, record_occurrence
from dolci_assets.text.kernel import HASH_MULTIPLIER, ZERO, Array, kernel
from dolci_assets.text.tokens import (
    NGRAM_SIZE,
    NUMBER,
    SENTENCE_START,
    VERBATIM,
    Tokens,
    compute_ngram_hashes,
)

# Minimum loop lengths. Code, tables and numbers are repetitive, and need the longer one.
_MIN_LOOP_WORDS = 30
_MIN_LOOP_TOKENS = 2000
_MIN_OCCURRENCES = 4
_MIN_SENTENCE_WORDS = 4


class Repetition(NamedTuple):
    loop_repeats: Array
    """The maximum number of consecutive occurrences of one passage."""
    repeated_share: Array
    """The fraction of the 8-grams that are prose and have already occurred four times."""
    paragraph_repeats: Array
    """The maximum number of occurrences of 30 consecutive words of prose."""
    sentence_repeats: Array
    """The same, for a whole sentence of four words or more."""
    phrase_repeats: Array
    """The same, for eight words."""


def measure_repetition(tokens: Tokens, texts: Array) -> Repetition:
    """Measure the texts at the indexes `texts`."""
    loops, *counts = np.ones((4, len(texts)), np.int32)
    result = Repetition(loops, np.zeros(len(texts), np.float32), *counts)
    max_token_count = int(np.diff(tokens.offsets)[texts].max(initial=0))
    buffers = (
        np.empty(max_token_count, np.uint64),
        allocate_hash_table(max_token_count),
        np.empty(max_token_count, np.int32),
    )
    _fill_repetition(tokens.hashes, tokens.flags, tokens.offsets, texts, *buffers, result)
    return result


@kernel
def _fill_repetition(
    hashes: Array,
    flags: Array,
    offsets: Array,
    texts: Array,
    ngrams: Array,
    table: Array,
    occurrences: Array,
    out: Any,
) -> None:
    for index, text in enumerate(texts):
        first = offsets[text]
        count = compute_ngram_hashes(hashes, first, offsets[text + 1], ngrams)
        bits = clear_hash_table(table, count)
        repeated_count = period = run = word_count = equal_count_run = prose_run = 0
        for position in range(count):
            previous = record_occurrence(table, bits, ngrams, position)
            if previous < 0:
                occurrences[position] = period = prose_run = 0
                continue
            occurrences[position] = occurrences[previous] + 1
            is_word = flags[first + position] & (NUMBER | VERBATIM) == 0
            repeated_count += is_word and occurrences[position] >= _MIN_OCCURRENCES
            prose_run = (
                prose_run + 1
                if flags[first + position + NGRAM_SIZE - 1] & (NUMBER | VERBATIM) == 0
                else 0
            )
            equal_count_run = (
                equal_count_run + 1 if occurrences[position] == occurrences[position - 1] else 1
            )
            if prose_run >= NGRAM_SIZE or (
                prose_run and _is_prose(flags, first + position, first + position + NGRAM_SIZE)
            ):
                out.phrase_repeats[index] = max(
                    out.phrase_repeats[index], occurrences[position] + 1
                )
            if min(equal_count_run, prose_run) > _MIN_LOOP_WORDS - NGRAM_SIZE:
                out.paragraph_repeats[index] = max(
                    out.paragraph_repeats[index], occurrences[position] + 1
                )
            if period == 0 or ngrams[position - period] != ngrams[position]:
                period, run, word_count = position - previous, NGRAM_SIZE - 1, 0
            run += 1
            word_count += is_word
            if word_count >= _MIN_LOOP_WORDS or run >= _MIN_LOOP_TOKENS:
                out.loop_repeats[index] = max(out.loop_repeats[index], 1 + run // period)
        out.repeated_share[index] = (
            repeated_count / count if repeated_count >= _MIN_LOOP_WORDS else 0
        )
        count = _hash_sentences(hashes, flags, first, offsets[text + 1], ngrams)
        bits = clear_hash_table(table, count)
        for position in range(count):
            previous = record_occurrence(table, bits, ngrams, position)
            occurrences[position] = occurrences[previous] + 1 if previous >= 0 else 1
            out.sentence_repeats[index] = max(out.sentence_repeats[index], occurrences[position])


@kernel
def _is_prose(flags: Array, first: int, end: int) -> bool:
    combined_flags = 0
    for position in range(first, end):
        combined_flags |= flags[position]
    return combined_flags & (NUMBER | VERBATIM) == 0


@kernel
def _hash_sentences(hashes: Array, flags: Array, first: int, end: int, result: Array) -> int:
    count, start, sentence = 0, first, ZERO
    for position in range(first, end):
        sentence = sentence * HASH_MULTIPLIER + hashes[position]
        if position + 1 == end or flags[position + 1] & SENTENCE_START:
            result[count] = sentence
            count += position + 1 - start >= _MIN_SENTENCE_WORDS and _is_prose(
                flags, start, position + 1
            )
            start, sentence = position + 1, ZERO
    return count
