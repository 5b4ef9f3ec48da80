"""Kernels against plain Python, on any Unicode text. Other files hold the other kernels' tests."""

import math
import re
from collections import Counter
from functools import reduce
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.annotate.answer_language import _count_han_characters
from dolci_assets.text import langid, langid_batch
from dolci_assets.text.formulas import FORMULA_ERRORS, find_formula_errors
from dolci_assets.text.kernel import (
    HASH_MULTIPLIER,
    compute_offsets,
    get_utf8_buffers,
    hash_segments,
)
from dolci_assets.text.lsh import find_candidate_pairs
from dolci_assets.text.minhash import BANDS, compute_fingerprints
from dolci_assets.text.prose_sampling import sample_prose
from dolci_assets.text.repetition import measure_repetition
from dolci_assets.text.tokens import NUMBER, SENTENCE_START, VERBATIM, tokenize


def generate_texts(*fragments, max_size=30):
    """Generate arbitrary text mixed with `fragments`, which the kernel handles specially."""
    fragment = st.text(max_size=4) | st.sampled_from(fragments)
    return st.lists(st.lists(fragment, max_size=max_size).map("".join), min_size=1, max_size=4)


def group_tokens_by_text(tokens):
    pairs = list(zip(tokens.hashes.tolist(), tokens.flags.tolist(), strict=True))
    return [pairs[first:end] for first, end in pairwise(tokens.offsets)]


def hash_sequence(values):
    def combine_hash(state, value):
        mixed = (state * int(HASH_MULTIPLIER) + value + int(HASH_MULTIPLIER)) % 2**64
        mixed = (mixed ^ mixed >> 32) * int(HASH_MULTIPLIER) % 2**64
        return mixed ^ mixed >> 29

    return reduce(combine_hash, values, 0)


@given(st.lists(st.lists(st.integers(0, 2**64 - 1))))
def test_hash_segments_matches_reference(runs):
    values = np.array([value for run in runs for value in run], np.uint64)
    assert hash_segments(values, compute_offsets(list(map(len, runs)))).tolist() == list(
        map(hash_sequence, runs)
    )


@given(generate_texts("\u3fff", "\u4000", "\u9fff", "\ua000"))
def test_han_count_matches_reference(texts):
    expected = [len(re.findall("[\u4000-\u9fff]", text)) for text in texts]
    assert _count_han_characters(*get_utf8_buffers(pa.array(texts))).tolist() == expected


def compute_reference_fingerprint(words):
    shingles = [(a * int(HASH_MULTIPLIER) + b) % 2**64 >> 32 | 1 for a, b in pairwise([0, *words])]
    multipliers = [hash_sequence([number]) % 2**32 | 1 for number in range(4 * BANDS)]
    minima = [min((s * m % 2**32 for s in shingles), default=2**32 - 1) for m in multipliers]
    sketch = [0] * 4
    for word in words:
        sketch[word >> 62] ^= 1 << word % 64
    bands = [hash_sequence(minima[4 * band : 4 * band + 4]) >> 32 for band in range(BANDS)]
    return [bands, sketch, hash_sequence(words), len(words)]


@given(generate_texts("ab ", "cd ", "12 "))
def test_fingerprints_match_reference(texts):
    tokens = tokenize(pa.array(texts))
    words = [
        word for text in group_tokens_by_text(tokens) for word, flags in text if not flags & NUMBER
    ]
    actual = compute_fingerprints(tokens, np.arange(len(texts)), np.array([0, len(texts)]))
    assert [item[0].tolist() for item in actual] == compute_reference_fingerprint(words)


@given(generate_texts("ab ", "cd ", max_size=3), st.text(max_size=9))
def test_candidate_pairs_match_reference_when_rows_are_few(endings, start):
    texts = [f"{start} one two three four five six seven {item}" for item in endings]
    rows = np.arange(len(texts) + 1)
    bands, sketches, _, lengths = compute_fingerprints(tokenize(pa.array(texts)), rows[:-1], rows)
    expected = [
        [a, b]
        for a, b in combinations(range(len(texts)), 2)
        if any(bands[a] == bands[b])
        and np.bitwise_count(sketches[a] ^ sketches[b]).sum() <= 2 * max(lengths[[a, b]]) // 5
    ]
    frame_hashes = np.zeros(len(texts), np.uint64)
    assert find_candidate_pairs(bands, sketches, lengths, frame_hashes).tolist() == expected


@given(generate_texts("One two three four. ", "a b c d e f g h ", "7 ", "\n```\n", max_size=60))
def test_repetition_counts_match_reference(texts):
    def count_max_occurrences(passages):
        prose = [item for item in passages if not any(f & (NUMBER | VERBATIM) for _, f in item)]
        return max(Counter(tuple(word for word, _ in item) for item in prose).values(), default=1)

    tokens = tokenize(pa.array(texts))
    actual = measure_repetition(tokens, np.arange(len(texts)))
    for number, text in enumerate(group_tokens_by_text(tokens)):
        starts = [
            index for index, (_, flags) in enumerate(text) if flags & SENTENCE_START or not index
        ]
        sentences = [text[a:b] for a, b in pairwise([*starts, len(text)]) if b - a >= 4]
        assert actual.sentence_repeats[number] == count_max_occurrences(sentences)
        if not any(flags & VERBATIM for _, flags in text):  # else copies in code would count
            phrases = [text[index : index + 8] for index in range(len(text) - 7)]
            assert actual.phrase_repeats[number] == count_max_occurrences(phrases)


@given(generate_texts("the ", "und ", "řeka ", "の"))
def test_language_scores_match_reference(texts):
    model = langid.get_model()
    for text, scores in zip(texts, langid_batch.compute_scores(pa.array(texts)), strict=True):
        content, state, features = langid_batch._normalize_text(text).encode(), 0, Counter()
        for byte in content:
            state = int(model.tk_nextmove[int(model.tk_row[state]) * 256 + byte])
            features[int(model.tk_output[state])] += 1
        weights = {
            feature: math.log1p(count) for feature, count in features.items() if feature >= 0
        }
        exact = sum(
            weight * model.nb_ptc[feature].astype(float) for feature, weight in weights.items()
        )
        # Costs are rounded to tenths, and weights to 64ths.
        tolerance = 0.05 * sum(weights.values()) + len(weights) * 26 / 128
        assert np.abs(scores * math.sqrt(len(content)) - exact).max() <= tolerance


def is_prose(word):
    wide = sum(byte > 127 for byte in word)
    code = re.search(rb"""[^a-zA-Z\x80-\xff.,;:!?'"()*-]|.[.(][a-zA-Z\x80-\xff]""", word)
    has_letters = re.search(rb"[a-zA-Z\x80-\xff]", word)
    return has_letters and (not code or (wide >= 12 and 2 * wide > len(word)))


def compute_reference_sample(text):
    sample, in_fence = [], False
    for line in text.encode().split(b"\n"):
        prose_words, has_math, words = [], False, re.findall(rb"[^\x00-\x20]+", line)
        other = 0
        for word in words:
            has_math |= word[:1] in (b"$", b"\\")
            if re.match(rb"`.`", word):
                in_fence = not in_fence
            elif len(word) > has_math and not in_fence and is_prose(word):
                prose_words.append(word)
            else:
                other += len(word)
        prose = sum(map(len, prose_words))
        sample += prose_words if has_math or prose >= min(40, 2 * other) else []
    return b"".join(word + b" " for word in sample).decode()


@given(generate_texts("word ", " ", "\n", "```", "$x$", "f(x)", "a.b", "12", "长长长长"))
def test_sample_prose_matches_reference(texts):
    assert sample_prose(pa.array(texts), 10_000).to_pylist() == list(
        map(compute_reference_sample, texts)
    )


@given(
    st.lists(
        st.text(st.characters(exclude_characters="\\$`{}", codec="utf-8")), min_size=2, max_size=2
    ),
    st.sampled_from([("\\(", "\\)"), ("\\[", "\\]"), ("$$", "$$")]),
    st.lists(
        st.sampled_from(["{", "}", "\\left(", "\\right)", "\\begin{a}", "\\end{a}", "\\{", "é"])
    ),
    st.booleans(),
)
def test_formula_check_accepts_any_surrounding_text(around, marks, body, closed):
    count = Counter(body)
    errors = [
        (count["{"] != count["}"], "braces"),
        (not closed, "never closes"),
        (count["\\left("] != count["\\right)"], "\\left"),
        (count["\\begin{a}"] != count["\\end{a}"], "\\begin"),
    ]
    formula = f"{marks[0]}\\pi {''.join(body)} {marks[1] * closed}"
    error = FORMULA_ERRORS[find_formula_errors(pa.array([formula.join(around)]))[0]]
    assert next((words for broken, words in errors if broken), "valid") in (error or "valid")
