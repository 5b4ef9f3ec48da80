"""Progress bars for the commands that run stages."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console
from rich.markup import escape

from dolci_assets.errors import escape_control_characters
from dolci_assets.storage.runner import ProgressCallback


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Show a bar for each running stage, if stderr is a terminal."""
    console = Console(stderr=True)
    columns = (*rich.progress.Progress.get_default_columns()[:3], rich.progress.TimeElapsedColumn())
    tasks: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bars:

        def update_bar(stage: str, completed: float, total: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(escape(escape_control_characters(stage)))
            bars.update(tasks[stage], completed=completed, total=total, visible=completed < total)

        yield update_bar
