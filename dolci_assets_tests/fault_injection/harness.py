"""Injects a fault into a build at a sampled point, and checks that the next build recovers."""

import os
import shutil
import signal
from collections import Counter
from functools import partial
from typing import NamedTuple

from dolci_assets_tests.fault_injection.injectors import (
    fill_disk,
    log_writes,
    record_cpu_seconds,
    use_small_disk,
)

KILL, FULL_DISK, CTRL_C = FAULTS = ("kill", "full-disk", "ctrl-c")
_EXPECTED_STATUS_AND_MESSAGE = {
    KILL: (-signal.SIGKILL, ""),
    FULL_DISK: (3, "The disk is full"),
    CTRL_C: (130, "Interrupted"),
}
_SIGNALS = {KILL: signal.SIGKILL, CTRL_C: signal.SIGINT}
_TIMED_PROBABILITY = {KILL: 0.4, FULL_DISK: 0, CTRL_C: 1}


class InjectionPoint(NamedTuple):
    is_first_build: bool
    area: str | None
    fraction: float
    """The fraction of the area's writes that precede the fault, or of CPU time if area is None."""


class Outcome(NamedTuple):
    area: str
    """The area of the last write that started."""
    published_release: str


class Baseline(NamedTuple):
    write_counts: Counter
    cpu_seconds: float


class Harness:
    def __init__(self, scenario):
        self._scenario = scenario
        self._write_log_path = scenario.directory / "writes"
        self._log_writes = partial(log_writes, scenario.project_directory, self._write_log_path)
        self._baselines = {}

    def sample_point(self, fault, rng, first_build_probability=0.2):
        is_first_build = rng.random() < first_build_probability
        is_timed = rng.random() < _TIMED_PROBABILITY[fault]
        area = rng.choice(sorted(self.get_baseline(is_first_build).write_counts))
        return InjectionPoint(is_first_build, None if is_timed else area, rng.random())

    def get_baseline(self, is_first_build):
        """Return the measurements of a build with no fault, which runs on the first call."""
        if is_first_build not in self._baselines:
            cpu_seconds_path = self._scenario.directory / "cpu-seconds"
            self._scenario.run_baseline_build(
                self._log_writes,
                partial(record_cpu_seconds, cpu_seconds_path),
                is_first_build=is_first_build,
            )
            self._baselines[is_first_build] = Baseline(
                Counter(self._read_write_log()), float(cpu_seconds_path.read_text())
            )
        return self._baselines[is_first_build]

    def run_trial(self, fault, point):
        """Inject `fault` at `point` and check recovery. Return None if the build finished first."""
        scenario, baseline = self._scenario, self.get_baseline(point.is_first_build)
        project = scenario.reset_project(is_first_build=point.is_first_build)
        result = self._run_build_with_fault(project, fault, point, baseline)
        published_release = scenario.identify_release(project, is_first_build=point.is_first_build)
        assert "Traceback" not in result.output, result.output
        if result.exit_status == 0:
            assert published_release == "new"
            return None
        expected_status, expected_message = _EXPECTED_STATUS_AND_MESSAGE[fault]
        assert result.exit_status == expected_status, result
        assert expected_message in result.output, result
        scenario.assert_build_recovers(project, is_first_build=point.is_first_build)
        last_area = ["before any write", *self._read_write_log()][-1] if fault == KILL else "any"
        return Outcome(point.area or last_area, published_release)

    def _run_build_with_fault(self, project, fault, point, baseline):
        self._write_log_path.write_text("")
        target_write = point.area, 1 + int(point.fraction * baseline.write_counts[point.area])
        if fault == FULL_DISK:
            snapshot_directory = project.root.with_name("snapshot")
            result = self._scenario.start_build(
                project,
                partial(use_small_disk, project.root, snapshot_directory),
                partial(self._log_writes, target_write, partial(fill_disk, project.root)),
            ).wait_for_exit()
            shutil.rmtree(project.root)
            snapshot_directory.rename(project.root)
            return result
        send_signal = partial(os.killpg, 0, _SIGNALS[fault])
        build = self._scenario.start_build(
            project, partial(self._log_writes, target_write, send_signal)
        )
        if point.area is None:
            build.send_signal_after(point.fraction * baseline.cpu_seconds, _SIGNALS[fault])
        return build.wait_for_exit()

    def _read_write_log(self):
        return self._write_log_path.read_text().splitlines()
