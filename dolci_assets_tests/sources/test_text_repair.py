"""Wrong encodings, serialized answers and unstated function names. Model-written."""

import json

from dolci_assets_tests.sources.shard_reader import format_turns, read_shard

TEXTS = [
    "Die Brücke ist schön und groß.",
    "Wczoraj pływałem łódką po jeziorze.",
    "Привет, это река.",
    "It doesn’t rain.",
]


def decode_wrongly(text, encoding):
    return "".join(bytes([b]).decode(encoding, "ignore") or chr(b) for b in text.encode())


def read_answers(directory, answers, prompt="Say something."):
    rows = [{"prompt": prompt, "response": answer} for answer in answers]
    result = read_shard(directory, rows, "chat")
    return [format_turns(c["chosen"])[0][2:] for c in result.candidates], result.causes


def test_mojibake_is_repaired_in_each_code_page(tmp_path):
    encodings = ("cp1252", "cp1250", "cp1251", "mac_roman", "cp437")
    answers = [decode_wrongly(text, encoding) for encoding in encodings for text in TEXTS]
    assert read_answers(tmp_path, answers) == (TEXTS * len(encodings), [])


def test_mojibake_drops_row_when_repair_is_partial(tmp_path):
    answers = [
        "Die Br\ufffdcke",
        decode_wrongly("Это ответ.", "cp1252").replace("\x8f", "?").replace("¾", "\ufffd"),
        f"Река. {decode_wrongly('Привет', 'cp1251')}",
    ]
    assert read_answers(tmp_path, answers) == ([], ["mojibake"] * 3)


def test_valid_text_is_kept_when_it_resembles_mojibake(tmp_path):
    answers = ["Ăştia sunt. DĹŽKA, PÄŤ", "«Р» и «С»: Рёв, Ніч, Гірко", "2√πx, a≈πr, ¬ß", "'\ufffd'"]
    assert read_answers(tmp_path, answers) == (answers, [])


def test_serialized_answer_is_unwrapped_unless_prompt_requests_json(tmp_path):
    message = {"role": "assistant", "content": "Low."}
    completion = {"id": "c1", "choices": [{"message": message, "finish_reason": "stop"}]}
    envelopes = [
        message,
        completion,
        {"custom_id": "1", "response": {"body": completion}},
        {"id": "m1", "role": "assistant", "content": [{"type": "text", "text": "Low."}]},
        {"candidates": [{"content": {"parts": [{"text": "Low."}]}}]},
        {"model": "m", "message": message, "done": True},
        [{"generated_text": "Low."}],
        {"content": "Low."},
    ]
    answers = [*map(json.dumps, envelopes), str(completion)]
    assert read_answers(tmp_path, answers, "Write a message.") == (["Low."] * len(answers), [])
    assert read_answers(tmp_path, answers, "Answer in JSON.") == (answers, [])


def test_serialized_answer_drops_row_when_cut_off_or_unparsable(tmp_path):
    answers = [
        '{"choices": [{"text": "Lo", "finish_reason": "length"}]}',
        '{"choices": [{"message": {"role": "assistant", "content": "Lo',
        "ChatCompletionMessage(content='Low.', role='assistant')",
        '{"text": "Low.", "height": 2}',
    ]
    assert read_answers(tmp_path, answers) == (answers[3:], ["cut_off", *["raw_response"] * 2])


def test_tools_are_nested_when_declared_flat(tmp_path):
    schema = {"type": "object"}
    declarations = [
        {"type": "function", "name": "tide", "parameters": schema},
        {"name": "tide", "inputSchema": schema},
        {"toolSpec": {"name": "tide", "inputSchema": {"json": schema}}},
    ]
    row = {"prompt": "Tide?", "response": "Low.", "tools": declarations}
    (candidate,) = read_shard(tmp_path, [row], "chat").candidates
    expected = {"type": "function", "function": {"name": "tide", "parameters": schema}}
    assert json.loads(candidate["tools"]) == [expected] * 3


def test_prompts_states_function_name_only_when_prompt_lacks_it(tmp_path):
    tests = ["import math", "assert math.isclose(abs(halve(4)), 2)"]
    rows = [
        {"prompt": "Divide by 2.", "tests": tests, "code": "def halve(x): return x / 2"},
        {"prompt": "Please halve it.", "tests": tests},
        {"prompt": "Divide.", "tests": [{"input": [4], "output": 2}], "fn_name": "halve"},
        {"prompt": "Write `halve`.", "tests": tests},
        {"prompt": "Divide.", "tests": ["def check(candidate):\n    assert candidate(4) == 2"]},
    ]
    candidates = read_shard(tmp_path, rows, "prompts").candidates
    assert [candidate["messages"][0]["content"] for candidate in candidates] == [
        "Divide by 2.\n\nDefine `halve(x)`.",
        "Please halve it.\n\nDefine `halve`.",
        "Divide.\n\nDefine `halve`.",
        "Write `halve`.",
        "Divide.",
    ]
