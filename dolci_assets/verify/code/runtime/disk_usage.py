"""Measures and clears the working directory, the only one that a program may write to."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from . import limits


def exceeds_disk_limit(work_directory: Path) -> bool:
    entries = size = 0
    pending = [work_directory]
    while pending and entries <= limits.DIRECTORY_ENTRIES:
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                stats = {path: path.lstat() for path in pending.pop().iterdir()}
                entries += len(stats)
                size += sum(status.st_size for status in stats.values())
                pending += [path for path, status in stats.items() if stat.S_ISDIR(status.st_mode)]
        except OSError:  # too deep or unreadable, so it could hide anything
            return True
    return entries > limits.DIRECTORY_ENTRIES or size > limits.FILE_BYTES


def clear_directory(work_directory: Path) -> None:
    """Delete the contents.

    Subdirectories are flattened first, since they may be deep or unreadable.
    """
    while paths := list(work_directory.iterdir()):
        for path in paths:
            if not _unlock_if_directory(path):
                path.unlink()
                continue
            for inner in list(path.iterdir()):
                _unlock_if_directory(inner)
                inner.rename(work_directory / os.urandom(8).hex())
            path.rmdir()


def _unlock_if_directory(path: Path) -> bool:
    if is_directory := stat.S_ISDIR(path.lstat().st_mode):
        path.chmod(0o700)
    return is_directory


def remove_directories(work_directory: Path) -> None:
    """Remove the sandbox's directories.

    Called by both the caller and the supervisor, since either may be killed.
    """
    with suppress(OSError):
        clear_directory(work_directory)
    for directory in (work_directory, work_directory.with_name("root"), work_directory.parent):
        with suppress(OSError):
            directory.rmdir()
