import pytest

from dolci_assets.mix import selection_loop
from dolci_assets.mix.selection import Selection
from dolci_assets_tests.support.fake_model_server import (
    get_delimited_text,
    get_prompt,
    make_judge_script,
)
from dolci_assets_tests.support.project_builder import make_pair, make_pairs, make_random_text

UNCALIBRATED = {"waivers": {"judge_calibration": "a scripted judge"}}


def build_with_rejudging(project, server, rows, excluded_ids, size, **other_components):
    """The judge agrees with every label but those of the `excluded_ids` rows."""
    preferred_answers = {row["rejected" if row["id"] in excluded_ids else "chosen"] for row in rows}
    server.serve(
        project, "judge", make_judge_script(lambda answer: 9 if answer in preferred_answers else 2)
    )
    mix = {"core": {"sources": ["data"], "rejudge": "judge"}} | other_components
    return project.add_source("data", rows).add_release(mix, size=size, **UNCALIBRATED).build()


def test_mix_selects_first_accepted_rows_and_processes_few_more(project, server):
    rows = make_pairs("p", 2000)
    odd_ids = {row["id"] for row in rows[1::2]}
    released = build_with_rejudging(project, server, rows, odd_ids, 200).get_released_rows()
    judged = {get_delimited_text(body, "answer") for body in server.requests}
    processed_ids = {row["id"] for row in rows if row["chosen"] in judged}
    assert len(released) == 200
    assert len(processed_ids - odd_ids) <= 205
    assert {
        name
        for name, reason in project.get_drop_reasons().items()
        if reason == "judge/flipped_label"
    } == processed_ids & odd_ids

    smaller_release = build_with_rejudging(project, server, rows, odd_ids, 100).get_released_rows()
    assert smaller_release.keys() < released.keys()
    assert {get_delimited_text(body, "answer") for body in server.requests} == judged


def test_mix_selects_next_duplicate_when_judge_excludes_first(project, server):
    rows = [
        make_pair(score, make_random_text(0), chosen_score=score, rejected_score=0)
        for score in (9, 5, 1)
    ]
    assert build_with_rejudging(project, server, rows, {"9"}, 1).get_released_rows().keys() == {"5"}
    assert project.get_drop_reasons() == {"9": "judge/flipped_label", "1": "dedupe/duplicate"}


def test_mix_needs_few_rounds_when_many_copies_are_excluded(project, server, monkeypatch):
    rounds, record = [], Selection.record_results
    monkeypatch.setattr(
        Selection, "record_results", lambda *arguments: rounds.append(record(*arguments))
    )
    rows = [
        make_pair(n, make_random_text(0), chosen_score=300 - n, rejected_score=0)
        for n in range(300)
    ]
    excluded_ids = {row["id"] for row in rows[:-1]}
    assert build_with_rejudging(
        project, server, rows, excluded_ids, "all"
    ).get_released_rows().keys() == {"299"}
    assert len(rounds) < 12


def test_mix_keeps_row_for_other_component_when_step_excludes_it(project, server):
    rows = make_pairs("p", 20)
    excluded_ids = {row["id"] for row in rows[:10]}
    released = build_with_rejudging(
        project, server, rows, excluded_ids, 20, plain={"sources": ["data"]}
    ).get_released_rows()
    plain = {name for name, row in released.items() if row["transformation_log"][-1] == "mix:plain"}
    assert plain == excluded_ids
    assert len(released) == 20


@pytest.mark.parametrize("size", [10, 30])
def test_mix_abandons_quota_when_step_accepts_nothing(project, server, monkeypatch, size):
    monkeypatch.setattr(selection_loop, "MAX_ATTEMPTS_WITHOUT_ACCEPTANCE", 20)
    rows = make_pairs("p", 400)
    build_with_rejudging(project, server, rows, {row["id"] for row in rows}, size)
    assert len(server.requests) < 200
    assert project.get_gates_with_status("blocked") == {"quotas"}
    assert "not processed" in project.gate_results["quotas"].examples[0]


def test_mix_sends_no_dropped_row_to_model(project, server):
    rows = [*make_pairs("p", 3), make_pair("tie", chosen_score=1, rejected_score=1)]
    build_with_rejudging(project.add_benchmark([rows[0]["prompt"]]), server, rows, set(), "all")
    assert project.get_released_rows().keys() == {"p1", "p2"}
    assert not [b for b in server.requests for r in rows[::3] if r["prompt"] in get_prompt(b)]
