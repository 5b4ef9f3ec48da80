"""Measure the instruction verifier and lm-eval's IFEval checker, and the tool-call verifier."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from dolci_assets.verify import tools
from dolci_assets_tests.benchmarks.context import JOBS_DIRECTORY
from dolci_assets_tests.benchmarks.peers import install_peer
from dolci_assets_tests.support.bfcl_calls import generate_cases
from dolci_assets_tests.support.ifeval_rows import read_labelled_rows, split_by_constraint
from dolci_assets_tests.support.jsonl import read_jsonl

PEER_REQUIREMENT = "lm-eval==0.4.13"
PEER_DEPENDENCIES = ["immutabledict", "langdetect==1.0.9", "nltk==3.10.4", "packaging"]
PUNKT_CONSTRAINTS = {"length_constraints:number_sentences", "change_case:capital_word_frequency"}
HEADER = f"{'':22}{'agree':>12}{'false accepts':>15}{'false rejects':>15}{'undecided':>11}"


def has_punkt(python):
    script = "import nltk; nltk.data.find('tokenizers/punkt_tab')"
    return not subprocess.run([python, "-c", script], capture_output=True, check=False).returncode


def format_agreement(name, verdicts, labels):
    counts = Counter(zip(verdicts, labels, strict=True))
    agreement = f"{counts[True, True] + counts[False, False]}/{len(labels)}"
    errors = f"{counts[True, False]:15}{counts[False, True]:15}"
    return f"{name:22}{agreement:>12}{errors}{counts[None, True] + counts[None, False]:11}"


def run_verifier(verifier_name, python, rows):
    command = [python, JOBS_DIRECTORY / "ifeval_verdicts.py", verifier_name]
    output = subprocess.check_output(command, input=json.dumps(rows), text=True)
    return json.loads(output.splitlines()[-1])


def compare_with_labels(title, rows, pythons):
    print(f"\n{title}\n{HEADER}{'rows/CPU-s':>12}{'with start':>12}")
    labels = [row["follow_all_instructions"] for row in rows]
    for name, python in pythons.items():
        result = run_verifier(name, python, rows)
        speeds = "".join(f"{len(rows) / result[phase]:12,.0f}" for phase in ("warm", "cold"))
        print(format_agreement(name, result["verdicts"], labels) + speeds, flush=True)


def compare_with_peer(rows, ifeval_directory, pythons, seed):
    """Pair the constraints with random responses, and use the peer's verdicts as labels."""
    responses = read_jsonl(ifeval_directory / "ifbench_sample_verdicts_strict.jsonl")
    rng = random.Random(seed)
    rows = [row | {"response": rng.choice(responses)["response"]} for row in rows]
    verdicts, labels = (
        run_verifier(name, python, rows)["verdicts"] for name, python in pythons.items()
    )
    print(f"\nThe same constraints on IFBench's sample responses, against the peer\n{HEADER}")
    print(format_agreement("dolci", verdicts, labels))
    disagreement_counts = Counter(
        row["instruction_id_list"][0]
        for row, verdict, label in zip(rows, verdicts, labels, strict=True)
        if verdict != label
    )
    for constraint, count in disagreement_counts.items():
        print(f"  {count} differ on {constraint}")


def measure_instruction_verifiers(ifeval_directory, peer_python, seed):
    pythons = {"dolci": sys.executable, "peer": peer_python}
    rows = read_labelled_rows(ifeval_directory)
    if not has_punkt(peer_python):
        rows = [row for row in rows if PUNKT_CONSTRAINTS.isdisjoint(row["instruction_id_list"])]
        print("The peer has no punkt_tab (set NLTK_DATA), so both verifiers skip the prompts with")
        print(" or ".join(sorted(PUNKT_CONSTRAINTS)))
    compare_with_labels("IFEval prompts, against the recorded strict verdicts", rows, pythons)
    compare_with_labels("Single IFEval constraints", split_by_constraint(rows), pythons)
    compare_with_peer(split_by_constraint(rows), ifeval_directory, pythons, seed)


def measure_tool_verifier(bfcl_directory, seed):
    cases = list(generate_cases(bfcl_directory, seed))
    start_time = time.process_time()
    verdicts = [tools.verify(case.response, case.tools, case.answer).passed for case in cases]
    cpu_seconds = time.process_time() - start_time
    outcomes_by_kind = defaultdict(list)
    for case, verdict in zip(cases, verdicts, strict=True):
        outcomes_by_kind[case.kind].append((verdict, case.is_correct))
    print(f"\nTool calls derived from BFCL's ground truths, seed {seed}\n{HEADER}")
    for kind, outcomes in outcomes_by_kind.items():
        print(format_agreement(kind, *zip(*outcomes, strict=True)))
    print(f"{len(cases) / cpu_seconds:,.0f} rows per CPU-second")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with ifeval/ and tools-verify/")
    parser.add_argument("--peer-python", type=Path, help=f"a Python with {PEER_REQUIREMENT}")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        peer_python = options.peer_python or install_peer(
            directory, ["--no-deps", PEER_REQUIREMENT], PEER_DEPENDENCIES
        )
        measure_instruction_verifiers(options.data / "ifeval", peer_python, options.seed)
    measure_tool_verifier(options.data / "tools-verify", options.seed)


if __name__ == "__main__":
    main()
