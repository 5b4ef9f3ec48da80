"""The CPU time, wall time and peak memory of a command and its child processes."""

import os
import resource
import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class ResourceUsage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int


def measure_command(command, log_path, environment=None):
    """Run `command` with its output in `log_path`. Exit if its status is not 0."""
    start_time = time.perf_counter()
    with log_path.open("w") as log_file:
        process = psutil.Popen(
            command, stdout=log_file, stderr=subprocess.STDOUT, env=os.environ | (environment or {})
        )
    cpu_seconds_by_pid, peak_bytes = {}, 0
    while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in tree))
            cpu_seconds_by_pid |= {member.pid: sum(member.cpu_times()[:2]) for member in tree}
        time.sleep(0.05)
    _, status, usage = wait_result
    process.returncode = os.waitstatus_to_exitcode(status)
    if status:
        raise SystemExit(f"{command[0]} failed:\n{log_path.read_text()[-3000:]}")
    # Both are lower bounds: rusage omits unreaped children, and polling omits the last interval.
    cpu_seconds = max(usage.ru_utime + usage.ru_stime, sum(cpu_seconds_by_pid.values()))
    # A child inherits this process's ru_maxrss, so only a higher value is its own.
    if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak_bytes = max(peak_bytes, usage.ru_maxrss * 1024)
    return ResourceUsage(cpu_seconds, time.perf_counter() - start_time, peak_bytes)
