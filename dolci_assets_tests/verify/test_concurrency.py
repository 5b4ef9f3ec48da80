"""Verifiers in threads and in forked workers, as trainers call them.

Each scenario runs in a new interpreter, because forking pytest's threads is unsafe.
"""

import subprocess
import sys

import pytest

from dolci_assets.verify.code import sandbox_fault

MATH_SCENARIO = r"""
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from dolci_assets.verify.math import verify

ROWS = [(rf"\boxed{{\sqrt{{{8 * n * n}}}\pi}}", rf"{2 * n + n % 2}\pi\sqrt2") for n in range(1, 60)]

def get_outcomes():
    return [verify(*row).passed for row in ROWS]

expected = [n % 2 == 0 for n in range(1, 60)]
assert verify(*ROWS[1]).passed  # a fork during another thread's import can deadlock
with ThreadPoolExecutor(4) as threads:
    futures = [threads.submit(get_outcomes) for _ in range(4)]
    with multiprocessing.get_context("fork").Pool(1) as daemons:
        assert daemons.apply_async(get_outcomes).get(60) == expected
        assert daemons.apply(verify, (r"\boxed{1}", r"\lim_{x \to 0} \frac{\sin x}{x}")).passed
    assert [future.result() for future in futures] == [expected] * 4
"""
CODE_SCENARIO = """
import multiprocessing, threading
from dolci_assets.verify.code import verify

program = "def f(): return 1"
starter = threading.Thread(target=verify, args=(program, ["assert f() == 1"]))
starter.start()
starter.join()
with multiprocessing.get_context("fork").Pool(2) as workers:
    verdicts = workers.starmap(verify, [(program, [f"assert f() == {n % 2}"]) for n in range(20)])
assert [verdict.passed for verdict in verdicts] == [False, True] * 10
assert verify(program, ["assert f() == 1"]).passed
"""


def run_scenario(source):
    process = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_math_verify_agrees_across_threads_and_daemonic_forks():
    run_scenario(MATH_SCENARIO)


def test_pool_starts_new_sandboxes_when_process_is_forked():
    if error := sandbox_fault():
        pytest.skip(error)
    run_scenario(CODE_SCENARIO)
