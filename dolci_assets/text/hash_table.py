"""An open-addressing hash table that maps a value to the index of its latest occurrence."""

from typing import Any

import numpy as np

from dolci_assets.text.kernel import HASH_MULTIPLIER, Array, kernel


def allocate_hash_table(max_value_count: int) -> Array:
    return np.empty(8 * max_value_count + 16, np.int32)


@kernel
def clear_hash_table(table: Array, count: int) -> int:
    """Empty enough slots for `count` values, and return log2 of the slot count."""
    bits = 2
    while 1 << bits < 4 * count:
        bits += 1
    for slot in range(1 << bits):
        table[slot] = -1
    return bits


@kernel
def record_occurrence(table: Array, bits: int, values: Array, index: int) -> Any:
    """Record `values[index]`, and return the index of its previous occurrence, or -1."""
    slot = (values[index] * HASH_MULTIPLIER) >> np.uint64(64 - bits)
    while table[slot] >= 0 and values[table[slot]] != values[index]:
        slot = (slot + np.uint64(1)) & np.uint64((1 << bits) - 1)
    previous, table[slot] = table[slot], index
    return previous
