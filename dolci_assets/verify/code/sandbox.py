"""A sandbox, and the confined processes that it starts."""

import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from dolci_assets.verify.code import path_allowlist
from dolci_assets.verify.code.runtime import ROLES, disk_usage, limits
from dolci_assets.verify.code.runtime.libc import call

_BOOT = "import sys; sys.path.append(sys.argv[1]); from runtime.supervisor import main; main()"
_FLAGS = ("-S", "-s", "-P", "-X", "utf8", "-X", "int_max_str_digits=0", "-W", "ignore")
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1", "TZ": "UTC"}
_ENVIRONMENT |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_CONTROL_TIMEOUT_SECONDS = 60
_CLOSE_ON_EXEC = 1


class SandboxError(OSError):
    """The sandbox failed for a reason that is not caused by the program."""


def _receive_control_message(control: socket.socket, expected_tag: str) -> int:
    tag, _, detail = control.recv(1000).decode(errors="replace").partition(" ")
    if tag != expected_tag:
        raise SandboxError(detail if tag == "failed" else "a sandbox process stopped")
    return int(detail)


class Process:
    def __init__(self, control: socket.socket, report: int, output: int) -> None:
        self.control = control
        self._report, self._output = report, output
        self._id: int | None = None
        self.status: int | None = None

    @property
    def id(self) -> int:
        self._id = self._id or _receive_control_message(self.control, "started")
        return self._id

    def wait(self) -> int:
        if self.id and self.status is None:
            self.status = _receive_control_message(self.control, "ended")
        return self.status  # type: ignore[return-value]

    def kill(self) -> None:
        if self.status is None:
            with suppress(ProcessLookupError):
                os.kill(self.id, signal.SIGKILL)
            self.wait()

    def read_report(self) -> str:
        return os.pread(self._report, 10_000, 0).decode(errors="replace")

    def read_output(self) -> bytes:
        return os.pread(self._output, os.fstat(self._output).st_size, 0)


class Sandbox:
    """A working directory and one fork server per role. It verifies one program at a time."""

    def __init__(self, backend: str) -> None:
        self._backend = backend
        self.work_directory = Path(tempfile.mkdtemp(prefix="dolci-sandbox-")).resolve() / "work"
        self.controls: dict[str, socket.socket] = {}
        self.supervisor: subprocess.Popen[bytes] | None = None

    def warm_up(self) -> None:
        self.work_directory.mkdir()
        self.work_directory.with_name("root").mkdir()
        with ExitStack() as stack:
            server_sockets = []
            for role in ROLES:
                self.controls[role], end = socket.socketpair(type=socket.SOCK_SEQPACKET)
                self.controls[role].settimeout(_CONTROL_TIMEOUT_SECONDS)
                server_sockets.append(stack.enter_context(end).fileno())
            self.supervisor = self._launch(server_sockets)
        for control in self.controls.values():
            _receive_control_message(control, "ready")

    def _launch(self, sockets: list[int]) -> subprocess.Popen[bytes]:
        directory, files = (
            str(self.work_directory),
            (path_allowlist.build_import_path(), path_allowlist.list_readable_paths()),
        )
        settings = marshal.dumps((os.getpid(), sockets, self._backend, directory, *files))
        loader = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        # Python configures its streams for the file type at startup, so use the type that jobs get.
        with _open_memory_file(settings) as stdin, _open_memory_file(b"") as stdout:
            return subprocess.Popen(
                [sys.executable, *_FLAGS, "-c", _BOOT, str(Path(__file__).parent)],
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.DEVNULL,
                pass_fds=sockets,
                cwd="/",
                env=_ENVIRONMENT | loader | {"HOME": directory, "TMPDIR": directory},
                start_new_session=True,
            )

    @contextmanager
    def start(
        self, role: str, job: tuple[Any, ...], stdin: bytes, *channel_descriptors: int
    ) -> Iterator[Process]:
        with ExitStack() as stack:
            contents = stdin, b"", marshal.dumps(job)
            files = [stack.enter_context(_open_memory_file(content)) for content in contents]
            socket.send_fds(
                self.controls[role],
                [b"%d" % _compute_thread_limit()],
                [*files, *channel_descriptors],
            )
            process = Process(self.controls[role], report=files[2], output=files[1])
            yield process
            process.kill()

    def is_alive(self) -> bool:
        """Return whether all servers run.

        An idle server's socket is readable only after it exits.
        """
        poller = select.poll()
        for control in self.controls.values():
            poller.register(control, select.POLLIN)
        return not poller.poll(0) and self.work_directory.exists()

    def close(self) -> None:
        for control in self.controls.values():
            control.close()
        if self.supervisor:
            self.supervisor.terminate()
            self.supervisor.wait()
        disk_usage.remove_directories(self.work_directory)


@contextmanager
def _open_memory_file(content: bytes) -> Iterator[int]:
    # conda's builds of Python lack `os.memfd_create`.
    file = call("memfd_create", b"dolci", _CLOSE_ON_EXEC)
    try:
        if content and os.pwrite(file, content, 0) != len(content):
            raise SandboxError("no memory for a program's input")
        yield file
    finally:
        os.close(file)


def _compute_thread_limit() -> int:
    """Return RLIMIT_NPROC for a job.

    It counts all of a user's threads, so existing ones are added.
    """
    existing = Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[2]
    return int(existing) + limits.SPARE_THREADS
