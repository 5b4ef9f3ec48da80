"""MinHash fingerprints of prompts, computed from words and ignoring numbers."""

from typing import Any, NamedTuple

import numpy as np

from dolci_assets.text.kernel import (
    HASH_MULTIPLIER,
    ZERO,
    Array,
    combine_hash,
    hash_segments,
    kernel,
)
from dolci_assets.text.tokens import NUMBER, Tokens

# Word pairs with a Jaccard similarity of 0.8 share a band 99.9% of the time, and of 0.6, 89%.
BANDS = 16
_BAND_SIZE = 4
_PERMUTATIONS = BANDS * _BAND_SIZE
SKETCH_WORDS = 4


class Fingerprints(NamedTuple):
    bands: Array
    sketches: Array
    """Each word flips one of 256 bits, so the Hamming distance of two sketches approximates
    the number of differing words, whatever the length of a shared template."""
    sequence_hashes: Array
    """A hash of the words in order."""
    lengths: Array


def compute_fingerprints(tokens: Tokens, texts: Array, offsets: Array) -> Fingerprints:
    """Row `r` consists of the texts `texts[offsets[r]:offsets[r + 1]]`."""
    row_count = len(offsets) - 1
    result = Fingerprints(
        np.empty((row_count, BANDS), np.uint32),
        np.zeros((row_count, SKETCH_WORDS), np.uint64),
        np.empty(row_count, np.uint64),
        np.zeros(row_count, np.int32),
    )
    seeds = hash_segments(np.arange(_PERMUTATIONS, dtype=np.uint64), np.arange(_PERMUTATIONS + 1))
    multipliers = seeds.astype(np.uint32) | np.uint32(1)
    _fill_fingerprints(
        tokens.hashes, tokens.flags, tokens.offsets, texts, offsets, multipliers, result
    )
    return result


@kernel
def _fill_fingerprints(
    hashes: Array,
    flags: Array,
    token_offsets: Array,
    texts: Array,
    offsets: Array,
    multipliers: Array,
    out: Any,
) -> None:
    minima = np.empty(_PERMUTATIONS, np.uint32)
    for row in range(len(offsets) - 1):
        minima[:] = 0xFFFFFFFF
        previous = sequence_hash = ZERO
        for text in texts[offsets[row] : offsets[row + 1]]:
            for token_index in range(token_offsets[text], token_offsets[text + 1]):
                if flags[token_index] & NUMBER:
                    continue
                word = hashes[token_index]
                shingle = np.uint32(
                    (previous * HASH_MULTIPLIER + word) >> np.uint64(32)
                ) | np.uint32(1)
                for permutation in range(_PERMUTATIONS):
                    minima[permutation] = min(
                        minima[permutation], np.uint32(shingle * multipliers[permutation])
                    )
                out.sketches[row, word >> np.uint64(62)] ^= np.uint64(1) << (word & np.uint64(63))
                out.lengths[row] += 1
                previous, sequence_hash = word, combine_hash(sequence_hash, word)
        out.sequence_hashes[row] = sequence_hash
        for band in range(BANDS):
            key = ZERO
            for permutation in range(band * _BAND_SIZE, (band + 1) * _BAND_SIZE):
                key = combine_hash(key, minima[permutation])
            out.bands[row, band] = np.uint32(key >> np.uint64(32))
