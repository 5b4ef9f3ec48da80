import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.text.trigger_search import TriggerMatcher, expand_braces

CUES = ["@", "<|", "ab", "abba", "b a b", "äb", "a<|@a"]
FINDER = TriggerMatcher([[cue] for cue in CUES])


@given(st.lists(st.lists(st.sampled_from([*"aAb ", *CUES])).map("".join)))
def test_trigger_matcher_matches_regex_reference(texts):
    expected = {
        (number, found.start(), group)
        for number, text in enumerate(texts)
        for group, cue in enumerate(CUES)
        for edge in [b"(?<![a-z])" if cue[0] in "ab" else b""]
        for found in re.finditer(
            b"%s(?=%s)" % (edge, re.escape(cue.encode())), text.encode().lower()
        )
    }
    assert set(zip(*FINDER.find(pa.array(texts, pa.string())), strict=True)) == expected


def test_expand_braces_supports_nesting():
    assert set(expand_braces("a{b|c{d|}}")) == {"ab", "acd", "ac"}


def test_trigger_matcher_reports_every_group():
    hits = TriggerMatcher([["@"], ["other"], ["@"]]).find(pa.array(["a@b"]))
    assert (hits.offsets.tolist(), hits.groups.tolist()) == ([1, 1], [0, 2])
