from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from dolci_assets.text.repetition import measure_repetition
from dolci_assets.text.tokens import tokenize
from dolci_assets_tests.support.project_builder import WORDS, make_random_text


def measure_text(text):
    result = measure_repetition(
        tokenize(pa.array([make_random_text(0, 300), text])), np.array([0, 1])
    )
    return result.loop_repeats[1], result.repeated_share[1]


@given(st.integers(1, 40), st.integers(45, 90))
def test_repetition_counts_loop_exactly(length, repeats):
    assert (
        measure_text("Well then: " + (" ".join(WORDS[:length]) + " ") * repeats + "done")[0]
        == repeats
    )


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["ab", "cd"]), min_size=700, max_size=900) | st.just(["ab"] * 60))
def test_repeated_share_matches_reference(words):
    ngrams = [tuple(words[index : index + 8]) for index in range(len(words) - 7)]
    repeated = sum(max(0, count - 4) for count in Counter(ngrams).values())
    expected = repeated / len(ngrams) if repeated >= 30 else 0
    assert measure_text(" ".join(words))[1] == np.float32(expected)
