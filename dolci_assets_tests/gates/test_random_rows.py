"""The gates must accept every row that the stages select, or unusual input blocks a release."""

import random

import pytest

TOKENS = [*"aBé7+ \n你?\u200b", "e\u0301", "x²", "<think>", "</think>", "```"]
# A letter is a turn: system, user, assistant, tool, or `c` for an assistant's tool call.
ROLES = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}
CONTEXT_SHAPES = ["u", "u", "su", "uau", "uct", "uctau", "uu"]
ANSWER_SHAPES = ["a", "a", "a", "c", "ac", "cc", "cta", "ctta", "acta", "ct", "aa", ""]


def make_turn(rng, letter):
    text = "".join(rng.choices(TOKENS, k=rng.randint(1, 3)))
    if letter == "c":
        call = {"id": str(rng.random()), "name": "f", "arguments": {"q": text}}
        return {"role": "assistant", "content": rng.choice([None, text]), "tool_calls": [call]}
    return {"role": ROLES[letter], "content": text}


def make_row(rng):
    context = [make_turn(rng, letter) for letter in rng.choice(CONTEXT_SHAPES)]
    chosen, rejected = (
        context + [make_turn(rng, letter) for letter in rng.choice(ANSWER_SHAPES)] for _ in range(2)
    )
    return {
        "id": rng.choice([None, 1, rng.random()]),
        "language": rng.choice([None, None, "hr", "bs", "en"]),
        "translation_group": rng.choice([None] * 30 + [1, 2]),
        "messages": chosen,
        "chosen": chosen,
        "rejected": rejected,
    }


@pytest.mark.parametrize(
    ("seed", "row_count"),
    [(0, 500), *(pytest.param(seed, 1500, marks=pytest.mark.slow) for seed in range(3))],
)
def test_gates_accept_selected_random_rows(project, seed, row_count):
    rng = random.Random(seed)
    project.settings["validation"] = 0.3
    for name, format_name in [("pairs", "preference"), ("more", "preference"), ("chats", "chat")]:
        project.add_source(name, [make_row(rng) for _ in range(row_count)], format_name)
    for kind, source_id in [("dpo", "more"), ("sft", "chats"), ("rl", "chats")]:
        mix = {"one": {"sources": ["pairs"]}, "several": {"sources": [source_id], "per_prompt": 3}}
        project.add_release(mix, kind, name=kind)
        project.add_release(mix, kind, size=row_count // 15, name=f"{kind} sized")
    project.build()
    assert project.query_warehouse("SELECT release, gate FROM gates WHERE status = 'blocked'") == []
    assert min(len(project.read_rows(kind)) for kind in ("dpo", "sft", "rl")) > row_count // 8
