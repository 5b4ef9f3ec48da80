"""The project's Dagster instance, in out/dagster."""

import atexit
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from dolci_assets.config.project import Project
from dolci_assets.defs.connection_pool import pool_sqlite_connections
from dolci_assets.file_utils import get_resource_path, write_atomically

# Dagster reads dagster.yaml through a glob pattern, and builds unquoted SQLite URLs. With one of
# these characters in the path, it ignores the file (so telemetry is on) or opens another database.
_UNSAFE_PATH_CHARACTERS = re.compile(r"[?%*\[\]]")


def create_dagster_home(project: Project) -> Path:
    """Create the instance directory, and return a path to it that is safe as DAGSTER_HOME."""
    home = project.output_directory / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        with write_atomically(home / "dagster.yaml") as temporary_path:
            shutil.copyfile(get_resource_path("dagster.yaml"), temporary_path)
    if not _UNSAFE_PATH_CHARACTERS.search(str(home)):
        return home
    symlink = Path(tempfile.mkdtemp(prefix="dolci-"), "home")
    symlink.symlink_to(home)
    atexit.register(shutil.rmtree, symlink.parent, ignore_errors=True)
    return symlink


@contextmanager
def open_instance(project: Project) -> Iterator[dg.DagsterInstance]:
    """Open the instance that the UI shows, for runs in this process."""
    home = create_dagster_home(project)
    overrides = {
        "telemetry": {"enabled": False},
        # Capturing a run's output would start extra processes and hide the progress bars.
        "compute_logs": _get_noop_compute_log_config(),
    }
    with (
        pool_sqlite_connections(home / "history"),
        dg.DagsterInstance.local_temp(str(home), overrides=overrides) as instance,
    ):
        yield instance


def _get_noop_compute_log_config() -> dict[str, str]:
    """Dagster does not export its no-op log manager, but an ephemeral instance has one."""
    with dg.DagsterInstance.ephemeral() as instance:
        manager_type = type(instance.compute_log_manager)
    return {"module": manager_type.__module__, "class": manager_type.__name__}
