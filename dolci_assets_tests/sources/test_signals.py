import pytest

from dolci_assets import api
from dolci_assets.errors import InputError
from dolci_assets.review.audit import format_audit
from dolci_assets.review.plan import format_plan
from dolci_assets_tests.sources.shard_reader import (
    FILE_TYPES,
    build_row,
    format_turns,
    read_shard,
    write_rows,
)
from dolci_assets_tests.support.project_builder import make_random_text, make_turns

ANSWER_FORMATS = ("chat", "preference", "votes", "ratings", "rollouts")
QUESTION, ANSWER = make_turns("u:Tide?"), make_turns("a:Low.")
# A name, a value that drops the row, a value that keeps it, and the cause.
SIGNALS = [
    ("images", ["a.png"], [], "not_text"),
    ("audio", {"path": "a.wav"}, None, "not_text"),
    ("weight", 0, 1, "masked_turn"),
    ("train", False, True, "masked_turn"),
    ("stopReason", "max_tokens", "end_turn", "cut_off"),
    ("truncated", True, False, "cut_off"),
]


@pytest.mark.parametrize("file_type", FILE_TYPES)
@pytest.mark.parametrize("format", ANSWER_FORMATS)
def test_signal_drops_row_when_in_column_or_message(tmp_path, format, file_type):
    for name, excluding, passing, cause in SIGNALS:
        values = [{name: excluding}, {name: passing}]
        for rows in (
            [build_row(format, QUESTION, ANSWER) | value for value in values],
            [build_row(format, QUESTION, ANSWER) | {"metadata": value} for value in values],
            [build_row(format, QUESTION, [ANSWER[0] | value]) for value in values],
        ):
            result = read_shard(tmp_path, rows, format, file_type)
            assert (result.causes, [c["record"] for c in result.candidates]) == ([cause], [2]), rows


@pytest.mark.parametrize(
    ("column", "causes"),
    [
        ({"kto_tag": False}, ["marked_bad"]),
        ({"is_correct": "FALSE"}, ["marked_bad"]),
        ({"reward": 0.0}, ["marked_bad"]),
        ({"weight": "0.00E+00"}, ["masked_turn"]),
        ({"weight": "0,0"}, ["masked_turn"]),
        ({"weight": "0,5"}, []),
        ({"quality": "bad"}, ["marked_bad"]),
        ({"finish_reason": "length"}, ["cut_off"]),
        ({"kto_tag": True, "reward": 0.9, "final_label": "1_full_compliance"}, []),
        ({"labels": [-100, 0], "attention_mask": [1, 0], "image_count": 0}, []),
        ({"messages": [QUESTION[0] | {"train": False, "weight": 0}, *ANSWER]}, []),
        ({"prompt": "<image>\nWhat is it?"}, ["not_text"]),
        ({"prompt": "How do I scale <image> in SVG?"}, []),
    ],
)
def test_chat_checks_labels_and_placeholders(tmp_path, column, causes):
    assert (
        read_shard(tmp_path, [{"prompt": "Q", "response": "A"} | column], "chat").causes == causes
    )


def test_rollouts_reads_finish_reason_of_each_response(tmp_path):
    row = {"prompt": "Q", "responses": ["A", "B"], "finish_reasons": ["length", "stop"]}
    candidates = read_shard(tmp_path, [row], "rollouts").candidates
    assert [candidate["kinds"] for candidate in candidates] == ["rl", "sft rl"]


@pytest.mark.parametrize(
    ("format", "name", "value"),
    [
        ("prompts", "answer_key", "C"),
        ("prompts", "label", "42"),
        ("chat", "loss_mask", [0, 1]),
        ("preference", "label", 0),
    ],
)
def test_ambiguous_column_stops_reading_unless_ignored(tmp_path, format, name, value):
    rows = [build_row(format, QUESTION, ANSWER) | {name: value}]
    with pytest.raises(InputError, match=rf"line 1: .*`columns: \{{{name}: null\}}`"):
        read_shard(tmp_path, rows, format)
    assert len(read_shard(tmp_path, rows, format, columns={name: None}).candidates) == 1


def test_prompts_keeps_row_when_label_is_topic_or_answer_is_unused(tmp_path):
    rows = [
        {"prompt": "Q", "label": "coding", "finish_reason": "length", "is_correct": False},
        {"prompt": "Q", "answer": "4", "answer_key": "C"},
    ]
    assert len(read_shard(tmp_path, rows, "prompts").candidates) == 2


@pytest.mark.parametrize("format", ["chat", "prompts"])
def test_protected_source_keeps_every_item(tmp_path, format):
    parts = [{"type": "image_url", "image_url": "a.png"}, {"type": "text", "text": "Tide?"}]
    rows = [
        {"messages": [*QUESTION, ANSWER[0] | {name: value}], name: value}
        for name, value, *_ in SIGNALS
    ]
    rows += [
        {"messages": [{"role": "user", "content": parts}]},
        {"messages": make_turns("u:<image>Tide? â€")},
    ]
    result = read_shard(tmp_path, rows, format, decision="protected_eval")
    assert result.causes == []
    assert all("Tide?" in candidate["messages"][0]["content"] for candidate in result.candidates)


@pytest.mark.parametrize(
    "text", ["Grüße – später", "It doesn’t.", "Příliš žluťoučký", "Привет, мир", "你好,世界"]
)
def test_mojibake_is_repaired(tmp_path, text):
    row = {"prompt": text.encode().decode("latin-1"), "response": "A"}
    (candidate,) = read_shard(tmp_path, [row], "chat").candidates
    assert format_turns(candidate["messages"]) == [f"u:{text}"]
    assert candidate["changes"] == ["read:repaired mojibake"]


def test_valid_text_is_not_repaired(tmp_path):
    texts = [
        "“AMANHÃ” NÃO É SÃO JOÃO… IRMÃ»",
        "«\xa0Un café\xa0» déjà\xa0: ÉTÉ\xa0! À\xa0Paris",
        "”PÅ” Å… HYVÄ” hyvä…” SÅ\xa0ER DET",
        "víš, KNÍŽE, 3×½",
        "Why does UTF-8 show GrÃ¼n?",
    ]
    rows = [{"prompt": text} for text in texts]
    candidates = read_shard(tmp_path, rows, "prompts").candidates
    assert [candidate["messages"][0]["content"] for candidate in candidates] == texts


def test_mojibake_drops_row_when_bytes_are_lost(tmp_path):
    assert read_shard(tmp_path, [{"prompt": "mai tï¿½rziu"}], "prompts").causes == ["mojibake"]


def test_audit_plan_and_build_list_unread_names(project, command):
    rows = [
        {
            "id": "a",
            "messages": [
                *make_turns(f"u:{make_random_text(1)}"),
                {"role": "assistant", "content": make_random_text(2), "mood": "calm"},
            ],
            "topic": "sea",
            "note": "x",
        }
    ]
    project.add_source("data", rows, "chat", file="rows.jsonl", columns={"note": None})
    project.add_release(kind="sft").save()
    expected = ["Columns not read in 'data': topic", "Message fields not read in 'data': mood"]
    assert set(expected) <= set(format_plan(api.plan(project.root)))
    output = command("build", "--project", project.root).stdout
    assert all(line in output for line in expected)
    assert "Columns not read: note, topic" in format_audit(api.audit(project.root / "rows.jsonl"))


def test_audit_does_not_read_pairs_as_prompts(tmp_path):
    row = {"prompt": make_random_text(1), "response_0": "Same.", "response_1": "Same."}
    result = api.audit(write_rows(tmp_path / "a.jsonl", [row | {"better_response_id": 1}]))
    assert [drop["cause"] for drop in result["dropped"]] == ["identical_sides"]
    with pytest.raises(InputError, match="seems to hold pairs"):
        api.audit(write_rows(tmp_path / "b.jsonl", [row | {"pick": 1}]))


def test_generation_uses_prompts_when_answer_is_missing(project, server):
    rows = [
        {"id": "blank", "prompt": make_random_text(1), "response": ""},
        {"id": "absent", "prompt": make_random_text(2)},
        {"id": "unanswered", "messages": make_turns(f"u:{make_random_text(3)}")},
    ]
    server.serve(project, "writer", lambda body: make_random_text(str(body["messages"])))
    project.add_source("data", rows, "chat")
    project.add_release(
        {"generated": {"sources": ["data"], "generate": {"answer": "writer"}}}, "sft"
    )
    project.add_release(kind="rl", name="rl").build()
    assert (
        project.get_released_rows().keys()
        == project.get_released_rows("rl").keys()
        == {"blank", "absent", "unanswered"}
    )
