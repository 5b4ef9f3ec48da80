"""Starts the Dagster UI on a project."""

import os
import signal
import sys
from typing import NoReturn

from dolci_assets.config.project import Project
from dolci_assets.defs.instance import create_dagster_home


def serve_ui(project: Project, port: int) -> NoReturn:
    """Replace this process with Dagster's web server and daemon, on loopback."""
    environment = os.environ | {
        "DAGSTER_HOME": str(create_dagster_home(project)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "DOLCI_PROJECT": "" if project.is_sample else str(project.root),
    }
    arguments = ["dev", "-m", "dolci_assets.defs.definitions", "-h", "127.0.0.1", "-p", str(port)]
    # A shell's background job ignores SIGINT, and Dagster stops its subprocesses with that signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [sys.executable, "-W", "ignore", "-m", "dagster", *arguments]
    os.execve(sys.executable, command, environment)
