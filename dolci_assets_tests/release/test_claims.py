"""The card, manifest and report state only what was checked. All rows are model-written."""

from dolci_assets.release.card import render_card
from dolci_assets_tests.support.fake_model_server import make_judge_script
from dolci_assets_tests.support.project_builder import make_pair, make_pairs
from dolci_assets_tests.support.release_fixtures import read_card, render_report

WAIVER = {"judge_calibration": "no votes exist"}


def list_decontamination_entries(project):
    entries = (entry for row in project.read_rows() for entry in row["transformation_log"])
    return [entry for entry in entries if entry.startswith("decontaminate:")]


def build_judged_release(project, server, vote_counts, **release):
    """Build one English and one Finnish pair. The judge scores an answer by its first digit."""
    votes = [
        make_pair(f"{code}{index}", chosen="9 a", rejected="2 b", language=code)
        for code, count in vote_counts.items()
        for index in range(count)
    ]
    if votes:
        project.add_source("votes", votes, decision="protected_eval")
        project.settings["calibration"] = {"votes": "votes", "min_votes": 4}
    server.serve(project, "judge", make_judge_script(lambda answer: int(answer[0])))
    rows = [
        make_pair(code, f"{code}?", chosen="9 x", rejected="2 y", language=code)
        for code in ("en", "fi")
    ]
    project.add_source("data", rows)
    return project.add_release(
        {"core": {"sources": ["data"], "rejudge": "judge"}}, **release
    ).build()


def test_judge_gate_blocks_until_waived_when_language_is_unmeasured(project, server):
    build_judged_release(project, server, {"en": 8, "fi": 3})
    assert project.get_gates_with_status("blocked") == {"judge_calibration"}
    (violation,) = project.gate_results["judge_calibration"].examples
    assert violation.startswith("'judge' in 'fi' (Finnish): not measured")
    assert "judge was not measured in &#39;fi&#39; (Finnish)" in render_report(project)

    build_judged_release(project, server, {"en": 8, "fi": 3}, waivers=WAIVER)
    assert project.read_manifest()["unmeasured_judge_languages"] == {"judge": ["fi"]}
    assert "**The judge judge was not measured in 'fi' (Finnish)**" in read_card(project)
    assert "has not checked who cast them" in read_card(project)


def test_judge_gate_passes_when_every_language_has_min_votes(project, server):
    build_judged_release(project, server, {"en": 4, "fi": 4, "de": 1})
    assert "judge_calibration" in project.get_gates_with_status("passed")
    assert "not measured" not in read_card(project)


def test_card_names_every_language_when_judge_has_no_votes(project, server):
    build_judged_release(project, server, {}, waivers=WAIVER)
    assert "not measured in 'en' (English), 'fi' (Finnish)**" in read_card(project)


def test_release_claims_no_search_when_nothing_is_protected(project):
    del project.settings["sources"]["bench"]
    project.add_source("data", make_pairs("p", 5)).add_release(size=3)
    assert project.build().get_gates_with_status("blocked") == {"protected_sets"}
    project.add_release(size=3, waivers={"protected_sets": "a trial"}).build()
    assert list_decontamination_entries(project) == ["decontaminate:unchecked"] * 3
    manifest, card, report = project.read_manifest(), read_card(project), render_report(project)
    assert manifest["decontamination"]["methods"] == []
    assert manifest["gates"]["decontamination"]["status"] == "skipped"
    assert "\n\nSkipped, so not checked: decontamination, judge_calibration, length_bias" in card
    assert "`waived` and `warned` mean that the release violates it" in card
    assert "No evaluation was protected" in card
    assert "Searched by: no method" in report
    assert "<td>unused<td>not_needed" in report


def test_card_separates_declarations_from_checks(project):
    manifest = project.add_source("data", make_pairs("p", 3)).build().read_manifest()
    assert list_decontamination_entries(project) == ["decontaminate:clean"] * 3
    pin = manifest["pins"]["data"]
    assert (pin["declared_license"], pin["hub_card_license"]) == ("mit", None)
    assert "dolci has not verified them" in read_card(project)
    assert "whether its language was declared or detected" in read_card(project)

    manifest["settings"]["mix"]["all"]["generate"] = {"answer": {"default": "large"}}
    manifest["decontamination"]["protected"]["bench"]["unreadable"] = 2
    manifest["gates"]["quotas"] |= {"status": "waived", "offending": 45, "examples": ["short"]}
    del manifest["unmeasured_judge_languages"]
    for sentence in (
        "Models wrote or translated text in these components: all.",
        "Unreadable items were not searched for.",
        "**quotas** found 45 violations, including:",
    ):
        assert sentence in render_card(manifest)
        assert sentence not in read_card(project)
