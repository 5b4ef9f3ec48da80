import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.text import langid, langid_batch
from dolci_assets.text.prose_sampling import sample_prose


def test_batch_scores_match_single_text_model():
    reference = langid.get_model()
    texts = [
        "Where does the night train stop?",
        "Kde zastavuje noční vlak?",
        "夜行列車はどこですか",
        "Hej",
    ]
    for text, scores in zip(texts, langid_batch.compute_scores(pa.array(texts)), strict=True):
        weights = np.exp(scores - scores.max())
        language, expected = reference.classify(text)
        actual = weights[langid.list_languages().index(language)] / weights.sum()
        assert actual == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(
    ("text", "tag", "expected"),
    [
        ("Wann fährt der letzte Zug ans Meer?", "de-AT", True),
        ("Wann fährt der letzte Zug ans Meer?", "en", False),
        ("Når går det siste toget til sjøen, og hva koster en billett?", "nb_NO", True),
        ("12 + 30", "en", False),
    ],
)
def test_is_written_in_accepts_only_language_of_tag(text, tag, expected):
    assert langid.is_written_in(text, langid.normalize_language_tag(tag)) is expected


@given(st.lists(st.text(max_size=80), max_size=4), st.integers(1, 40))
def test_sample_prose_returns_bounded_utf8(texts, limit):
    samples = sample_prose(pa.array(texts, pa.string()), limit)
    samples.validate(full=True)
    assert all(len(sample.encode()) <= limit for sample in samples.to_pylist())


def test_sample_prose_omits_code_formulas_and_links():
    text = (
        "Warum geht das nicht?\n```python\nimport the module\n```\nfor i in range(10): x = y[i]\n"
    )
    text += "Siehe https://example.org/help und $\\frac{a}{b}$ dazu."
    assert sample_prose(pa.array([text]), 200).to_pylist() == [
        "Warum geht das nicht? Siehe und dazu. "
    ]
