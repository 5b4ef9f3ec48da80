"""A build and two rebuilds of the pilot recipe at full size, against a fake model server.

The translated pairs come from the corpus. The other sources' rows have a few English words each.
The server runs in this process, so its CPU time is excluded.
"""

import re
import zlib
from collections import Counter, deque
from functools import partial

from dolci_assets.config.project import Project
from dolci_assets.mix.quotas import apportion_rows
from dolci_assets_tests.benchmarks.context import TRAINING_POLICY, describe_file
from dolci_assets_tests.support.fake_model_server import (
    FakeModelServer,
    get_prompt,
    make_judge_script,
)
from dolci_assets_tests.support.jsonl import write_jsonl
from dolci_assets_tests.support.project_builder import ITEM, ProjectBuilder, make_random_text
from dolci_assets_tests.support.recipe_builder import apply_recipe, clear_actions, to_code_block

LANGUAGES = ["cs", "de", "el", "en", "es", "fi", "fr", "it", "pl", "ro", "sv", "bg"]
"""The recipe's languages. Bulgarian replaces Ukrainian, which the corpus lacks."""
PAIR_COUNT = 3_260_000
FLIP_INTERVAL = 10
VOTES_PER_LANGUAGE = 100


def make_text(*seed):
    return make_random_text(seed, 7)


def make_answers(*seed):
    """Return the chosen and the rejected answer."""
    return f"Yes. {make_text('chosen', *seed)}", f"No. {make_text('rejected', *seed)}"


def make_pair(name, number):
    chosen, rejected = make_answers(name, number)
    return {"prompt": make_text(name, number), "chosen": chosen, "rejected": rejected, "lang": "en"}


def generate_translated_pairs(corpus, pair_count):
    for number in range(pair_count):
        row = corpus.generate_pair(language := LANGUAGES[number % len(LANGUAGES)])
        chosen, rejected = f"Yes. {row['chosen']}", f"No. {row['rejected']}"
        if number // len(LANGUAGES) % FLIP_INTERVAL == 0:
            chosen, rejected = rejected, chosen
        yield row | {"lang": language, "chosen": chosen, "rejected": rejected}


def make_rating(number):
    prompt_number, answer_index = divmod(number, 2)
    return {
        "prompt": make_text("rated", prompt_number),
        "response": make_answers("rated", prompt_number)[answer_index],
        "lang": "en",
        **dict.fromkeys(["helpfulness", "correctness", "coherence"], 4 - 3 * answer_index),
    }


def make_tree_message(number):
    """Each tree has four consecutive messages: a prompt and three ranked replies."""
    tree_number, position = divmod(number, 4)
    reply_fields = {"role": "assistant", "parent_id": f"m{4 * tree_number}", "rank": position - 1}
    return {
        "message_id": f"m{number}",
        "message_tree_id": f"m{4 * tree_number}",
        "text": make_text("tree", number),
        "lang": ("de", "es", "fr", "pl")[tree_number % 4],
        **(reply_fields if position else {"role": "prompter", "parent_id": None}),
    }


def make_vote(name, number):
    chosen, rejected = make_answers(name, number)
    a, b, winner = (chosen, rejected, "model_a") if number % 2 else (rejected, chosen, "model_b")
    return {"prompt": make_text(name, number), "response_a": a, "response_b": b, "winner": winner}


def make_calibration_vote(number):
    return make_vote("battles", number) | {"lang": LANGUAGES[number // VOTES_PER_LANGUAGE]}


def make_math_problem(number):
    return {"prompt": f"{make_text('math', number)} Double {number}.", "answer": str(2 * number)}


def make_code_problem(number):
    prompt = f"{make_text('code', number)} Write `f`, which adds {number}."
    return {"prompt": prompt, "tests": [f"assert f(1) == {number + 1}"]}


def solve_problem(body):
    """The policy's script. One prompt in nine always passes and one never does, giving no pair."""
    prompt = get_prompt(body)
    number = int(re.findall(r"\d+", prompt)[-1])
    offset = int(body["seed"] >= zlib.crc32(prompt.encode()) % 9)
    if "`f`" in prompt:
        return to_code_block(f"def f(x):\n    return x + {number + offset}")
    return f"It is $\\boxed{{{2 * number + offset}}}$."


def configure_project(project, server, size_factor, translated_path):
    """The two anchor sources share half of their rows."""
    factories_and_counts = {
        "dolci_dpo": (partial(make_pair, "anchor"), 100_000 * size_factor),
        "ultrafeedback_cleaned": (lambda n: make_pair("anchor", 2 * n), 100_000 * size_factor),
        "helpsteer2": (make_rating, 80_000 * size_factor),
        "oasst2": (make_tree_message, 4 * 13_000 * size_factor),
        "arena_55k": (partial(make_vote, "arena"), 30_000 * size_factor),
        "math_problems": (make_math_problem, 20_000 * size_factor),
        "code_problems": (make_code_problem, 20_000 * size_factor),
        "safety": (partial(make_pair, "safety"), 15_000 * size_factor),
        "battles": (make_calibration_vote, VOTES_PER_LANGUAGE * len(LANGUAGES)),
        "gsm8k": (lambda number: {"question": ITEM}, 1),
    }
    files = {
        name: write_jsonl(project.root / f"{name}.jsonl", map(make_row, range(round(row_count))))
        for name, (make_row, row_count) in factories_and_counts.items()
    }
    files["translated"] = translated_path
    files["arena_55k"] = files["arena_55k"], clear_actions("give_up_as_evaluation")
    files["safety"] = files["safety"], {"format": "preference", **TRAINING_POLICY}
    scripts = {
        "judge": make_judge_script(lambda answer: 3 if answer.startswith("No") else 8),
        "checkpoint": solve_problem,
    }
    apply_recipe(project, "oellm-pilot", files, server, scripts)
    mix = project.settings["releases"]["pilot"]["mix"]
    mix["eu_safety_civic"]["sources"] = ["safety"]
    mix["translated_core"]["languages"] = [code for code in LANGUAGES if code != "en"]
    project.settings["scale"] = size_factor
    for model in project.settings["models"].values():
        del model["retries"]


def install_call_counter(server):
    """Return the server's call counts by model, and stop it from storing request bodies."""
    call_counts, scripts, server.requests = Counter(), server.scripts, deque(maxlen=0)

    def count_and_respond(body):
        call_counts[body["model"]] += 1
        return scripts[body["model"]](body)

    server.scripts = dict.fromkeys(scripts, count_and_respond)
    return call_counts


def measure_pilot(context):
    project = ProjectBuilder(context.reset_project_directory())
    rows = generate_translated_pairs(context.create_corpus(), context.scale_count(PAIR_COUNT))
    path = context.write_input("translated", rows)
    with FakeModelServer() as server:
        configure_project(project, server, context.size_factor, path)
        measure = partial(measure_and_check_build, context, project, install_call_counter(server))
        first_usage = measure(f"The pilot, from {describe_file(path)} and 9 smaller sources")
        unchanged_usage = measure("Unchanged rebuild")
        project.settings["releases"]["pilot"]["mix"]["english_anchors"]["weight"] = "27%"
        reweighted_usage = measure("Rebuild with one weight changed")
    context.add_memory_result("The pilot", first_usage)
    for job, usage, max_fraction in [
        ("Unchanged rebuild", unchanged_usage, 0.03),
        ("Rebuild with one weight changed", reweighted_usage, 0.2),
    ]:
        fraction = usage.cpu_seconds / first_usage.cpu_seconds
        context.add_result(job, f"{fraction:.1%}", f"{max_fraction:.0%}", fraction <= max_fraction)


def measure_and_check_build(context, project, call_counts, label):
    usage = context.measure_build(label, project.save(), 2)
    release = Project.open(project.root).config.releases["pilot"]
    weights = {name: component.weight for name, component in release.mix.items()}
    expected_counts = apportion_rows(release.size, weights)
    assert project.read_manifest("pilot")["counts"]["components"] == expected_counts
    print(f"| … {release.size:,} pairs at exact quotas, {call_counts.total():,} calls | | | |")
    call_counts.clear()
    return usage
