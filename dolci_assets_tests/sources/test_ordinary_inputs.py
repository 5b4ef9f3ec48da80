"""Ordinary files that resemble signals, and labels and layouts of other tools. Model-written."""

import pytest

from dolci_assets.errors import InputError
from dolci_assets.sources.labels.verdicts import find_keyword_outcome, normalize_label
from dolci_assets_tests.sources.reading import build_candidates, read_source
from dolci_assets_tests.sources.shard_reader import format_turns, read_shard

ROW = {"prompt": "Why?", "response": "Salt."}
QUESTION = {"role": "user", "content": "Why?"}
REASONING_BLOCK = {"reasoningContent": {"reasoningText": {"text": "Rocks."}}}


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("A is better", "first"),
        ("Response B is much better", "second"),
        ("Prefer left", "first"),
        ("A < B", "second"),
        ("[[B<<A]]", "first"),
        ("Both are bad", "both_bad"),
        ("A is worse", None),
        ("A is not better", None),
        ("better", None),
    ],
)
def test_find_keyword_outcome_parses_phrase(label, expected):
    assert find_keyword_outcome(normalize_label(label)) == expected


@pytest.mark.parametrize("file_type", ["jsonl", "parquet"])
@pytest.mark.parametrize(("format", "column"), [("votes", "winner"), ("ratings", "preference")])
def test_reversal_flag_stops_reading_when_true(tmp_path, format, column, file_type):
    row = {"prompt": "Why?", "response_1": "Salt.", "response_2": "Sand.", column: "first"}
    assert read_shard(tmp_path, [row | {"swapped": False}], format, file_type).causes == []
    with pytest.raises(InputError, match="reverse order"):
        read_shard(tmp_path, [row | {"position_swapped": True}], format, file_type)


def test_ratings_drops_pair_when_rank_contradicts_score():
    worse = ROW | {"response": "Sand.", "score": 1, "rank": 2}
    assert build_candidates("ratings", ROW | {"score": 2, "rank": 3}, [worse]) == "labels_disagree"
    (pair,) = build_candidates("ratings", ROW | {"score": 2, "rank": 1}, [worse])
    assert pair.chosen[0][1] == "Salt."


def test_scanner_keeps_row_when_field_describes_other_entity(tmp_path):
    fields = [
        {"order_status": "failed", "verified_purchase": False, "product_rating": 0},
        {"patient": {"mask": True, "weight": 0}, "payment": {"success": False}},
        {"in_gsm8k_train": False, "validation_loss": 0, "training_hours": 0},
        {"ready_for_training": False},
        {"patient_feedback": "bad"},
    ]
    result = read_shard(tmp_path, [ROW | field for field in fields], "chat")
    assert (len(result.candidates), result.causes) == (3, ["masked_turn", "marked_bad"])


def test_read_stage_keeps_zero_when_column_is_quantity(project):
    fields = [{"weight": 0}, {"weight": 70.5}, {"score": 0}, {"score": 153}]
    fields += [{"loss": 0}, {"loss": 1}, {"meta": {"score": 0}}, {"meta": {"score": 100}}]
    _, dropped = read_source(project, [ROW | field for field in fields], "chat")
    assert [row["record"] for row in dropped] == [5, 7]


@pytest.mark.parametrize("file_type", ["jsonl", "parquet"])
def test_scanner_drops_row_when_column_is_decoded_audio(tmp_path, file_type):
    rows = [ROW | {"utterance": {"array": [0.5], "sampling_rate": 8000}}, ROW]
    assert read_shard(tmp_path, rows, "chat", file_type).causes == ["not_text"]


@pytest.mark.parametrize("fields", [{"Correct Result": "7"}, {"extra_info": {"gold": "7"}}])
def test_prompts_stops_reading_when_answer_is_unread(tmp_path, fields):
    with pytest.raises(InputError, match="no ground truth"):
        read_shard(tmp_path, [{"prompt": "Why?"} | fields], "prompts")


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [QUESTION, {"role": "Chatbot", "content": "Salt."}]},
        {"messages": [{"type": "human", "content": "Why?"}, {"type": "ai", "content": "Salt."}]},
        {"messages": [QUESTION, {"type": "ai", "data": {"content": "Salt."}}]},
        {"messages": [QUESTION, {"author": "assistant", "content": "Salt."}]},
        {"chat_messages": [QUESTION, {"sender": "assistant", "text": "Salt."}]},
        {"request": {"messages": [QUESTION]}, "response": {"choices": [{"text": "Salt."}]}},
        {"text": "### Human: Why?### Assistant: Salt."},
        {"text": "### Instruction:\nWhy?\n\n### Input:\n\n### Response:\nSalt.</s>"},
    ],
)
def test_chat_reads_layout(tmp_path, row):
    (candidate,) = read_shard(tmp_path, [row], "chat").candidates
    assert format_turns(candidate["messages"] + candidate["chosen"]) == ["u:Why?", "a:Salt."]


@pytest.mark.parametrize(
    "answer",
    [
        {"content": [REASONING_BLOCK, {"text": "Salt."}]},
        {
            "parts": [
                {"type": "step-start"},
                {"type": "reasoning", "text": "Rocks."},
                {"type": "text", "text": "Salt."},
            ]
        },
    ],
)
def test_chat_reads_reasoning_part(tmp_path, answer):
    row = {"messages": [QUESTION, {"role": "assistant"} | answer]}
    (candidate,) = read_shard(tmp_path, [row], "chat").candidates
    assert format_turns(candidate["chosen"]) == ["a:<think>\nRocks.\n</think>\n\nSalt."]


def test_chat_reads_bedrock_tool_blocks(tmp_path):
    call = {"toolUse": {"toolUseId": "t1", "name": "measure", "input": {"depth": 3}}}
    result = {"toolResult": {"toolUseId": "t1", "content": [{"json": {"salt": 35}}]}}
    turns = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    tool = {"toolSpec": {"name": "measure", "inputSchema": {"json": {"type": "object"}}}}
    row = {"messages": [QUESTION, *turns], "toolConfig": {"tools": [tool]}}
    (candidate,) = read_shard(tmp_path, [row], "chat").candidates
    assert format_turns(candidate["chosen"]) == ["a:measure{'depth': 3}", 't:{"salt":35}']
    assert '"name":"measure"' in candidate["tools"]


@pytest.mark.parametrize("column", ["Übung", "Задача", "Question Text"])
def test_protected_table_is_read_when_header_is_unknown(tmp_path, column):
    problem = "How many grams of salt does one litre of sea water contain on average?"
    rows = [{"": 0, column: problem}]  # pandas leaves its index column unnamed
    result = read_shard(tmp_path, rows, "prompts", "csv", decision="protected_eval")
    assert [turn["content"] for turn in result.candidates[0]["messages"]] == [problem]


@pytest.mark.parametrize(
    "row",
    [
        {"system": [{"text": "Be brief."}], "messages": [QUESTION]},
        {"context": "Be brief.", "messages": [{"author": "user", "content": "Why?"}]},
    ],
)
def test_chat_reads_system_text(tmp_path, row):
    (candidate,) = read_shard(tmp_path, [row], "chat").candidates
    assert format_turns(candidate["messages"]) == ["s:Be brief.", "u:Why?"]


@pytest.mark.parametrize(
    ("format", "fields"),
    [
        ("chat", {"response": "Salt."}),
        ("prompts", {}),
        ("preference", {"chosen": "Salt.", "rejected": "Sand."}),
    ],
)
@pytest.mark.parametrize(
    ("context", "expected"),
    [("Seas taste.", "Why?\n\nSeas taste."), (" Why? ", "Why?"), ("Q: Why?", "Why?"), ("", "Why?")],
)
def test_context_beside_messages_is_added_unless_copy(tmp_path, format, fields, context, expected):
    row = {"context": context, "messages": [QUESTION], **fields}
    (candidate,) = read_shard(tmp_path, [row], format).candidates
    assert [turn["content"] for turn in candidate["messages"]] == [expected]


@pytest.mark.parametrize("file_type", ["jsonl", "parquet"])
def test_votes_drops_pair_when_scores_contradict_winner(tmp_path, file_type):
    row = {"prompt": "Why?", "response_a": "Salt.", "response_b": "Sand.", "winner": "b"}
    fields = [{"score_a": 9, "score_b": 2}, {"score_a": 2, "score_b": 9}]
    fields += [{"model_a_rating": 1300, "model_b_rating": 1100}]
    result = read_shard(tmp_path, [row | field for field in fields], "votes", file_type)
    assert result.causes == ["flipped_label"]
    assert [candidate["record"] for candidate in result.candidates] == [2, 3]


@pytest.mark.parametrize(("name", "value"), [("score_diff", -2), ("chosen_win_prob", 0.1)])
def test_preference_stops_reading_when_number_may_favour_rejected(tmp_path, name, value):
    row = {"prompt": "Why?", "chosen": "Salt.", "rejected": "Sand.", "label_order": 0}
    assert read_shard(tmp_path, [row | {name: 0.9}], "preference").causes == []
    with pytest.raises(InputError, match="may contradict"):
        read_shard(tmp_path, [row | {name: value}], "preference")


def test_scanner_drops_row_when_training_flag_has_unknown_qualifier(tmp_path):
    fields = [{"training_suitable": False}, {"training_opt_out": True}, {"in_train_set": False}]
    rows = [ROW | field for field in [*fields, {"training_opt_out": False}]]
    assert read_shard(tmp_path, rows, "chat").causes == ["masked_turn"] * 3
