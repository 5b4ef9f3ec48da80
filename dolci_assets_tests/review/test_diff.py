import json
import shutil

import pytest

from dolci_assets import api
from dolci_assets.errors import Blocked, InputError
from dolci_assets.review.diff import format_diff
from dolci_assets_tests.support.project_builder import (
    ProjectBuilder,
    make_pair,
    make_pairs,
    make_random_text,
)

TOOL = {"type": "function", "function": {"name": "now", "parameters": {"type": "object"}}}


@pytest.fixture(scope="module")
def edited_project(tmp_path_factory):
    project = ProjectBuilder(tmp_path_factory.mktemp("diff"))
    rows = make_pairs("p", 5, language="en")
    rows_without_id = [
        {key: value for key, value in row.items() if key != "id"} for row in make_pairs("u", 3)
    ]
    project.add_source("data", rows).add_source("unnamed", rows_without_id).build()
    added = make_pair("new", language="en", domain="math", tools=[TOOL])
    project.add_source("data", [added, rows[1] | {"chosen": make_random_text("better")}, *rows[2:]])
    project.add_source("unnamed", rows_without_id[::-1], columns={"id": None})
    project.settings["sources"]["data"] |= {"where": {"language": "en"}, "language": "en"}
    project.settings["seed"] = 1
    return project.build()


def test_diff_reports_added_removed_and_changed_rows_but_not_reordering(edited_project, command):
    result = json.loads(command("diff", "main", "--json", cwd=edited_project.root).stdout)
    assert result["rows"] == {"added": 1, "removed": 1, "changed": 1, "same": 6}
    example_ids = {
        key: [row["source_row_id"] for row in rows] for key, rows in result["examples"].items()
    }
    assert example_ids == {"added": ["new"], "removed": ["p0"], "changed": ["p1"]}
    assert result["changed_columns"] == {"chosen": 1}
    assert result["mix"] == {"domains": {"chat": [8, 7], "math": [0, 1]}}
    causes = {cause["key"] for cause in result["causes"] if ".files." not in cause["key"]}
    keys = [
        "data.revision",
        "data.where",
        "unnamed.revision",
        "unnamed.columns",
        "data.language",
    ]
    assert causes == {"settings.seed", *(f"pins.{key}" for key in keys)}
    assert "  settings.seed: 0 -> 1" in format_diff(result)


def test_diff_addresses_versions_by_offset_hash_or_directory(edited_project):
    current, previous = api.versions(edited_project.root)["main"]
    assert current["version"] == f"main@{edited_project.read_manifest()['digest'][:16]}"
    by_offset = api.diff("main~1", "main", edited_project.root)
    assert by_offset == api.diff(
        previous["version"][:11], edited_project.get_release_directory(), edited_project.root
    )
    identical = api.diff(edited_project.get_release_directory(), current["folder"])
    assert (identical["rows"]["same"], identical["mix"], identical["causes"]) == (8, {}, [])


def test_diff_rejects_unknown_or_altered_release(edited_project, tmp_path):
    for name, message in {"mian": "Did you mean 'main'", "main~2": "matches 0 versions"}.items():
        with pytest.raises(InputError, match=message):
            api.diff(name, "main", edited_project.root)
    copy = shutil.copytree(edited_project.get_release_directory(), tmp_path / "copy")
    next(copy.glob("data/train/*")).write_bytes(b"")
    with pytest.raises(Blocked, match="was altered"):
        api.diff(copy, edited_project.get_release_directory())
