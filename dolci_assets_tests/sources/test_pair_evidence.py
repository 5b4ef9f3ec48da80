"""Verdicts, ranks and scores beside a pair, and the layouts that name its sides. Model-written."""

import pytest

from dolci_assets.config.source import SourceConfig
from dolci_assets.errors import InputError
from dolci_assets.review.format_detection import detect_format
from dolci_assets_tests.sources.shard_reader import FILE_TYPES, read_shard, write_rows

PAIR = {"prompt": "Tide?", "chosen": "Low.", "rejected": "High."}
CONTRADICTIONS = [
    ({"winner": "rejected"}, "flipped_label"),
    ({"human_preference": "rejected_response"}, "flipped_label"),
    ({"best_answer": "High."}, "flipped_label"),
    ({"winner": "m2", "chosen_model": "m1", "rejected_model": "m2"}, "flipped_label"),
    ({"winner": "model_b", "response_a": "Low.", "response_b": "High."}, "flipped_label"),
    ({"chosen_rank": 2, "rejected_rank": 1}, "flipped_label"),
    ({"votes_chosen": 3, "votes_rejected": 11}, "flipped_label"),
    ({"chosen_is_correct": False, "rejected_is_correct": True}, "flipped_label"),
    ({"review": {"scores": {"chosen": 2, "rejected": 8}}}, "flipped_label"),
    ({"verdict": "tie"}, "tie"),
]
CONSISTENT_FIELDS = [
    {"winner": "chosen"},
    {"chosen_rank": 1, "rejected_rank": 3},
    {"winner": "model_b", "response_a": "High.", "response_b": "Low."},
    {"chosen_score": 8, "rejected_score": 3, "chosen_accuracy": 2, "rejected_accuracy": 3},
    {"chosen_length": 4, "rejected_length": 5, "preference_strength": 0},
]


@pytest.mark.parametrize("file_type", FILE_TYPES)
def test_preference_drops_pair_only_when_other_column_contradicts_it(tmp_path, file_type):
    rows = [PAIR | fields for fields in [*(f for f, _ in CONTRADICTIONS), *CONSISTENT_FIELDS]]
    result = read_shard(tmp_path, rows, "preference", file_type)
    assert result.causes == [cause for _, cause in CONTRADICTIONS]
    assert [c["record"] for c in result.candidates] == [11, 12, 13, 14, 15]


def test_preference_drops_pair_when_turn_scores_contradict_it(tmp_path):
    rows = [
        {
            "prompt": "Tide?",
            "chosen": [{"role": "assistant", "content": "Low.", "score": score}],
            "rejected": [{"role": "assistant", "content": "High.", "score": 5}],
        }
        for score in (2, 7)
    ]
    assert read_shard(tmp_path, rows, "preference").causes == ["flipped_label"]


@pytest.mark.parametrize(("name", "value"), [("winner", "B"), ("choice", 0), ("swapped", True)])
def test_preference_stops_when_verdict_may_name_rejected_side(tmp_path, name, value):
    rows = [PAIR | {name: value}]
    with pytest.raises(InputError, match="may contradict 'chosen'"):
        read_shard(tmp_path, rows, "preference")
    assert len(read_shard(tmp_path, rows, "preference", columns={name: None}).candidates) == 1


def test_votes_reads_winner_when_it_names_response_column(tmp_path):
    names = [("response_0", "response_1"), ("response_1", "response_2"), ("output_a", "output_b")]
    names += [("answer1", "answer2"), ("completion_0", "completion_1")]
    rows = [
        {"prompt": "Tide?", "winner": winner}
        | {name: "Good." if name == winner else "Bad." for name in sides}
        for sides in names
        for winner in sides
    ]
    candidates = read_shard(tmp_path, rows, "votes").candidates
    assert [c["chosen"][0]["content"] for c in candidates] == ["Good."] * len(rows)


def test_votes_stops_when_winner_names_absent_column(tmp_path):
    row = {"prompt": "Tide?", "response_0": "A", "response_1": "B", "winner": "response_2"}
    with pytest.raises(InputError, match="numbered 0 and 1"):
        read_shard(tmp_path, [row], "votes")


def detect_row_format(directory, row):
    path = write_rows(directory / "rows.jsonl", [{"query": "Tide?"} | row])
    source = SourceConfig(path=str(path), format="prompts", decision="recommended")
    return detect_format(source, {path.name: path})


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"positive": "Low.", "negative": "High."}, "preference"),
        ({"good_reply": "Low.", "bad_reply": "High."}, "preference"),
        ({"reply": "Low."}, "chat"),
        ({"response": "Low.", "pos": 0.7, "neg": 0.1}, "chat"),
        ({"gpt4_generation": "Low."}, "chat"),
        ({"final_answer": "4", "expected_output": "4"}, "prompts"),
    ],
)
def test_detect_format_finds_answers_by_their_words(tmp_path, row, expected):
    assert detect_row_format(tmp_path, row) == expected


def test_detect_format_stops_when_worse_side_has_no_counterpart(tmp_path):
    with pytest.raises(InputError, match="seems to hold pairs"):
        detect_row_format(tmp_path, {"winner": "Low.", "loser": "High."})
