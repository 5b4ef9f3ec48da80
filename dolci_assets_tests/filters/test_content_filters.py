import json
import random
import string
import tracemalloc

import pytest

from dolci_assets.errors import InputError
from dolci_assets.storage.tables import read_table
from dolci_assets_tests.support.filter_assertions import (
    assert_drops,
    get_drop_reasons,
    make_row,
    make_tool_call_turns,
)
from dolci_assets_tests.support.jsonl import read_jsonl
from dolci_assets_tests.support.project_builder import (
    REAL_DATA,
    make_pair,
    make_random_text,
    make_turns,
)


def make_random_string(length, letters=string.ascii_letters + string.digits):
    """Generate the string at run time, so that no source file contains a key-like literal."""
    return "".join(random.Random(length).choices(letters, k=length))


def wrap_in_code_fence(code, language="python"):
    return f"Like this:\n```{language}\n{code}\n```\nThat is all."


def test_filter_drops_malformed_trace():
    dropped = [
        "So it is four.</think>Four.",
        "<think>One.</think>Four.</think>",
        "<think>One.<think>Two.</think>Four.",
        "<think>One.</think>Four.<think>Or",
        "Four.\n<think>Or is it",
    ]
    kept = [
        "<think>One.</think>Close it with `</think>`.",
        "<think>They ask what `</think>` does.</think>It ends a trace.",
        wrap_in_code_fence('text.split("</think>")'),
        make_row("Four.", rejected="Hm.</think>Five.</think>"),
    ]
    assert_drops("malformed_trace", dropped, kept)
    assert_drops("cut_off", ["<THINK>Hm", "<thinking>Hm", "<think>Is `</think>` due"], [])


def test_filter_applies_component_reasoning_setting(project):
    rows = [
        make_pair("traced", chosen="<think>Hm.</think>Four."),
        make_pair("plain", rejected="<think>Hm.</think>Five."),
        make_pair("blank", chosen="<think>\n\n</think>Four."),
    ]
    project.add_source("data", rows)
    for name, reasoning in {"think": True, "instruct": False, "any": None}.items():
        project.add_release({"all": {"sources": ["data"], "reasoning": reasoning}}, name=name)
    project.build()
    assert project.get_drop_reasons("think") == dict.fromkeys(["plain", "blank"], "filter/no_trace")
    assert project.get_drop_reasons("instruct") == dict.fromkeys(
        ["traced", "blank"], "filter/has_trace"
    )
    assert project.get_drop_reasons("any") == {}


def test_filter_drops_special_token():
    tokens = ["<|im_end|>", "<|eot_id|>", "</s>", "[/INST]", "<end_of_turn>", "<\uff5cUser\uff5c>"]
    in_result = make_row(make_turns("a:Looking.", "t:12<|endoftext|>", "a:Twelve."))
    dropped = [
        *(f"Four.{token}" for token in tokens),
        make_row("Four.", "<|im_start|>Hi"),
        in_result,
    ]
    kept = [
        "ChatML ends a turn with `<|im_end|>`.",
        'The token "<|endoftext|>" parts documents.',
        wrap_in_code_fence('stop = ["</s>", "[INST] "]'),
        "It was <s>five</s> four.",
        "In F#, f <|x|> g pipes both ways.",
        make_row("Four.", rejected="Five.<|im_end|>"),
    ]
    assert_drops("special_token", dropped, kept)


def test_filter_drops_broken_formula():
    dropped = [
        r"So \(\frac{1}{2\) of it.",
        r"So $\frac{1}{2$ of it.",
        r"So $x^{2 + \pi$ it is.",
        r"So \[ x = \pi and then \[ y = 2 \]",
        r"So $$x = \alpha + 1",
        r"The answer is \boxed{42",
        r"\[ \left( x + 1 \]",
        r"\begin{align} x &= 1",
    ]
    kept = [
        r"So \(\frac{1}{2}\), $\sqrt{x^{2}}$ and $$\left\{ x \right.$$ give \boxed{\{1\}}.",
        r"\[ \begin{cases} 1 \\[2pt] 2 \end{cases} \rightarrow \text{if \(x\) is odd} \]",
        r"It costs $5, or \$7 with C:\new\{a, and is rated $$.",
        r"It costs $5 {or so, and $\pi$ is free.",
        r"See note \[1\] and a smile :-\(",
        r"Open it with `\begin{align}`.",
        wrap_in_code_fence(r"\frac{1}{", "latex"),
        r"<think>Try \(\frac{1}{</think>One half.",
        make_row("One half.", r"Mend \(\frac{1}{2\)", rejected=r"\boxed{2"),
    ]
    assert_drops("broken_formula", dropped, kept)


def test_filter_drops_unparsable_code():
    broken = "def f(x)\n    return x"
    dropped = [
        wrap_in_code_fence(broken),
        wrap_in_code_fence("def f(x):\nreturn x"),
        wrap_in_code_fence("def f(x):\n    y = 1\n  return y"),
        wrap_in_code_fence("print('Loading...'\nx = 1"),
        wrap_in_code_fence('{"a": 1,}', "json"),
        "<think>Hm.</think>" + wrap_in_code_fence("print((1)", "py"),
        "Like this:\n```java\nclass A {",
    ]
    kept = [
        wrap_in_code_fence("def f(x):\n    return x"),
        "1. Write:\n   ```python\n   if x:\n       y()\n   ```",
        wrap_in_code_fence(">>> 1 + 1\n2"),
        wrap_in_code_fence("!pip install numpy\nimport numpy"),
        wrap_in_code_fence("def f(x):\n    # your code here"),
        wrap_in_code_fence("f(a=1, ...)"),
        wrap_in_code_fence("key = <your key>"),
        wrap_in_code_fence("else:\n    stop()"),
        wrap_in_code_fence("def first[T](items: list[T]): pass"),
        wrap_in_code_fence('{"a": 1, ...}', "json"),
        wrap_in_code_fence('{"a": 1}\n{"a": 2}', "json"),
        wrap_in_code_fence(broken, "text"),
        wrap_in_code_fence(broken) + "\n" + wrap_in_code_fence("def f(x):\n    return x"),
        f"<think>{wrap_in_code_fence(broken)}</think>Use a colon.",
        make_row(wrap_in_code_fence(broken), f"What is wrong here?\n{broken}"),
        make_row("Use a colon.", rejected=wrap_in_code_fence(broken)),
    ]
    assert_drops("broken_code", dropped, kept)


def test_filter_drops_invalid_tool_call():
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tools = json.dumps([{"name": "weather", "parameters": schema}])
    valid_call = make_tool_call_turns("weather", '{"city": "Oslo"}')
    invalid_calls = [
        ("rain", "{}"),
        ("weather", "{}"),
        ("weather", '{"city": 3}'),
        ("weather", "{city"),
    ]
    dropped = [make_row(make_tool_call_turns(*call), tools=tools) for call in invalid_calls] + [
        make_row(make_tool_call_turns("rain", "{a"))
    ]
    kept = [
        make_row(valid_call, tools=tools),
        make_row([*valid_call, *make_turns("t:", "a:Dry.")], tools=tools),
        make_row(valid_call),
    ]
    kept.append(
        make_row(valid_call, tools=tools) | {"rejected": make_tool_call_turns("rain", "{}")}
    )
    assert_drops("invalid_tool_call", dropped, kept)


def test_filter_drops_secret():
    keys = [
        "sk-" + make_random_string(48),
        "ghp_" + make_random_string(36),
        "AKIA" + make_random_string(16, string.ascii_uppercase),
        f'API_KEY = "{make_random_string(32, "0123456789abcdef")}"',
        f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{make_random_string(64)}",
        f"postgres://app:{make_random_string(14)}@db.internal/shop",
        f'user="app", password="{make_random_string(14)}"',
    ]
    elsewhere = [
        make_row("No.", keys[0]),
        make_row("No.", rejected=keys[0]),
        make_row("No.", tools=keys[1]),
    ]
    kept = [
        "sk-" + "x" * 48,
        "AKIAIOSFODNN7" + "EXAMPLE",
        'api_key = "YOUR_API_KEY_GOES_RIGHT_HERE"',
        "api_key = load_key_from_the_environment()",
        "postgres://user:password@localhost/shop",
        "A task-oriented-dialogue-system-for-all uses hf_hub_download.",
        f'{{"password": "{make_random_string(14)}"}}',
        f"The commit is {make_random_string(40, '0123456789abcdef')}.",
    ]
    assert_drops("secret", [*keys, *elsewhere], kept)
    assert get_drop_reasons(elsewhere[1:2], scopes=["prompt"]) == [None]
    assert get_drop_reasons(keys[:1]) == ["secret: an answer holds an API key"]


def test_filter_drops_personal_contact_data():
    name, digits = (
        make_random_string(7, string.ascii_lowercase),
        make_random_string(8, string.digits),
    )
    dropped = [
        f"Write to {name}@gmail.com.",
        f"Write to ilse.{name}@{name}.de.",
        f"Ruf an: +49 171 {digits}",
        f"My number is (212) {digits[:3]}-{digits[3:7]}.",
        f"Mon numéro est le 06 {digits}.",
        make_row("No.", f"I am at {name}@web.de"),
        make_row("No.", rejected=f"Try {name}@yahoo.co.uk"),
    ]
    kept = [
        "Write to ilse.berg@example.com, john.doe@gmail.com or your_email@gmail.com.",
        "Write to info@museum.nl, or clone git@github.com:a/b.git.",
        "I can't help with that. Please call 1-800-273-8255 or write to jo@samaritans.org.",
        f"The museum is on +49 30 {digits}.",
        "Call me at (212) 555-0143, or on +49 171 1234567.",
        "Call me on 2024-03-18. My number is 42.",
        "So y = x+33612948573 and z = self.weight@self.bias.",
    ]
    assert_drops("contact_data", dropped, kept)


def test_filter_drops_nonconsecutive_repetition():
    def interleave_with_prose(text, times):
        return " ".join(f"{make_random_text(number, 60)} {text}" for number in range(times))

    phrase = "and so we go round the old tree again"
    answers = [
        interleave_with_prose(make_random_text("p", 35), 10),
        interleave_with_prose("That is not right.", 40),
        interleave_with_prose(phrase, 50),
    ]
    assert get_drop_reasons(answers) == [
        "repetition: a paragraph comes 10 times",
        "repetition: a sentence comes 40 times",
        "repetition: a phrase comes 50 times",
    ]
    limits = {"max_paragraph_repeats": 10, "max_sentence_repeats": 40, "max_phrase_repeats": 50}
    assert get_drop_reasons(answers, **limits) == [None] * 3
    requested = make_row("I will not talk in class. " * 50, "Write that line fifty times.")
    assert (
        get_drop_reasons([requested, interleave_with_prose("\n| yes | no | not | yet |\n", 60)])
        == [None] * 2
    )


def test_filter_skip_disables_only_optional_filters():
    assert get_drop_reasons(["I am ChatGPT.</s>"], skip="special_token")[0].startswith("identity")
    with pytest.raises(InputError, match="'identity'"):
        get_drop_reasons(["Hi."], skip=["identiy"])
    with pytest.raises(InputError, match="a gate requires 'tie'"):
        get_drop_reasons(["Hi."], skip=["tie"])


@pytest.mark.real_data
def test_filter_keeps_real_dolci_rows_except_unclosed_traces(project):
    files = {file.stem: file for file in (REAL_DATA / "dolci").glob("*.jsonl")}
    for name, file in files.items():
        kind = name.split("_")[1]
        project.add_source(
            name, [], {"sft": "chat", "dpo": "preference", "rl": "prompts"}[kind], path=str(file)
        )
        mix = {"all": {"sources": [name], "reasoning": name.startswith("think")}}
        project.add_release(mix, kind, name=name)
    with project.open() as build:
        subsets = {
            name: build.runner.materialize_stage(plan.subset)
            for name, plan in build.pipeline.releases.items()
        }
    reasons_by_file = {
        name: [
            reason
            for file in output.tables["subset"]
            for reason in read_table(file)["reason"].to_pylist()
        ]
        for name, output in subsets.items()
    }
    answers = [row["messages"][-1]["content"] for row in read_jsonl(files["think_sft_cut_off"])]
    unclosed = sum("</think>" not in answer for answer in answers)
    assert (
        sum("cut_off" in str(reason) for reason in reasons_by_file.pop("think_sft_cut_off"))
        == unclosed
        > 0
    )
    for name, reasons in reasons_by_file.items():
        drop_reasons = [
            reason for reason in reasons if reason and reason["code"] != "identical_sides"
        ]
        assert len(drop_reasons) < 0.02 * len(reasons), (name, drop_reasons)


def test_content_scanner_bounds_memory_when_row_has_many_turns():
    tools = json.dumps([{"name": "look", "description": "Looks. " * 20_000}])
    step = [
        *make_tool_call_turns("look", "{}"),
        *make_turns("t:Nothing", "a:```python\nlook()\n```"),
    ]
    long = make_row(step * 500, "Look. " * 20_000, tools=tools)
    get_drop_reasons([make_row(step, tools=tools)])
    tracemalloc.start()
    try:
        get_drop_reasons([long])
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()
