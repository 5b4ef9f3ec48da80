import re
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.text import characters as kinds
from dolci_assets.text.tokens import GLUED, SENTENCE_START, VERBATIM, tokenize

TEXT = st.text(max_size=60) | st.text("abAB 12.,-'\n`|éß你がก่Σς\u0301\u200bﬁ½", max_size=60)


def compute_hashes(text, **options):
    return tokenize(pa.array([text]), **options).hashes.tolist()


def split_reference_words(text):
    """The plain definition, for text without combining marks of other scripts."""
    folded = "".join(map(kinds._fold_character, text))
    letters = {kinds.LETTER: "l", kinds.DIGIT: "d", kinds.UNSPACED: "u"}
    visible = [
        c for c in folded if kinds._classify_character(c) not in (0, kinds.ACCENT, kinds.MARK)
    ]
    shape = "".join(letters.get(kinds._classify_character(c), " ") for c in visible)
    return ["".join(visible[m.start() : m.end()]) for m in re.finditer("l+|d+|u", shape)]


@given(TEXT)
def test_tokenize_matches_reference(text):
    folded = "".join(map(kinds._fold_character, text))
    if (
        any(kinds._classify_character(c) == kinds.MARK for c in folded)
        or max(text, default="") > "\U0001ffff"
    ):
        assert len(compute_hashes(text)) <= 2 * len(text.encode())
    else:
        assert compute_hashes(text) == [
            each for word in split_reference_words(text) for each in compute_hashes(word)
        ]
        assert len(compute_hashes(text)) == len(split_reference_words(text))


@given(TEXT, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_tokenize_ignores_unicode_form(text, form):
    if max(text, default="") <= "\U0001ffff":
        assert compute_hashes(unicodedata.normalize(form, text)) == compute_hashes(text)


@given(st.lists(TEXT, min_size=2, max_size=5))
def test_tokenize_is_independent_of_adjacent_texts(texts):
    together = tokenize(pa.array(texts).slice(1))
    alone = [tokenize(pa.array([text])) for text in texts[1:]]
    for field in ("hashes", "flags", "starts", "letters", "numeric_hashes", "accents"):
        assert getattr(together, field).tolist() == [x for t in alone for x in getattr(t, field)]


@given(TEXT)
def test_tokenize_merges_glued_tokens_when_joining_at_punctuation(text):
    flags = tokenize(pa.array([text])).flags
    assert len(compute_hashes(text, join_at_punctuation=True)) == np.count_nonzero(
        flags & GLUED == 0
    )


def test_tokenize_never_exceeds_buffer_capacity():
    starts, _ = kinds.build_character_table()
    for code in np.flatnonzero(np.diff(starts) > 2):
        assert len(compute_hashes(chr(code))) <= 2 * len(chr(code).encode())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Hello, World!", "hello\n\tworld"),
        ("Straße ΟΔΟΣ", "STRASSE οδος"),
        ("İstanbul ılık", "istanbul ILIK"),
        ("ｆｕｌｌ ﬁne 𝐛𝐨𝐥𝐝", "full fine bold"),
        ("in\u200bvisi\u00adble", "invisible"),
        ("2x+3", "2 x + 3"),
        ("٤٢", "42"),
        ("你好，世界", "你 好 世 界"),
    ],
)
def test_tokenize_merges_equivalent_variants(one, other):
    assert compute_hashes(one) == compute_hashes(other) != []


@pytest.mark.parametrize(
    ("one", "other"), [("ab c", "a bc"), ("か", "が"), ("कल", "काल"), ("12", "21")]
)
def test_tokenize_separates_distinct_variants(one, other):
    assert compute_hashes(one) != compute_hashes(other)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("What is 2+3?", "what is 2 + 3", True),
        ("A well-known fact.", "A well known fact!", True),
        ("What is 2+3?", "What is 2*3?", False),
        ("x = 1", "x ≠ 1", False),
        ("1.5 m", "1:5 m", False),
        ("Find 5! now", "Find 5 now", False),
        ("f'(x)", "f(x)", False),
        ("-x + y", "-y + x", False),
        ("12 and 3", "1 and 23", False),
        ("???", "!!!", False),
    ],
)
def test_numeric_hash_covers_numbers_and_symbols(one, other, same):
    first, second = tokenize(pa.array([one, other])).numeric_hashes
    assert (first == second) == same


def test_flags_mark_sentences_code_and_tables():
    flags = tokenize(pa.array(["One two. Three\n```\nfour five\n```\nsix\n| seven |\neight"])).flags
    assert np.flatnonzero(flags & SENTENCE_START).tolist() == [0, 2, 3, 5, 6, 7]
    assert np.flatnonzero(flags & VERBATIM).tolist() == [3, 4, 6]
