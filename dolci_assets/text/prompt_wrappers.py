"""Decides from punctuation and layout whether a short phrase is posed as a task.

The rules use no vocabulary, so they apply to a prompt template in any language.
"""

import re
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from dolci_assets.text.kernel import Array
from dolci_assets.text.tokens import NUMBER, tokenize

# Each pattern is searched for between the start of one token and the start of the next.
_TERMINATOR = r"[!?…。．！？؟।]|\.(?![a-z\d])"
_LABEL_END = re.compile(r"[:：]")
_SENTENCE_START = re.compile(rf"{_TERMINATOR}|[\n\t:：>\]】)|\"“„«「¿¡]|\s[-–—]\s")
_FIELD_END = re.compile(r"[\n\t<|【]|\[/|\"[,}]")
_SENTENCE_END = re.compile(rf"{_TERMINATOR}|\s[(\[]")
# A shorter sentence, such as "How are you?", is common inside unrelated paragraphs.
_MIN_DISTINCTIVE_BYTES = 16
_MAX_LABEL_TOKENS = 2
_MAX_OPTION_TOKENS = 200


class TokenizedTurn(NamedTuple):
    utf8: Array
    hashes: Array
    flags: Array
    starts: Array
    """The offset of each token in `utf8`."""
    is_prompt: bool
    """True for a user or system turn."""


class PhraseContext:
    """A turn in which a phrase occupies the tokens `start:end`."""

    def __init__(self, turn: TokenizedTurn, start: int, end: int) -> None:
        self._turn, self._start, self._end = turn, start, end

    def is_sentence(self) -> bool:
        """Whether the phrase is a complete sentence, line or field of two or more tokens."""
        return (
            self._end - self._start > 1
            and self._has_separator(self._start, _SENTENCE_START)
            and (self._ends_field() or self._has_separator(self._end, _SENTENCE_END))
        )

    def is_task(self) -> bool:
        """Whether the phrase is a sentence of a prompt, or a labelled field of any turn."""
        if not self.is_sentence():
            return False
        if not self._turn.is_prompt:
            return self._has_label() and self._ends_field()
        return self._ends_field() or self._has_label() or self._is_distinctive()

    def is_calculation(self) -> bool:
        """Whether the phrase is a sentence with words and several numbers, in any turn."""
        is_number = self._turn.flags[self._start : self._end] & NUMBER
        return bool(1 < is_number.sum() < len(is_number)) and self.is_sentence()

    def has_option_labels(self) -> bool:
        """Whether a list labelled A, B, C or 1, 2, 3 follows, optionally after "Options:"."""
        first_index = self._end + self._is_label(self._end)
        if not self._has_separator(self._start, _SENTENCE_START):
            return False
        for index in {self._end, first_index}:
            following = self._turn.hashes[index : index + _MAX_OPTION_TOKENS].tolist()
            for labels in ("a b c", "1 2 3") if self.is_sentence() else ("a b c",):
                first_label, *other_labels = _hash_words(labels)
                if following[:1] == [first_label] and set(other_labels) <= set(following):
                    return True
        return False

    def _is_distinctive(self) -> bool:
        starts = self._turn.starts
        return bool(starts[self._end] - starts[self._start] >= _MIN_DISTINCTIVE_BYTES)

    def _ends_field(self) -> bool:
        """Whether a line break, a closing tag or the next label ("Answer:") follows."""
        return self._has_separator(self._end, _FIELD_END) or self._is_label(self._end)

    def _has_label(self) -> bool:
        """Whether a label such as "Frage:" or "Problem 3:" precedes the phrase."""
        label_starts = range(max(0, self._start - _MAX_LABEL_TOKENS), self._start)
        return self._is_label(self._start - 1) and any(
            self._has_separator(index, _SENTENCE_START) for index in label_starts
        )

    def _is_label(self, index: int) -> bool:
        return 0 <= index < len(self._turn.starts) and bool(
            _LABEL_END.search(self._decode_token(index))
        )

    def _has_separator(self, index: int, pattern: re.Pattern[str]) -> bool:
        """Whether `pattern` occurs just before token `index`. Both ends of the turn count."""
        is_turn_boundary = index in (0, len(self._turn.starts))
        return is_turn_boundary or bool(pattern.search(self._decode_token(index - 1)))

    def _decode_token(self, index: int) -> str:
        """Return the text from token `index` to the first byte of the next token, inclusive."""
        utf8, starts = self._turn.utf8, self._turn.starts
        end = starts[index + 1] + 1 if index + 1 < len(starts) else len(utf8)
        return utf8[starts[index] : end].tobytes().decode(errors="replace")


@cache
def _hash_words(words: str) -> list[int]:
    return list(tokenize(pa.array([words])).hashes.tolist())
