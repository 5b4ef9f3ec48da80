"""The filter and the gate in docs/architecture.md work as written."""

import re
import runpy
from pathlib import Path

import pytest

from dolci_assets.filters import FILTER_RULES
from dolci_assets.gates import GATES
from dolci_assets.pipeline import release_graph, shared_stages, validation
from dolci_assets.release import release_stages
from dolci_assets_tests.support.project_builder import make_pair, make_random_text

PAGE_PATH = Path(__file__).parents[1] / "docs" / "architecture.md"


@pytest.fixture
def load_example(tmp_path):
    def load_module(file_name):
        source = re.search(
            f'```python\n("""{file_name}""".*?)```', PAGE_PATH.read_text(), re.DOTALL
        )[1]
        (path := tmp_path / "example.py").write_text(source)
        return runpy.run_path(str(path))

    return load_module


def test_documented_filter_drops_matching_row_from_cached_project(
    project, monkeypatch, load_example
):
    rows = [
        make_pair("filler", chosen="Here is the summary. Lorem ipsum dolor sit amet."),
        make_pair("mention", chosen="Designers call that filler text lorem ipsum."),
    ]
    assert project.add_source("data", rows).build().get_drop_reasons() == {}
    rules = (*FILTER_RULES, *load_example("filters/placeholder.py")["RULES"])
    monkeypatch.setattr(shared_stages, "FILTER_RULES", rules)
    assert project.build().get_drop_reasons() == {"filler": "filter/placeholder"}
    assert project.query_warehouse('SELECT code FROM "filter/structure"') == [("placeholder",)]


@pytest.mark.parametrize(("word_count", "expected_status"), [(10, "passed"), (20_000, "blocked")])
def test_documented_gate_blocks_only_long_row(
    project, monkeypatch, load_example, word_count, expected_status
):
    gates = (*GATES, load_example("gates/row_size.py")["check_row_size"])
    for module in (release_graph, release_stages, validation):
        monkeypatch.setattr(module, "GATES", gates)
    project.add_source("data", [make_pair("row", chosen=make_random_text(0, word_count))]).build()
    assert project.gate_results["row_size"].status == expected_status
    assert project.get_release_directory().exists() == (expected_status == "passed")
