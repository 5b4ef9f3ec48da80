"""`dolci build`."""

import gc
from pathlib import Path

from rich.console import Console
from rich.text import Text

from dolci_assets.cli.progress import show_progress
from dolci_assets.config.project import Project
from dolci_assets.defs.launcher import build_releases
from dolci_assets.review.summary import format_summary
from dolci_assets.verify.code import sandbox_fault


def run_build(
    directory: Path | None, names: list[str], worker_count: int | None, cluster: str | None = None
) -> None:
    gc.freeze()  # collections would only rescan Dagster's objects
    project = Project.find(directory)
    console = Console(highlight=False, soft_wrap=True)
    if project.is_sample:
        console.print("No dolci.yaml here: building the bundled sample project into ./out.\n")
    releases = project.config.select_releases(names)
    if project.is_sample and not names:
        releases = _list_buildable_releases(project, console)

    summary: list[Text] = []
    try:
        with show_progress() as on_progress:
            build_releases(
                project,
                releases,
                worker_count=worker_count,
                cluster=cluster,
                on_progress=on_progress,
                on_finish=lambda build: summary.extend(format_summary(build, releases)),
            )
    finally:
        for line in summary:
            console.print(line)


def _list_buildable_releases(project: Project, console: Console) -> list[str]:
    """Omit code-only releases if there is no sandbox. The others waive their code quotas."""
    config, names = project.config, []
    for name, release in config.releases.items():
        domains = {config.sources[source_id].domain for source_id in release.source_ids}
        if domains == {"code"} and (error := sandbox_fault()):
            console.print(f"Leaving out {name}, and all rows with tests. {error}\n", markup=False)
        else:
            names.append(name)
    return names
