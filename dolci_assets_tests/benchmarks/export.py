"""Measure `dolci export` for each trainer, on a small and a large release."""

import argparse
import json
import shutil
import tempfile
from itertools import batched, product
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dolci_assets.file_utils import hash_file
from dolci_assets.release.integrity import MANIFEST, compute_manifest_digest, get_data_files
from dolci_assets_tests.benchmarks.context import DOLCI_COMMAND
from dolci_assets_tests.support.project_builder import make_random_text
from dolci_assets_tests.support.release_fixtures import build_sample_releases
from dolci_assets_tests.support.resource_usage import measure_command

TRAINERS_BY_KIND = {
    "dpo": ["trl", "open-instruct"],
    "sft": ["trl", "open-instruct", "verl"],
    "rl": ["trl", "open-instruct", "verl"],
}


def write_resized_release(release_directory, output_directory, row_count, word_count):
    """Copy the release with its rows cycled to `row_count`, each with `word_count` more words."""
    shutil.copytree(release_directory, output_directory)
    manifest_path = output_directory / MANIFEST
    manifest = json.loads(manifest_path.read_bytes())
    (file_name,) = get_data_files(manifest)
    table = pq.read_table(data_path := output_directory / file_name)
    texts = [make_random_text(seed, word_count) for seed in range(97)]
    data_path.unlink()
    with pq.ParquetWriter(data_path, table.schema, compression="zstd") as writer:
        for numbers in batched(range(row_count), 1000, strict=False):
            rows = table.take([number % len(table) for number in numbers]).to_pylist()
            for number, row in zip(numbers, rows, strict=True):
                row["messages"][0]["content"] += f" {number} {texts[number % len(texts)]}"
            writer.write(pa.Table.from_pylist(rows, table.schema))
    manifest["files"][file_name]["sha256"] = hash_file(data_path)
    manifest_path.unlink()
    manifest_path.write_text(json.dumps(manifest | {"digest": compute_manifest_digest(manifest)}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--words", type=int, default=300, help="the word count of each row")
    parser.add_argument("--kinds", nargs="+", default=list(TRAINERS_BY_KIND))
    options = parser.parse_args()
    print("| Release | Trainer | Rows | CPU seconds | Peak MiB |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        project = build_sample_releases(work_directory / "project")
        for kind, row_count in product(options.kinds, options.rows):
            directory = work_directory / f"{kind}{row_count}"
            write_resized_release(
                project.get_release_directory(kind), directory, row_count, options.words
            )
            for trainer in TRAINERS_BY_KIND[kind]:
                command = [*DOLCI_COMMAND, "export", directory, "--to", trainer]
                command += ["--out", work_directory / "export"]
                usage = measure_command(command, work_directory / "log")
                cells = f"{row_count:,} | {usage.cpu_seconds:.1f} | {usage.peak_bytes >> 20}"
                print(f"| {kind} | {trainer} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
