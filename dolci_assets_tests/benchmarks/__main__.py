"""Run dolci and its peers on the same inputs, and compare the results with the targets."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from dolci_assets_tests.benchmarks import (
    input_shapes,
    interfaces,
    pilot,
    scaling,
    stages,
    whole_build,
)
from dolci_assets_tests.benchmarks.context import BenchmarkContext


def run_modules(module_names, context, *, needs_data=False):
    """Run each module in a subprocess. It prints its own table."""
    for name in module_names:
        print(flush=True)
        command = [sys.executable, "-m", f"{__package__}.{name}"]
        subprocess.run(command + [context.data_directory] * needs_data, check=True)


def measure_interfaces(context):
    row_count = context.scale_count(interfaces.LARGE_ROW_COUNT)
    print("\n" + interfaces.build_table(context.reset_project_directory(), row_count))


PARTS = {
    "build": whole_build.measure_builds,
    "datatrove": whole_build.compare_with_datatrove,
    "decontamination": stages.compare_decontamination,
    "repetition": stages.compare_repetition,
    "minhash": stages.compare_minhash,
    "growth": scaling.measure_growth,
    "think": scaling.measure_long_traces,
    "pilot": pilot.measure_pilot,
    "shapes": input_shapes.measure_shapes,
    "default-search": whole_build.measure_semantic_build,
    "interfaces": measure_interfaces,
    "adapters": partial(run_modules, ["readers", "export"]),
    "verifiers": partial(
        run_modules, ["verify_math", "verify_code", "verify_instructions"], needs_data=True
    ),
    "models": partial(run_modules, ["model_client"]),
    "semantic": partial(run_modules, ["semantic"]),
}


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("data", type=Path, help="the data directory; see docs/performance.md")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=1, help="multiplies the inputs' row counts")
    parser.add_argument("--work", type=Path, help="caches the inputs and the peers' environments")
    parser.add_argument("--peer-base-python", help="for peers that do not support this Python")
    options = parser.parse_args()
    if options.peer_base_python:
        os.environ["DOLCI_PEER_BASE_PYTHON"] = options.peer_base_python
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = (options.work or Path(temporary_directory)).resolve()
        work_directory.mkdir(parents=True, exist_ok=True)
        os.environ.setdefault("DOLCI_PEERS", str(work_directory / "peers"))
        context = BenchmarkContext(
            options.data.resolve(), work_directory, options.seed, options.size
        )
        print("| Run | CPU s | Wall s | Peak MiB |\n|---|--:|--:|--:|")
        for part in options.only:
            PARTS[part](context)
    print("\n| Job | Measured | Target | Met |\n|---|--:|--:|---|", *context.result_rows, sep="\n")


if __name__ == "__main__":
    main()
