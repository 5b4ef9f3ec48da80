"""A small project with a model step, whose source has changed since its release was published."""

import json
import shutil
from collections import Counter

from dolci_assets_tests.support.cli_process import CliProcess
from dolci_assets_tests.support.fake_model_server import get_prompt
from dolci_assets_tests.support.project_builder import ProjectBuilder, make_pairs, make_random_text

STATE_FILES = ["dolci.lock", "dolci.splits.parquet"]


class Scenario:
    def __init__(self, directory, server):
        self.directory, self.server = directory, server
        self.project_directory = directory / "project"
        self._template_directory = directory / "template"
        project = ProjectBuilder(self._template_directory)
        project.settings["validation"] = 0.2
        for name in ("big", "small"):
            server.serve(
                project,
                name,
                lambda body: make_random_text([body["model"], get_prompt(body)]),
                concurrency=1,
            )
        delta = {"sources": ["data"], "generate": {"chosen": "big", "rejected": "small"}}
        project.add_source("data", make_pairs("p", 6, language="en")).add_release(
            {"delta": delta}
        ).save()
        self._run_successful_build(project)
        self._old_release, self._old_requests = project.read_release_bytes(), self._count_requests()
        project.add_source("data", make_pairs("p", 12, language="en"))
        self._expected_outputs = {}

    def reset_project(self, *, is_first_build=False):
        """Return a new copy of the project, without any build's files if `is_first_build`."""
        shutil.rmtree(self.project_directory, ignore_errors=True)
        patterns = ["out", "dolci.responses*", *STATE_FILES] if is_first_build else []
        ignore = shutil.ignore_patterns(*patterns)
        shutil.copytree(
            self._template_directory, self.project_directory, symlinks=True, ignore=ignore
        )
        self.server.requests.clear()
        return ProjectBuilder(self.project_directory)

    def start_build(self, project, *injectors):
        arguments = ["build", "--project", project.root, "--workers", 2]
        return CliProcess(arguments, self.directory, injectors)

    def run_baseline_build(self, *injectors, is_first_build=False):
        """Build without a fault, and save the outputs that every recovery must reproduce."""
        project = self.reset_project(is_first_build=is_first_build)
        self._run_successful_build(project, *injectors)
        self._expected_outputs[is_first_build] = self._read_outputs(project)

    def identify_release(self, project, *, is_first_build=False):
        """Return "old" or "new": the release that the published files equal, byte for byte."""
        actual_release = project.read_release_bytes()
        if actual_release == ({} if is_first_build else self._old_release):
            return "old"
        assert actual_release == self._expected_outputs[is_first_build]["release"], (
            "The published release is neither the old nor the new one."
        )
        return "new"

    def assert_build_recovers(self, project, *, is_first_build=False, max_repeats_per_model=1):
        self._run_successful_build(project)
        self.assert_matches_baseline(project, is_first_build, max_repeats_per_model)

    def assert_matches_baseline(self, project, is_first_build=False, max_repeats_per_model=0):
        """`max_repeats_per_model` allows for requests that were in flight at the fault."""
        actual, expected = self._read_outputs(project), self._expected_outputs[is_first_build]
        assert [name for name in expected if actual[name] != expected[name]] == [], actual["hidden"]
        requests = self._count_requests()
        assert is_first_build or not requests & self._old_requests, "An old response was lost."
        repeats = Counter(model for model, _ in (requests - Counter(set(requests))).elements())
        assert max(repeats.values(), default=0) <= max_repeats_per_model, "A new response was lost."

    def _run_successful_build(self, project, *injectors):
        exit_status, output = self.start_build(project, *injectors).wait_for_exit()
        assert (exit_status, "Traceback" in output) == (0, False), output

    def _count_requests(self):
        return Counter((body["model"], json.dumps(body)) for body in self.server.requests)

    def _read_outputs(self, project):
        return {
            "release": project.read_release_bytes(),
            "ledger": project.query_warehouse("FROM ledger ORDER BY ALL"),
            "report": (project.root / "out/reports/main.html").read_bytes(),
            "hidden": sorted(
                str(path.relative_to(project.root)) for path in project.root.rglob(".*")
            ),
            **{name: (project.root / name).read_bytes() for name in STATE_FILES},
        }
