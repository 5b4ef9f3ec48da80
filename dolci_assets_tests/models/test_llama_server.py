"""Every step against real models. The models are too small to test the output's quality."""

import pytest

from dolci_assets_tests.support.llama_server import CONTEXT_LENGTH, serve_model
from dolci_assets_tests.support.project_builder import make_pair, make_random_text

pytestmark = pytest.mark.llama_server
LARGE_MODEL, SMALL_MODEL = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "135M"))
CAPITALS = {"France": "Paris", "Italy": "Rome", "Spain": "Madrid", "Japan": "Tokyo"}
QUESTIONS = [{"id": name, "prompt": f"What is the capital of {name}?"} for name in CAPITALS]
SUMS = [
    {"id": f"{a}+{b}", "prompt": f"What is {a} + {b}? Answer with the number.", "answer": a + b}
    for a, b in [(2, 2), (7, 8), (13, 9), (26, 47)]
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    directory, limit = tmp_path_factory.mktemp("weights"), {"sampling": {"max_tokens": 48}}
    with serve_model(LARGE_MODEL, directory) as big, serve_model(SMALL_MODEL, directory) as small:
        yield {"big": big | limit, "small": small | limit}


def add_single_component_release(project, name, kind, source, waivers=None, **steps):
    mix = {name: {"sources": [source], **steps}}
    return project.add_release(mix, kind, name=name, waivers=waivers or {})


def test_answer_and_delta_steps_run_on_real_models(project, models):
    project.settings["models"] = models
    project.add_source(
        "questions", [*QUESTIONS, {"id": "long", "prompt": make_random_text(0, 3000)}], "prompts"
    )
    add_single_component_release(project, "sft", "sft", "questions", generate={"answer": "big"})
    add_single_component_release(
        project, "delta", "dpo", "questions", generate={"chosen": "big", "rejected": "small"}
    ).build()
    assert project.get_drop_reasons("sft")["long"] == "generate/prompt_too_long"
    answers = {
        name: row["messages"][1]["content"]
        for name, row in project.get_released_rows("sft").items()
    }
    assert sum(CAPITALS[name] in answer for name, answer in answers.items()) >= 2
    # Identical answers from both models give no pair.
    pairs = (
        project.get_released_rows("delta")
        if project.get_release_directory("delta").exists()
        else {}
    )
    assert all(row["chosen"][0]["content"] == answers[name] for name, row in pairs.items())
    assert pairs or "filter/identical_sides" in project.get_drop_reasons("delta").values()
    assert project.last_build.pipeline.model_client.usage_totals["calls"] == 10


def test_llama_server_answers_when_max_tokens_equals_context(project, models):
    """llama.cpp limits the output to the remaining context instead of rejecting the request."""
    sampling = {"max_tokens": CONTEXT_LENGTH, "temperature": 0}
    project.settings["models"] = {"big": models["big"] | {"sampling": sampling}}
    project.add_source(
        "questions", [*QUESTIONS, {"id": "long", "prompt": make_random_text(0, 3000)}], "prompts"
    )
    add_single_component_release(
        project, "sft", "sft", "questions", generate={"answer": "big"}
    ).build()
    assert project.get_drop_reasons("sft") == {"long": "generate/prompt_too_long"}


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_remaining_steps_run_on_real_models_and_calibration_blocks(project, models):
    pairs = [
        make_pair(
            question["id"],
            question["prompt"],
            chosen=f"{CAPITALS[question['id']]}.",
            rejected="Oslo.",
        )
        for question in QUESTIONS[:2]
    ]
    votes = [
        make_pair(s["id"], f"Add {s['id']}.", chosen=str(s["answer"]), rejected="1") for s in SUMS
    ]
    project.add_source("votes", votes, decision="protected_eval", language="en")
    project.add_source("pairs", pairs, language="en").add_source("sums", SUMS, "prompts")
    models = models | {
        "verbose": models["big"] | {"sampling": {"max_tokens": 120, "temperature": 0}}
    }
    project.settings |= {"models": models, "tokenizer": {"hub": SMALL_MODEL}}
    project.settings["calibration"] = {"votes": "votes", "per_language": 3, "min_votes": 3}
    waivers, delta = {"judge_calibration": "a trial"}, {"chosen": "verbose", "rejected": "small"}
    pool = {"pool": ["big", "small"], "judge": "small"}
    add_single_component_release(
        project, "verified", "sft", "sums", generate={"answer": "big", "samples": 2}
    )
    add_single_component_release(
        project, "policy", "dpo", "sums", generate={"policy": "small", "samples": 6}
    )
    add_single_component_release(project, "pool", "dpo", "pairs", waivers, generate=pool)
    add_single_component_release(
        project, "turns", "dpo", "pairs", follow_ups="verbose", generate=delta, max_length_gap=100
    )
    add_single_component_release(project, "rejudged", "dpo", "pairs", waivers, rejudge="small")
    add_single_component_release(
        project, "translated", "rl", "pairs", translate="verbose", languages=["fr"]
    )
    add_single_component_release(project, "topics", "rl", "pairs", topics="small")
    add_single_component_release(
        project, "hard", "rl", "sums", difficulty={"model": "small", "samples": 6}
    )
    add_single_component_release(project, "z_judged", "dpo", "pairs", rejudge="small").build()

    assert "judge_calibration" in project.get_gates_with_status("blocked")
    reason_codes = {
        reason.split("/")[1]
        for name in project.settings["releases"]
        for reason in project.get_drop_reasons(name).values()
    }
    assert not reason_codes & {"malformed_reply", "request_failed"}
    for name, step, row_count in [
        ("rejudged", "rejudge", 2),
        ("topics", "topic", 2),
        ("hard", "difficulty", 4),
    ]:
        evidence_rows = project.query_warehouse(
            f'SELECT evidence FROM "releases/{name}/steps/{name}/{step}"'
        )
        assert [bool(evidence) for (evidence,) in evidence_rows] == [True] * row_count
    assert project.read_rows("verified")
    assert all(row["preference_margin"] == 1 for row in project.read_rows("policy"))
