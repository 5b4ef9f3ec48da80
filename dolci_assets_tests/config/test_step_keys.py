"""A step that defines its own key: the example under "Adding a step" in docs/steps.md."""

import re
import sys

import pytest

from dolci_assets import api, steps
from dolci_assets.config.project import Project
from dolci_assets.errors import InputError
from dolci_assets_tests.reference import REFERENCE_PATH, render_reference
from dolci_assets_tests.support.fake_model_server import get_prompt
from dolci_assets_tests.support.project_builder import ITEM, make_pair, make_random_text


@pytest.fixture(autouse=True)
def register_example_step(tmp_path, monkeypatch):
    def clear_caches():
        steps.load_step_types.cache_clear()
        steps.build_step_keys_model.cache_clear()

    page = REFERENCE_PATH.with_name("steps.md").read_text("utf-8")
    (tmp_path / "rephrase.py").write_text(re.search("```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.setattr(steps, "__path__", [*steps.__path__, str(tmp_path)])
    monkeypatch.setattr(steps, "STEPS", (*steps.STEPS, re.search('Add `"(.*?)"`', page)[1]))
    clear_caches()
    yield
    clear_caches()
    sys.modules.pop("dolci_assets.steps.rephrase", None)


def test_step_runs_and_is_in_the_plan_and_manifest(project, server):
    def rephrase(body):
        return ITEM if make_random_text("leak") in get_prompt(body) else make_random_text(body)

    server.serve(project, "writer", rephrase, license="apache-2.0")
    project.add_source("data", [make_pair("clean"), make_pair("leak")])
    project.add_release({"all": {"sources": ["data"], "rephrase": "writer"}})
    assert "writer" in api.plan(project.save())["models"]

    (row,) = project.build().read_rows()
    assert row["messages"][0]["content"] in map(make_random_text, server.requests)
    assert "rephrase:v1 model=writer@r1" in row["transformation_log"]
    assert "mit AND apache-2.0" in row.values()
    assert project.get_drop_reasons() == {"leak": "decontaminate/protected_overlap"}
    manifest = project.read_manifest()
    assert manifest["settings"]["mix"]["all"]["rephrase"] == {"model": "writer", "style": "formal"}
    assert list(manifest["models"]) == ["writer"]

    project.settings["releases"]["main"]["mix"]["all"]["rephrase"] = {
        "model": "writer",
        "style": "terse",
    }
    project.build()
    assert sum("terse style" in get_prompt(body) for body in server.requests) == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rephrse": "writer"}, "unknown key 'rephrse'. Did you mean 'rephrase'"),
        ({"rejuge": "writer"}, "Did you mean 'rejudge'"),
        ({"rephrase": {"model": "writer", "stile": "x"}}, r"all\.rephrase\): .*mean 'style'"),
        ({"rephrase": {"style": "x"}}, r"all\.rephrase\): 'model' is missing"),
        ({"rephrase": "writr"}, "not a model. Did you mean 'writer'"),
    ],
)
def test_step_key_error_names_the_cause(project, keys, message):
    project.settings["models"] = {"writer": {"model": "writer"}}
    project.add_source("data", []).add_release({"all": {"sources": ["data"], **keys}})
    with pytest.raises(InputError, match=message):
        Project.open(project.save())


def test_step_key_is_not_serialized_when_unset(project):
    project.add_source("data", []).add_release({"all": {"sources": ["data"], "rephrase": None}})
    assert (
        "rephrase"
        not in Project.open(project.save()).config.releases["main"].mix["all"].model_dump()
    )


def test_reference_lists_the_step_key():
    reference = render_reference()
    assert "| `rephrase` | [Rephrase](#rephrase) | unset | Rewrite the last user turn" in reference
    assert '| `style` | string | `"formal"` | Style of the new prompt. |' in reference
