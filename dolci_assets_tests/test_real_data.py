"""Builds from real public rows, if they are present next to the checkout."""

import json

import datasets
import pytest

from dolci_assets_tests.support.project_builder import REAL_DATA

FILES = {
    ("dpo", "preference"): ["preference/[!k]*", "dolci/*_dpo.jsonl"],
    ("sft", "chat"): ["sft/*", "dolci/*_sft*.jsonl", "tools/*"],
    ("rl", "prompts"): ["dolci/*_rl.jsonl", "math/*"],
}


def read_records(path):
    content = path.read_bytes()
    return (
        json.loads(content)
        if path.suffix == ".json"
        else list(map(json.loads, content.splitlines()))
    )


@pytest.mark.real_data
@pytest.mark.slow  # recipes/test_real_rows.py builds from fewer real rows
def test_build_accounts_for_real_rows_and_drops_real_benchmark_items(project, tmp_path):
    project.settings["validation"] = 0.05
    for path in (REAL_DATA / "evals").iterdir():
        columns = {"prompt": 1} if path.suffix == ".tsv" else {}
        project.add_source(
            path.stem, [], "prompts", path=str(path), decision="protected_eval", columns=columns
        )
    counts = {}
    for (kind, format), patterns in FILES.items():
        paths = [path for pattern in patterns for path in REAL_DATA.glob(pattern)]
        for path in paths:
            project.add_source(path.stem, [], format, path=str(path))
            counts[path.stem] = len(read_records(path))
        project.add_release({"all": {"sources": [path.stem for path in paths]}}, kind, name=kind)
    project.build(workers=2)

    assert (
        dict(project.query_warehouse("SELECT source_id, count(*) FROM ledger GROUP BY 1")) == counts
    )
    assert project.query_warehouse(
        "SELECT DISTINCT stage FROM ledger WHERE source_id = 'gsm8k_model_solutions'"
    ) == [("decontaminate",)]
    reasons = {reason for kind, _ in FILES for reason in project.get_drop_reasons(kind).values()}
    assert not {reason for reason in reasons if reason.startswith("read/")}
    assert not reasons & {"filter/repetition", "filter/context_mismatch", "language/wrong_language"}
    for kind, _ in FILES:
        dataset = datasets.load_dataset(
            str(project.get_release_directory(kind)), cache_dir=str(tmp_path / "cache")
        )
        assert sum(dataset.num_rows.values()) == project.read_manifest(kind)["rows"] > 1000

    upstream = read_records(REAL_DATA / "preference/ultrafeedback_flat.jsonl")
    released = [row for row in project.read_rows("dpo") if row["source_id"] == "ultrafeedback_flat"]
    assert len(released) > 500
    for row in released:
        original = upstream[int(row["source_row_id"].split(":")[1]) - 1]
        assert row["chosen"][0]["content"] == original["chosen"]
        assert original["metadata"]["score_chosen"] > original["metadata"]["score_rejected"]
