"""Rewrite the report of the release `pairs` in the built project DOLCI_PROJECT."""

import os
from pathlib import Path

from dolci_assets.config.project import Project
from dolci_assets.pipeline.build import Build
from dolci_assets.review.report import get_report_path, write_report

if __name__ == "__main__":
    with Build.open(Project.open(Path(os.environ["DOLCI_PROJECT"]))) as build:
        build.materialize_stages(build.pipeline.releases["pairs"].stages)
        get_report_path(build.project, "pairs").unlink()
        assert write_report(build, "pairs")
