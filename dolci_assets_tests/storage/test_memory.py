"""A build's memory follows its batches, and not the amount of text."""

import random
import shutil
import sys

import pytest

from dolci_assets_tests.support.jsonl import write_jsonl
from dolci_assets_tests.support.project_builder import make_random_text
from dolci_assets_tests.support.resource_usage import measure_command


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_build_memory_stays_under_one_gigabyte_when_long_rows_double(project):
    paragraphs, peaks = [make_random_text(number, 150) for number in range(2000)], []
    project.add_source("data", [], "chat").add_release(kind="sft")
    for count in (10_000, 20_000):
        answers = ("\n".join(random.Random(n).sample(paragraphs, 100)) for n in range(count))
        rows = (
            {"prompt": make_random_text(("ask", n)), "response": each}
            for n, each in enumerate(answers)
        )
        assert write_jsonl(project.root / "data.jsonl", rows).stat().st_size > count * 100_000
        build = [sys.executable, "-m", "dolci_assets", "build", "--project", project.save()]
        peaks.append(measure_command([*build, "--workers", "1"], project.root / "log").peak_bytes)
        assert project.read_manifest()["rows"] == count
        shutil.rmtree(project.root / "out")
    print(peaks)
    assert max(peaks) < 10**9
    assert peaks[1] < 1.15 * peaks[0]
