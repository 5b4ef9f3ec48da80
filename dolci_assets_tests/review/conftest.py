"""One project, built once, whose model-written rows exercise every section of a report."""

import pytest

from dolci_assets_tests.support.fake_model_server import FakeModelServer, make_judge_script
from dolci_assets_tests.support.project_builder import (
    ITEM,
    ProjectBuilder,
    make_pair,
    make_random_text,
)
from dolci_assets_tests.support.release_fixtures import MARKUP


def add_unjudged_releases(project):
    scores = {"chosen_score": 9, "rejected_score": 5, "language": "en"}
    rows = [
        make_pair(f"p{n}", chosen=make_random_text((n, "long"), 30), **scores) for n in range(6)
    ]
    rows += [
        make_pair("tie", f"{make_random_text('tie')} {MARKUP}", chosen_score=1, rejected_score=1),
        make_pair("leak", f"{make_random_text('before')} {ITEM}"),
        {"id": f"broken{MARKUP}"},
    ]
    project.add_source("data", rows)
    project.add_source("copies", [rows[0] | {"id": "copy", "chosen_score": 6}])
    clean_prompt = make_random_text("r")
    ratings = [
        {"id": row_id, "prompt": prompt, "response": make_random_text(row_id), "score": score}
        for prompt, row_id, score in [
            (ITEM, "a", 1),
            (ITEM, "b", 2),
            (clean_prompt, "low", 1),
            (clean_prompt, "high", 4),
        ]
    ]
    project.add_source("rated", ratings, "ratings").add_release()
    project.add_release({"short": {"sources": ["data"]}}, size=50, name="blocked")


def add_judged_release(project, server):
    server.serve(project, "judge", make_judge_script(lambda answer: int(answer[0])))
    rows = [
        make_pair("confirmed", chosen="8 good", rejected="3 bad"),
        make_pair("flipped", chosen="2 bad", rejected="7 good"),
    ]
    votes = [make_pair(f"v{n}", chosen="9 good", rejected="1 poor", language="en") for n in "01"]
    project.add_source("judged", rows).add_source("votes", votes, decision="protected_eval")
    project.settings["calibration"] = {"votes": "votes", "min_votes": 2}
    project.add_release({"core": {"sources": ["judged"], "rejudge": "judge"}}, name="rejudged")


@pytest.fixture(scope="session")
def built_project(tmp_path_factory):
    project = ProjectBuilder(tmp_path_factory.mktemp("review"))
    add_unjudged_releases(project)
    with FakeModelServer() as server:
        add_judged_release(project, server)
        return project.build()
