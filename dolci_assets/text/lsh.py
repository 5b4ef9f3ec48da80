"""Selects the candidate pairs of prompts for word-level comparison."""

from typing import Any

import numpy as np

from dolci_assets.text.kernel import Array, kernel
from dolci_assets.text.minhash import SKETCH_WORDS

# A bucket can hold every row of a template, so a row is compared only within a window and keeps
# its nearest neighbors. Clustering is transitive, so a chain of pairs is sufficient.
_WINDOW_SIZE = 8
_NEIGHBOR_COUNT = 3
_MAX_DIFFERENT_BITS = 40


def find_candidate_pairs(
    bands: Array, sketches: Array, lengths: Array, frame_hashes: Array
) -> Array:
    """Return pairs of row indexes. Equal `frame_hashes` rank first, as duplicates need them."""
    neighbors = np.full((len(lengths), _NEIGHBOR_COUNT), -1, np.int32)
    distances = np.full((len(lengths), _NEIGHBOR_COUNT), 255, np.uint8)
    frame_order = np.argsort(frame_hashes, kind="stable").astype(np.uint64)
    for band in bands.T:
        # The rank is in the low bits, so one sort orders by bucket, then by frame hash.
        keys = band[frame_order].astype(np.uint64) << np.uint64(32)
        keys = np.sort(keys | np.arange(len(keys), dtype=np.uint64))
        rows = frame_order[keys.astype(np.uint32)].astype(np.int64)
        _compare_within_buckets(
            keys >> np.uint64(32), rows, sketches, lengths, frame_hashes, neighbors, distances
        )
    rows, slots = np.nonzero(neighbors >= 0)
    neighbor_rows = neighbors[rows, slots].astype(np.int64)
    packed = np.unique(np.minimum(rows, neighbor_rows) << 32 | np.maximum(rows, neighbor_rows))
    return np.column_stack([packed >> 32, packed & 0xFFFFFFFF])


@kernel
def _count_set_bits(value: Any) -> int:
    count = 0
    while value:
        value &= value - np.uint64(1)
        count += 1
    return count


@kernel
def _compare_within_buckets(
    buckets: Array,
    rows: Array,
    sketches: Array,
    lengths: Array,
    frame_hashes: Array,
    neighbors: Array,
    distances: Array,
) -> None:
    for index in range(len(rows)):
        for next_index in range(index + 1, min(index + 1 + _WINDOW_SIZE, len(rows))):
            if buckets[next_index] != buckets[index]:
                break
            left, right = rows[index], rows[next_index]
            distance = 0
            for word in range(SKETCH_WORDS):
                distance += _count_set_bits(sketches[left, word] ^ sketches[right, word])
            if distance > min(_MAX_DIFFERENT_BITS, 2 * max(lengths[left], lengths[right]) // 5):
                continue
            if frame_hashes[left] != frame_hashes[right]:
                if distance == 0:
                    continue  # identical word sequences share a split group anyway
                distance += _MAX_DIFFERENT_BITS
            _update_nearest(neighbors[left], distances[left], right, distance)
            _update_nearest(neighbors[right], distances[right], left, distance)


@kernel
def _update_nearest(neighbors: Array, distances: Array, row: int, distance: int) -> None:
    farthest_slot = 0
    for slot in range(_NEIGHBOR_COUNT):
        if neighbors[slot] == row:
            return
        farthest_slot = slot if distances[slot] > distances[farthest_slot] else farthest_slot
    if distance < distances[farthest_slot]:
        neighbors[farthest_slot], distances[farthest_slot] = row, distance
