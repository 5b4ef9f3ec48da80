"""Runs the CLI in a child of a single-threaded fork server that has preloaded dolci.

The test process has threads, so forking it directly could deadlock the child.
"""

import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

TIMEOUT_SECONDS = 200
_PRELOAD_MODULE = f"{__package__}.fork_server_preload"


class ProcessResult(NamedTuple):
    exit_status: int
    """The negated signal number if a signal ended the process."""
    output: str
    """Both stdout and stderr."""


class CliProcess:
    """`dolci ARGUMENTS` in its own process group, with temporary files in `temporary_directory`.

    Each of `injectors` is a picklable function that returns a context manager. The child enters
    them in order before it runs the command.
    """

    def __init__(self, arguments, temporary_directory, injectors=()):
        self._directory = Path(tempfile.mkdtemp(dir=temporary_directory))
        self._output_path = self._directory / "output"
        self._output_path.touch()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([_PRELOAD_MODULE, "__main__"])
        self._process = context.Process(
            target=_run_cli,
            args=(list(map(str, arguments)), self._output_path, pickle.dumps(injectors)),
        )
        self._process.start()

    def read_output(self):
        return self._output_path.read_text()

    def send_signal_after(self, cpu_seconds, signal_number):
        """Signal the process group once the process has used `cpu_seconds`, unless it has exited.

        CPU time, unlike wall time, selects the same point of a build on a loaded machine.
        """
        pid = self._process.pid
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            while self._process.is_alive():
                remaining_seconds = cpu_seconds - sum(psutil.Process(pid).cpu_times()[:2])
                if remaining_seconds <= 0 and os.getpgid(pid) == pid:
                    os.killpg(pid, signal_number)
                    return
                time.sleep(max(remaining_seconds / 3, 0.002))

    def wait_for_exit(self):
        self._process.join(TIMEOUT_SECONDS)
        exit_status = self._process.exitcode
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        assert exit_status is not None, f"Timed out. Output: {self.read_output()}"
        return ProcessResult(exit_status, self.read_output())


def _run_cli(arguments, output_path, pickled_injectors):
    # If another test started the fork server, the preload is still to do, and must precede the
    # imports that unpickling triggers.
    importlib.import_module(_PRELOAD_MODULE)
    from dolci_assets.cli.main import main

    sys.stdout = sys.stderr = output_path.open("a", buffering=1)
    for descriptor in (1, 2):
        os.dup2(sys.stdout.fileno(), descriptor)
    tempfile.tempdir = str(output_path.parent)
    sys.argv[1:] = arguments
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.setpgid(0, 0)
    with ExitStack() as stack:
        for injector in pickle.loads(pickled_injectors):
            stack.enter_context(injector())
        main()
