"""The code location that workspace.yaml and `dolci ui` load."""

import os
from pathlib import Path

from dolci_assets.config.project import Project
from dolci_assets.defs.graph import build_definitions

_project_directory = os.environ.get("DOLCI_PROJECT")

defs = build_definitions(Project.find(Path(_project_directory) if _project_directory else None))
