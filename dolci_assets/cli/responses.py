"""`dolci responses`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dolci_assets.cli.options import ProjectOption, print_message

if TYPE_CHECKING:
    from dolci_assets.models.response_store import ResponseStore

commands = typer.Typer(no_args_is_help=True, help="The project's recorded model responses.")


@commands.command("import")
def import_responses(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", exists=True, dir_okay=False)],
    project: ProjectOption = None,
) -> None:
    """Record batch results. A build automatically imports batches/*.results.jsonl."""
    from dolci_assets.models.batch_results import import_results

    with _open_store(project) as store:
        for path in files:
            counts = sorted(import_results(path, store).items())
            print_message(f"{path}: {', '.join(f'{count:,} {status}' for status, count in counts)}")


@commands.command("skip-failed")
def skip_failed_requests(project: ProjectOption = None) -> None:
    """Skip the requests that failed on every attempt. Their rows are dropped."""
    with _open_store(project) as store:
        print_message(
            f"Skipped {store.skip_failed_requests():,} requests. `dolci responses retry` undoes it."
        )


@commands.command("retry")
def retry_requests(project: ProjectOption = None) -> None:
    """Retry requests in the next build. Covers those skipped, refused or too long."""
    with _open_store(project) as store:
        print_message(f"{store.delete_errors():,} requests will be sent again.")


@contextmanager
def _open_store(project_directory: Path | None) -> Iterator[ResponseStore]:
    from dolci_assets.config.project import Project
    from dolci_assets.pipeline.build import Build

    with Build.open(Project.find(project_directory)) as build:
        yield build.pipeline.model_client.response_store
