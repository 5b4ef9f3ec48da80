"""A pool of started sandboxes, shared by the threads of one process."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dolci_assets.verify.code.runtime import disk_usage
from dolci_assets.verify.code.sandbox import Sandbox

_open: set[Sandbox] = set()
_idle: dict[str, list[Sandbox]] = {}


@contextmanager
def acquire_sandbox(backend: str) -> Iterator[Sandbox]:
    """Yield an idle or new sandbox. The pool grows to the number of concurrent callers."""
    idle = _idle.setdefault(backend, [])
    sandbox = _pop_live_sandbox(idle) or Sandbox(backend)
    try:
        if not sandbox.supervisor:
            _open.add(sandbox)
            sandbox.warm_up()
        yield sandbox
        disk_usage.clear_directory(sandbox.work_directory)
    except BaseException:
        _close(sandbox)
        raise
    idle.append(sandbox)


def _pop_live_sandbox(idle: list[Sandbox]) -> Sandbox | None:
    with suppress(IndexError):
        while not (sandbox := idle.pop()).is_alive():
            _close(sandbox)
        return sandbox
    return None


def _close(sandbox: Sandbox) -> None:
    _open.discard(sandbox)
    sandbox.close()


@atexit.register
def close_all() -> None:
    _idle.clear()
    for sandbox in list(_open):
        _close(sandbox)


def _forget_inherited_sandboxes() -> None:
    """Drop the parent's sandboxes in a forked child, without stopping them."""
    for sandbox in _open:
        for control in sandbox.controls.values():
            control.close()
        if sandbox.supervisor:
            sandbox.supervisor.returncode = 0
    _open.clear()
    _idle.clear()


os.register_at_fork(after_in_child=_forget_inherited_sandboxes)
