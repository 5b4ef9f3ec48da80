import json

import pytest

from dolci_assets import api
from dolci_assets.errors import InputError
from dolci_assets.review.explain import format_explanation
from dolci_assets_tests.support.project_builder import ITEM, make_pair, make_pairs, make_random_text


def get_lineage(project, id, release="main"):
    (lineage,) = api.explain(id, project.root, release)["records"]
    return lineage


def test_explain_traces_released_row_to_its_record(built_project, command):
    row = built_project.get_released_rows()["p3"]
    result = json.loads(command("explain", row["pair_id"], "--json", cwd=built_project.root).stdout)
    records = {record["release"]: record for record in result["records"]}
    location = [records["main"][key] for key in ("file", "line", "revision", "status")]
    assert location == ["data.jsonl", 4, row["source_revision"], "released"]
    assert [entry["row"] for entry in result["published"]] == [row | {"split": "train"}]
    withheld = records["blocked"]
    assert withheld["reason"] == withheld["candidates"][0]["reason"] == "blocked: by quotas"


def test_explain_finds_record_by_id_qualified_id_or_line(built_project):
    assert (
        get_lineage(built_project, "tie")
        == get_lineage(built_project, "data/tie")
        == get_lineage(built_project, "data.jsonl:7")
    )
    with pytest.raises(InputError, match="No row has the id"):
        get_lineage(built_project, "tie' OR 1=1 --")


def test_explain_shows_evidence_when_record_was_dropped(built_project):
    assert get_lineage(built_project, "leak")["candidates"][0]["protected_item"]["text"] == ITEM
    assert "data/p0" in get_lineage(built_project, "copy")["reason"]
    unreadable = get_lineage(built_project, "data.jsonl:9")
    assert (unreadable["stage"], unreadable["candidates"]) == ("read", [])
    output = "\n".join(format_explanation(api.explain("flipped", built_project.root)))
    assert "dropped at judge (flipped_label" in output
    assert "score 7 for rejected" in output


def test_explain_shows_contributing_records_and_step_results(built_project):
    (candidate,) = get_lineage(built_project, "low")["candidates"]
    assert candidate["made_from"] == ["rated/high", "rated/low"]
    assert candidate["id"] == built_project.get_released_rows()["high"]["pair_id"]
    (judged,) = get_lineage(built_project, "confirmed", "rejudged")["candidates"]
    assert (judged["text"]["margin"], judged["after_steps"]["margin"]) == (None, 5)


def test_explain_uses_last_build_of_each_release_and_earlier_versions(project):
    project.add_source("data", make_pairs("p", 2)).save()
    with pytest.raises(InputError, match="Build first"):
        api.explain("p0", project.root)
    removed_id = project.build().get_released_rows()["p0"]["pair_id"]
    project.add_source("data", [make_pair("new"), make_pair("p1")]).add_release(name="other")
    with project.open() as build:
        build.materialize_stages(build.pipeline.releases["other"].stages)
    (candidate,) = get_lineage(project, "p0")["candidates"]
    assert candidate["text"]["messages"][0]["content"] == make_random_text("p0")
    result = api.explain(removed_id, project.build().root)
    assert (result["records"], result["published"][0]["row"]["source_row_id"]) == ([], "p0")
