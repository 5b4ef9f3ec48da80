"""Answers that are not in the language of their prompt."""

import numpy as np
import pyarrow as pa

from dolci_assets.annotate.checks.prompt_intent import is_language_requested
from dolci_assets.annotate.language import (
    CONFUSABLE_GROUP_BY_LANGUAGE,
    detect_answer_language_mismatch,
)
from dolci_assets.annotate.turns import CHOSEN, PROMPT, FlattenedTurns
from dolci_assets.text.kernel import Array, get_utf8_buffers, kernel

_HAN_SCRIPT_LANGUAGES = {"zh", "ja", "ko"}


def extract_answer_language_features(
    turns: FlattenedTurns, languages: Array
) -> dict[str, pa.Array]:
    """Return each answer's mismatched language and Han fraction, unless requested."""
    mismatches = detect_answer_language_mismatch(turns, languages)
    han_counts = _count_han_characters(*get_utf8_buffers(turns.texts))
    turn_indexes = np.arange(len(han_counts))
    prompt_han_counts, answer_han_counts = (
        turns.reduce_by_row(np.add, han_counts * (turns.parts == part), turn_indexes)
        for part in (PROMPT, CHOSEN)
    )
    han_fractions = np.zeros(turns.row_count)
    suspect_rows = np.flatnonzero(
        mismatches.astype(bool) | (answer_han_counts > 0) & (prompt_han_counts == 0)
    )
    if len(suspect_rows):
        texts = (turns.join_texts(turns.parts == part, suspect_rows) for part in (PROMPT, CHOSEN))
        for row, prompt, answer in zip(
            suspect_rows, *(column.to_pylist() for column in texts), strict=True
        ):
            if is_language_requested(prompt, languages[row]):
                mismatches[row] = None
            elif (
                not prompt_han_counts[row]
                and CONFUSABLE_GROUP_BY_LANGUAGE.get(languages[row], languages[row])
                not in _HAN_SCRIPT_LANGUAGES
            ):
                han_fractions[row] = answer_han_counts[row] / len(answer)
    return {
        "answer_language": pa.array(mismatches, pa.string()),
        "han_fraction": pa.array(han_fractions),
    }


@kernel
def _count_han_characters(data: Array, bounds: Array) -> Array:
    """Count the characters from U+4000 to U+9FFF, identified by their first byte."""
    counts = np.zeros(len(bounds) - 1, np.int64)
    for text in range(len(counts)):
        content, count = data[bounds[text] : bounds[text + 1]], 0
        for offset in range(len(content)):
            count += (content[offset] >= 0xE4) & (content[offset] <= 0xE9)
        counts[text] = count
    return counts
