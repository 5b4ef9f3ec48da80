"""Options that several commands share, and their output functions."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from dolci_assets.errors import escape_control_characters

ProjectOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The project directory. Default: the current one."),
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT[,s3://BUCKET]", help="Run shard tasks on Ray. Default: $DOLCI_CLUSTER."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, help="Default: the cores that this job may use.")
]


def print_message(*lines: str) -> None:
    typer.echo(escape_control_characters("\n".join(lines)))


def print_result(result: Any, format_lines: Callable[[Any], Iterable[str]], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(result, indent=2))
    else:
        print_message(*format_lines(result))
