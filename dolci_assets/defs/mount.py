"""A project's assets, for a team's own Dagster definitions."""

from pathlib import Path

import dagster as dg

from dolci_assets.config.project import Project
from dolci_assets.defs.graph import build_definitions
from dolci_assets.defs.keys import release_key

__all__ = ["mount", "release_key"]


def mount(folder: str | Path) -> dg.Definitions:
    """Return definitions to merge, with the jobs `dolci_scan` and `dolci_release`."""
    return build_definitions(Project.open(Path(folder)), is_mounted=True)
