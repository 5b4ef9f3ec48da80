"""Context managers that inject faults. Their effects are permanent, so only a child runs them."""

import ctypes
import os
import shutil
import signal
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import psutil

from dolci_assets.sources import batches, source_reader
from dolci_assets_tests.fault_injection.write_hooks import install_write_hook


@contextmanager
def log_writes(project_directory, log_path, target_write=None, inject_fault=None):
    """Log each write's area. Call `inject_fault` before `target_write`, an (area, number) pair."""
    log_file, write_counts = log_path.open("w", buffering=1), Counter()

    def record_write(area):
        print(area, file=log_file)
        write_counts[area] += 1
        if (area, write_counts[area]) == target_write:
            inject_fault()

    install_write_hook(project_directory, record_write)
    yield


@contextmanager
def record_cpu_seconds(output_path):
    try:
        yield
    finally:
        output_path.write_text(str(time.process_time()))


@contextmanager
def print_parent_thread_count():
    print(psutil.Process().parent().num_threads())
    yield


@contextmanager
def use_small_disk(directory, snapshot_directory):
    """Move `directory` to a private 16 MiB tmpfs. On exit, copy it to `snapshot_directory`."""
    shutil.copytree(directory, snapshot_directory, symlinks=True)
    with mount_private_tmpfs(directory):
        shutil.copytree(snapshot_directory, directory, symlinks=True, dirs_exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(snapshot_directory)
            ignore = shutil.ignore_patterns("filler")
            shutil.copytree(directory, snapshot_directory, symlinks=True, ignore=ignore)


@contextmanager
def mount_private_tmpfs(directory):
    """Mount a 16 MiB tmpfs in a new mount namespace, which ends with this process."""
    id_maps = {
        "setgroups": "deny",
        "uid_map": f"0 {os.getuid()} 1",
        "gid_map": f"0 {os.getgid()} 1",
    }
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS)
    for name, content in id_maps.items():
        Path("/proc/self", name).write_text(content)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"tmpfs", bytes(directory), b"tmpfs", 0, b"size=16m"):
        raise OSError(ctypes.get_errno(), f"Cannot mount a tmpfs on {directory}")
    yield


def fill_disk(directory):
    with suppress(OSError):
        Path(directory, "filler").write_bytes(bytes(shutil.disk_usage(directory).total))


@contextmanager
def drop_privileges():
    """Enter a user namespace with no ID mapping, where file modes also apply to root."""
    os.unshare(os.CLONE_NEWUSER)
    yield


@contextmanager
def interrupt_between_steps():
    """Raise SIGINT while Dagster records a step's success, when no stage is running."""
    handle_new_event = dg.DagsterInstance.handle_new_event

    def interrupt_and_handle_event(instance, event, **options):
        if event.dagster_event_type == dg.DagsterEventType.STEP_SUCCESS:
            os.kill(os.getpid(), signal.SIGINT)
        handle_new_event(instance, event, **options)

    dg.DagsterInstance.handle_new_event = interrupt_and_handle_event
    yield


@contextmanager
def kill_shard_workers():
    """Make enough shards to start the process pool, and make each shard task kill its worker."""
    batches.SHARD_BYTES = 100
    source_reader.write_shard = _kill_current_process
    yield


def _kill_current_process(*arguments, **options):
    os.kill(os.getpid(), signal.SIGKILL)
