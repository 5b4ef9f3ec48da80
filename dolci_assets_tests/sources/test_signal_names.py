"""Names and values that no list contains, but whose words make them a signal. Model-written."""

import pytest

from dolci_assets.errors import InputError
from dolci_assets_tests.sources.reading import read_source
from dolci_assets_tests.sources.shard_reader import format_turns, read_shard

ROW = {"prompt": "Why is the sea salty?", "response": "Rivers carry salt into it."}
EXCLUDING_FIELDS = {
    "masked_turn": [
        {"useForTraining": False},
        {"should_compute_loss": "no"},
        {"dont_train": 1},
        {"exclude_from_training": True},
        {"skip": True},
        {"keep": False},
        {"sample_weight": 0},
    ],
    "marked_bad": [
        {"thumbs": "down"},
        {"user_feedback": "Thumbs Down"},
        {"feedback": {"value": "negative"}},
        {"annotator_label": False},
        {"unit_tests_passed": False},
        {"has_hallucination": True},
        {"rating": "1/5"},
        {"judge_score": -2},
    ],
    "cut_off": [
        {"finishReason": "MAX_TOKENS"},
        {"termination_reason": "token limit"},
        {"hit_max_tokens": True},
        {"is_complete": False},
    ],
    "not_text": [
        {"photo_id": 17},
        {"speech_path": "clips/17"},
        {"file_name": "harbour at dusk.JPG"},
        {"attachments": [{"url": "17"}]},
        {"item": {"bytes": None, "path": "17.png"}},
        {"link": "https://example.org/17.webp?size=2"},
    ],
}
HARMLESS_FIELDS = [
    {"skip_special_tokens": True, "ignore_eos": True, "pii_removed": True, "body_weight": 0},
    {"use_for_training": True, "exclude": False, "do_not_train": False, "train_epochs": 0},
    {"sentiment_label": "negative", "toxicity_score": 0, "num_correct": 0, "reward": -0.37},
    {"prompt_quality": "poor", "feedback": {"rating": "up", "flagged": False}, "error": ""},
    {"correct_answer": "No", "upvotes": 0, "downvotes": 1, "stars": 0, "author": {"verified": 0}},
    {"docker_image": "python:3", "media": "newspaper", "title": "How to open a.png"},
    {"usage": {"audio_tokens": 3}, "author": {"avatar": "me.png"}, "source_url": "a.pdf"},
    {"other_model": {"solution": "It is not.", "is_correct": False}},
    {"function": [{"parameters": {"image": {"type": "string"}}}]},
]


def build_placements(fields):
    """Return rows that have `fields` as columns, nested in one, and in and below a turn."""
    turns = [[{"role": "assistant", "content": "Salt."} | f] for f in (fields, {"extra": fields})]
    return [
        ROW | fields,
        ROW | {"run_info": {"last": fields}},
        *({"messages": [{"role": "user", "content": "Why?"}, *answer]} for answer in turns),
    ]


@pytest.mark.parametrize("cause", EXCLUDING_FIELDS)
def test_scanner_drops_row_when_signal_is_at_any_level(tmp_path, cause):
    rows = [row for fields in EXCLUDING_FIELDS[cause] for row in build_placements(fields)]
    result = read_shard(tmp_path, rows, "chat")
    assert [rows[candidate["record"] - 1] for candidate in result.candidates] == []
    assert set(result.causes) == {cause}


@pytest.mark.parametrize("file_type", ["parquet", "csv"])
def test_scanner_drops_row_when_file_is_a_table(tmp_path, file_type):
    fields = [fields for group in EXCLUDING_FIELDS.values() for fields in group]
    rows = [ROW | field for field in [*fields, {"run": {"finish_reason": "length"}}, {}]]
    result = read_shard(tmp_path, rows, "chat", file_type)
    assert [candidate["record"] for candidate in result.candidates] == [len(rows)]


def test_scanner_keeps_row_when_name_only_resembles_signal(tmp_path):
    rows = [row for fields in HARMLESS_FIELDS for row in build_placements(fields)]
    assert read_shard(tmp_path, rows, "chat").causes == []


def test_scanner_skips_nested_name_when_ignored(tmp_path):
    rows = build_placements({"skip": True})
    assert read_shard(tmp_path, rows, "chat", columns={"skip": None}).causes == []


def test_read_stage_drops_lowest_rating_when_scale_starts_at_one(project):
    ratings = [{"stars": 1}, {"stars": 2}, {"stars": 5}, {"reward": 1}, {"reward": 0.5}]
    ratings += [{"score": 1}, {"score": 4000}]
    candidates, dropped = read_source(project, [ROW | rating for rating in ratings], "chat")
    assert [(row["record"], row["cause"]) for row in dropped] == [(1, "marked_bad")]
    assert len(candidates) == 6


def test_media_token_drops_row_unless_quoted(tmp_path):
    prompts = ["<|image_2|>\nWhat is it?", "See <img>a/b.jpeg</img>.", "What is it? <image>"]
    prompts += ["What does `<|image_pad|>` do?", 'Is <img src="a.png"> valid?']
    result = read_shard(tmp_path, [ROW | {"prompt": prompt} for prompt in prompts], "chat")
    assert [candidate["record"] for candidate in result.candidates] == [4, 5]


def test_reasoning_is_read_when_name_has_reasoning_word(tmp_path):
    fields = [
        {"rationale": "Rocks erode."},
        {"teacher_thinking_trajectory": "Rocks erode."},
        {"reasoning_details": [{"type": "reasoning.text", "text": "Rocks erode."}]},
    ]
    rows = [row for field in fields for row in build_placements(field)]
    candidates = read_shard(tmp_path, rows, "chat").candidates
    assert len(candidates) == len(rows)
    assert all("<think>\nRocks erode." in format_turns(c["chosen"])[0] for c in candidates)


def test_reasoning_is_not_read_when_it_is_setting_or_explains_rating(tmp_path):
    fields = [
        {"rationale": "It is accurate.", "score": 9},
        {"judge": {"reasoning": "It is accurate."}},
        {"reasoning_effort": "very high", "gold_cot": "Rocks erode."},
    ]
    candidates = read_shard(tmp_path, [ROW | field for field in fields], "chat").candidates
    assert [format_turns(c["chosen"]) for c in candidates] == [[f"a:{ROW['response']}"]] * 3


def test_reasoning_stops_reading_when_two_columns_differ(tmp_path):
    rows = [ROW | {"small_reasoning": "Rocks erode.", "large_reasoning": "Rain is acidic."}]
    with pytest.raises(InputError, match="may each hold the answer's reasoning"):
        read_shard(tmp_path, rows, "chat")
    result = read_shard(tmp_path, rows, "chat", columns={"reasoning": "large_reasoning"})
    assert "Rain is acidic." in format_turns(result.candidates[0]["chosen"])[0]
