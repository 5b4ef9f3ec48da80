import base64
import json
import pickle
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.sources import batches
from dolci_assets.sources.records import BadRecord
from dolci_assets.sources.safe_pickle import decode_pickled_primitives
from dolci_assets_tests.sources.reading import format_messages, read_source
from dolci_assets_tests.support.project_builder import (
    ITEM,
    make_pair,
    make_pairs,
    make_random_text,
    make_turns,
)
from dolci_assets_tests.support.sample_table import serialize_parquet


def compress_pickle(data):
    return base64.b64encode(zlib.compress(data)).decode()


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@given(PLAIN, st.integers(2, 5))
def test_pickle_decoder_reads_primitives(value, protocol):
    assert decode_pickled_primitives(compress_pickle(pickle.dumps(value, protocol))) == value


@given(st.binary(max_size=30))
def test_pickle_decoder_rejects_other_bytes(data):
    with pytest.raises(BadRecord, match="pickled_tests"):
        decode_pickled_primitives(compress_pickle(b"\x80\x04c" + data))


def test_prompts_drops_row_when_pickle_calls_or_expands(project, tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    tests, doubling = [{"input": "1", "output": "2"}], []
    for _ in range(50):
        doubling = [doubling, doubling]
    pickles = [tests, tests, tests, Touches(), doubling, ["x" * (33 << 20)]]
    rows = [
        {
            "prompt": "Q",
            "dataset": ["code_stdio"],
            "ground_truth": [compress_pickle(pickle.dumps(item))],
        }
        for item in pickles
    ]
    candidates, unreadable = read_source(project, rows, "prompts")
    assert [json.loads(item["tests"]) for item in candidates] == [tests] * 3
    assert [item["cause"] for item in unreadable] == ["pickled_tests"] * 3
    assert not (tmp_path / "ran").exists()


TOOL = {"name": "add", "parameters": {"a": {"type": "integer"}}}
CALL = '{"name": "add", "arguments": {"a": 1}}'
LAYOUTS = {
    "glaive": {
        "system": f"SYSTEM: Use these -\n{json.dumps(TOOL, indent=2)}\n",
        "chat": "USER: Add\n\n\nASSISTANT: <functioncall> "
        """{"name": "add", "arguments": '{"a": 1}'} <|endoftext|>\n\n\n"""
        "FUNCTION RESPONSE: 2\n\n\nASSISTANT: Two <|endoftext|>\n\n",
    },
    "hermes": {
        "tools": json.dumps([TOOL]),
        "conversations": make_turns(
            "s:Use these -",
            "u:Add",
            f"a:<tool_call>\n{CALL}\n</tool_call>",
            "t:<tool_response>\n2\n</tool_response>",
            "a:Two",
        ),
    },
    "xlam": {"query": "Add", "tools": json.dumps([TOOL]), "answers": f"[{CALL}]"},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_function_calling_is_kept_as_structure(project, name):
    (row,) = (
        project.add_source("data", [LAYOUTS[name]], "chat")
        .add_release(kind="sft")
        .build()
        .read_rows()
    )
    whole = ["s:Use these -", "u:Add", "a:", "t:2", "a:Two"]
    assert format_messages(row["messages"]) == (whole[1:3] if name == "xlam" else whole)
    ((call,),) = [item["tool_calls"] for item in row["messages"] if item["tool_calls"]]
    assert call["function"] == {"name": "add", "arguments": '{"a":1}'}
    assert json.loads(row["tools"]) == [TOOL]


def test_rollouts_require_verification_when_ground_truth_exists(project):
    rows = [
        {"id": "keyed", "prompt": "What is 2 + 2?", "answer": "4", "response": "5", "model": "m"},
        {"id": "free", "prompt": "Say hello.", "response": "Hello!", "model": "m"},
    ]
    project.add_source("data", rows, "rollouts").add_release(kind="sft").add_release(
        kind="rl", name="rl"
    ).build()
    assert [format_messages(row["messages"]) for row in project.read_rows()] == [
        ["u:Say hello.", "a:Hello!"]
    ]
    assert project.get_drop_reasons() == {"keyed": "verify/wrong_answer"}
    assert project.get_released_rows("rl")["keyed"]["answer"] == "4"


def test_translations_are_linked_to_their_originals_by_id(project):
    project.settings["validation"] = 0.3
    project.add_source("english", [*make_pairs("p", 20), make_pair("item", ITEM)])
    project.add_source(
        "other",
        [
            make_pair(name, make_random_text(("other", name)))
            for name in ["item", *(f"p{n}" for n in range(20))]
        ],
        translation_of="english",
    )
    project.add_release(kind="sft").build()
    assert project.gate_results["translation_links"].status == "passed"
    assert project.query_warehouse(
        "SELECT source_id, stage FROM ledger WHERE source_row_id = 'item' ORDER BY 1"
    ) == [("english", "decontaminate"), ("other", "decontaminate")]
    assert len({(row["source_row_id"], row["split_group"]) for row in project.read_rows()}) == 20


@pytest.mark.parametrize(("validation", "blocked"), [(0, set()), (0.1, {"translation_links"})])
def test_unlinked_translations_block_a_release_with_two_splits(project, validation, blocked):
    project.settings["validation"] = validation
    project.add_source("data", make_pairs("p", 5), translated=True).add_release(kind="sft")
    assert project.build().get_gates_with_status("blocked") == blocked


MANUAL = Path(__file__).parents[2] / "docs" / "sources.md"
OWN_FORMAT = MANUAL.read_text("utf-8").split("```python")[1].split("```")[0]


def test_custom_format_runs_in_workers_and_reloads_after_edit(project, monkeypatch):
    monkeypatch.setattr(batches, "SHARD_BYTES", 500)
    project.write("mine.py", OWN_FORMAT)
    rows = [{"term": make_random_text(n, 3)[:-1], "meaning": "A thing."} for n in range(30)]
    project.add_source("data", rows, "mine.py:Glossary").add_release(kind="sft")
    assert {row["messages"][0]["content"][:6] for row in project.build(workers=2).read_rows()} == {
        "Define"
    }
    project.write("mine.py", OWN_FORMAT.replace("Define", "Explain"))
    assert {row["messages"][0]["content"][:7] for row in project.build().read_rows()} == {"Explain"}


def test_ids_that_match_no_original_are_no_link(project):
    project.settings["validation"] = 0.3
    project.add_source("english", make_pairs("en", 5)).add_source(
        "other", make_pairs("de", 5), translation_of="english"
    )
    assert project.add_release(kind="sft").build().get_gates_with_status("blocked") == {
        "translation_links"
    }


def test_translation_inherits_license_of_original(project):
    project.add_source("english", make_pairs("p", 2), license="isc").add_source(
        "other", [make_pair("p0", "Hallo?")], translation_of="english"
    )
    project.add_source("exam", [make_pair("q0", "Wie viele Kannen?")], translation_of="bench")
    project.add_release({"all": {"sources": ["other", "exam"]}}, "sft").build()
    assert [row["source_license"] for row in project.read_rows()] == ["mit AND isc"]
    assert project.get_drop_reasons() == {"q0": "policy/same_upstream"}


def test_tool_calls_in_parquet_gain_no_arguments_from_other_rows(project):
    def row(arguments):
        call = {"role": "assistant", "tool_calls": [{"name": "f", "arguments": arguments}]}
        return {"messages": [{"role": "user", "content": "Go"}, call]}

    candidates, _ = read_source(
        project, serialize_parquet([row({"city": "Oslo"}), row({"q": 1})]), "chat", file="a.parquet"
    )
    calls = [json.loads(item["chosen"][0]["tool_calls"])[0] for item in candidates]
    assert [call["function"]["arguments"] for call in calls] == ['{"city":"Oslo"}', '{"q":1}']


def test_dolci_keys_survive_being_saved_as_csv(project):
    tests = base64.b64encode(zlib.compress(pickle.dumps(["assert f()"]), 9)).decode()
    text = f"prompt,ground_truth,dataset\nQ,['41'],['math']\nR,['{tests}'],['code']\nS,[1],other\n"
    candidates, _ = read_source(project, text, "prompts", file="a.csv")
    assert [(c["answer"], c["tests"]) for c in candidates] == [
        ("41", None),
        (None, '["assert f()"]'),
        ("[1]", None),
    ]


def test_hermes_tools_in_the_system_turn_and_several_results(project):
    system = f"s:Tools are in <tools> </tools> tags.\n<tools>\n{json.dumps([TOOL])}\n</tools>"
    results = "t:<tool_response>1</tool_response>\n<tool_response>2</tool_response>"
    row = {
        "messages": make_turns(
            system, "u:Add", f"a:<tool_call>{CALL}</tool_call>", results, "a:Done"
        )
    }
    (candidate,), _ = read_source(project, [row], "chat")
    assert (json.loads(candidate["tools"]), format_messages(candidate["chosen"])) == (
        [TOOL],
        ["a:", "t:1", "t:2", "a:Done"],
    )


def test_where_reads_a_list_of_one_as_its_value(project):
    named = {"one": ["math"], "other": ["code"], "two": ["math", "code"]}
    rows = [{"id": n, "prompt": f"{n}?", "answer": "12", "dataset": v} for n, v in named.items()]
    project.add_source("data", rows, "prompts", where={"dataset": "math"}).add_release(kind="rl")
    assert list(project.build().get_released_rows()) == ["one"]


def test_translation_is_dropped_when_original_is_unchecked(project):
    def translated(*names):
        return [make_pair(name, make_random_text((names, name))) for name in names]

    unread, left_out = (
        make_pair("bad", ITEM, chosen_score="high"),
        make_pair("apart", ITEM, split="test"),
    )
    english = [make_pair("ok"), make_pair("7", ITEM), make_pair("unused"), unread]
    english = [*(item | {"split": "train"} for item in english), left_out]
    project.add_source("english", english, where={"split": "train"})
    project.add_source("german", translated("ok", "bad", "apart", "new"), translation_of="english")
    project.add_source("dutch", translated("7.0"), translation_of="german")
    project.add_source("cut", json.dumps(make_pair("whole")) + '\n{"id": "lost", "prom')
    project.add_source("french", translated("whole", "lost"), translation_of="cut")
    project.add_release({"all": {"sources": ["german", "dutch", "french"]}}, "sft").build()
    unchecked = dict.fromkeys(["bad", "apart", "lost"], "decontaminate/unchecked_original")
    assert project.get_drop_reasons() == unchecked | {"7": "decontaminate/cluster_overlap"}
