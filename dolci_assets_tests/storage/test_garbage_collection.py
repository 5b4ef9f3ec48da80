import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from dolci_assets import api
from dolci_assets.file_utils import list_files
from dolci_assets_tests.support.project_builder import make_pairs


def read_files_outside_store(project):
    files = list_files(project.root).items()
    return {name: path.read_bytes() for name, path in files if not name.startswith("out/store/")}


def test_gc_removes_only_artifacts_that_no_release_uses(project, command):
    project.add_source("data", make_pairs("old", 3)).build()
    assert api.gc(project.root)["removed"]["artifacts"] == 0
    project.add_source("data", make_pairs("p", 3)).add_release(name="other").build()
    project.add_source("data", make_pairs("q", 3))
    with project.open() as build:
        build.materialize_stages(
            build.pipeline.releases["main"].stages
        )  # "other" still uses the earlier rows
    project.write("dolci.responses.sqlite", "recorded")
    project.write("out/store/notes/mine/artifact.json", "{}")
    before, stored = read_files_outside_store(project), set(project.root.glob("out/store/*/*"))

    dry_run_result = json.loads(command("gc", "--dry-run", "--json", cwd=project.root).stdout)
    assert set(project.root.glob("out/store/*/*")) == stored
    assert api.gc(project.root)["removed"] == dry_run_result["removed"]
    removed_paths = stored - set(project.root.glob("out/store/*/*"))
    assert len(removed_paths) == dry_run_result["removed"]["artifacts"] > 20
    assert (project.root / "out/store/notes/mine").exists()
    assert read_files_outside_store(project) == before
    assert project.query_warehouse("SELECT count(*) FROM ledger") == [(6,)]
    assert api.explain("p0", project.root)["records"][0]["release"] == "other"
    with project.open() as build:
        build.materialize_stages(build.pipeline.releases["main"].stages)
    assert build.runner.seconds_by_stage == {}


def test_gc_waits_for_running_build_and_keeps_its_artifacts(project):
    project.add_source("data", make_pairs("p", 3)).build().add_source("data", make_pairs("q", 3))
    with ThreadPoolExecutor() as pool:
        with project.open() as build:
            collecting = pool.submit(api.gc, project.root)
            build.runner.materialize_stage(build.pipeline.shared.features)
            with pytest.raises(TimeoutError):
                collecting.result(0.3)
        assert collecting.result()["removed"]["artifacts"] == 0
