import json
import shutil

import pytest
from huggingface_hub import DatasetCard

from dolci_assets.errors import InputError
from dolci_assets.release.card import render_card
from dolci_assets.release.evaluations import parse_evaluation
from dolci_assets.release.integrity import find_integrity_errors, get_data_files
from dolci_assets_tests.support.project_builder import make_pairs
from dolci_assets_tests.support.release_fixtures import read_card

NO_RESULTS_TEXT = "No evaluation results are attached."
RESULTS = {
    "results": {
        "gsm8k": {
            "alias": "gsm8k",
            "sample_len": 100,
            "exact_match,strict-match": 0.42,
            "exact_match_stderr,strict-match": 0.0496,
        },
        "<b>odd</b>": {"acc,none": 0.5, "acc_stderr,none": "N/A", "f1,none": float("nan")},
        "group": {" ": " ", "alias": "group"},
    },
    "n-shot": {"gsm8k": 5},
    "n-samples": {"gsm8k": {"original": 1319, "effective": 100}},
    "config": {"model_args": "pretrained=/scratch/someone/run7/step-200,token=made-up-secret"},
    "lm_eval_version": "0.4.13",
}


def test_attach_adds_scores_that_survive_rebuild_of_identical_data(project, command):
    project.add_source("data", make_pairs("p", 8)).add_release(size=5)
    before = project.build().read_manifest()
    assert NO_RESULTS_TEXT in read_card(project)
    project.write("results.json", json.dumps(RESULTS))
    for _ in range(2):
        assert command("attach", "main", "results.json", cwd=project.root).returncode == 0
    assert find_integrity_errors(project.get_release_directory()) == []
    assert get_data_files(project.read_manifest()) == get_data_files(before)
    assert read_card(project).count("**run7/step-200**, lm-eval 0.4.13") == 1
    assert (
        "| gsm8k | exact_match (strict-match) | 5 | 100 of 1,319 | 0.4200 | 0.0496 |"
        in read_card(project)
    )
    assert "| \\<b\\>odd\\</b\\> | acc |  |  | 0.5000 |  |" in read_card(project)
    attached = project.read_release_bytes()
    assert not any(b"secret" in content or b"someone" in content for content in attached.values())

    assert NO_RESULTS_TEXT in read_card(project.add_release(size=6).build())
    shutil.rmtree(project.root / "out")
    assert project.add_release(size=5).build().read_release_bytes() == attached
    assert command("attach", "main", "--clear", cwd=project.root).returncode == 0
    assert project.read_manifest() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"doc_id": 0}\n{"doc_id": 1}', "not a result file"),
        ('{"results": [1]}', "not a result file"),
        ('{"results": {}}', "no scores"),
        (json.dumps({"results": RESULTS["results"]}), "--model"),
    ],
)
def test_parse_evaluation_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(InputError, match=message):
        parse_evaluation(tmp_path / "results.json")


def test_card_lists_source_credits_and_judges(project):
    project.add_source(
        "data", make_pairs("p", 3), license="0bsd", attribution="Harbour <Archive>, 2020"
    )
    manifest = (
        project.add_source("more", make_pairs("q", 3), license="odc-by-1.0").build().read_manifest()
    )
    assert "| data | Harbour \\<Archive\\>, 2020 | 3 | 0bsd |" in read_card(project)
    assert "| more | none given | 3 | odc-by-1.0 |" in read_card(project)
    assert all(entry["sha256"] in read_card(project) for entry in get_data_files(manifest).values())
    assert "## Models" not in read_card(project)

    manifest["pins"]["more"]["hub"] = "org/more"
    model = {"model": "org/large", "revision": "abc", "sampling": {}}
    statistics = {
        "votes": 40,
        "decided": 0,
        "agreement": None,
        "order_bias": 0.25,
        "length_bias": 0.1,
    }
    manifest["models"] = {"calibrated": model, "uncalibrated": model | {"revision": None}}
    manifest["judges"] = dict.fromkeys(manifest["models"], "judge/1")
    manifest["calibration"] = {
        "calibrated": {"judge": "org/large@abc", "languages": {"de": statistics}}
    }
    card = DatasetCard(render_card(manifest))
    assert (card.data.license, card.data.source_datasets) == (["odc-by", "other"], ["org/more"])
    assert "| calibrated | org/large | abc |  | prompt judge/1 |" in card.text
    assert (
        "| uncalibrated | org/large | not pinned |  | prompt judge/1, not calibrated |" in card.text
    )
    assert "| org/large@abc | de | 40 | 0 |  | 25% | +10% |" in card.text
