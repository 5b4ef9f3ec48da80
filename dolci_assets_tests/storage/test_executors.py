import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

from dolci_assets.errors import InputError, OutsideError
from dolci_assets.storage.executors import ProcessExecutor, RemoteCall, ThreadExecutor

PARENT_SCRIPT = """
import os, time
from dolci_assets.storage.executors import ProcessExecutor, RemoteCall
call = RemoteCall(lambda _: (print("working", flush=True), time.sleep(600)))
ProcessExecutor(2).run(call, None)
"""


def test_thread_executor_keeps_order_and_bounds_read_ahead():
    finished, read_ahead_counts = [], []

    def generate_items():
        for number in range(30):
            read_ahead_counts.append(number - len(finished))
            yield number

    def process_item(number):
        time.sleep(number % 3 / 500)
        finished.append(number)
        return number

    assert list(ThreadExecutor(3).map(process_item, generate_items())) == list(range(30))
    assert max(read_ahead_counts) <= 3


def test_thread_executor_runs_later_tasks_while_one_is_slow():
    last_task_done = threading.Event()
    results = ThreadExecutor(2).map(
        lambda n: last_task_done.wait(20) if n == 0 else n == 9 and last_task_done.set(), range(10)
    )
    assert next(results) is True


def test_process_executor_reports_failure_and_kills_remaining_workers(tmp_path):
    def raise_error(directory):
        raise InputError("as raised")

    def run_functions(*functions):
        return list(pool.map(lambda function: pool.run(RemoteCall(function), tmp_path), functions))

    pool = ProcessExecutor(2)
    with pytest.raises(OutsideError, match="A worker process died"):
        run_functions(lambda directory: os._exit(9), lambda directory: time.sleep(600))
    (worker,) = run_functions(lambda directory: os.getpid())
    with pytest.raises(InputError, match="as raised"):
        run_functions(raise_error, lambda directory: time.sleep(600))
    pool.close()
    assert not psutil.pid_exists(worker)


def test_process_executor_workers_exit_when_parent_is_killed():
    command = [sys.executable, "-c", PARENT_SCRIPT]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as build:
        assert build.stdout.readline().startswith(b"working")
        assert len(build.children()) >= 2
        build.kill()
        # The pipe ends once every process that inherited it has.
        started = time.monotonic()
        build.stdout.read()
        assert time.monotonic() < started + 30
