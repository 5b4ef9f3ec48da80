"""Whatever a row holds, it gives candidates that Arrow can store, or a cause."""

import json
import os

import msgspec
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolci_assets.sources.candidate import CONTENT
from dolci_assets.sources.tools import serialize_calls
from dolci_assets_tests.sources.reading import build_candidates
from dolci_assets_tests.support.project_builder import make_turns

fuzzed = settings(max_examples=3000 if os.environ.get("DOLCI_TEST_LONG") else 60)

CUES = [
    *("Human:", "Assistant:", "System:", "user: ", "assistant: ", "system: ", "<extra_id_1>User"),
    *("USER:", "ASSISTANT:", "FUNCTION RESPONSE:", "<functioncall>", "<|endoftext|>", "<tools>"),
    *("</tools>", "<tool_call>", "</tool_call>", "<tool_response>", "\n", "\n\n", "\r\n", " "),
    *"[]{}(),:'\"\\=é\0",
]
ATOMS = [
    *("1", "1e999", "1e99999999999999999999", "-0.0", "NaN", "2j", "...", "None", "true", "''"),
    *("b'x'", "{1}", "0x" + "f" * 4000, '"user"', '"assistant"', '"tool"', '"text"', '"f"', "x"),
]
KEYS = ["role", "content", "name", "arguments", "function", "tool_calls", "type", "id", "tools"]


def _around(inner):
    members = st.tuples(st.sampled_from([*map(json.dumps, KEYS), "1", "(1,)"]), inner)
    return st.one_of(
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
        st.lists(members.map(": ".join), max_size=3).map(lambda items: f"{{{', '.join(items)}}}"),
        inner.map("f(a={})".format),
        inner.map('{{"name": "f", "arguments": {}}}'.format),
        inner.map('[{{"role": "assistant", "content": {}}}]'.format),
        inner.map('[{{"role": "assistant", "tool_calls": {}}}]'.format),
    )


LITERALS = st.recursive(st.sampled_from(ATOMS), _around, max_leaves=6)
TEXTS = LITERALS | st.lists(st.sampled_from(CUES) | LITERALS, max_size=8).map("".join)


def places(text):
    """Each place in a row at which a parser meets text."""
    asked = make_turns("u:Q")
    yield "preference", {"chosen": text, "rejected": f"{text} B", "prompt": text}
    yield "preference", {"chosen": f"Human:{text}", "rejected": f"System:{text}\nHuman:"}
    yield "chat", {"messages": text, "response": "A"}
    yield "chat", {"prompt": "Q", "response": "A", "history": text, "tools": text}
    yield "chat", {"chat": f"USER: Q\nASSISTANT: <functioncall>{text}", "system": text}
    yield "chat", {"messages": [*asked, {"role": "assistant", "function_calls": text}]}
    yield "chat", {"messages": make_turns(f"s:<tools>{text}</tools>", "u:Q", f"t:{text}")}
    yield "chat", {"messages": make_turns(f"a:<tool_call>{text}</tool_call>"), "tools": "[1]"}
    yield "prompts", {"prompt": "Q", "tests": text, "choices": text, "reward_model": text}
    yield "prompts", {"turns": text, "ground_truth": text, "dataset": "ifeval"}
    yield "votes", {"conversation_a": text, "conversation_b": asked, "winner": "a"}
    yield "ratings", {"prompt": "Q", "completions": text}
    yield "tree", {"prompt": text}


@fuzzed
@given(TEXTS)
def test_transcripts_and_tool_calls_never_crash_a_reader(text):
    outcomes = [build_candidates(format, row) for format, row in places(text)]
    made = [item for outcome in outcomes if isinstance(outcome, list) for item in outcome]
    assert all(outcomes)
    table = pa.Table.from_pylist(list(map(msgspec.structs.asdict, made)), CONTENT)
    for turn in (turn for item in table["chosen"].to_pylist() for turn in item or ()):
        assert all(call["function"]["name"] is not None for call in _calls(turn))


def _calls(turn):
    return json.loads(turn["tool_calls"] or "[]")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


@fuzzed
@given(st.dictionaries(st.sampled_from(["a", "b_2", "città"]), VALUES))
@pytest.mark.parametrize("spelling", [json.dumps, repr])
def test_tool_call_parses_equally_from_object_json_and_python(spelling, arguments):
    call = {"name": "tools.find", "arguments": arguments}
    keywords = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    assert (
        serialize_calls(spelling(call))
        == serialize_calls(f"tools.find({keywords})")
        == serialize_calls(call)
    )
    (made,) = json.loads(serialize_calls(call))
    assert json.loads(made["function"]["arguments"]) == arguments
