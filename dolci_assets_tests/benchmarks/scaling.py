"""How time and memory scale with the row count, the worker count and the row length."""

import json
from collections import Counter

from dolci_assets_tests.benchmarks.context import describe_file

GROWTH_LENGTH_FACTOR = 0.25
TRACE_COUNT = 150_000


def measure_growth(context):
    small_path, large_path = (
        context.write_pairs(pair_count, GROWTH_LENGTH_FACTOR) for pair_count in (100_000, 1_000_000)
    )
    small_usage = context.measure_build(
        f"Build of {describe_file(small_path)}, 1 worker", context.write_project(small_path), 1
    )
    label = f"Build of {describe_file(large_path)}"
    serial_usage = measure_stages(context, f"{label}, 1 worker", large_path, 1)
    parallel_usage = measure_stages(context, f"{label}, 2 workers", large_path, 2)
    growth = serial_usage.cpu_seconds / small_usage.cpu_seconds
    context.add_result("Ten times the rows", f"{growth:.1f}x the time", "11x at most", growth <= 11)
    speedup = serial_usage.wall_seconds / parallel_usage.wall_seconds
    context.add_result("2 workers, against 1", f"{speedup:.2f}x", "1.8x", speedup >= 1.8)


def measure_stages(context, label, path, worker_count):
    """Measure a build of `path`, and print the wall time of each stage."""
    directory, seconds_by_stage = context.write_project(path), Counter()
    usage = context.measure_build(label, directory, worker_count)
    for name, seconds in json.loads((directory / "out/runs.jsonl").read_bytes())["ran"].items():
        seconds_by_stage[name.removeprefix("releases/all/").split("/")[0]] += seconds
    seconds_by_stage["outside stages"] = usage.wall_seconds - seconds_by_stage.total()
    for name, seconds in seconds_by_stage.items():
        print(f"| … {name} | | {seconds:.1f} | |")
    return usage


def measure_long_traces(context):
    corpus = context.create_corpus()

    def generate_conversation():
        pair = corpus.generate_pair("en")
        trace_length = min(30_000 * corpus.rng.paretovariate(3), 300_000)
        trace = corpus.generators["en"].generate_text(trace_length)
        response = f"<think>\n{trace}\n</think>\n\n{pair['chosen']}"
        return {"id": pair["id"], "prompt": pair["prompt"], "response": response}

    rows = (generate_conversation() for _ in range(context.scale_count(TRACE_COUNT)))
    path = context.write_input("traces", rows)
    directory = context.write_project(path, "chat", "sft", reasoning=True)
    usage = context.measure_build(f"Think SFT from {describe_file(path)}", directory, 2)
    context.add_memory_result("Think SFT", usage)
