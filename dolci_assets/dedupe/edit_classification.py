"""Word-level comparison of two similar prompts: duplicates, one split group, or unrelated."""

import math
import re
from array import array
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa
from rapidfuzz.distance import OSA, Levenshtein

from dolci_assets.text.tokens import NUMBER, SENTENCE_START, UNSPACED, tokenize

MAX_EDIT_LENGTH = 6
MAX_CHANGED_FRACTION = 0.2
# The cost of each edit, in words. The edits of a duplicate cost at most the turn's length.
_POLITENESS_COST, _TYPO_COST, _NEW_SENTENCE_COST, _REWORDING_COST = 6, 8, 10, 32
_MIN_COST = _NEW_SENTENCE_COST / 2  # of one character, in a script without spaces
# A replacement is minor only in a sentence with this many words per changed word.
_MIN_SENTENCE_WORDS_PER_EDIT = 8
_WORD = re.compile(r"\w+")
_POLITENESS_WORDS = """
    please kindly thanks thank you in advance very much hi hello bitte danke merci gracias grazie
    obrigado bedankt tack kiitos dziękuję děkuji 请 谢
"""
# An edit to one of these words is never minor, whatever the prompt's length.
_MEANING_CHANGING_WORDS = """
    no not never without t except nor neither none cannot nicht kein keine nie ohne ne pas non sans
    sin nunca não sem senza niet geen zonder inte ej ikke ei nem nu bez не без δεν μην ní mhux
    不 没 沒 無 无 非 别
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred thousand million billion half twice thrice double triple quarter dozen
    first second third fourth fifth last plus minus times divided sum difference product quotient
    more less fewer most least maximum minimum largest smallest greater smaller odd even true false
    positive negative ascending descending increasing decreasing above below before after
    zwei drei vier fünf sechs sieben acht neun zehn deux trois quatre cinq sept huit neuf dix
    dos tres cuatro cinco seis siete ocho nueve diez due tre quattro cinque sei sette otto nove
    dieci elf zwölf twee drie vijf zes zeven negen tien två fyra fem sex sju åtta nio tio dois três
    quatro sete oito dez dwa trzy cztery pięć sześć siedem osiem dziewięć dziesięć dva tři čtyři pět
    šest sedm osm devět deset kaksi kolme neljä viisi kuusi seitsemän kahdeksan yhdeksän kymmenen
    一 二 两 三 四 五 六 七 八 九 十 百 千 万 半
"""


@dataclass(slots=True)
class TokenizedTurn:
    hashes: array[int]
    flags: bytes
    starts: array[int]
    text: bytes

    def get_word(self, index: int) -> str:
        window = self.text[self.starts[index] : self.starts[index] + 120].decode(errors="ignore")
        match = _WORD.match(window)
        return match.group() if match else ""

    def count_words(self, first: int, end: int) -> float:
        """Two characters of a script without spaces count as one word."""
        return end - first - self.flags[first:end].translate(_UNSPACED_ONLY).count(1) / 2

    def count_sentence_words(self, first: int, end: int) -> float:
        start_flags = self.flags.translate(_SENTENCE_STARTS_ONLY)
        next_start = start_flags.find(1, end)
        sentence_start = max(0, start_flags.rfind(1, 0, first + 1))
        return self.count_words(sentence_start, next_start if next_start >= 0 else len(start_flags))


_UNSPACED_ONLY = bytes(bool(flags & UNSPACED) for flags in range(256))
_NUMBERS_ONLY = bytes(bool(flags & NUMBER) for flags in range(256))
_SENTENCE_STARTS_ONLY = bytes(bool(flags & SENTENCE_START) for flags in range(256))


class Edit(NamedTuple):
    context_hash: int
    """A hash of the adjacent words. Many edits with one context indicate a template slot."""
    before: int
    after: int
    replaces: bool


class Comparison(NamedTuple):
    is_minor_edit: bool
    """True if the edits do not change the request."""
    edits: list[Edit]


def compare_prompts(
    left_turns: list[TokenizedTurn], right_turns: list[TokenizedTurn], same_frame: bool
) -> Comparison | None:
    """Return None if the prompts are unrelated. Without `same_frame`, no edit is minor."""
    if len(left_turns) != len(right_turns):
        return None
    is_minor_edit, edits = same_frame, []
    for left, right in zip(left_turns, right_turns, strict=True):
        spans = _find_changed_spans(left, right)
        widths = [
            max(left_end - left_start, right_end - right_start)
            for left_start, left_end, right_start, right_end in spans
        ]
        if (
            max(widths, default=0) > MAX_EDIT_LENGTH
            or sum(widths) > MAX_CHANGED_FRACTION * max(len(left.hashes), len(right.hashes)) + 1
        ):
            return None
        is_minor_edit = is_minor_edit and _are_minor_edits(left, right, spans)
        edits += [_build_edit(left, right, *span) for span in spans]
    if not edits:  # only accents differ, which in a short prompt may be the point
        is_minor_edit &= sum(len(turn.hashes) for turn in left_turns) >= _TYPO_COST
    return Comparison(is_minor_edit, edits)


def _find_changed_spans(
    left: TokenizedTurn, right: TokenizedTurn
) -> list[tuple[int, int, int, int]]:
    spans, left_start, right_start = [], 0, 0
    for block in Levenshtein.editops(left.hashes, right.hashes).as_matching_blocks():
        changed = left.flags[left_start : block.a] + right.flags[right_start : block.b]
        # `same_frame` covers numbers, and a split group's numbers may differ.
        if 0 in changed.translate(_NUMBERS_ONLY):
            spans.append((left_start, block.a, right_start, block.b))
        left_start, right_start = block.a + block.size, block.b + block.size
    return spans


def _are_minor_edits(
    left: TokenizedTurn, right: TokenizedTurn, spans: list[tuple[int, int, int, int]]
) -> bool:
    budget = max(left.count_words(0, len(left.hashes)), right.count_words(0, len(right.hashes)))
    costs = accumulate(_compute_edit_cost(left, right, *span) for span in spans)
    return len(spans) * _MIN_COST <= budget and all(cost <= budget for cost in costs)


def _build_edit(
    left: TokenizedTurn,
    right: TokenizedTurn,
    left_start: int,
    left_end: int,
    right_start: int,
    right_end: int,
) -> Edit:
    context_hash = hash(
        (
            *left.hashes[max(0, left_start - 2) : left_start],
            0,
            *left.hashes[left_end : left_end + 2],
        )
    )
    before, after = (
        tuple(left.hashes[left_start:left_end]),
        tuple(right.hashes[right_start:right_end]),
    )
    return Edit(context_hash, hash(before), hash(after), bool(before and after))


def _compute_edit_cost(
    left: TokenizedTurn,
    right: TokenizedTurn,
    left_start: int,
    left_end: int,
    right_start: int,
    right_end: int,
) -> float:
    """Return the minimum turn length, in words, at which this edit is minor."""
    changed = left.hashes[left_start:left_end] + right.hashes[right_start:right_end]
    if _hash_words(_POLITENESS_WORDS).issuperset(changed) and (
        left_start == left_end or right_start == right_end
    ):
        return _POLITENESS_COST
    old = [left.get_word(index) for index in range(left_start, left_end)]
    new = [right.get_word(index) for index in range(right_start, right_end)]
    if (
        not _hash_words(_MEANING_CHANGING_WORDS).isdisjoint(changed)
        or _contains_name(left, left_start, old)
        or _contains_name(right, right_start, new)
    ):
        return math.inf
    if (
        old
        and new
        and not left.flags[left_start] & UNSPACED
        and _is_typo("".join(old), "".join(new))
    ):
        return _TYPO_COST
    turn, first, end = (
        (left, left_start, left_end) if len(old) >= len(new) else (right, right_start, right_end)
    )
    word_count, sentence_length = (
        turn.count_words(first, end),
        turn.count_sentence_words(first, end),
    )
    if word_count == sentence_length and not (old and new):
        return word_count * _NEW_SENTENCE_COST
    return (
        word_count * _REWORDING_COST
        if sentence_length >= _MIN_SENTENCE_WORDS_PER_EDIT * word_count
        else math.inf
    )


def _contains_name(turn: TokenizedTurn, first: int, words: list[str]) -> bool:
    """Return True if one of `words` is a proper name or a variable."""
    return any(
        (get_word.istitle() and not turn.flags[index] & SENTENCE_START and get_word != "I")
        or get_word[1:] != get_word[1:].lower()
        or (len(get_word) == 1 and get_word in "bcdfghjklmnpqrxy")
        for index, get_word in enumerate(words, first)
    )


def _is_typo(old: str, new: str) -> bool:
    """An inner letter dropped or two swapped. A changed letter too often makes another word."""
    old, new = old.lower(), new.lower()
    is_deletion_or_swap = len(old) != len(new) or sorted(old) == sorted(new)
    is_inner_change = max(len(old), len(new)) > 4 and (old[:1], old[-1:]) == (new[:1], new[-1:])
    return old == new or (is_deletion_or_swap and is_inner_change and OSA.distance(old, new) == 1)


@cache
def _hash_words(words: str) -> frozenset[int]:
    return frozenset(tokenize(pa.array([words])).hashes.tolist())
