"""Probes for a filesystem isolation backend that works on this machine."""

import sys
from functools import cache
from typing import NamedTuple

from dolci_assets.verify.code import execution, pool, syntax

BACKENDS = ("user namespaces", "Landlock")
_REMEDY = (
    "Code is not run without isolation. It needs Linux on x86_64 or aarch64 with seccomp, and "
    "either user namespaces (sysctl user.max_user_namespaces above 0, and allowed by any container "
    "or AppArmor profile) or Landlock (install Linux 5.13 or later, with `landlock` in `lsm=`)."
)
# Prints each restriction that is not enforced.
_PROBE = """
import _socket, _thread, os, resource

def must_fail(guard, action):
    try:
        action()
    except (OSError, RuntimeError, MemoryError):
        return
    print(guard)

outside = input()
open("inside", "w").close()
must_fail("files can be read", lambda: os.listdir(outside))
must_fail("files can be written", lambda: os.mkdir(outside + "/probe"))
must_fail("sockets can be opened", _socket.socket)
must_fail("processes can be started", lambda: os.fork() or os._exit(0))
must_fail("memory has no limit", lambda: bytes(resource.getrlimit(resource.RLIMIT_AS)[0]))
_thread.start_new_thread(int, ())
resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
must_fail("threads have no limit", lambda: _thread.start_new_thread(int, ()))
"""


class Isolation(NamedTuple):
    backend: str | None
    error: str | None


@cache
def detect_isolation() -> Isolation:
    if sys.platform != "linux":
        return Isolation(None, f"No sandbox on {sys.platform}. {_REMEDY}")
    errors = []
    for backend in BACKENDS:
        if not (error := probe_backend(backend)):
            return Isolation(backend, None)
        errors.append(f"{backend}: {error}")
    return Isolation(None, f"No sandbox ({'; '.join(errors)}). {_REMEDY}")


def probe_backend(backend: str) -> str | None:
    try:
        with pool.acquire_sandbox(backend) as sandbox:
            outside = bytes(sandbox.work_directory.with_name("root"))
            result = execution.run_script(sandbox, [syntax.compile_source(_PROBE)], outside)
    except OSError as error:
        return str(error)
    if result.error:
        return result.error.message
    return ", ".join(result.output.decode().splitlines()) or None
