"""Highlights the words that two texts share, for display. Decontamination does not use this."""

from itertools import groupby, pairwise
from typing import NamedTuple

import regex

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD_PATTERN = regex.compile(rf"[{_UNSPACED_SCRIPTS}]|[^\W_{_UNSPACED_SCRIPTS}]+")
HIGHLIGHT_NGRAM_SIZE = 4
_EXCERPT_LENGTH = 600
_LEADING_CONTEXT_LENGTH = 120


class TextSegment(NamedTuple):
    text: str
    is_shared: bool


def highlight_shared_text(text: str, reference: str) -> list[TextSegment]:
    """Return an excerpt of `text` around the longest span that it shares with `reference`."""
    spans = _find_shared_spans(text, reference)
    longest_start, _ = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
    start = max(0, min(longest_start - _LEADING_CONTEXT_LENGTH, len(text) - _EXCERPT_LENGTH))
    end = min(len(text), start + _EXCERPT_LENGTH)
    offsets = [start, *(min(max(offset, start), end) for span in spans for offset in span), end]
    segments = [
        TextSegment("…" * (start > 0), False),
        *(
            TextSegment(text[left:right], index % 2 == 1)
            for index, (left, right) in enumerate(pairwise(offsets))
        ),
        TextSegment("…" * (end < len(text)), False),
    ]
    return [segment for segment in segments if segment.text]


def _find_shared_spans(text: str, reference: str) -> list[tuple[int, int]]:
    matches = list(_WORD_PATTERN.finditer(text))
    words = [match[0].casefold() for match in matches]
    reference_words = [word.casefold() for word in _WORD_PATTERN.findall(reference)]
    size = max(1, min(HIGHLIGHT_NGRAM_SIZE, len(words), len(reference_words)))
    reference_ngrams = set(_list_ngrams(reference_words, size))
    mask = [False] * len(words)
    for index, ngram in enumerate(_list_ngrams(words, size)):
        if ngram in reference_ngrams:
            mask[index : index + size] = [True] * size
    groups = groupby(range(len(words)), mask.__getitem__)
    runs = (list(indexes) for is_shared, indexes in groups if is_shared)
    return [(matches[run[0]].start(), matches[run[-1]].end()) for run in runs]


def _list_ngrams(words: list[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(words[index : index + size]) for index in range(len(words) - size + 1)]
