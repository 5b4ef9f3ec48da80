"""Measure each dolci command as a whole process, on a small and a large project."""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from dolci_assets_tests.benchmarks.context import DOLCI_COMMAND, JOBS_DIRECTORY
from dolci_assets_tests.support.project_builder import ITEM, WORDS, ProjectBuilder
from dolci_assets_tests.support.resource_usage import measure_command

SMALL_ROW_COUNT, LARGE_ROW_COUNT = 1000, 300_000
DOMAINS = ("chat", "science", "safety", "math")
ROW_BY_VERIFIER = {
    "math": {"response": r"So it is $\boxed{\frac{\sqrt{8}}{2}}$.", "answer": r"\sqrt{2}"},
    "short": {"response": "The capital is Paris.", "answer": "Paris"},
    "code": {"response": "def double(x): return x + x", "tests": ["assert double(2) == 4"]},
    "if": {"response": "No commas here.", "instruction_id_list": ["punctuation:no_comma"]},
    "tools": {
        "response": "[weather(city='Oslo')]",
        "tools": [{"name": "weather", "parameters": {"city": {"type": "str"}}}],
    },
}


def generate_rows(row_count):
    """Yield short pairs, of which 20% are ties and 1% contain a protected item."""
    rng = random.Random(0)
    for number in range(row_count):
        row = {
            name: " ".join(rng.choices(WORDS, k=12)) for name in ("prompt", "chosen", "rejected")
        }
        row["prompt"] += f" {number}" + f" {ITEM}" * (number % 100 == 1)
        labels = {"language": "en", "domain": rng.choice(DOMAINS)}
        yield row | labels | {"id": number, "margin": number % 5 / 4}


def measure_startup(work_directory):
    """Return the minimum resource usage over three runs of each command."""
    commands = {
        "`import dagster`": [sys.executable, "-c", "import dagster"],
        "`--help`": [*DOLCI_COMMAND, "--help"],
    }
    for kind, row in ROW_BY_VERIFIER.items():
        (path := work_directory / f"{kind}.jsonl").write_text(json.dumps(row))
        commands[f"`verify {kind}`, one row"] = [*DOLCI_COMMAND, "verify", kind, path]
    usages, log_path = {}, work_directory / "log"
    for label, command in commands.items():
        usages[label] = min(measure_command(command, log_path) for _ in range(3))
        assert "verify" not in label or json.loads(log_path.read_text())["passed"]
    return usages


def measure_project_commands(row_count, work_directory):
    """The project has both a DPO and an SFT release, because verl accepts no pairs."""
    project = ProjectBuilder(Path(tempfile.mkdtemp(dir=work_directory)))
    project.add_source("data", list(generate_rows(row_count)))
    root = project.add_release(name="pairs").add_release(name="chats", kind="sft").save()
    log_path = work_directory / "log"

    def measure_cli(*arguments):
        return measure_command([*DOLCI_COMMAND, *arguments, "--project", root], log_path)

    def measure_job(file_name):
        environment = {"DOLCI_PROJECT": str(root), "DAGSTER_HOME": str(root / "out" / "dagster")}
        return measure_command([sys.executable, JOBS_DIRECTORY / file_name], log_path, environment)

    measure_cli("build")
    audit_command = [*DOLCI_COMMAND, "audit", root / "data.jsonl", "--no-semantic"]
    audit_command += ["--against", root / "bench.jsonl", "--out", root / "clean.jsonl"]
    usages = {
        "`audit`": measure_command(audit_command, log_path),
        "`explain`": measure_cli("explain", project.read_rows("pairs")[-1]["pair_id"]),
        "`plan`": measure_cli("plan"),
        "`check`": measure_cli("check", "pairs"),
        "Report": measure_job("dolci_report.py"),
    }
    for trainer, release in {"trl": "pairs", "open-instruct": "pairs", "verl": "chats"}.items():
        usages[f"`export --to {trainer}`"] = measure_cli("export", release, "--to", trainer)

    project.settings["filters"] = {"min_margin": 0.3}
    project.save()
    usages["Full backfill after a filter edit"] = measure_job("dolci_backfill.py")
    usages["`diff` across that edit"] = measure_cli("diff", "pairs", "--json")
    assert json.loads(log_path.read_text())["rows"]["removed"]
    return usages


def build_table(work_directory, large_row_count=LARGE_ROW_COUNT):
    """Run the measurements in the empty `work_directory`, and return a Markdown table."""
    small_usages = measure_startup(work_directory)
    small_usages |= measure_project_commands(SMALL_ROW_COUNT, work_directory)
    large_usages = measure_project_commands(large_row_count, work_directory)
    import_seconds = small_usages["`import dagster`"].cpu_seconds
    rows = [
        ["Interface", f"CPU s, {SMALL_ROW_COUNT:,} rows or none", "Against `import dagster`"]
        + [f"{metric}, {large_row_count:,} rows" for metric in ("CPU s", "Wall s", "Peak MiB")],
        ["---", *["--:"] * 5],
    ]
    for label, (cpu_seconds, *_) in small_usages.items():
        cells = [label, f"{cpu_seconds:.2f}", f"{cpu_seconds / import_seconds:.0%}", "", "", ""]
        if usage := large_usages.get(label):
            cells[3:5] = f"{usage.cpu_seconds:.1f}", f"{usage.wall_seconds:.1f}"
            cells[5] = f"{usage.peak_bytes >> 20:,}"
        rows.append(cells)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=LARGE_ROW_COUNT, help="of the large project")
    with tempfile.TemporaryDirectory() as work_directory:
        print(build_table(Path(work_directory), parser.parse_args().rows))


if __name__ == "__main__":
    main()
