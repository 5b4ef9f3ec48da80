"""CLI builds with injected faults, and the builds that recover from them."""

import os
import random
import time

import dagster as dg
import pytest

from dolci_assets.config.project import Project
from dolci_assets.defs.instance import open_instance
from dolci_assets.file_utils import list_files
from dolci_assets.storage.project_lock import acquire_project_lock
from dolci_assets_tests.fault_injection import injectors
from dolci_assets_tests.fault_injection.harness import CTRL_C, FULL_DISK, KILL, InjectionPoint
from dolci_assets_tests.support.cli_process import TIMEOUT_SECONDS, CliProcess

needs_namespaces = pytest.mark.usefixtures("namespaces")


@pytest.fixture
def project(scenario, harness):
    harness.get_baseline(is_first_build=False)
    return scenario.reset_project()


def test_fork_server_is_single_threaded(tmp_path):
    process = CliProcess(["--version"], tmp_path, [injectors.print_parent_thread_count])
    exit_status, output = process.wait_for_exit()
    assert (exit_status, output.splitlines()[0]) == (0, "1"), output


def test_build_recovers_when_killed_while_publishing(harness, project):
    point = InjectionPoint(is_first_build=False, area="publishing", fraction=0.9)
    assert harness.run_trial(KILL, point) == ("publishing", "old")
    with open_instance(Project.open(project.root)) as instance:
        statuses = [run.status for run in instance.get_runs()]
    assert statuses.count(dg.DagsterRunStatus.FAILURE) == 1
    assert dg.DagsterRunStatus.STARTED not in statuses


@needs_namespaces
def test_build_recovers_when_disk_fills_while_storing_responses(harness):
    point = InjectionPoint(is_first_build=False, area="responses", fraction=0.5)
    assert harness.run_trial(FULL_DISK, point) == ("responses", "old")


def test_build_exits_130_when_interrupted_between_steps(scenario, project):
    build = scenario.start_build(project, injectors.interrupt_between_steps)
    exit_status, output = build.wait_for_exit()
    assert (exit_status, output.startswith("Interrupted.")) == (130, True), output
    assert scenario.identify_release(project) == "old"


@pytest.mark.parametrize(
    ("fault", "seed"),
    [
        (KILL, 0),
        *(
            pytest.param(fault, seed, marks=pytest.mark.slow)
            for fault in (KILL, CTRL_C)
            for seed in (1, 2, 3)
        ),
    ],
)
def test_build_recovers_from_fault_at_random_point(harness, fault, seed):
    rng = random.Random(seed)
    points = (harness.sample_point(fault, rng, first_build_probability=0) for _ in range(5))
    assert any(harness.run_trial(fault, point) for point in points)


def corrupt_output_files(project):
    """Truncate, edit or replace each file under out/, except Dagster's."""
    rng = random.Random(0)
    for name, path in list_files(project.root / "out").items():
        if not name.startswith("dagster/"):
            content = path.read_bytes()
            truncated_content = content[: rng.randrange(len(content) + 1)]
            path.write_bytes(rng.choice([truncated_content, content.replace(b"0", b"1"), b"[]"]))


def test_concurrent_builds_repair_moved_and_corrupt_project_once(scenario, project):
    """One test covers locking and repair, because each needs a complete build."""
    project.root = project.root.rename(project.root.with_name("it's [a=b] 100%25 #1? *moved*"))
    corrupt_output_files(project)
    with acquire_project_lock(Project.open(project.root)):
        builds = [scenario.start_build(project), scenario.start_build(project)]
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not all("Another build" in build.read_output() for build in builds):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    results = [build.wait_for_exit() for build in builds]
    assert [result.exit_status for result in results] == [0, 0], results
    assert not any("Traceback" in result.output for result in results), results
    assert any("was altered after it was written" in result.output for result in results), results
    assert sorted("Stages: 0 ran" in result.output for result in results) == [False, True]
    assert len(scenario.server.requests) == 12
    scenario.assert_matches_baseline(project)


@needs_namespaces
@pytest.mark.parametrize(
    "pattern",
    [
        "**",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in (".", "dolci.responses.sqlite", "out")
        ),
        *(
            pytest.param(f"out/{name}", marks=pytest.mark.slow)
            for name in ("dagster/**", "store/*", "releases")
        ),
    ],
)
def test_build_exits_2_when_path_is_read_only(scenario, project, pattern):
    paths = [project.root] if pattern == "." else list(project.root.glob(pattern))
    modes = {path: path.stat().st_mode for path in paths}
    for path, mode in modes.items():
        path.chmod(mode & 0o555)
    exit_status, output = scenario.start_build(project, injectors.drop_privileges).wait_for_exit()
    for path, mode in modes.items():
        path.chmod(mode)
    assert (exit_status, "Give this user access" in output) == (2, True), output
    assert "Traceback" not in output
    assert scenario.identify_release(project) == "old" or pattern == "out"


@pytest.mark.parametrize(
    "file_name", ["runs.db", pytest.param("runs/index.db", marks=pytest.mark.slow)]
)
def test_build_names_directory_to_delete_when_dagster_database_is_corrupt(
    scenario, project, file_name
):
    os.truncate(project.root / "out/dagster/history" / file_name, 5000)
    exit_status, output = scenario.start_build(project).wait_for_exit()
    assert (exit_status, f"delete {project.root}/out/dagster," in output) == (3, True), output
    assert scenario.identify_release(project) == "old"


@pytest.mark.slow
def test_build_recovers_when_worker_process_dies(scenario, project):
    exit_status, output = scenario.start_build(
        project, injectors.kill_shard_workers
    ).wait_for_exit()
    assert (exit_status, output.startswith("A worker process died")) == (3, True), output
    assert scenario.identify_release(project) == "old"
    scenario.assert_build_recovers(project, max_repeats_per_model=0)
