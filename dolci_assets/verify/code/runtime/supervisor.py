"""Starts the fork servers, and cleans up when they or the caller exit for any reason."""

import marshal
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

from . import disk_usage, fork_server, libc

_EXIT_SIGNALS = [signal.SIGCHLD, signal.SIGTERM]


def main() -> None:
    os.environ.pop("LD_LIBRARY_PATH", None)
    caller, inherited, backend, work_directory, *files = marshal.loads(
        os.pread(0, os.fstat(0).st_size, 0)
    )
    controls = [_duplicate_socket(descriptor) for descriptor in inherited]
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, _EXIT_SIGNALS)
    libc.prctl(libc.SET_CHILD_SUBREAPER, 1)
    if child := os.fork():
        for control in controls:
            control.close()
        _supervise_child(child, caller)
        disk_usage.remove_directories(Path(work_directory))
    else:
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        fork_server.start(controls, backend, work_directory, *files)
    os._exit(0)


def _duplicate_socket(descriptor: int) -> socket.socket:
    """Move the socket to a low descriptor, because the inherited one may exceed RLIMIT_NOFILE."""
    with socket.socket(fileno=descriptor) as inherited:
        return inherited.dup()


def _supervise_child(child: int, caller: int) -> None:
    # Poll, because a parent-death signal would fire when the launching thread exits.
    while os.getppid() == caller:
        received = signal.sigtimedwait(_EXIT_SIGNALS, 1)
        if received and (received.si_signo == signal.SIGTERM or _has_ended(child)):
            break
    os.kill(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        while os.wait():
            pass


def _has_ended(child: int) -> bool:
    return bool(os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT))
