"""How blocking gates, warnings and waivers affect a build."""

import pytest

from dolci_assets.errors import InputError
from dolci_assets.mix.mix_stage import MixStage
from dolci_assets.storage import ledger
from dolci_assets_tests.support.fake_model_server import make_judge_script
from dolci_assets_tests.support.project_builder import make_pairs


@pytest.fixture
def project(project):
    return project.add_source("data", make_pairs("p", 5, language="en")).add_release(size=3)


def test_ledger_balance_blocks_when_record_is_missing(project, monkeypatch):
    query = f"FROM ({ledger._LEDGER_QUERY}) WHERE status <> 'unused'"
    monkeypatch.setattr(ledger, "_LEDGER_QUERY", query)
    assert project.build().get_gates_with_status("blocked") == {"ledger_balance"}
    assert not project.get_release_directory().exists()


def test_judge_calibration_blocks_when_uncalibrated_judge_was_called(project, monkeypatch, server):
    monkeypatch.setattr(MixStage, "_exclude_uncalibrated", lambda *arguments: None)
    server.serve(project, "judge", make_judge_script(lambda answer: 1 if answer == "No." else 9))
    project.add_source("data", make_pairs("p", 2, rejected="No."))
    project.add_release({"all": {"sources": ["data"], "rejudge": "judge"}})
    assert project.build().get_gates_with_status("blocked") == {"judge_calibration"}
    assert not project.get_release_directory().exists()


def test_protected_sets_blocks_unreadable_and_empty_items(project):
    lines = ['{"prompt": "One"}', '{"prompt": "Two"}', '{"prompt": " "}', '{"prompt": "cut']
    project.write("bench.jsonl", "\n".join(lines))
    assert project.build().get_gates_with_status("blocked") == {"protected_sets"}
    assert "2 of the 4 items of 'bench'" in project.gate_results["protected_sets"].examples[0]


def test_decontamination_cannot_be_waived(project):
    with pytest.raises(InputError, match="cannot be waived"):
        project.add_release(waivers={"decontamination": "A trial."}).build()


def test_empty_release_is_not_published_when_quotas_is_waived(project):
    project.settings["sources"]["data"]["license"] = None
    assert project.add_release().build().get_gates_with_status("blocked") == {"quotas"}
    project.add_release(waivers={"quotas": "A trial."}).build()
    assert not project.get_release_directory().exists()


def test_warnings_are_published_in_manifest(project):
    project.add_source("biased", make_pairs("long", 200, rejected="No."))
    project.add_source("closed", make_pairs("closed", 2), license="proprietary")
    gates = project.add_release().build().read_manifest()["gates"]
    warnings = {name for name, gate in gates.items() if gate["status"] == "warned"}
    assert warnings == {"length_bias", "sources_used"}
