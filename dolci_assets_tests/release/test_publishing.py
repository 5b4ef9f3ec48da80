import copy
import json
import shutil

import datasets
import pyarrow.parquet as pq
import pytest

from dolci_assets.errors import Blocked, InputError
from dolci_assets.release.integrity import find_integrity_errors
from dolci_assets_tests.support.project_builder import (
    ProjectBuilder,
    make_pair,
    make_pairs,
    make_turns,
)

DPO_COLUMNS = """
    pair_id, messages, chosen, rejected, language, domain, source_id, source_revision,
    source_row_id, source_license, preference_origin, judge_or_verifier, preference_margin,
    rollout_model, transformation_log, overlap_family, split_group"""


@pytest.fixture
def project(project):
    return project.add_source("data", make_pairs("p", 20))


def load_release(project, name="main"):
    return datasets.load_dataset(
        str(project.get_release_directory(name)), cache_dir=str(project.root.parent / "cache")
    )


def test_load_dataset_opens_each_release_kind(project):
    row = make_pair(
        1,
        "Why?",
        chosen="Because.",
        rejected="No.",
        language="no",
        chosen_score=3,
        rejected_score=1,
    )
    project.add_source("data", [row], overlap_family="kin")
    for kind in ("dpo", "sft", "rl"):
        project.add_release(kind=kind, name=kind)
    project.build()
    (dpo,), (sft,), (rl,) = (load_release(project, kind)["train"] for kind in ("dpo", "sft", "rl"))
    assert list(dpo) == DPO_COLUMNS.replace(",", "").split()
    assert [dpo["messages"], dpo["chosen"], dpo["rejected"]] == [
        make_turns("u:Why?"),
        make_turns("a:Because."),
        make_turns("a:No."),
    ]
    assert (dpo["preference_margin"], dpo["overlap_family"], dpo["language"]) == (2, "kin", "no")
    assert (sft["messages"], rl["messages"]) == (
        make_turns("u:Why?", "a:Because."),
        make_turns("u:Why?"),
    )
    assert (
        dpo["source_revision"]
        == sft["source_revision"]
        == project.read_manifest("rl")["pins"]["data"]["revision"]
    )


def test_load_dataset_ignores_its_cache_after_rebuild(project):
    assert len(load_release(project.add_release(size=5).build())["train"]) == 5
    assert len(load_release(project.add_release(size=7).build())["train"]) == 7


def test_blocked_build_leaves_previous_release_unchanged(project):
    before = project.add_release(size=5).build().read_release_bytes()
    assert project.add_release(size=500).build().get_gates_with_status("blocked") == {"quotas"}
    assert project.read_release_bytes() == before


def test_publish_blocks_when_draft_is_altered_after_gates(project):
    with project.open() as build:
        stages = build.pipeline.releases["main"]
        build.materialize_stages(stages.stages)
        statuses = {result.status for result in stages.get_gate_results(build.runner)}
        assert statuses == {"passed", "skipped"}
        (file,) = build.runner.materialize_stage(stages.draft).tables["data"]
        original_bytes = file.read_bytes()
        file.write_bytes(original_bytes[:100] + b"!" + original_bytes[101:])
        with pytest.raises(Blocked, match="altered"):
            build.publish_release("main")
    assert not project.get_release_directory().exists()
    assert original_bytes in project.build().read_release_bytes().values()


def test_inspection_caches_nothing_when_draft_is_altered_before_gates(project):
    with project.open() as build:
        stages = build.pipeline.releases["main"]
        (file,) = build.runner.materialize_stage(stages.draft).tables["data"]
        pq.write_table(pq.read_table(file).slice(1), file)
        with pytest.raises(InputError, match="altered during the build"):
            build.materialize_stages(stages.stages)
    assert len(project.build().read_rows()) == 20


@pytest.fixture(scope="module")
def published_project(tmp_path_factory):
    project = ProjectBuilder(tmp_path_factory.mktemp("published"))
    return project.add_source("data", make_pairs("p", 20)).build()


def edit_manifest(directory):
    manifest = json.loads((directory / "manifest.json").read_bytes())
    (directory / "manifest.json").write_text(json.dumps(manifest | {"rows": 1}))


@pytest.mark.parametrize(
    ("damage", "expected_error"),
    [
        (lambda directory: next(directory.glob("data/*/*")).write_bytes(b"PAR1"), "was altered"),
        (lambda directory: next(directory.glob("data/*/*")).unlink(), "is missing"),
        (lambda directory: (directory / "data/train/more.parquet").touch(), "not in the manifest"),
        (lambda directory: (directory / "README.md").write_text("Fine."), "README.md was altered"),
        (lambda directory: (directory / "manifest.json").write_text("{"), "is damaged"),
        (lambda directory: (directory / "manifest.json").unlink(), "is missing"),
        (edit_manifest, "was edited"),
    ],
)
def test_check_finds_damage_and_build_repairs_it(published_project, damage, expected_error):
    project = published_project
    before = project.read_release_bytes()
    assert find_integrity_errors(project.get_release_directory()) == []
    damage(project.get_release_directory())
    (error,) = find_integrity_errors(project.get_release_directory())
    assert expected_error in error
    assert project.build().read_release_bytes() == before


def test_build_succeeds_when_project_was_copied_without_symlinks(published_project, tmp_path):
    project, before = copy.copy(published_project), published_project.read_release_bytes()
    project.root = shutil.copytree(project.root, tmp_path / "it's [a=b] *copy*")
    assert project.build().read_release_bytes() == before
    assert not project.last_build.runner.seconds_by_stage
    assert project.query_warehouse("SELECT count(*) FROM ledger") == [(20,)]
