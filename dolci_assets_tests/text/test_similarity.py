import random

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.text.connected_components import find_connected_components
from dolci_assets.text.minhash import compute_fingerprints
from dolci_assets.text.tokens import tokenize


def measure_shared_band_rate(prefix_length):
    """Measure 400 pairs of 90-word texts that share their first `prefix_length` words."""
    rng = random.Random(prefix_length)

    def make_text(count):
        return " ".join("".join(rng.choices("abcdefgh", k=7)) for _ in range(count))

    starts = [make_text(prefix_length) for _ in range(400)]
    texts = [f"{start} {make_text(90 - prefix_length)}" for start in starts for _ in range(2)]
    bands = compute_fingerprints(tokenize(pa.array(texts)), np.arange(800), np.arange(801)).bands
    return (bands[::2] == bands[1::2]).any(axis=1).mean()


def test_minhash_finds_pairs_when_jaccard_similarity_is_high():
    assert measure_shared_band_rate(80) > 0.99


def test_minhash_skips_dissimilar_pairs():
    assert measure_shared_band_rate(10) < 0.02


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 7)), max_size=20))
def test_connected_components_match_reference(links):
    groups = [{member} for member in range(12)]
    for key in range(8):
        members = {member for member, link_key in links if link_key == key}
        joined = set().union(*(group for group in groups if group & members))
        groups = [group for group in groups if not group & members] + [joined]
    expected = [min(next(group for group in groups if member in group)) for member in range(12)]
    members, keys = np.array(links, np.uint64).reshape(-1, 2).T.copy()
    assert (
        find_connected_components(np.arange(12, dtype=np.uint64), members, keys).tolist()
        == expected
    )
