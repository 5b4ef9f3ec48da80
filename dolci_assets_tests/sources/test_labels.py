import json
import re
import shlex
from decimal import Decimal

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from dolci_assets import api
from dolci_assets.config.source import SourceConfig
from dolci_assets.errors import InputError
from dolci_assets.sources import batches
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.labels.decoder import LabelDecoder, LabelStatistics
from dolci_assets.sources.records import BadRecord
from dolci_assets_tests.sources.reading import build_candidates, read_source
from dolci_assets_tests.support.project_builder import (
    ProjectBuilder,
    make_random_text,
    make_turns,
)


def decode_rows(rows, format, shard_size=1000, **source_settings):
    """Return the decoded fields of each row, or its error, as the read stage computes them."""
    source = SourceConfig(path="data", format=format, decision="recommended", **source_settings)
    columns = ColumnResolver(FORMATS[format].names, source.columns)

    def decode_all(decoder):
        statistics, results = LabelStatistics(), []
        for start in range(0, len(rows), shard_size):
            shard_statistics = LabelStatistics()
            for fields in map(columns.pick, rows[start : start + shard_size]):
                try:
                    decoder.decode_fields(fields, shard_statistics, "data.csv", len(results) + 1)
                    results.append(fields)
                except BadRecord as error:
                    results.append(error.cause)
            statistics.merge(shard_statistics)
        return statistics, results

    decoder = LabelDecoder.from_source(source, FORMATS[format])
    return decode_all(decoder.infer_decoder(decode_all(decoder)[0]))[1]


def get_winners(rows, format, **options):
    """Return one character per row: the chosen response, `=` for a tie or `-` for a drop."""
    winners = ""
    for fields in decode_rows(rows, format, **options):
        pairs = fields if isinstance(fields, str) else build_candidates(format, fields)
        if isinstance(pairs, str):
            winners += "-"
        else:
            winners += "=" if pairs[0].margin == 0 else pairs[0].chosen[0][1]
    return winners


def make_rows(format, labels):
    names = {
        "ratings": ("response_1", "response_2", "preference"),
        "votes": ("response_a", "response_b", "winner"),
    }[format]
    return [{"prompt": "Q", **dict(zip(names, ("A", "B", label), strict=True))} for label in labels]


@pytest.mark.parametrize(
    ("format", "labels", "expected"),
    [
        ("ratings", [2] * 70 + [1, 0, -1, -2], "B" * 70 + "B=AA"),
        ("ratings", ["-0,5", "0.25", "\u22122"], "ABA"),
        ("ratings", [-2, 1, "tie", 99, None], "AB=--"),
        ("ratings", [-5, 1, 4], "ABB"),
        ("ratings", [1, 2, "tie"], "AB="),
        ("ratings", ["1.0", "2.0", " Draw ", "neither", "unsure"], "AB=--"),
        ("ratings", ["Response 1", "response_2", "A", "=", 1], "ABA=-"),
        ("votes", [1, 2, "tie"], "AB="),
        ("votes", [1, 2] * 10, "AB" * 10),
        ("votes", ["model_a", "B>A", "A=B", 1], "AB=-"),
    ],
)
def test_labels_are_read_when_the_column_is_unambiguous(format, labels, expected):
    assert get_winners(make_rows(format, labels), format) == expected


@pytest.mark.parametrize("format", ["ratings", "votes"])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, 2], "AB"),
        ([1, 2], "BB"),
        ([1, 2, 3], "AB="),
        ([-1, 1], "AB"),
        ([-1, 0, 1], "B=A"),
        ([-0.5, 0.25], "BA"),
        ([1, 2, 0], "AB="),
        ([1, 2, -1], "AB="),
        ([1, 2, 1.5], "AB="),
        ([1, 2, -99], "AB="),
        ([0, 1], "AB"),
        ([0, 1], "BA"),
        ([0, 1, "tie"], "AB="),
        ([0, 1, 2], "AB="),
        ([0, 1] * 3 + [-1], "ABABAB="),
        ([True, "FALSCH"], "AB"),
        (["yes", "no"], "BA"),
        ([0.1, 0.5, 0.93], "A=B"),
        ([0.1, 0.9, -1], "BA="),
        ([1, 2, 3, 4, 5], "AA=BB"),
        ([1, 2, 4, 5, -2], "AABB="),
        ([1, 3, 4, 7], "BB=A"),
        ([10, 50, 85], "A=B"),
    ],
)
def test_labels_error_offers_the_right_mapping_when_ambiguous(format, labels, expected):
    rows = make_rows(format, labels)
    with pytest.raises(InputError, match=r"data.csv, record 1: .* are ambiguous") as error:
        get_winners(rows, format)
    mappings = map(YAML().load, re.findall(r"^ +(labels: .*)", str(error.value), re.MULTILINE))
    assert expected in [get_winners(rows, format, **mapping) for mapping in mappings]


@pytest.mark.parametrize("first_number", [0, 1])
def test_votes_reads_winner_number_when_responses_are_numbered(first_number):
    row = {"prompt": "Q", f"response_{first_number}": "A", f"response_{first_number + 1}": "B"}
    rows = [row | {"winner": first_number + offset} for offset in (0, 1)]
    assert get_winners(rows, "votes") == "AB"
    with pytest.raises(InputError, match="are ambiguous"):
        get_winners([row | {"winner": 1}, row | {"winner": 2 - 2 * first_number}], "votes")


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (["10/10", "9/10", "7,5 out of 10", 8], [10, 9, 7.5, 8]),
        (["4/5", "7/10", "90%"], [80, 70, 90]),
    ],
)
def test_scores_are_on_one_scale_when_written_as_fractions(scores, expected):
    rows = decode_rows([{"score": score} for score in scores], "ratings")
    assert [row["score"] for row in rows] == expected


@pytest.mark.parametrize("scores", [["9/10", 0.95], ["9/10", "85"], ["4/5", "7/10", 3]])
def test_scores_stop_reading_when_bare_numbers_have_unknown_scale(scores):
    with pytest.raises(InputError, match="may be on another scale"):
        decode_rows([{"score": score} for score in scores], "ratings")


def test_labels_setting_drops_unmapped_numbers():
    rows = make_rows("ratings", [0, "1.0", 2, "tie"])
    assert get_winners(rows, "ratings", labels={0: "first", 1: "Second"}) == "AB-="


@pytest.mark.parametrize(
    ("format", "source_settings", "message"),
    [
        ("chat", {"labels": {0: "first"}}, "applies only"),
        ("votes", {"decimal_separator": ","}, "applies only"),
        ("votes", {"labels": {"1": "first", "1.0": "second"}}, "two meanings"),
        ("votes", {"labels": {"<4": "first", ">2": "second"}}, "overlap"),
        ("ratings", {"columns": {"score": "human_rank"}}, "if lower is better"),
    ],
)
def test_label_settings_are_rejected_when_contradictory(format, source_settings, message):
    with pytest.raises(InputError, match=message):
        decode_rows([], format, **source_settings)


def test_label_follows_the_source_column_that_it_names():
    rows = [
        {"prompt": "Q", "response_0": "A", "response_1": "B", "preference": f"response_{index}"}
        for index in (0, 1)
    ]
    columns = {"response_1": "response_0", "response_2": "response_1"}
    assert get_winners(rows, "ratings", columns=columns) == "AB"


def make_vote(model_a, model_b, winner):
    return make_rows("votes", [winner])[0] | {"model_a": model_a, "model_b": model_b}


def test_winner_is_decided_by_other_rows_when_model_names_look_like_sides():
    conflict = make_vote("b", "a", "a")
    assert get_winners([conflict, make_vote("a", "large", "large")], "votes") == "BB"
    assert get_winners([conflict, make_vote("a", "large", "b")], "votes") == "AB"
    assert get_winners([make_vote("a", "b", "a"), make_vote("x", "y", "y")], "votes") == "AB"
    with pytest.raises(InputError, match=r'(?s)"a": model_name.*"a": first'):
        get_winners([conflict, make_vote("a", "b", "tie")], "votes")
    assert get_winners([conflict], "votes", labels={"a": "model_name"}) == "B"


def make_scored_rows(scores):
    return [{"prompt": "Q", "response": str(score), "score": score} for score in scores]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (["1.200", "950", "7,5"], [1200, 950, 7.5]),
        (["1.200", "950", "1.000.000"], [1200, 950, 1e6]),
        (["1.200", "950", "0.125"], [1.2, 950, 0.125]),
        (["1,200", "950", "1,234.5"], [1200, 950, 1234.5]),
        (["1,200", "0,125"], [1.2, 0.125]),
        (["4.125", "3.500", "0"], [4.125, 3.5, 0]),
        (["1\xa0200", "1'300", "2,5", "2.5"], [1200, 1300, 2.5, 2.5]),
        ([Decimal("1.200"), 950], [1.2, 950]),
        ([True, "FALSE"], [1, 0]),
    ],
)
def test_score_separator_is_inferred_from_the_column(scores, expected):
    rows = decode_rows(make_scored_rows(scores), "ratings")
    assert [float(fields["score"]) for fields in rows] == expected


@pytest.mark.parametrize("scores", [["1.200", "950"], ["1,200", "950"], ["1.200", "1,5", "1.5"]])
def test_score_separator_is_required_when_ambiguous(scores):
    pair = {"prompt": "Q", "chosen": "A", "rejected": "B", "chosen_score": scores[0]}
    pairs = [pair | {"rejected_score": score} for score in scores[1:]]
    for format, rows in [("ratings", make_scored_rows(scores)), ("preference", pairs)]:
        with pytest.raises(InputError, match='decimal_separator: ","'):
            decode_rows(rows, format)
    fields = decode_rows(make_scored_rows(scores), "ratings", decimal_separator=",")[0]
    assert float(fields["score"]) == (1200 if "." in scores[0] else 1.2)


LABEL_VALUES = [-2, -1, 0, 1, 2, 3, 5, 0.5, "1", "tie", "a", "b", "large", True, None]
ROW_STRATEGIES = {
    "ratings": st.sampled_from(
        make_rows("ratings", LABEL_VALUES) + make_scored_rows(["1.200", "1,200", "7,5", "7.5", "9"])
    ),
    "votes": st.builds(
        make_vote, *[st.sampled_from(["a", "b", "large", "1"])] * 2, st.sampled_from(LABEL_VALUES)
    ),
}


@seed(13)
@settings(max_examples=300, deadline=None, database=None)
@given(st.sampled_from(sorted(ROW_STRATEGIES)), st.integers(1, 5), st.data())
def test_decoding_is_independent_of_row_order_and_shard_size(format, shard_size, data):
    def decode_or_get_remedy(rows, shard_size):
        try:
            return sorted(map(repr, decode_rows(rows, format, shard_size)))
        except InputError as error:
            return str(error).splitlines()[1:]

    rows = data.draw(st.lists(ROW_STRATEGIES[format], max_size=12))
    shuffled_rows = data.draw(st.permutations(rows))
    assert decode_or_get_remedy(rows, 1000) == decode_or_get_remedy(shuffled_rows, shard_size)


def make_numbered_winners(labels):
    return [
        {"prompt": make_random_text(index), "preference": label}
        | {f"response_{side}": f"Good {side}." if side == label else "Bad." for side in (1, 2)}
        for index, label in enumerate(labels)
    ]


@pytest.mark.slow
def test_read_stage_infers_labels_across_files_shards_and_workers(tmp_path, monkeypatch):
    rows = make_numbered_winners([1, 2] * 40 + ["tie"])
    results = []
    for workers, shard_bytes in [(1, 1 << 30), (2, 2000)]:
        monkeypatch.setattr(batches, "SHARD_BYTES", shard_bytes)
        loaded_project = ProjectBuilder(tmp_path / str(workers)).add_source("data", [], "ratings")
        (loaded_project.root / "parts").mkdir()
        for name, part in [("a", rows[:-1]), ("b", rows[-1:])]:
            (loaded_project.root / f"parts/{name}.jsonl").write_text(
                "\n".join(map(json.dumps, part))
            )
        loaded_project.settings["sources"]["data"]["path"] = "parts"
        results.append(loaded_project.build(workers).read_rows())
    assert results[0] == results[1]
    assert [row["chosen"][0]["content"][:4] for row in results[0]] == ["Good"] * 80


def test_read_stage_reruns_when_labels_setting_changes(project):
    rows = make_rows("ratings", [0])
    for meaning, expected in [("first", "A"), ("second", "B")]:
        (candidate,), _ = read_source(project, rows, "ratings", labels={"0": meaning})
        assert candidate["chosen"][0]["content"] == expected


def test_audit_accepts_the_options_in_its_error(tmp_path, command):
    path, output_path = tmp_path / "data.jsonl", tmp_path / "clean.jsonl"
    path.write_text("\n".join(map(json.dumps, make_numbered_winners([1, 2, 1]))))
    with pytest.raises(InputError, match="ambiguous") as error:
        api.audit(path)
    options = shlex.split(re.search("--label.*", str(error.value))[0])
    assert command("audit", path, *options, "--out", output_path, cwd=tmp_path).returncode == 0
    rows = map(json.loads, output_path.read_text().splitlines())
    assert [row["chosen"][0]["content"][:4] for row in rows] == ["Good"] * 3


def test_audit_recognises_votes_when_winners_are_numbers(tmp_path):
    path = tmp_path / "data.jsonl"
    path.write_text("\n".join(map(json.dumps, make_rows("votes", [0, 1]))))
    with pytest.raises(InputError, match="'winner' is '0'"):
        api.audit(path)


def make_ranked_completions(*ranks):
    completions = [
        {"rank": rank, "completion": make_turns(f"a:{text}")}
        for text, rank in zip("ABC", ranks, strict=False)
    ]
    return {"context": make_turns("u:Q"), "completions": completions}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"instruction": "Q", "generations": ["A", "B", "C"], "ratings": [4, 5, 1]}, "BC"),
        ({"instruction": "Q", "generations": "['A' 'B']", "ratings": "[1, 2]"}, "BA"),
        ({"prompt": "Q", "responses": ["A", "B", "C"], "ranks": [1, 3, 2]}, "AB"),
        ({"prompt": "Q", "generations": ["A", "B"], "ratings": [None, None]}, "one_response"),
        ({"prompt": "Q", "generations": ["A", "B"], "ratings": None}, "one_response"),
        ({"prompt": "Q", "generations": ["A", "B"], "ratings": [1]}, "invalid_score"),
        (make_ranked_completions(1, 0), "BA"),
        (make_ranked_completions(0, 1, -1), "AB"),
    ],
)
def test_ratings_pair_the_best_and_worst_of_a_list(row, expected):
    result = build_candidates("ratings", row)
    if isinstance(result, list):
        assert result[0].messages == [("user", "Q", None, None)]
        result = result[0].chosen[0][1] + result[0].rejected[0][1]
    assert result == expected


def test_preference_reads_ranked_completions():
    row = make_ranked_completions(1, 0)
    assert build_candidates("preference", row)[0].chosen[0][1] == "B"
    assert (
        build_candidates("preference", row | {"completions": [{"response": "A"}]})
        == "missing_column"
    )


def test_ratings_prefer_the_lower_rank(project):
    rows = [{"prompt": "Q", "response": text, "rank": rank} for rank, text in enumerate("ABC", 1)]
    (pair,), _ = read_source(project, rows, "ratings")
    assert (pair["chosen"][0]["content"], pair["rejected"][0]["content"]) == ("A", "C")
