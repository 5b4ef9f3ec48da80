"""Measure the code verifier and the human-eval harness on labelled and canonical programs."""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dolci_assets.verify import code
from dolci_assets.verify.code import isolation, pool
from dolci_assets.verify.code.runtime import limits
from dolci_assets_tests.benchmarks.context import JOBS_DIRECTORY
from dolci_assets_tests.benchmarks.peers import install_peer
from dolci_assets_tests.support.jsonl import read_jsonl

PEER_REQUIREMENT = "human-eval==1.0.3"
TYPING_IMPORT = "from typing import *\n"
# Slower programs are excluded from the throughput, which they would dominate for both verifiers.
MAX_TIMED_SECONDS = 0.5


class Example(NamedTuple):
    name: str
    label: bool
    verify_arguments: tuple
    peer_program: str | None
    """The program with its tests. The peer extracts no code, and has no stdin tests."""


def make_humaneval_example(problem, label, response, program):
    arguments = response, problem["test"], problem["entry_point"], problem["prompt"]
    peer_program = f"{program}\n{problem['test']}\ncheck({problem['entry_point']})"
    return Example(problem["task_id"], label, arguments, peer_program)


def make_completion_example(problem, label, completion):
    return make_humaneval_example(problem, label, completion, problem["prompt"] + completion)


def make_mbpp_example(row):
    tests = [row["test_setup_code"], *row["test_list"]]
    peer_program = "\n".join([row["code"], *tests])
    return Example(str(row["task_id"]), True, (row["code"], tests), peer_program)


def make_typed_mbpp_example(row):
    arguments = row["solution"], row["test"], row["entry_point"]
    peer_program = f"{TYPING_IMPORT}{row['solution']}\n{row['test']}"
    return Example(row["name"], row["is_solved"], arguments, peer_program)


def load_example_sets(data_directory):
    def read_rows(name):
        return read_jsonl(data_directory / "code" / f"{name}.jsonl")

    problems = {row["task_id"]: row for row in read_rows("humaneval")}
    return {
        "HumanEval canonical": [
            make_completion_example(row, True, row["canonical_solution"])
            for row in problems.values()
        ],
        "MBPP canonical": list(map(make_mbpp_example, read_rows("mbpp"))),
        "HumanEval completions": [
            make_completion_example(problems[row["task_id"]], row["passed"], row["completion"])
            for row in read_rows("humaneval_completions_labelled")
        ],
        "HumanEval Gemini": [
            make_humaneval_example(
                row, row["is_solved"], row["responses"][0], TYPING_IMPORT + row["source_codes"][0]
            )
            for row in read_rows("humaneval_gemini_labelled")
        ],
        "MBPP GPT-4": list(map(make_typed_mbpp_example, read_rows("mbpp_gpt4_labelled"))),
        "APPS GPT-4": [
            Example(str(row["id"]), row["is_solved"], (row["responses"][0], row["test_list"]), None)
            for row in read_rows("apps_stdio_gpt4_labelled")
        ],
    }


def run_dolci(thread_count, examples):
    """Return (passed, wall seconds) for each example."""

    def verify_example(example):
        start_time = time.perf_counter()
        return code.verify(*example.verify_arguments).passed, time.perf_counter() - start_time

    with ThreadPoolExecutor(thread_count) as executor:
        results = list(executor.map(verify_example, examples))
    pool.close_all()  # reaping the sandboxes adds their CPU time to RUSAGE_CHILDREN
    return results


def run_peer(python, thread_count, examples):
    problems = [
        {"task_id": example.name, "prompt": example.peer_program}
        | {"entry_point": "None", "test": "def check(_): pass"}
        for example in examples
    ]
    command = [python, JOBS_DIRECTORY / "human_eval_verdicts.py"]
    command += [str(thread_count), str(limits.TIME_LIMIT_SECONDS)]
    return json.loads(subprocess.check_output(command, input=json.dumps(problems), text=True))


def get_cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure_throughput(run_verifier, examples):
    """Return the programs per second and per CPU-second, including start-up."""
    wall_start, cpu_start = time.perf_counter(), get_cpu_seconds()
    run_verifier(examples)
    durations = time.perf_counter() - wall_start, get_cpu_seconds() - cpu_start
    return [len(examples) / seconds for seconds in durations]


def print_comparison(set_name, examples, verifiers):
    results = {name: run_verifier(examples) for name, run_verifier in verifiers.items()}
    timed_examples = [
        example
        for example, *outcomes in zip(examples, *results.values(), strict=True)
        if max(seconds for _, seconds in outcomes) < MAX_TIMED_SECONDS
    ]
    for name, run_verifier in verifiers.items():
        false_accepts, false_rejects, undecided = [], [], []
        for example, (passed, _) in zip(examples, results[name], strict=True):
            if passed != example.label:
                category = {True: false_accepts, False: false_rejects, None: undecided}[passed]
                category.append(example.name)
        disagreements = false_accepts + false_rejects + undecided
        per_second, per_cpu_second = measure_throughput(run_verifier, timed_examples)
        print(
            f"| {set_name} | {name} | {len(examples) - len(disagreements)}/{len(examples)} "
            f"| {len(false_accepts)} | {len(false_rejects)} | {len(undecided)} "
            f"| {len(timed_examples)} | {per_second:.0f} | {per_cpu_second:.0f} "
            f"| {', '.join(disagreements)} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains code/")
    parser.add_argument("--peer-python", help=f"a Python with {PEER_REQUIREMENT}")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="", help="a substring of the names of the sets to run")
    options = parser.parse_args()
    if sandbox_error := code.sandbox_fault():
        raise SystemExit(sandbox_error)
    with tempfile.TemporaryDirectory() as directory:
        peer_python = options.peer_python or install_peer(directory, [PEER_REQUIREMENT])
        print(f"{options.threads} threads; isolated by {isolation.detect_isolation().backend}\n")
        print(
            "| Set | Verifier | Agreement | False accepts | False rejects | Undecided | Timed "
            f"| Per second | Per CPU-second | Disagreements |\n{'|---' * 10}|"
        )
        for set_name, examples in load_example_sets(options.data).items():
            verifiers = {"dolci": partial(run_dolci, options.threads)}
            if examples[0].peer_program:
                verifiers["human-eval"] = partial(run_peer, peer_python, options.threads)
            if options.only in set_name:
                print_comparison(set_name, examples, verifiers)


if __name__ == "__main__":
    main()
