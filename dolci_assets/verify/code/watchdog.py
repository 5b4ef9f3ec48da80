"""Enforces the time and disk limits of a running program."""

import os
import select
import time
from contextlib import suppress
from pathlib import Path

from dolci_assets.verify.code.runtime import disk_usage, limits
from dolci_assets.verify.code.sandbox import Process, SandboxError

_POLL_INTERVAL_SECONDS = 0.05


class Watchdog:
    """Counts CPU time and sleep time, but not time spent waiting for a core."""

    def __init__(self, work_directory: Path, program: Process, *others: Process) -> None:
        self._work_directory = work_directory
        self._program = program
        self._ids = [process.id for process in (program, *others)]
        self._deadline = time.monotonic() + limits.TIME_LIMIT_SECONDS * limits.WALL_TIMEOUT_FACTOR
        self._sleep_seconds = 0.0
        self.limit_violation: str | None = None
        """The limit that the program exceeded, if it was killed for one."""

    def wait_for(self, process: Process) -> int:
        poller = select.poll()
        poller.register(process.control, select.POLLIN)
        while process.status is None and not poller.poll(_POLL_INTERVAL_SECONDS * 1000):
            if time.monotonic() > self._deadline:
                raise SandboxError("the machine is too busy, or the tests themselves do not end")
            if not self.limit_violation:
                self.limit_violation = self._find_limit_violation()
            if self.limit_violation:
                self._program.kill()
        return process.wait()

    def _find_limit_violation(self) -> str | None:
        if all(
            state in b"SZ" for process_id in self._ids for state in _read_thread_states(process_id)
        ):
            self._sleep_seconds += _POLL_INTERVAL_SECONDS
        if self._sleep_seconds + _read_cpu_seconds(self._program.id) >= limits.TIME_LIMIT_SECONDS:
            return f"the program ran for over {limits.TIME_LIMIT_SECONDS:g} seconds"
        if disk_usage.exceeds_disk_limit(self._work_directory):
            return "the program exceeded the disk limit of its working directory"
        return None


def _read_stat_fields(directory: Path) -> list[bytes]:
    return (directory / "stat").read_bytes().rpartition(b")")[2].split()


def _read_cpu_seconds(process: int) -> float:
    user, system = _read_stat_fields(Path(f"/proc/{process}"))[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _read_thread_states(process: int) -> list[bytes]:
    states = []
    for thread in Path(f"/proc/{process}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            states.append(_read_stat_fields(thread)[0])
    return states
