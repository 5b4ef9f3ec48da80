import importlib
import os
import py_compile
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dolci_assets import api
from dolci_assets.defs.graph import build_assets
from dolci_assets.errors import InputError
from dolci_assets_tests.support.fake_model_server import get_prompt
from dolci_assets_tests.support.project_builder import make_pair, make_random_text

CASE_FILTER_TEMPLATE = "def shouting(row):\n    return row['chosen'].{}() and 'all in one case'\n"
CASE_FILTER = {"drop_if": "mine.py:shouting", "scope": "answers"}


def test_custom_filter_records_reason_and_follows_edits(project):
    rows = [
        make_pair("ad", "Buy now: a casino."),
        make_pair("loud", chosen="NO."),
        make_pair("soft", chosen="no."),
    ]
    project.write("mine.py", CASE_FILTER_TEMPLATE.format("isupper"))
    advert = {"drop_where": "prompt ILIKE '%casino%' -- spam"}
    project.settings["filters"] = {"custom": {"advert": advert, "loud": CASE_FILTER}}
    project.add_source("data", rows).build()
    assert project.get_drop_reasons() == {"ad": "filter/advert", "loud": "filter/loud"}
    assert project.get_reason("loud") == "loud: all in one case"
    assert project.query_warehouse('SELECT count(*) FROM "filters/loud"') == [(1,)]
    keys = {
        key.to_user_string()
        for asset in build_assets(project.last_build.pipeline)
        for key in asset.keys
    }
    assert {"filters/advert", "filters/loud"} <= keys

    project.write("mine.py", CASE_FILTER_TEMPLATE.format("islower"))
    assert project.build().get_drop_reasons() == {"ad": "filter/advert", "soft": "filter/loud"}
    assert "measure" not in project.last_build.runner.tasks_run_by_stage


def test_custom_filter_applies_to_generated_rows(project, server):
    completions = {
        make_random_text("loud"): "NO.",
        make_random_text("soft"): "no.",
        make_random_text("boast"): "I am ChatGPT.",
    }
    server.serve(project, "writer", lambda body: completions[get_prompt(body)])
    project.write("mine.py", CASE_FILTER_TEMPLATE.format("isupper"))
    project.settings["filters"] = {"custom": {"loud": CASE_FILTER}}
    project.add_source(
        "data", [make_pair(name, chosen="UNUSED.") for name in ("loud", "soft", "boast")]
    )
    project.add_release({"made": {"sources": ["data"], "generate": {"answer": "writer"}}}, "sft")
    assert project.build().get_drop_reasons() == {"loud": "filter/loud", "boast": "filter/identity"}

    # This edit changes no verdict on the source's rows.
    project.write(
        "mine.py", CASE_FILTER_TEMPLATE.format("lower").replace("and", "in ('no.', 'unused.') and")
    )
    assert set(project.build().get_drop_reasons()) == {"loud", "soft", "boast"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"drop_where": "promt = ''"}, "Filter 'mine'.*promt.*condition on system, prompt"),
        ({"drop_where": "length(prompt)"}, "must be true or false"),
        ({"drop_where": "true; SELECT 1"}, "Filter 'mine'"),
        ({"drop_where": "prompt::INT > 1"}, "Filter 'mine'.*convert"),
        ({"drop_if": "mine.py:missing"}, "cannot load the function 'mine.py:missing'"),
        ({"drop_if": "mine.py:shouting"}, "row 7 of 'data'.*AttributeError.*scope: answers"),
        ({}, "set either"),
    ],
)
def test_custom_filter_error_names_filter(project, config, message):
    project.write("mine.py", CASE_FILTER_TEMPLATE.format("isupper"))
    project.settings["filters"] = {"custom": {"mine": config}}
    project.add_source("data", [{"id": 7, "prompt": "Why?"}], "prompts").add_release(kind="rl")
    with pytest.raises(InputError, match=message):
        project.build()


TAKEDOWN_FILES = {
    "takedown.py": """
import os
from pathlib import Path

import pyarrow.parquet as pq

import takedown_helper

DIRECTORY = Path(__file__).parent
TEXT_IDS = (DIRECTORY / "ids.txt").read_text().split()

def by_text_file(row):
    return row["source_row_id"] in TEXT_IDS

def by_parquet_file(row):
    return row["source_row_id"] in pq.read_table(DIRECTORY / "ids.parquet")["id"].to_pylist()

def by_variable(row):
    return row["source_row_id"] == os.environ["TAKEDOWN_ID"]

def by_helper(row):
    return row["source_row_id"] == takedown_helper.ID

def by_lazy_import(row):
    from takedown_namespace import ids
    return row["source_row_id"] == ids.ID
""",
    "ids.txt": "text_file{version}",
    "ids.csv": "id\nsql_csv{version}\n",
    "takedown_helper.py": "ID = 'helper{version}'",
    "takedown_namespace/ids.py": "ID = 'lazy_import{version}'",
    "takedown_module.py": "def drop(row): return row['source_row_id'] == 'module{version}'",
}
TAKEDOWN_FILTERS = {
    name: {"drop_if": f"takedown.py:by_{name}"}
    for name in ("text_file", "parquet_file", "variable", "helper", "lazy_import")
} | {
    "module": {"drop_if": "takedown_module:drop"},
    "sql_csv": {"drop_where": "source_row_id IN (SELECT id FROM 'ids.csv')"},
    "sql_parquet": {"drop_where": "source_row_id IN (SELECT sql_id FROM 'ids.parquet')"},
}


def write_takedown_inputs(project, monkeypatch, version):
    """Every version of a file has the same size and mtime."""
    for name, template in TAKEDOWN_FILES.items():
        project.write(name, template.format(version=version))
    ids = {"id": [f"parquet_file{version}"], "sql_id": [f"sql_parquet{version}"]}
    pq.write_table(pa.table(ids), project.root / "ids.parquet")
    for name in [*TAKEDOWN_FILES, "ids.parquet"]:
        os.utime(project.root / name, (1e9, 1e9))
    monkeypatch.setenv("TAKEDOWN_ID", f"variable{version}")


def test_custom_filter_follows_undeclared_inputs(project, monkeypatch):
    project.settings["filters"] = {"custom": TAKEDOWN_FILTERS}
    project.add_source(
        "data", [make_pair(f"{name}{number}") for name in TAKEDOWN_FILTERS for number in (1, 2)]
    )
    for version in (1, 2):
        write_takedown_inputs(project, monkeypatch, version)
        if version == 1:
            for path in project.root.rglob("*.py"):
                py_compile.compile(path)
        expected = {f"{name}{version}": f"filter/{name}" for name in TAKEDOWN_FILTERS}
        assert project.build().get_drop_reasons() == expected

    stage_names = {f"filters/{name}" for name in TAKEDOWN_FILTERS}
    assert project.build().last_build.runner.tasks_run_by_stage.keys() == stage_names
    plan = api.plan(project.root)
    assert (set(plan["will_run"]), plan["has_run"]) == (stage_names, [])


def test_custom_filter_follows_edit_when_caller_imported_module(project, monkeypatch):
    source = "def drop(row): return row['source_row_id'] == '{}'"
    project.write("notebook_checks.py", source.format("a"))
    monkeypatch.syspath_prepend(project.root)
    module = importlib.import_module("notebook_checks")
    monkeypatch.setitem(sys.modules, "notebook_checks", sys.modules.pop("notebook_checks"))
    project.settings["filters"] = {"custom": {"mine": {"drop_if": "notebook_checks:drop"}}}
    project.add_source("data", [make_pair("a"), make_pair("b")]).save()
    for dropped_id, released_id in ("ab", "ba"):
        project.write("notebook_checks.py", source.format(dropped_id))
        assert set(project.build().get_released_rows()) == {released_id}
    assert importlib.reload(module) is module


def test_custom_filter_follows_data_file_when_rows_are_generated(project, server):
    completions = {make_random_text("a"): "Granite.", make_random_text("b"): "Basalt."}
    server.serve(project, "writer", lambda body: completions[get_prompt(body)])
    predicate = "chosen IN (SELECT word FROM 'words.csv')"
    project.settings["filters"] = {
        "custom": {"words": {"drop_where": predicate, "scope": "answers"}}
    }
    project.add_source("data", [make_pair("a"), make_pair("b")])
    project.add_release({"made": {"sources": ["data"], "generate": {"answer": "writer"}}}, "sft")
    for word, dropped_id in (("Granite.", "a"), ("Basalt.", "b")):
        project.write("words.csv", f"word\n{word}\n")
        assert project.build().get_drop_reasons() == {dropped_id: "filter/words"}
    completions.clear()  # any further request fails
    assert set(project.build().last_build.runner.tasks_run_by_stage) == {
        "filters/words",
        "releases/main/mix",
    }


GLOSSARY_FORMAT = """
from pathlib import Path

from dolci_assets.sources.candidate import Candidate
from dolci_assets.sources.formats.base import Format
from dolci_assets.sources.messages import message
from glossary_helper import VERB

class Glossary(Format):
    kinds = ("sft",)
    names = {"term": ("term",)}

    def candidates(self, fields):
        meaning = (Path(__file__).parent / "meaning.txt").read_text()
        question = message("user", f"{VERB} {fields['term']}.")
        return [Candidate([question], [message("assistant", meaning)])]
"""


def test_custom_format_follows_undeclared_inputs(project):
    project.write("glossary.py", GLOSSARY_FORMAT)
    project.add_source("data", [{"term": "basalt"}], "glossary.py:Glossary").add_release(kind="sft")
    for verb, meaning in (("Define", "A dark rock."), ("Depict", "A hard rock.")):
        project.write("glossary_helper.py", f"VERB = '{verb}'")
        project.write("meaning.txt", meaning)
        (row,) = project.build().read_rows()
        assert [turn["content"] for turn in row["messages"]] == [f"{verb} basalt.", meaning]
    assert set(project.build().last_build.runner.tasks_run_by_stage) == {"sources/data"}
