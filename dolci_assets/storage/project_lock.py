"""The file lock that serializes the commands that modify a project."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from dolci_assets.config.project import Project

logger = logging.getLogger(__name__)


@contextmanager
def acquire_project_lock(project: Project) -> Iterator[None]:
    """Hold the project's file lock. Blocks until another build releases it."""
    lock = FileLock(project.store_directory / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.warning("Another build of this project is running. Waiting for it to finish.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
