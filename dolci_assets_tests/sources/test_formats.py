import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.messages import parse_embedded_turns
from dolci_assets.sources.records import BadRecord
from dolci_assets_tests.sources.reading import build_candidates, format_messages, read_source
from dolci_assets_tests.support.project_builder import make_pair, make_pairs, make_turns

SHAREGPT = [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"messages": make_turns("u:Q", "a:A")}, ["u:Q", "a:A"]),
        ({"messages": make_turns("s:", "u:Q", "a:A")}, ["u:Q", "a:A"]),
        ({"messages": json.dumps(make_turns("u:Q", "a:A"))}, ["u:Q", "a:A"]),
        ({"messages": repr(make_turns("u:Q", "a:A"))}, ["u:Q", "a:A"]),
        ({"conversations": SHAREGPT, "system": "S"}, ["s:S", "u:Q", "a:A"]),
        ({"messages": [{"Role": "USER", "Content": "Q"}], "response": "A"}, ["u:Q", "a:A"]),
        ({"instruction": "Q", "input": "", "output": "A"}, ["u:Q", "a:A"]),
        ({"instruction": "Q", "input": "text", "output": "A"}, ["u:Q\n\ntext", "a:A"]),
        ({"input": "Q", "output": "A", "history": [["P", "B"]]}, ["u:P", "a:B", "u:Q", "a:A"]),
        ({"text": "\n\nHuman: Q\n\nAssistant: A"}, ["u:Q", "a:A"]),
        ({"prompt": "Human: Q\nAssistant:", "response": "A"}, ["u:Q", "a:A"]),
        ({"prompt": "Q", "completion": "Human: a word"}, ["u:Q", "a:Human: a word"]),
        (
            {"prompt": '[{"role": "x"}] is it valid?', "response": "A"},
            ['u:[{"role": "x"}] is it valid?', "a:A"],
        ),
        (
            {
                "messages": [
                    {"role": "user", "content": [{"type": "text", "text": "Q"}]},
                    {"role": "assistant", "content": "A", "reasoning_content": "R"},
                ]
            },
            ["u:Q", "a:<think>\nR\n</think>\n\nA"],
        ),
    ],
)
def test_chat_reads_each_column_layout(project, row, expected):
    (candidate,), _ = read_source(project, [row], "chat")
    assert format_messages(candidate["messages"] + candidate["chosen"]) == expected


WHOLE = {"chosen": make_turns("u:Q", "a:A"), "rejected": make_turns("u:Q", "a:B")}
EARLIER = "\n\nHuman: P\n\nAssistant: R\n\nHuman: Q\n\nAssistant:"


@pytest.mark.parametrize(
    ("row", "context"),
    [
        ({"prompt": "Q", "chosen": "A", "rejected": "B"}, ["u:Q"]),
        (WHOLE, ["u:Q"]),
        ({"prompt": "Q", **WHOLE, "messages": WHOLE["chosen"]}, ["u:Q"]),
        ({"prompt": make_turns("s:S", "u:Q"), **WHOLE}, ["s:S", "u:Q"]),
        ({"prompt": "Q", "chosen": "A", "rejected": "B", "messages": WHOLE["chosen"]}, ["u:Q"]),
        ({side: json.dumps(item) for side, item in WHOLE.items()}, ["u:Q"]),
        ({"prompt": make_turns("u:Q"), "chosen": make_turns("a:A"), "rejected": "B"}, ["u:Q"]),
        ({"prompt": "Q", "chosen": "Q A", "rejected": "Q\nB"}, ["u:Q"]),
        ({"conversations": SHAREGPT[:1], "chosen": SHAREGPT[1], "rejected": "B"}, ["u:Q"]),
        (
            {"system": "S", "question": "Q", "response_chosen": "A", "response_rejected": "B"},
            ["s:S", "u:Q"],
        ),
        (
            {
                "input": {"messages": make_turns("u:Q")},
                "preferred_output": "A",
                "non_preferred_output": "B",
            },
            ["u:Q"],
        ),
        ({"prompt": EARLIER, "chosen": "A", "rejected": "B"}, ["u:P", "a:R", "u:Q"]),
    ],
)
def test_preference_reads_each_column_layout(project, row, context):
    (candidate,), _ = read_source(project, [row])
    sides = format_messages(candidate["chosen"]), format_messages(candidate["rejected"])
    assert (format_messages(candidate["messages"]), *sides) == (context, ["a:A"], ["a:B"])


def test_preference_splits_transcripts_at_last_answer():
    (made,) = build_candidates("preference", {"chosen": f"{EARLIER} A", "rejected": f"{EARLIER} B"})
    parts = made.messages, made.chosen, made.rejected
    assert [[turn[1] for turn in part] for part in parts] == [["P", "R", "Q"], ["A"], ["B"]]


@given(st.lists(st.sampled_from(["Human: ", "\nAssistant: ", "Q", " ", "", "[{"]), max_size=3))
def test_preference_ignores_blank_column(pieces):
    row = {"prompt": "".join(pieces), "chosen": "".join(pieces[1:]), "rejected": "Human: B"}
    assert build_candidates("preference", row) == build_candidates(
        "preference", row | {"system": None}
    )


def test_preference_keeps_repeated_prompt_when_few_rows_repeat_it(project):
    echo = {"prompt": "Repeat me.", "chosen": "Repeat me. Done.", "rejected": "Repeat me. No."}
    candidates, _ = read_source(project, [*make_pairs("p", 3), echo])
    assert format_messages(candidates[-1]["chosen"]) == ["a:Repeat me. Done."]


@pytest.mark.parametrize(
    ("scores", "margin"),
    [
        ({"chosen_score": 8, "rejected_score": 6.5}, 1.5),
        ({"score_chosen": "8,5", "score_rejected": " 6 "}, 2.5),
        ({"chosen-rating": 1, "rejected-rating": 3}, -2),
        ({"metadata": {"score_chosen": 2, "score_rejected": 2}}, 0),
        ({"chosen_score": "N/A", "rejected_score": 3}, None),
        ({"margin": -2, "chosen_score": None}, -2),
        ({}, None),
    ],
)
def test_preference_computes_margin_from_scores(project, scores, margin):
    (candidate,), _ = read_source(project, [make_pair(1, **scores)])
    assert candidate["margin"] == margin


def test_column_mapping_overrides_aliases(project):
    row = {"uid": 1, "key": 2, "q": {"texts": ["Q"]}, "chosen": "B", "rejected": "A"}
    columns = {"id": "key", "prompt": "q.texts.0", "chosen": "rejected", "rejected": "chosen"}
    (candidate,), _ = read_source(project, [row], columns=columns)
    assert candidate["source_row_id"] == "2"
    assert format_messages(candidate["messages"] + candidate["chosen"]) == ["u:Q", "a:A"]


@pytest.mark.parametrize(
    ("row", "keys"),
    [
        (
            {"ground_truth": ["7"], "dataset": ["math"]},
            {"answer": "7", "judge_or_verifier": "math"},
        ),
        ({"reward_model": {"ground_truth": "7"}}, {"answer": "7", "judge_or_verifier": None}),
        ({"test_list": ["assert f()"]}, {"tests": '["assert f()"]', "answer": None}),
        (
            {"ground_truth": ['["assert f()"]'], "dataset": ["code"]},
            {"tests": '["assert f()"]', "answer": None},
        ),
        (
            {
                "ground_truth": ["[{'instruction_id': ['a:b'], 'kwargs': [None]}]"],
                "dataset": ["ifeval"],
            },
            {"instruction_id_list": ["a:b"], "kwargs": "[null]", "answer": None},
        ),
    ],
)
def test_prompts_splits_ground_truth_into_columns(project, row, keys):
    (candidate,), _ = read_source(project, [{"prompt": "user: `f`", **row}], "prompts")
    assert format_messages(candidate["messages"]) == ["u:`f`"]
    assert {name: candidate[name] for name in keys} == keys


def test_reader_never_executes_cell_text(project, tmp_path):
    attack = f"[open({str(tmp_path / 'ran')!r}, 'w')]"
    call = {"role": "assistant", "function_calls": f"f(x={attack})"}
    rows = [{"messages": attack}, {"messages": [*make_turns("u:Q"), call]}]
    _, unreadable = read_source(
        project, rows + [{"messages": make_turns("u:Q", "a:A")}] * 2, "chat"
    )
    assert [bad["cause"] for bad in unreadable] == ["wrong_type", "invalid_tool_call"]
    assert not (tmp_path / "ran").exists()


def test_chat_drops_row_when_label_is_negative(project):
    rows = [
        {"prompt": "Q", "completion": str(good), "label": good} for good in (True, False, False)
    ]
    (candidate,), unreadable = read_source(project, rows, "chat")
    assert format_messages(candidate["chosen"]) == ["a:True"]
    assert [bad["cause"] for bad in unreadable] == ["marked_bad"] * 2


def test_chat_keeps_arguments_of_each_tool_call(project):
    weather = [{"function": {"name": "weather", "arguments": {"city": "Riga"}}}]
    calls = {
        "openai": {"role": "assistant", "content": None, "tool_calls": weather},
        "dolci": {"role": "assistant", "function_calls": "math.add(a=1, b=2)"},
        "sharegpt": {"from": "function_call", "value": '{"name": "now", "arguments": {}}'},
    }
    anything = {"type": "object", "additionalProperties": True}
    tools = [{"name": name, "parameters": anything} for name in ("weather", "math.add", "now")]
    rows = [
        {
            "id": name,
            "tools": tools,
            "messages": [*make_turns(f"u:Go, {name}"), call, *make_turns("t:3", "a:Done")],
        }
        for name, call in calls.items()
    ]
    released = (
        project.add_source("data", rows, "chat").add_release(kind="sft").build().get_released_rows()
    )
    assert {
        name: row["messages"][1]["tool_calls"][0]["function"] for name, row in released.items()
    } == {
        "openai": {"name": "weather", "arguments": '{"city":"Riga"}'},
        "dolci": {"name": "math.add", "arguments": '{"a":1,"b":2}'},
        "sharegpt": {"name": "now", "arguments": "{}"},
    }
    assert json.loads(released["dolci"]["tools"]) == tools


def test_reader_omits_upstream_metadata(project):
    marked = {side: [item | {"hashed_ip": "c0ffee"} for item in WHOLE[side]] for side in WHOLE}
    project.add_source("data", [marked | {"country": "c0ffee"}]).build()
    (row,) = project.read_rows()
    assert row["messages"] == make_turns("u:Q")
    assert "c0ffee" not in str([row, project.query_warehouse('FROM "sources/data/candidates"')])


@given(
    st.lists(
        st.text("ab \n:Human", min_size=1).map(lambda t: f"x{t.replace('Human:', '')}x"), min_size=2
    )
)
def test_transcript_round_trips_turns(contents):
    said = list(zip(["Human", "Assistant"] * len(contents), contents, strict=False))
    parsed = parse_embedded_turns("".join(f"\n\n{role}: {text}" for role, text in said), "chosen")
    assert [text for _, text, *_ in parsed] == contents


NAMES = sorted({names[0] for item in FORMATS.values() for names in item.names.values()})
KEYS = st.sampled_from(
    ["role", "content", "messages", "tool_calls", "function", "name", "type", "text"]
)
SCALARS = st.sampled_from(
    [None, "", "user", "assistant", "tool", "code", "ifeval", "[1]", "5", "Human: a", 1, 1.5, True]
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize("name", FORMATS)
@given(
    st.fixed_dictionaries({"prompt": VALUES, "chosen": VALUES, "rejected": VALUES}),
    st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=3),
)
def test_format_returns_candidate_or_cause_for_any_record(name, usual, more):
    fields = ColumnResolver(FORMATS[name].names, {}).pick(usual | more)
    try:
        (candidate,) = FORMATS[name]([fields]).candidates(fields)
    except BadRecord as bad:
        assert bad.cause and bad.detail
    else:
        assert all(isinstance(text, str) for _, text, *_ in candidate.messages)


@pytest.mark.parametrize(
    ("labels", "columns", "kept"),
    [([1, 0, 1], {}, 2), ([1, 0, 2], {}, 3), ([1, 0, 1], {"label": None}, 3)],
)
def test_chat_drops_zero_label_unless_column_holds_classes(project, labels, columns, kept):
    rows = [{"prompt": "Q", "completion": "A", "label": label} for label in labels]
    assert len(read_source(project, rows, "chat", columns=columns)[0]) == kept


def test_preference_keeps_indentation_when_removing_prompt(project):
    prompt = "def f(x):\n"
    (candidate,), _ = read_source(
        project,
        [make_pair(1, prompt, chosen=f"{prompt}    return x", rejected=f"{prompt}    pass")],
    )
    assert format_messages(candidate["chosen"]) == ["a:    return x"]


def test_prompts_drops_question_when_options_are_separate(project):
    rows = [
        {"question": text, "choices": ["red", "blue"], "answer": 0}
        for text in ("Which?", "red or blue?")
    ]
    (candidate,), (bad,) = read_source(project, rows, "prompts")
    assert (candidate["record"], bad["cause"]) == (2, "separate_choices")
