"""Multi-pattern search for trigger strings, so that slower checks run only where one occurs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dolci_assets.text.kernel import Array, get_utf8_buffers, kernel

_BRACE_GROUP = re.compile(r"\{([^{}]*)\}")
_HASH_MULTIPLIER = 0x9E3779B1
_CASE_BITS = 0x20202020


class TriggerMatches(NamedTuple):
    texts: Array
    offsets: Array
    """The byte offset of each match in its text."""
    groups: Array


def expand_braces(pattern: str) -> Iterator[str]:
    """Expand "my {last |}update" to "my last update" and "my update"."""
    if not (brace_group := _BRACE_GROUP.search(pattern)):
        yield pattern
        return
    for variant in brace_group[1].split("|"):
        yield from expand_braces(
            pattern[: brace_group.start()] + variant + pattern[brace_group.end() :]
        )


class TriggerMatcher:
    """Triggers are lowercase. Matching ignores ASCII case and the case of the first letter.

    A trigger that starts with an ASCII letter must start a word. Groups may share a trigger.
    """

    def __init__(self, groups: Sequence[Iterable[str]]) -> None:
        triggers: dict[bytes, int] = defaultdict(int)
        for group_index, group in enumerate(groups):
            for literal in (
                variant
                for trigger in group
                for variant in (trigger, trigger[0].upper() + trigger[1:])
            ):
                triggers[literal.encode().lower()] |= 1 << group_index
        self._tables = (*_build_prefix_filters(triggers), *_build_trie(triggers))

    def find(self, texts: pa.Array) -> TriggerMatches:
        return TriggerMatches(
            *_find_matches(*get_utf8_buffers(texts), *self._tables).reshape(-1, 3).T
        )


def _build_prefix_filters(triggers: Iterable[bytes]) -> tuple[Array, Array]:
    """Return lookup tables of 2-byte prefixes (short triggers) and hashed 4-byte prefixes."""
    short_prefixes, long_prefixes = np.zeros((256, 256), np.bool_), np.zeros(1 << 16, np.bool_)
    for trigger in triggers:
        if len(trigger) >= 4:
            prefix = int.from_bytes(trigger[:4]) | _CASE_BITS
            long_prefixes[(prefix * _HASH_MULTIPLIER >> 16) & 0xFFFF] = True
        else:
            for first in {trigger[0], trigger.upper()[0]}:
                short_prefixes[
                    first, [trigger[1], trigger.upper()[1]] if len(trigger) > 1 else slice(None)
                ] = True
    return short_prefixes.ravel(), long_prefixes


def _build_trie(triggers: dict[bytes, int]) -> tuple[Array, Array]:
    """Return the transition table, and for each state a bit mask of the groups that match."""
    states = {b"": 0}
    for trigger in triggers:
        for end in range(1, len(trigger) + 1):
            states.setdefault(trigger[:end], len(states))
    transitions = np.zeros((len(states), 256), np.uint16)
    for prefix, state in list(states.items())[1:]:
        transitions[states[prefix[:-1]], prefix[-1]] = state
    return transitions, np.array([triggers.get(prefix, 0) for prefix in states], np.int64)


@kernel
def _is_letter(byte: Any) -> Any:
    return 97 <= byte | 32 <= 122


@kernel
def _find_next_prefix(
    data: Array, start: int, end: int, short_prefixes: Array, long_prefixes: Array
) -> int:
    """Return the first offset at which a trigger may start. This is the hot loop."""
    one, byte_bits, low_mask = np.uint64(1), np.uint64(8), np.uint64(0xFFFF)
    if start + 3 >= end:
        return start
    window, offset = np.uint64(0), np.uint64(start + 3)
    for index in range(start, start + 3):
        window = window << byte_bits | np.uint64(data[index])
    while offset < np.uint64(end):
        window = window << byte_bits | np.uint64(data[offset])
        prefix_hash = (window | np.uint64(_CASE_BITS)) * np.uint64(_HASH_MULTIPLIER)
        if (
            long_prefixes[prefix_hash >> np.uint64(16) & low_mask]
            | short_prefixes[window >> np.uint64(16) & low_mask]
        ):
            break
        offset += one
    return int(np.int64(offset)) - 3


@kernel
def _find_matches(
    data: Array,
    bounds: Array,
    short_prefixes: Array,
    long_prefixes: Array,
    transitions: Array,
    group_masks: Array,
) -> Array:
    matches: list[Any] = [0]  # a first item tells Numba the type
    for text in range(len(bounds) - 1):
        start, end = bounds[text], bounds[text + 1]
        offset = start - 1
        while offset + 1 < end:
            offset = _find_next_prefix(data, offset + 1, end, short_prefixes, long_prefixes)
            # In JSON text, a word also starts after \n.
            escaped = offset > start + 1 and data[offset - 2] == 92
            if (
                offset > start
                and _is_letter(data[offset])
                and _is_letter(data[offset - 1])
                and not escaped
            ):
                continue
            state = 0
            for byte in data[offset:end]:
                state = transitions[state, byte | 32 if 65 <= byte <= 90 else byte]
                if not state:
                    break
                group = 0
                while group_masks[state] >> group:
                    if group_masks[state] >> group & 1:
                        matches.append(text)
                        matches.append(offset - start)
                        matches.append(group)
                    group += 1
    return np.array(matches)[1:]
