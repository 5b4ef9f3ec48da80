import json

import pytest

from dolci_assets_tests.sources.shard_reader import FILE_TYPES, build_row, format_turns, read_shard
from dolci_assets_tests.support.project_builder import make_turns

FORMATS = ("chat", "preference", "votes", "ratings", "rollouts", "prompts")
TRACED_ANSWER = "a:<think>\nIt is low.\n</think>\n\nAt six."
TOOL_CONTEXT = ["u:Tide?", "a:tide{'port': 'Cork'}", "t:low", "a:Low.", "u:When?"]


def build_parts(*texts, part_type="text"):
    return [{"type": part_type, "text": text} for text in texts]


def build_harmony(channel, content, **fields):
    return {"role": "assistant", "channel": channel, "content": content, **fields}


CALL = {"name": "tide", "arguments": '{"port": "Cork"}'}
DIALECTS = {
    "anthropic": (
        [
            {"role": "user", "content": build_parts("Tide?")},
            {
                "role": "assistant",
                "content": [
                    {"type": "tool_use", "id": "1", "name": "tide", "input": {"port": "Cork"}}
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "1", "content": build_parts("low")}
                ],
            },
            {"role": "assistant", "content": build_parts("Low.")},
            {"role": "user", "content": build_parts("When?")},
        ],
        [
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "It is low."},
                    *build_parts("At six."),
                ],
            }
        ],
    ),
    "responses": (
        [
            {"type": "message", "role": "user", "content": "Tide?"},
            {"type": "function_call", "call_id": "1", **CALL},
            {"type": "function_call_output", "call_id": "1", "output": "low"},
            *make_turns("a:Low.", "u:When?"),
        ],
        [
            {
                "id": "rs_1",
                "type": "reasoning",
                "summary": build_parts("It is low.", part_type="summary_text"),
            },
            {"role": "assistant", "content": build_parts("At six.", part_type="output_text")},
        ],
    ),
    "gemini": (
        [
            {"parts": [{"text": "Tide?"}]},
            {
                "role": "model",
                "parts": [{"functionCall": {"name": "tide", "args": {"port": "Cork"}}}],
            },
            {"role": "user", "parts": [{"functionResponse": {"name": "tide", "response": "low"}}]},
            {"role": "model", "parts": [{"text": "Low."}]},
            {"role": "user", "parts": [{"text": "When?"}]},
        ],
        [
            {
                "role": "model",
                "parts": [{"text": "It is low.", "thought": True}, {"text": "At six."}],
            }
        ],
    ),
    "harmony": (
        [
            *make_turns("u:Tide?"),
            build_harmony("commentary", CALL["arguments"], recipient="functions.tide"),
            {"role": "functions.tide", "content": "low"},
            build_harmony("final", "Low."),
            *make_turns("u:When?"),
        ],
        [build_harmony("analysis", "It is low."), build_harmony("final", "At six.")],
    ),
}


@pytest.mark.parametrize("file_type", FILE_TYPES)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialect_is_read_in_every_format(tmp_path, dialect, file_type):
    for format in FORMATS:
        result = read_shard(tmp_path, [build_row(format, *DIALECTS[dialect])], format, file_type)
        assert result.causes == [], format
        assert format_turns(result.candidates[0]["messages"]) == TOOL_CONTEXT, format
        expected = [] if format == "prompts" else [TRACED_ANSWER]
        assert format_turns(result.candidates[0]["chosen"]) == expected, format


TEMPLATES = [
    "<|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\nLow.<|im_end|>\n",
    "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\nTide?<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\nLow.<|eot_id|>",
    "<bos><start_of_turn>user\nTide?<end_of_turn>\n<start_of_turn>model\nLow.<end_of_turn>\n",
    "<s>[INST] Tide? [/INST] Low. </s>",
    "<|user|>\nTide?<|end|>\n<|assistant|>\nLow.<|end|>",
    "<\uff5cbegin\u2581of\u2581sentence\uff5c><\uff5cUser\uff5c>Tide?<\uff5cAssistant\uff5c>Low.",
    "<|start|>user<|message|>Tide?<|end|><|start|>assistant<|channel|>final<|message|>Low.<|end|>",
]
EXCHANGE = ["u:Tide?", "a:Low."]
SERIALIZED_ANSWER = json.dumps(make_turns("a:Low."))
CHAT_ROWS = [
    (
        {
            "prompt": "Tide?",
            "response": {
                "role": "assistant",
                "reasoning": "It is low.",
                "content": "At six.</think>",
            },
        },
        ["u:Tide?", f"{TRACED_ANSWER}</think>"],
    ),
    *(({"text": text}, EXCHANGE) for text in TEMPLATES),
    (
        {
            "prompt": "<|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\n",
            "response": "Low.<|im_end|>",
        },
        EXCHANGE,
    ),
    ({"conversation": [{"human": "Tide?", "assistant": "Low."}]}, EXCHANGE),
    ({"prompt": "Tide?", "response": SERIALIZED_ANSWER}, EXCHANGE),
    (
        {"prompt": "As JSON?", "response": SERIALIZED_ANSWER},
        ["u:As JSON?", f"a:{SERIALIZED_ANSWER}"],
    ),
    ({"prompt": "Tide?", "response": "Low.", "contents": "A document."}, EXCHANGE),
    ({"prompt": "Tide?", "response": "Low.", "reasoning": "off"}, EXCHANGE),
    (
        {"prompt": "Tide?", "response": "At six.", "reasoning": "It is low."},
        ["u:Tide?", TRACED_ANSWER],
    ),
    (
        {"prompt": "Tide?", "response": "It is low.\n</think>\n\nAt six."},
        ["u:Tide?", TRACED_ANSWER],
    ),
    ({"prompt": "Tag?", "response": "Use `</think>`."}, ["u:Tag?", "a:Use `</think>`."]),
    (
        {"prompt": "Tag?", "response": "Use the </think> tag."},
        ["u:Tag?", "a:Use the </think> tag."],
    ),
    (
        {"messages": [*make_turns("u:Tide?"), build_harmony("analysis", "Hm.")]},
        ["u:Tide?", "a:<think>\nHm.\n</think>\n\n"],
    ),
    (
        {"prompt": build_parts("Add 1", "2"), "response": build_parts("It is ", "3", ".")},
        ["u:Add 1\n2", "a:It is 3."],
    ),
    (
        {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [
                {"role": "user", "parts": [{"text": "Tide?"}]},
                {"role": "model", "parts": [{"text": "Low."}]},
            ],
        },
        ["s:Be brief.", *EXCHANGE],
    ),
]


@pytest.mark.parametrize("file_type", FILE_TYPES)
def test_chat_reads_layout(tmp_path, file_type):
    for row, expected in CHAT_ROWS:
        result = read_shard(tmp_path, [row], "chat", file_type)
        actual = [format_turns(item["messages"] + item["chosen"]) for item in result.candidates]
        assert actual == [expected], (row, result.causes)


def serialize_side(answer):
    return json.dumps(
        {"messages": make_turns("u:Tide?", f"a:{answer}"), "tools": [{"name": "tide"}]}
    )


@pytest.mark.parametrize("file_type", FILE_TYPES)
def test_pair_layouts_give_the_same_pair(tmp_path, file_type):
    sides = {"chosen": serialize_side("Low."), "rejected": serialize_side("No.")}
    for format, row in [
        ("preference", sides),
        ("preference", sides | {"prompt": "Tide?"}),
        ("preference", {"prompt": "Tide?", "chosen": SERIALIZED_ANSWER, "rejected": "No."}),
        ("preference", {"messages": make_turns(*EXCHANGE), "rejected_response": "No."}),
        ("preference", {"query": "Tide?", "response": "Low.", "rejected_response": "No."}),
        (
            "votes",
            {"prompt": "Tide?", "response_0": "No.", "response_1": "Low.", "better_response_id": 1},
        ),
        (
            "votes",
            {"prompt": "Tide?", "response_0": "Low.", "response_1": "No.", "better_response_id": 0},
        ),
    ]:
        (pair,) = read_shard(tmp_path, [row], format, file_type).candidates
        assert format_turns(pair["messages"] + pair["chosen"] + pair["rejected"]) == [
            *EXCHANGE,
            "a:No.",
        ]
        assert bool(pair["tools"]) == (row.get("chosen") == sides["chosen"])


def test_tool_declarations_are_converted(tmp_path):
    rows = [
        {"prompt": "Tide?", "tools": [{"name": "tide", "input_schema": {"type": "object"}}]},
        {
            "prompt": "Tide?",
            "tools": [
                {"functionDeclarations": [{"name": "tide", "parameters": {"type": "OBJECT"}}]}
            ],
        },
    ]
    expected = [
        {"type": "function", "function": {"name": "tide", "parameters": {"type": "object"}}}
    ]
    candidates = read_shard(tmp_path, rows, "prompts").candidates
    assert [json.loads(candidate["tools"]) for candidate in candidates] == [expected] * 2


@pytest.mark.parametrize("file_type", FILE_TYPES)
def test_prompts_finds_ground_truth_when_no_verifier_is_named(tmp_path, file_type):
    constraint = str([{"instruction_id": ["punctuation:no_comma"], "kwargs": [None]}])
    stdio_tests = [{"input": "1", "output": "2"}]
    for row, expected in [
        ({"solution": "17"}, {"answer": "17", "judge_or_verifier": None}),
        ({"solution": "Long text. " * 20}, {"judge_or_verifier": "judge"}),
        ({"solution": "x = 1", "tests": ["assert x"]}, {"answer": None, "solution": "x = 1"}),
        ({"solution": "Add them.", "answer": "17"}, {"answer": "17"}),
        (
            {"ground_truth": [constraint]},
            {"answer": None, "instruction_id_list": ["punctuation:no_comma"]},
        ),
        ({"ground_truth": constraint, "dataset": "origin"}, {"judge_or_verifier": "ifeval"}),
        ({"ground_truth": ['["assert f()"]']}, {"answer": None, "tests": '["assert f()"]'}),
        ({"ground_truth": [json.dumps(stdio_tests)]}, {"tests": '[{"input":"1","output":"2"}]'}),
        ({"ground_truth": "[1, 2]"}, {"answer": "[1, 2]", "tests": None}),
    ]:
        (candidate,) = read_shard(
            tmp_path, [{"prompt": "Q"} | row], "prompts", file_type
        ).candidates
        assert {name: candidate[name] for name in expected} == expected, row
    row = {
        "responses_create_params": {"input": make_turns("s:Box it.", "u:Q")},
        "expected_answer": "4",
    }
    (candidate,) = read_shard(tmp_path, [row], "prompts", file_type).candidates
    assert (format_turns(candidate["messages"]), candidate["answer"]) == (["s:Box it.", "u:Q"], "4")
