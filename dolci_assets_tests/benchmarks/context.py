"""The inputs, projects and result tables that the benchmarks share."""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from dolci_assets_tests.benchmarks.corpus import PROMPT_COLUMN_BY_EVALUATION, Corpus
from dolci_assets_tests.support.jsonl import write_jsonl
from dolci_assets_tests.support.resource_usage import measure_command

DOLCI_COMMAND = [sys.executable, "-m", "dolci_assets"]
JOBS_DIRECTORY = Path(__file__).with_name("jobs")
TRAINING_POLICY = {"license": "mit", "decision": "recommended"}
SHORT_LENGTH_FACTOR = 0.04
"""The `length_factor` at which a pair has about 500 bytes."""


@dataclass
class BenchmarkContext:
    data_directory: Path
    work_directory: Path
    seed: int = 0
    size_factor: float = 1
    result_rows: list = field(default_factory=list)

    @property
    def log_path(self):
        return self.work_directory / "log"

    def scale_count(self, count):
        return round(count * self.size_factor)

    def create_corpus(self):
        return Corpus(self.data_directory, self.seed)

    def write_input(self, name, rows):
        """Return the path of the input file `name`. `rows` is consumed only if it is missing."""
        path = self.work_directory / f"inputs-{self.seed}-{self.size_factor:g}" / f"{name}.jsonl"
        if not path.exists():
            write_jsonl(path.with_suffix(".part"), rows).rename(path)
        return path

    def write_pairs(self, pair_count, length_factor=1):
        corpus = self.create_corpus()
        rows = (
            corpus.generate_pair(length_factor=length_factor)
            for _ in range(self.scale_count(pair_count))
        )
        return self.write_input(f"pairs-{pair_count}-{length_factor}", rows)

    def reset_project_directory(self):
        """Delete the previous project, and return its empty directory."""
        shutil.rmtree(directory := self.work_directory / "project", ignore_errors=True)
        directory.mkdir(parents=True)
        return directory

    def write_project(
        self, path, format="preference", kind="dpo", extra_sources=None, semantic=False, **component
    ):
        """Return the directory of a project that releases every eligible row of `path`."""
        sources = {"rows": {"path": str(path), "format": format, **TRAINING_POLICY}}
        for name in PROMPT_COLUMN_BY_EVALUATION:
            sources[name] = make_protected_source(self.data_directory / "evals" / name)
        mix = {"all": {"sources": ["rows"], **component}}
        config = {
            "sources": sources | (extra_sources or {}),
            "releases": {"all": {"kind": kind, "size": "all", "mix": mix}},
            "decontamination": {"semantic": semantic},
        }
        directory = self.reset_project_directory()
        (directory / "dolci.yaml").write_text(json.dumps(config))
        return directory

    def measure_build(self, label, project_directory, worker_count=None, environment=None):
        command = [*DOLCI_COMMAND, "build", "--project", project_directory]
        if worker_count:
            command += ["--workers", str(worker_count)]
        return self.measure_job(label, command, environment)

    def measure_job(self, label, command, environment=None):
        """Run `command`, print its resource usage as a table row, and return that usage."""
        usage = measure_command(command, self.log_path, environment)
        times = f"{usage.cpu_seconds:,.1f} | {usage.wall_seconds:,.1f}"
        print(f"| {label} | {times} | {usage.peak_bytes >> 20:,} |", flush=True)
        return usage

    def read_job_result(self):
        """Parse the last output line of the last job as JSON."""
        return json.loads(self.log_path.read_text().splitlines()[-1])

    def add_result(self, job, measured, target, is_met):
        verdict = "yes" if is_met else "**no**"
        self.result_rows.append(f"| {job} | {measured} | {target} | {verdict} |")

    def add_speedup_result(self, job, dolci_usage, peer_usage, min_speedup):
        speedup = peer_usage.cpu_seconds / dolci_usage.cpu_seconds
        self.add_result(job, f"{speedup:.1f}x", f"{min_speedup}x", speedup >= min_speedup)

    def add_detection_result(self, kind, dolci_rate, peer_name, peer_rate):
        """Each rate is the flagged fraction of the rows of `kind`. For "clean", lower is better."""
        is_met = dolci_rate <= peer_rate if kind == "clean" else dolci_rate >= peer_rate
        target = f"{peer_name}'s {peer_rate:.2%}"
        self.add_result(f"Flagged: {kind}", f"{dolci_rate:.2%}", target, is_met)

    def add_memory_result(self, job, usage):
        peak_gib = usage.peak_bytes / 2**30
        self.add_result(job, f"{peak_gib:.2f} GiB", "4 GiB", peak_gib < 4)


def make_protected_source(path):
    return {"path": str(path), "format": "prompts", "license": "mit", "decision": "protected_eval"}


def describe_file(path):
    with path.open("rb") as file:
        return f"{sum(1 for _ in file):,} rows, {path.stat().st_size / 1e6:,.0f} MB"
